/* What all layers share. A kind of layer is a struct for its state, a function that applies it, and a constructor that
 * holds its tensors and inner layers in `parts`, and ends with layer_new. */
#pragma once
#include "nn/parts.h"
#include <wick/wick.h>

/* Runs in a scope of its own, with the error path set and the strict policies off. */
typedef wk_tensor *layer_function(const void *state, const wk_tensor *input);

/* A layer with a copy of `state`, or the first failure in `held`. It takes over `held` either way. With NULL `weights`
 * it has no path of its own. */
wk_layer *layer_new(const wk_weights *weights, layer_function *apply, const void *state, size_t size, parts *held);

/* Marks a layer just made, and returns it, as one that leaves the strict policies as the user set them. */
wk_layer *layer_for_users_code(wk_layer *layer);

/* NULL, or the failure of a constructor `op` that was given failed or NULL weights or a negative size. */
void *layer_check(const char *op, const wk_weights *weights, wk_dims sizes);

/* NULL, or the failure of `op` for a count `name` outside 1 to INT32_MAX, so that small multiples of it fit. */
void *layer_check_count(const char *op, const char *name, int64_t count);

/* NULL, or the failure of `op` for a stack of no layers or of too many. */
void *layer_check_stack(const char *op, int64_t num_layers);

/* NULL, or the failure of `op` for a probability `name` outside [0, 1]. */
void *layer_check_probability(const char *op, const char *name, double p);

/* NULL, or the failure of `op` for a handle `name` that is not a sound layer, or is too deep for another to hold. */
void *layer_check_inner(const char *op, const char *name, const wk_layer *layer);

/* For forward functions with more arguments than wk_forward. Sets the current scope's modes as for a layer_function and
 * gives the layer's state, if `apply` is its function; otherwise NULL, and a `*failure` of `op` that asks for `kind`.
 */
const void *layer_enter(const wk_layer *layer, layer_function *apply, const char *op, const char *kind, void **failure);

/* The state of `layer`, which may be anything, if it is a layer with this function; otherwise NULL. */
const void *layer_state(const wk_layer *layer, layer_function *apply);

/* PyTorch's usual start: uniform within 1 / sqrt(fan). */
static inline wk_initializer layer_uniform(double fan) {
    double bound = fan > 0 ? 1 / sqrt(fan) : 0;
    return (wk_initializer){WK_INIT_UNIFORM, -bound, bound};
}

/* A parameter, held in `held`: as stored if it is frozen, and filled by `initializer` if it is new. */
static inline wk_tensor *layer_parameter(parts *held, wk_weights *weights, const char *name, wk_dims shape,
                                         wk_initializer initializer) {
    return parts_hold(held, wk_weights_parameter_stored(weights, name, shape, initializer));
}

#define ZEROS ((wk_initializer){WK_INIT_CONSTANT, 0, 0})
#define ONES ((wk_initializer){WK_INIT_CONSTANT, 1, 0})
