/* Layers over sequences: attention, transformers and recurrent networks. nn.h says what holds for all layers.
 *
 * As in PyTorch, a sequence is (length, batch, features), or with `batch_first` (batch, length, features), or without a
 * batch (length, features). wk_forward applies each of these layers but a decoder, with no mask and no initial state.
 */
#pragma once
#include <wick/nn.h>

WK_BEGIN_DECLARATIONS

/* ---- Attention ---- */

/** The options of wk_nn_multihead_attention. */
typedef struct {
    size_t size;
    int64_t kdim, vdim;    /* the features of key and value, or WK_NONE for embed_dim */
    double dropout;        /* of the attention weights */
    int32_t bias;          /* if not 0, the projections have one */
    int32_t add_bias_kv;   /* if not 0, "bias_k" and "bias_v" are one more key and value, which no mask hides */
    int32_t add_zero_attn; /* if not 0, so are zeros */
    int32_t batch_first;
} wk_multihead_options;
/* clang-format off */
#define WK_MULTIHEAD_DEFAULTS {sizeof(wk_multihead_options), WK_NONE, WK_NONE, 0.0, 1, 0, 0, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_MULTIHEAD_DEFAULTS. */
WK_API void wk_multihead_options_init(wk_multihead_options *options, size_t size);

/** Multi-head attention with "in_proj_weight" (3 embed_dim, embed_dim), "in_proj_bias" and the linear layer "out_proj".
 * If kdim or vdim differs from embed_dim, "q_proj_weight", "k_proj_weight" and "v_proj_weight" replace the first.
 * wk_forward is self-attention. Refuses an `embed_dim` that `num_heads` does not divide. */
WK_API wk_layer *wk_nn_multihead_attention(wk_weights *weights, int64_t embed_dim, int64_t num_heads,
                                           const wk_multihead_options *options);

/** Which keys the queries may not see. A mask is NULL, floats to add to the scores, or bools where true is HIDDEN: as
 * in PyTorch's layers, and unlike wk_scaled_dot_product_attention. A NULL wk_masks hides nothing. */
typedef struct {
    size_t size;
    const wk_tensor *attn_mask;        /* (queries, keys) or (batch * heads, queries, keys) */
    const wk_tensor *key_padding_mask; /* (batch, keys), or without a batch (keys) */
    int64_t is_causal;                 /* if not 0, query i also sees no key after i; this needs no attn_mask */
} wk_masks;
/* clang-format off */
#define WK_MASKS_DEFAULTS {sizeof(wk_masks), NULL, NULL, 0}
/* clang-format on */

/** Sets `masks`, of `size` bytes, to WK_MASKS_DEFAULTS. */
WK_API void wk_masks_init(wk_masks *masks, size_t size);

/** Applies a multi-head attention layer. The result has the query's shape. A query that sees no key attends to zeros.
 */
WK_API wk_tensor *wk_forward_attention(const wk_layer *layer, const wk_tensor *query, const wk_tensor *key,
                                       const wk_tensor *value, const wk_masks *masks);

/** The weights by which wk_forward_attention would mix the values, before dropout: (batch, heads, queries, keys), or
 * that without the batch. As in PyTorch, those of a query that sees no key are NaN. */
WK_API wk_tensor *wk_attention_weights(const wk_layer *layer, const wk_tensor *query, const wk_tensor *key,
                                       const wk_masks *masks);

/* ---- Transformers ---- */

/** The options of the transformer layers. */
typedef struct {
    size_t size;
    int64_t dim_feedforward;
    double dropout, layer_norm_eps;
    const wk_layer *activation; /* such as wk_nn_gelu(WK_GELU_NONE); NULL for ReLU */
    int32_t batch_first;
    int32_t norm_first; /* if not 0, each norm comes before its branch, and not after the sum */
    int32_t bias;       /* if not 0, the linear layers and the norms have one */
    int32_t final_norm; /* stacks only: if not 0, the layer norm "norm" follows the last layer */
} wk_transformer_options;
/* clang-format off */
#define WK_TRANSFORMER_DEFAULTS {sizeof(wk_transformer_options), 2048, 0.1, 1e-5, NULL, 0, 0, 1, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_TRANSFORMER_DEFAULTS. */
WK_API void wk_transformer_options_init(wk_transformer_options *options, size_t size);

