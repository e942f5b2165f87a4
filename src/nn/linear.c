/* Linear layers. Both layouts of the weight share one state and one function, so what is added here serves both. */
#include "nn/linear.h"
#include "nn/adapter.h"
#include "nn/layer.h"

typedef struct {
    wk_tensor *weight, *bias;
    bool transposed;
    const wk_weights *weights;
    const adapter *adapter;
} linear;

static wk_tensor *apply_linear(const void *state, const wk_tensor *input) {
    const linear *self = state;
    /* The view is taken for each call: one that the layer held would miss a weight that is later made trainable. */
    wk_tensor *output = wk_linear(input, self->transposed ? wk_t(self->weight) : self->weight, self->bias);
    return self->adapter->down ? adapter_apply(self->adapter, input, output, wk_weights_is_training(self->weights))
                               : output;
}

bool linear_projection(const wk_layer *layer, projection *out) {
    const linear *self = layer_state(layer, apply_linear);
    if (!self || self->adapter->down) return false;
    *out = (projection){self->weight, self->bias, self->transposed};
    return true;
}

static wk_layer *linear_new(wk_weights *weights, int64_t in, int64_t out, bool bias, bool transposed) {
    void *failure = layer_check(transposed ? "nn_linear_transposed" : "nn_linear", weights, WK_DIMS(in, out));
    if (failure) return failure;
    wk_initializer uniform = layer_uniform((double)in), normal = {WK_INIT_NORMAL, 0, 0.02};
    wk_dims shape = transposed ? WK_DIMS(in, out) : WK_DIMS(out, in);
    parts held = {0};
    linear self = {.transposed = transposed};
    self.weight = layer_parameter(&held, weights, "weight", shape, transposed ? normal : uniform);
    if (bias) self.bias = layer_parameter(&held, weights, "bias", WK_DIMS(out), transposed ? ZEROS : uniform);
    self.weights = parts_hold(&held, wk_ref(weights));
    if (!held.failure) parts_hold(&held, adapter_place(weights, in, out, transposed, &self.adapter));
    return layer_new(weights, apply_linear, &self, sizeof self, &held);
}

wk_layer *wk_nn_linear(wk_weights *weights, int64_t in_features, int64_t out_features, bool bias) {
    return linear_new(weights, in_features, out_features, bias, false);
}

wk_layer *wk_nn_linear_transposed(wk_weights *weights, int64_t in_features, int64_t out_features, bool bias) {
    return linear_new(weights, in_features, out_features, bias, true);
}
