/* Layers that shrink or join axes: pooling and flattening. */
#include "base/options.h"
#include "nn/layer.h"

typedef wk_tensor *pool_function(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options);

typedef struct {
    pool_function *function;
    wk_dims kernel_size;
    wk_pool_options options;
} pool;

static wk_tensor *apply_pool(const void *state, const wk_tensor *input) {
    const pool *self = state;
    return self->function(input, self->kernel_size, &self->options);
}

static wk_layer *pool_new(const char *op, pool_function *function, wk_dims kernel_size,
                          const wk_pool_options *options) {
    pool self = {function, kernel_size, WK_POOL_DEFAULTS};
    void *failure = options_read(&self.options, sizeof self.options, options, op);
    return failure ? failure : layer_new(NULL, apply_pool, &self, sizeof self, &(parts){0});
}

wk_layer *wk_nn_max_pool1d(wk_dims kernel_size, const wk_pool_options *options) {
    return pool_new("nn_max_pool1d", wk_max_pool1d, kernel_size, options);
}

wk_layer *wk_nn_max_pool2d(wk_dims kernel_size, const wk_pool_options *options) {
    return pool_new("nn_max_pool2d", wk_max_pool2d, kernel_size, options);
}

wk_layer *wk_nn_max_pool3d(wk_dims kernel_size, const wk_pool_options *options) {
    return pool_new("nn_max_pool3d", wk_max_pool3d, kernel_size, options);
}

wk_layer *wk_nn_avg_pool1d(wk_dims kernel_size, const wk_pool_options *options) {
    return pool_new("nn_avg_pool1d", wk_avg_pool1d, kernel_size, options);
}

wk_layer *wk_nn_avg_pool2d(wk_dims kernel_size, const wk_pool_options *options) {
    return pool_new("nn_avg_pool2d", wk_avg_pool2d, kernel_size, options);
}

wk_layer *wk_nn_avg_pool3d(wk_dims kernel_size, const wk_pool_options *options) {
    return pool_new("nn_avg_pool3d", wk_avg_pool3d, kernel_size, options);
}

typedef struct {
    wk_tensor *(*function)(const wk_tensor *input, wk_dims output_size);
    wk_dims output_size;
} adaptive_pool;

static wk_tensor *apply_adaptive_pool(const void *state, const wk_tensor *input) {
    const adaptive_pool *self = state;
    return self->function(input, self->output_size);
}

static wk_layer *adaptive_pool_new(adaptive_pool self) {
    return layer_new(NULL, apply_adaptive_pool, &self, sizeof self, &(parts){0});
}

wk_layer *wk_nn_adaptive_avg_pool1d(wk_dims output_size) {
    return adaptive_pool_new((adaptive_pool){wk_adaptive_avg_pool1d, output_size});
}

wk_layer *wk_nn_adaptive_avg_pool2d(wk_dims output_size) {
    return adaptive_pool_new((adaptive_pool){wk_adaptive_avg_pool2d, output_size});
}

wk_layer *wk_nn_adaptive_avg_pool3d(wk_dims output_size) {
    return adaptive_pool_new((adaptive_pool){wk_adaptive_avg_pool3d, output_size});
}

static wk_tensor *apply_flatten(const void *state, const wk_tensor *input) {
    const int *ends = state;
    return wk_flatten(input, ends[0], ends[1]);
}

wk_layer *wk_nn_flatten(int start_dim, int end_dim) {
    int ends[] = {start_dim, end_dim};
    return layer_new(NULL, apply_flatten, ends, sizeof ends, &(parts){0});
}
