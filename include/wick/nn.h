/* Layers that hold weights.
 *
 * A layer takes its parameters from `weights` under PyTorch's names ("weight", "bias"), so give it its own prefix with
 * wk_weights_sub. New weights get PyTorch's initial values. Frozen ones are used as stored, still mapped. A layer never
 * changes once it is made, so threads may share it. */
#pragma once
#include <wick/weights.h>

WK_BEGIN_DECLARATIONS

/** Applies the layer to `input`. An error inside it names the layer's prefix as its path. */
WK_API wk_tensor *wk_forward(const wk_layer *layer, const wk_tensor *input);

/** Maps (..., in_features) to (..., out_features), with "weight" (out_features, in_features) and, if `bias`, "bias"
 * (out_features). Refuses a negative size, and weights that are missing or have another shape, as all layers do. */
WK_API wk_layer *wk_nn_linear(wk_weights *weights, int64_t in_features, int64_t out_features, bool bias);

/** wk_nn_linear with "weight" stored as (in_features, out_features): GPT-2's layer, which transformers calls Conv1D.
 * Like that one, it starts from a normal weight with deviation 0.02 and a bias of zeros. */
WK_API wk_layer *wk_nn_linear_transposed(wk_weights *weights, int64_t in_features, int64_t out_features, bool bias);

/** Maps integers (...) to their rows of "weight" (num_embeddings, embedding_dim), in the dtype of `weights`. The row
 * `padding_idx` (or WK_NONE) starts as zeros and gets no gradient; one out of range is refused. */
WK_API wk_layer *wk_nn_embedding(wk_weights *weights, int64_t num_embeddings, int64_t embedding_dim,
                                 int64_t padding_idx);

/** wk_layer_norm with "weight" and, if `bias`, "bias", both of `normalized_shape`. */
WK_API wk_layer *wk_nn_layer_norm(wk_weights *weights, wk_dims normalized_shape, double eps, bool bias);

/** wk_rms_norm with "weight" of `normalized_shape`. */
WK_API wk_layer *wk_nn_rms_norm(wk_weights *weights, wk_dims normalized_shape, double eps);

WK_END_DECLARATIONS
