/* The layer object, and wk_forward. */
#include "nn/layer.h"
#include "base/failure.h"
#include "base/integers.h"
#include "base/memory.h"
#include <inttypes.h>
#include <string.h>

/* Layers inside layers are applied and freed by recursion. And each layer of a stack takes memory that no cap counts.
 */
enum { DEEPEST_NESTING = 256, MOST_STACKED = 4096 };

typedef struct {
    object base;
    layer_function *apply;
    void *state;
    char *path;
    parts held;
    int depth; /* 1 more than that of the deepest layer that it holds */
    bool runs_users_code;
} layer_object;

static void destroy_layer(void *layer) {
    layer_object *self = layer;
    memory_free(self->state);
    memory_free(self->path);
    parts_free(&self->held);
}

static const object_class layer_class = {"layer", sizeof(layer_object), destroy_layer};

void *layer_check(const char *op, const wk_weights *weights, wk_dims sizes) {
    if (!weights) return fail(WK_ERROR_ARGUMENT, op, "weights is NULL");
    if (is_failure(weights)) return wk_ref(weights);
    if (sizes.count < 1 || sizes.count > WK_MAX_RANK)
        return fail(WK_ERROR_ARGUMENT, op, "the shape must have 1 to %d sizes", WK_MAX_RANK);
    for (int i = 0; i < sizes.count; i++)
        if (sizes.at[i] < 0) return fail(WK_ERROR_ARGUMENT, op, "a size is negative in %s", dims_text(sizes).text);
    return NULL;
}

void *layer_check_count(const char *op, const char *name, int64_t count) {
    if (count >= 1 && count <= INT32_MAX) return NULL;
    return fail(WK_ERROR_ARGUMENT, op, "%s must be from 1 to %d, not %" PRId64, name, INT32_MAX, count);
}

void *layer_check_stack(const char *op, int64_t num_layers) {
    if (num_layers <= MOST_STACKED) return layer_check_count(op, "num_layers", num_layers);
    return fail(WK_ERROR_LIMIT, op, "num_layers is %" PRId64 ", and the most is %d", num_layers, MOST_STACKED);
}

void *layer_check_probability(const char *op, const char *name, double p) {
    return p >= 0 && p <= 1 ? NULL : fail(WK_ERROR_ARGUMENT, op, "%s must be from 0 to 1, not %g", name, p);
}

static int depth_of(const void *held) {
    return handle_is(held, &layer_class) ? ((const layer_object *)handle_object(held))->depth : 0;
}

void *layer_check_inner(const char *op, const char *name, const wk_layer *layer) {
    if (depth_of(layer) < DEEPEST_NESTING) return handle_check(layer, &layer_class, op, name);
    return fail(WK_ERROR_LIMIT, op, "layers would be nested more than %d deep", DEEPEST_NESTING);
}

wk_layer *layer_new(const wk_weights *weights, layer_function *apply, const void *state, size_t size, parts *held) {
    layer_object *self = held->failure ? NULL : object_new(&layer_class);
    if (!self) {
        void *failure = held->failure ? wk_ref(held->failure) : fail_out_of_memory();
        parts_free(held);
        return failure;
    }
    const char *path = weights ? wk_weights_prefix(weights) : "";
    self->apply = apply;
    self->held = *held;
    for (size_t i = 0; i < held->count; i++) self->depth = (int)larger(self->depth, depth_of(held->handles[i]));
    self->depth++;
    self->path = memory_copy_text(path, strlen(path));
    self->state = memory_allocate(size);
    if (!self->path || !self->state) {
        object_release(self);
        return fail_out_of_memory();
    }
    memcpy(self->state, state, size);
    return handle_new(self);
}

wk_layer *layer_for_users_code(wk_layer *layer) {
    if (!is_failure(layer)) ((layer_object *)handle_object(layer))->runs_users_code = true;
    return layer;
}

static void set_modes(const layer_object *self) {
    if (*self->path) wk_set_error_path(self->path);
    if (self->runs_users_code) return;
    wk_set_promotion(WK_ALLOW);
    wk_set_broadcasting(WK_ALLOW);
}

const void *layer_enter(const wk_layer *layer, layer_function *apply, const char *op, const char *kind,
                        void **failure) {
    *failure = handle_check(layer, &layer_class, op, "layer");
    if (*failure) return NULL;
    const layer_object *self = handle_object(layer);
    set_modes(self);
    if (self->apply == apply) return self->state;
    *failure = fail(WK_ERROR_ARGUMENT, op, "the layer is not %s", kind);
    return NULL;
}

const void *layer_state(const wk_layer *layer, layer_function *apply) {
    const layer_object *self = handle_is(layer, &layer_class) ? handle_object(layer) : NULL;
    return self && self->apply == apply ? self->state : NULL;
}

wk_tensor *wk_forward(const wk_layer *layer, const wk_tensor *input) {
    void *failure = handle_check(layer, &layer_class, "forward", "layer");
    if (failure) return failure;
    if (is_failure(input)) return wk_ref(input);
    const layer_object *self = handle_object(layer);
    wk_scope scope = wk_scope_begin();
    set_modes(self);
    if (!input) return wk_scope_return(scope, fail(WK_ERROR_ARGUMENT, "forward", "input is NULL"));
    return wk_scope_return(scope, self->apply(self->state, input));
}
