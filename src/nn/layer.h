/* What all layers share. A kind of layer is a struct for its state, a function that applies it, and a constructor that
 * holds its tensors and inner layers in `parts`, and ends with layer_new. */
#pragma once
#include "nn/parts.h"
#include <wick/wick.h>

/* Runs in a scope of its own, with the error path set and the strict policies off. */
typedef wk_tensor *layer_function(const void *state, const wk_tensor *input);

/* A layer with a copy of `state`, or the first failure in `held`. It takes over `held` either way. */
wk_layer *layer_new(const wk_weights *weights, layer_function *apply, const void *state, size_t size, parts *held);

/* NULL, or the failure of a constructor `op` that was given failed or NULL weights or a negative size. */
void *layer_check(const char *op, const wk_weights *weights, wk_dims sizes);

/* A parameter, held in `held`: as stored if it is frozen, and filled by `initializer` if it is new. */
static inline wk_tensor *layer_parameter(parts *held, wk_weights *weights, const char *name, wk_dims shape,
                                         wk_initializer initializer) {
    return parts_hold(held, wk_weights_parameter_stored(weights, name, shape, initializer));
}

#define ZEROS ((wk_initializer){WK_INIT_CONSTANT, 0, 0})
#define ONES ((wk_initializer){WK_INIT_CONSTANT, 1, 0})
