/* Layers that normalize the channels of (batch, channels, ...): batch, instance and group norm. */
#include "nn/channel_norm.h"
#include "base/failure.h"
#include "base/options.h"
#include "nn/layer.h"
#include <inttypes.h>

typedef struct {
    const char *op;
    const wk_weights *weights;
    wk_tensor *weight, *bias, *mean, *variance, *batches; /* each may be NULL */
    int64_t channels, groups;
    double eps, momentum;
    int axes; /* the spatial ones of an instance norm */
} channel_norm;

/* Without parameters or buffers, nothing else would notice. */
static void *check_channels(const channel_norm *self, const wk_tensor *input) {
    if (is_failure(input) || (wk_dim(input) >= 2 && wk_size(input, 1) == self->channels)) return NULL;
    return fail(WK_ERROR_SHAPE, self->op, "the input must be (batch, %" PRId64 ", ...), not %s", self->channels,
                dims_text(wk_shape_of(input)).text);
}

static double momentum_of(const channel_norm *self) {
    if (!isnan(self->momentum)) return self->momentum;
    double seen = wk_item(self->batches);
    return isnan(seen) ? 0 : 1 / (seen + 1); /* no count: no buffers, or "meta" */
}

static wk_tensor *apply_batch_norm(const void *state, const wk_tensor *input) {
    const channel_norm *self = state;
    void *failure = check_channels(self, input);
    if (failure) return failure;
    bool training = wk_weights_is_training(self->weights);
    wk_tensor *output = wk_batch_norm(input, self->mean, self->variance, self->weight, self->bias,
                                      training || !self->mean, momentum_of(self), self->eps);
    if (training && self->batches && !is_failure(output)) failure = wk_add_(self->batches, wk_int(1));
    return wk_failed(failure) ? failure : output;
}

bool batch_norm_running(const wk_layer *layer, running_norm *out) {
    const channel_norm *self = layer_state(layer, apply_batch_norm);
    if (!self || !self->mean || wk_weights_is_training(self->weights)) return false;
    *out = (running_norm){self->mean, self->variance, self->weight, self->bias, self->eps};
    return true;
}

static wk_tensor *apply_instance_norm(const void *state, const wk_tensor *input) {
    const channel_norm *self = state;
    bool batched = wk_dim(input) == self->axes + 2;
    if (!batched && wk_dim(input) != self->axes + 1)
        return fail(WK_ERROR_SHAPE, self->op, "the input must have %d axes, or %d without a batch, not %s",
                    self->axes + 2, self->axes + 1, dims_text(wk_shape_of(input)).text);
    if (!batched) input = wk_unsqueeze(input, 0);
    void *failure = check_channels(self, input);
    if (failure) return failure;
    wk_tensor *output = wk_instance_norm(input, self->mean, self->variance, self->weight, self->bias,
                                         wk_weights_is_training(self->weights) || !self->mean,
                                         isnan(self->momentum) ? 0 : self->momentum, self->eps);
    return batched ? output : wk_squeeze(output, WK_DIMS(0));
}

static wk_tensor *apply_group_norm(const void *state, const wk_tensor *input) {
    const channel_norm *self = state;
    void *failure = check_channels(self, input);
    return failure ? failure : wk_group_norm(input, self->groups, self->weight, self->bias, self->eps);
}

static void hold_statistics(channel_norm *self, wk_weights *weights, parts *held) {
    wk_device *device = wk_weights_device(weights);
    /* Old checkpoints, and many converted ones, have no count. PyTorch loads them too. */
    bool uncounted = wk_weights_has(weights, "running_mean") && !wk_weights_has(weights, "num_batches_tracked");
    wk_tensor *none = wk_zeros(WK_NO_DIMS, WK_I64, device);
    wk_tensor *zeros = wk_zeros(WK_DIMS(self->channels), wk_weights_dtype(weights), device);
    self->mean = parts_hold(held, wk_weights_buffer(weights, "running_mean", zeros));
    self->variance = parts_hold(held, wk_weights_buffer(weights, "running_var", wk_ones_like(zeros, WK_AUTO, NULL)));
    self->batches = parts_hold(held, uncounted ? none : wk_weights_buffer(weights, "num_batches_tracked", none));
}

