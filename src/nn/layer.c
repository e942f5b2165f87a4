/* The layer object, and wk_forward. */
#include "nn/layer.h"
#include "base/failure.h"
#include "base/memory.h"
#include <string.h>

typedef struct {
    object base;
    layer_function *apply;
    void *state;
    char *path;
    parts held;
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

wk_layer *layer_new(const wk_weights *weights, layer_function *apply, const void *state, size_t size, parts *held) {
    layer_object *self = held->failure ? NULL : object_new(&layer_class);
    if (!self) {
        void *failure = held->failure ? wk_ref(held->failure) : fail_out_of_memory();
        parts_free(held);
        return failure;
    }
    const char *path = wk_weights_prefix(weights);
    self->apply = apply;
    self->held = *held;
    self->path = memory_copy_text(path, strlen(path));
    self->state = memory_allocate(size);
    if (!self->path || !self->state) {
        object_release(self);
        return fail_out_of_memory();
    }
    memcpy(self->state, state, size);
    return handle_new(self);
}

wk_tensor *wk_forward(const wk_layer *layer, const wk_tensor *input) {
    void *failure = handle_check(layer, &layer_class, "forward", "layer");
    if (failure) return failure;
    const layer_object *self = handle_object(layer);
    wk_scope scope = wk_scope_begin();
    if (*self->path) wk_set_error_path(self->path);
    wk_set_promotion(WK_ALLOW);
    wk_set_broadcasting(WK_ALLOW);
    return wk_scope_return(scope, self->apply(self->state, input));
}
