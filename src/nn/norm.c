/* Layers that normalize the last axes. */
#include "nn/layer.h"

typedef struct {
    wk_tensor *weight, *bias;
    wk_dims shape;
    double eps;
} norm;

static wk_tensor *apply_layer_norm(const void *state, const wk_tensor *input) {
    const norm *self = state;
    return wk_layer_norm(input, self->shape, self->weight, self->bias, self->eps);
}

static wk_tensor *apply_rms_norm(const void *state, const wk_tensor *input) {
    const norm *self = state;
    return wk_rms_norm(input, self->shape, self->weight, self->eps);
}

static wk_layer *norm_new(const char *op, layer_function *apply, wk_weights *weights, wk_dims shape, double eps,
                          bool bias) {
    void *failure = layer_check(op, weights, shape);
    if (failure) return failure;
    parts held = {0};
    norm self = {layer_parameter(&held, weights, "weight", shape, ONES), NULL, shape, eps};
    if (bias) self.bias = layer_parameter(&held, weights, "bias", shape, ZEROS);
    return layer_new(weights, apply, &self, sizeof self, &held);
}

wk_layer *wk_nn_layer_norm(wk_weights *weights, wk_dims normalized_shape, double eps, bool bias) {
    return norm_new("nn_layer_norm", apply_layer_norm, weights, normalized_shape, eps, bias);
}

wk_layer *wk_nn_rms_norm(wk_weights *weights, wk_dims normalized_shape, double eps) {
    return norm_new("nn_rms_norm", apply_rms_norm, weights, normalized_shape, eps, false);
}