static wk_layer *channel_norm_new(channel_norm self, layer_function *apply, wk_weights *weights, bool affine,
                                  bool tracks) {
    void *failure = layer_check(self.op, weights, WK_DIMS(self.channels));
    if (failure) return failure;
    if (!(self.eps >= 0)) return fail(WK_ERROR_ARGUMENT, self.op, "eps must be at least 0, not %g", self.eps);
    wk_scope scope = wk_scope_begin();
    parts held = {0};
    self.weights = parts_hold(&held, wk_ref(weights));
    if (affine) {
        self.weight = layer_parameter(&held, weights, "weight", WK_DIMS(self.channels), ONES);
        self.bias = layer_parameter(&held, weights, "bias", WK_DIMS(self.channels), ZEROS);
    }
    if (tracks) hold_statistics(&self, weights, &held);
    return wk_scope_return(scope, layer_new(weights, apply, &self, sizeof self, &held));
}

wk_layer *wk_nn_group_norm(wk_weights *weights, int64_t num_groups, int64_t num_channels, double eps, bool affine) {
    channel_norm self = {.op = "nn_group_norm", .channels = num_channels, .groups = num_groups, .eps = eps};
    if (!is_failure(weights) && (num_groups < 1 || num_channels % num_groups))
        return fail(WK_ERROR_ARGUMENT, self.op,
                    "num_groups (%" PRId64 ") must be positive and divide num_channels (%" PRId64 ")", num_groups,
                    num_channels);
    return channel_norm_new(self, apply_group_norm, weights, affine, false);
}

void wk_batch_norm_options_init(wk_batch_norm_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_batch_norm_options, WK_BATCH_NORM_DEFAULTS);
}

wk_layer *wk_nn_batch_norm(wk_weights *weights, int64_t num_features, const wk_batch_norm_options *options) {
    wk_batch_norm_options o = WK_BATCH_NORM_DEFAULTS;
    void *failure = options_read(&o, sizeof o, options, "nn_batch_norm");
    if (failure) return failure;
    channel_norm self = {.op = "nn_batch_norm", .channels = num_features, .eps = o.eps, .momentum = o.momentum};
    return channel_norm_new(self, apply_batch_norm, weights, o.affine, o.track_running_stats);
}

void wk_instance_norm_options_init(wk_instance_norm_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_instance_norm_options, WK_INSTANCE_NORM_DEFAULTS);
}

static wk_layer *instance_norm_new(const char *op, int axes, wk_weights *weights, int64_t channels,
                                   const wk_instance_norm_options *options) {
    wk_instance_norm_options o = WK_INSTANCE_NORM_DEFAULTS;
    void *failure = options_read(&o, sizeof o, options, op);
    if (failure) return failure;
    channel_norm self = {.op = op, .channels = channels, .eps = o.eps, .momentum = o.momentum, .axes = axes};
    return channel_norm_new(self, apply_instance_norm, weights, o.affine, o.track_running_stats);
}

wk_layer *wk_nn_instance_norm1d(wk_weights *weights, int64_t num_features, const wk_instance_norm_options *options) {
    return instance_norm_new("nn_instance_norm1d", 1, weights, num_features, options);
}

wk_layer *wk_nn_instance_norm2d(wk_weights *weights, int64_t num_features, const wk_instance_norm_options *options) {
    return instance_norm_new("nn_instance_norm2d", 2, weights, num_features, options);
}

wk_layer *wk_nn_instance_norm3d(wk_weights *weights, int64_t num_features, const wk_instance_norm_options *options) {
    return instance_norm_new("nn_instance_norm3d", 3, weights, num_features, options);
}
