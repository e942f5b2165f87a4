/* Layers made of a function: the activations, and the user's own. */
#include "base/failure.h"
#include "nn/layer.h"

/* What the user's function gave, which the next layer must not take for an absent tensor. */
static wk_tensor *checked(wk_tensor *output) {
    return output ? output : fail(WK_ERROR_ARGUMENT, "forward", "the layer's function returned NULL");
}

static wk_tensor *apply_activation(const void *state, const wk_tensor *input) {
    return checked((*(const wk_activation *)state)(input));
}

wk_layer *wk_nn_activation(wk_activation function) {
    if (!function) return fail(WK_ERROR_ARGUMENT, "nn_activation", "function is NULL");
    return layer_for_users_code(
        layer_new(NULL, apply_activation, (const void *)&function, sizeof function, &(parts){0}));
}

static wk_tensor *apply_gelu(const void *state, const wk_tensor *input) {
    return wk_gelu(input, *(const wk_gelu_approximation *)state);
}

wk_layer *wk_nn_gelu(wk_gelu_approximation approximate) {
    return layer_new(NULL, apply_gelu, &approximate, sizeof approximate, &(parts){0});
}

static wk_tensor *apply_leaky_relu(const void *state, const wk_tensor *input) {
    return wk_leaky_relu(input, *(const double *)state);
}

wk_layer *wk_nn_leaky_relu(double negative_slope) {
    return layer_new(NULL, apply_leaky_relu, &negative_slope, sizeof negative_slope, &(parts){0});
}

typedef struct {
    wk_tensor *weight;
} prelu;

static wk_tensor *apply_prelu(const void *state, const wk_tensor *input) {
    return wk_prelu(input, ((const prelu *)state)->weight);
}

wk_layer *wk_nn_prelu(wk_weights *weights, int64_t num_parameters, double init) {
    void *failure = layer_check("nn_prelu", weights, WK_DIMS(num_parameters));
    if (failure) return failure;
    parts held = {0};
    wk_initializer start = {WK_INIT_CONSTANT, init, 0};
    prelu self = {parts_hold(&held, wk_weights_parameter(weights, "weight", WK_DIMS(num_parameters), start))};
    return layer_new(weights, apply_prelu, &self, sizeof self, &held);
}

/* An object, so that the user's data is released with the layer's other parts. */
typedef struct {
    object base;
    void *user;
    void (*release)(void *user);
} user_data;

static void destroy_user_data(void *data) {
    user_data *self = data;
    if (self->release) self->release(self->user);
}

static const object_class user_data_class = {"user data", sizeof(user_data), destroy_user_data};

typedef struct {
    wk_layer_function function;
    void *user;
} closure;

static wk_tensor *apply_closure(const void *state, const wk_tensor *input) {
    const closure *self = state;
    return checked(self->function(input, self->user));
}

wk_layer *wk_nn_function(wk_layer_function function, void *user, void (*release)(void *user)) {
    user_data *data = function ? object_new(&user_data_class) : NULL;
    if (!data) {
        if (release) release(user);
        return function ? fail_out_of_memory() : fail(WK_ERROR_ARGUMENT, "nn_function", "function is NULL");
    }
    data->user = user;
    data->release = release;
    parts held = {0};
    parts_hold(&held, handle_new(data));
    return layer_for_users_code(layer_new(NULL, apply_closure, &(closure){function, user}, sizeof(closure), &held));
}
