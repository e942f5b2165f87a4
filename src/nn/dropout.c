/* Dropout layers. */
#include "base/failure.h"
#include "nn/layer.h"

typedef struct {
    const wk_weights *weights;
    double p;
} dropout;

static wk_tensor *apply_dropout(const void *state, const wk_tensor *input) {
    const dropout *self = state;
    return wk_dropout(input, self->p, wk_weights_is_training(self->weights));
}

static wk_tensor *apply_channel_dropout(const void *state, const wk_tensor *input) {
    const dropout *self = state;
    wk_dims shape = wk_shape_of(input);
    if (shape.count < 2)
        return fail(WK_ERROR_SHAPE, "nn_channel_dropout", "the input must be (batch, channels, ...), not %s",
                    dims_text(shape).text);
    if (!wk_weights_is_training(self->weights) || self->p == 0) return wk_ref(input);
    for (int i = 2; i < shape.count; i++) shape.at[i] = 1;
    return wk_mul(input, wk_dropout(wk_ones(shape, wk_dtype_of(input), wk_device_of(input)), self->p, true));
}

static wk_layer *dropout_new(const char *op, layer_function *apply, wk_weights *weights, double p) {
    void *failure = layer_check(op, weights, WK_DIMS(0));
    if (!failure) failure = layer_check_probability(op, "p", p);
    if (failure) return failure;
    parts held = {0};
    dropout self = {parts_hold(&held, wk_ref(weights)), p};
    return layer_new(weights, apply, &self, sizeof self, &held);
}

wk_layer *wk_nn_dropout(wk_weights *weights, double p) { return dropout_new("nn_dropout", apply_dropout, weights, p); }

wk_layer *wk_nn_channel_dropout(wk_weights *weights, double p) {
    return dropout_new("nn_channel_dropout", apply_channel_dropout, weights, p);
}