/** Self-attention and a feed-forward network: "self_attn", "linear1", "linear2", "norm1" and "norm2". */
WK_API wk_layer *wk_nn_transformer_encoder_layer(wk_weights *weights, int64_t d_model, int64_t nhead,
                                                 const wk_transformer_options *options);

/** An encoder layer that also attends to a memory: it adds "multihead_attn" and "norm3". */
WK_API wk_layer *wk_nn_transformer_decoder_layer(wk_weights *weights, int64_t d_model, int64_t nhead,
                                                 const wk_transformer_options *options);

/** Up to 4096 encoder layers, "layers.0" and on. Each draws its own initial values, where PyTorch copies one. */
WK_API wk_layer *wk_nn_transformer_encoder(wk_weights *weights, int64_t d_model, int64_t nhead, int64_t num_layers,
                                           const wk_transformer_options *options);

/** A stack of decoder layers, likewise. */
WK_API wk_layer *wk_nn_transformer_decoder(wk_weights *weights, int64_t d_model, int64_t nhead, int64_t num_layers,
                                           const wk_transformer_options *options);

/** Applies an encoder layer, or a stack of them. */
WK_API wk_tensor *wk_forward_encoder(const wk_layer *layer, const wk_tensor *src, const wk_masks *masks);

/** Applies a decoder layer, or a stack of them. `tgt_masks` are for the self-attention, and `memory_masks` for the
 * attention to `memory`, the encoder's result. */
WK_API wk_tensor *wk_forward_decoder(const wk_layer *layer, const wk_tensor *tgt, const wk_tensor *memory,
                                     const wk_masks *tgt_masks, const wk_masks *memory_masks);

/* ---- Recurrent networks. Layer k has "weight_ih_lk", "weight_hh_lk", "bias_ih_lk" and "bias_hh_lk", and for the
 * second direction the same with "_reverse". ---- */

/** The options of the recurrent layers. */
typedef struct {
    size_t size;
    int64_t num_layers; /* at most 4096 */
    int64_t proj_size;  /* LSTM only: if not 0, "weight_hr_lk" projects the hidden state down to this size */
    double dropout;     /* between the layers */
    int32_t bias, batch_first, bidirectional;
    int32_t relu; /* RNN only: if not 0, ReLU in place of tanh */
} wk_recurrent_options;
/* clang-format off */
#define WK_RECURRENT_DEFAULTS {sizeof(wk_recurrent_options), 1, 0, 0.0, 1, 0, 0, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_RECURRENT_DEFAULTS. */
WK_API void wk_recurrent_options_init(wk_recurrent_options *options, size_t size);

/** An Elman network: h = tanh(W_ih x + b_ih + W_hh h + b_hh). */
WK_API wk_layer *wk_nn_rnn(wk_weights *weights, int64_t input_size, int64_t hidden_size,
                           const wk_recurrent_options *options);

/** A long short-term memory, with its gates in the order input, forget, cell, output. */
WK_API wk_layer *wk_nn_lstm(wk_weights *weights, int64_t input_size, int64_t hidden_size,
                            const wk_recurrent_options *options);

/** A gated recurrent unit, with its gates in the order reset, update, new. */
WK_API wk_layer *wk_nn_gru(wk_weights *weights, int64_t input_size, int64_t hidden_size,
                           const wk_recurrent_options *options);

/** What a recurrent layer gives. If the call failed, all three are that failure. */
typedef struct {
    wk_tensor *output; /* the last layer's state at each step, laid out as the input; the directions side by side */
    wk_tensor *hidden; /* the final states: (layers * directions, batch, size), or that without the batch */
    wk_tensor *cell;   /* an LSTM's final cells, likewise; NULL for the others */
} wk_recurrent_result;

/** Applies a recurrent layer from the states `hidden` and, for an LSTM, `cell`; NULL means zeros. `lengths` is NULL, or
 * integers (batch) from 1 to the input's length: the steps past a sequence's own are then skipped and give zeros, as
 * with PyTorch's packed sequences. Refuses an input of length 0. */
WK_API wk_recurrent_result wk_forward_recurrent(const wk_layer *layer, const wk_tensor *input, const wk_tensor *hidden,
                                                const wk_tensor *cell, const wk_tensor *lengths);

WK_END_DECLARATIONS
