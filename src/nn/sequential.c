/* Layers in a row. */
#include "base/failure.h"
#include "base/memory.h"
#include "nn/layer.h"

typedef struct {
    size_t count;
    struct {
        const wk_layer *layer;
        const char *path;
    } steps[];
} sequential;

static wk_tensor *apply_sequential(const void *state, const wk_tensor *input) {
    const sequential *self = state;
    wk_tensor *x = wk_ref(input);
    for (size_t i = 0; i < self->count; i++) {
        wk_set_error_path(self->steps[i].path);
        wk_tensor *next = wk_forward(self->steps[i].layer, x);
        wk_release(x); /* so that, without gradients, only two results exist at a time */
        x = next;
    }
    return x;
}

wk_layer *wk_nn_sequential(wk_weights *weights, const wk_layer *const *layers, size_t count) {
    void *failure = layer_check("nn_sequential", weights, WK_DIMS(0));
    if (failure) return failure;
    if (count && !layers) return fail(WK_ERROR_ARGUMENT, "nn_sequential", "layers is NULL");
    for (size_t i = 0; !failure && i < count; i++) failure = layer_check_inner("nn_sequential", "a layer", layers[i]);
    if (failure) return failure;
    size_t size = sizeof(sequential) + count * sizeof((sequential *)NULL)->steps[0];
    sequential *self = memory_allocate(size);
    if (!self) return fail_out_of_memory();
    parts held = {0};
    self->count = count;
    for (size_t i = 0; i < count; i++) {
        self->steps[i].layer = parts_hold(&held, wk_ref(layers[i]));
        self->steps[i].path = wk_weights_prefix(parts_hold(&held, wk_weights_at(weights, i)));
    }
    wk_layer *layer = layer_new(weights, apply_sequential, self, size, &held);
    memory_free(self);
    return layer_for_users_code(layer);
}
