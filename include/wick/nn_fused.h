/* Layers applied together with what surrounds them.
 *
 * Each function gives the values, gradients and errors of the separate calls that its comment names, for any layers.
 * Linear layers that have no adapter and record no gradient run as one pass, which is faster and holds less memory. */
#pragma once
#include <wick/nn.h>

WK_BEGIN_DECLARATIONS

/** The activations that a product can apply as it goes. */
typedef enum {
    WK_ACTIVATION_RELU = 0,
    WK_ACTIVATION_SILU = 1,
    WK_ACTIVATION_GELU = 2,
    WK_ACTIVATION_GELU_TANH = 3,
} wk_activation_kind;

/** wk_forward(layers[i], input) for each of `count` layers, such as those for queries, keys and values. If one fails,
 * so does the list. */
WK_API wk_list *wk_forward_each(const wk_layer *const *layers, size_t count, const wk_tensor *input);

/** activation(wk_forward(layer, input)). */
WK_API wk_tensor *wk_forward_activated(const wk_layer *layer, const wk_tensor *input, wk_activation_kind activation);

/** activation(wk_forward(gate, input)) * wk_forward(up, input); with WK_ACTIVATION_SILU, wk_swiglu of the two. */
WK_API wk_tensor *wk_forward_gated(const wk_layer *gate, const wk_layer *up, const wk_tensor *input,
                                   wk_activation_kind activation);

/** wk_add(residual, wk_forward(layer, input)). */
WK_API wk_tensor *wk_forward_residual(const wk_layer *layer, const wk_tensor *input, const wk_tensor *residual);

/** activation(wk_forward(norm, input) + residual), where a NULL `residual` adds nothing: the end of a step in a
 * convolutional network. It is one pass for a batch norm in evaluation mode and a ReLU, with no gradient. */
WK_API wk_tensor *wk_forward_normalized(const wk_layer *norm, const wk_tensor *input, const wk_tensor *residual,
                                        wk_activation_kind activation);

WK_END_DECLARATIONS
