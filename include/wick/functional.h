/* The functions behind layers: products with weights, norms, rotary embedding and attention.
 * Operands of equal dtypes give that dtype, and f32 with a narrower float gives f32 with no widened copy. Any other mix
 * is refused with the cast that mends it. */
#pragma once
#include <math.h>
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** input (..., in) times the transpose of weight (out, in), plus `bias` (out) unless it is NULL.
 * Defaults: bias=None */
WK_API wk_tensor *wk_linear(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias);

/** The rows of weight (count, width) that the integers in `input` name: (..., width), in the weight's dtype. The row
 * `padding_idx` (or WK_NONE) gets no gradient. Refuses an index out of range.
 * Defaults: padding_idx=None */
WK_API wk_tensor *wk_embedding(const wk_tensor *input, const wk_tensor *weight, int64_t padding_idx);

/** wk_embedding with PyTorch's rarer arguments. Unless `max_norm` is NaN, each named row whose `norm_type`-norm exceeds
 * it is first scaled down to it, in the weight itself. With `scale_grad_by_freq`, a row's gradient is divided by how
 * often the input names it. Refuses a `max_norm` for a weight that is not a float.
 * Defaults: padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False */
WK_API wk_tensor *wk_embedding_with(const wk_tensor *input, wk_tensor *weight, int64_t padding_idx, double max_norm,
                                    double norm_type, bool scale_grad_by_freq);

/** (input - mean) / sqrt(variance + eps) * weight + bias, over the last axes, which must have `normalized_shape`.
 * `weight` and `bias` may be NULL.
 * Defaults: weight=None, bias=None, eps=1e-5 */
WK_API wk_tensor *wk_layer_norm(const wk_tensor *input, wk_dims normalized_shape, const wk_tensor *weight,
                                const wk_tensor *bias, double eps);

/** input / sqrt(mean(input^2) + eps) * weight, over the last axes, which must have `normalized_shape`. `weight` may be
 * NULL, and an `eps` of NaN is PyTorch's default for the dtype.
 * Defaults: weight=None, eps=None */
WK_API wk_tensor *wk_rms_norm(const wk_tensor *input, wk_dims normalized_shape, const wk_tensor *weight, double eps);

/** Normalizes each channel of input (batch, channels, ...), then scales by `weight` and shifts by `bias`, which are
 * NULL or (channels). In training it uses the batch's mean and variance, and moves `running_mean` and `running_var`
 * (both or neither NULL) toward them by `momentum`, in place; otherwise it uses those two.
 * Defaults: weight=None, bias=None, training=False, momentum=0.1, eps=1e-5 */
WK_API wk_tensor *wk_batch_norm(const wk_tensor *input, wk_tensor *running_mean, wk_tensor *running_var,
                                const wk_tensor *weight, const wk_tensor *bias, bool training, double momentum,
                                double eps);

/** wk_batch_norm with the mean and variance of each channel of each example, if `use_input_stats`.
 * Defaults: running_mean=None, running_var=None, weight=None, bias=None, use_input_stats=True, momentum=0.1, eps=1e-5
 */
WK_API wk_tensor *wk_instance_norm(const wk_tensor *input, wk_tensor *running_mean, wk_tensor *running_var,
                                   const wk_tensor *weight, const wk_tensor *bias, bool use_input_stats,
                                   double momentum, double eps);

/** Normalizes each of `num_groups` groups of the channels of each example of input (batch, channels, ...), then scales
 * by `weight` and shifts by `bias`, which are NULL or (channels).
 * Defaults: weight=None, bias=None, eps=1e-5 */
WK_API wk_tensor *wk_group_norm(const wk_tensor *input, int64_t num_groups, const wk_tensor *weight,
                                const wk_tensor *bias, double eps);

/** Rotates pairs of the last axis of input (..., width): (x, y) becomes (x cos - y sin, y cos + x sin). `cos` and `sin`
 * have one shape, which broadcasts to (..., width / 2). Pair i is elements i and i + width / 2, as in transformers, or
 * with `interleaved` elements 2i and 2i + 1. The result has the input's dtype.
 * Defaults: interleaved=False */
WK_API wk_tensor *wk_rotary_embedding(const wk_tensor *input, const wk_tensor *cos, const wk_tensor *sin,
                                      bool interleaved);

/** Which keys a query may see, by position. */
typedef enum {
    WK_CAUSAL_NONE = 0,         /* all */
    WK_CAUSAL_TOP_LEFT = 1,     /* query i sees keys 0 to i, as PyTorch's is_causal */
    WK_CAUSAL_BOTTOM_RIGHT = 2, /* the last query sees all keys, as new queries after a cache need */
} wk_causal;

/** The options of wk_scaled_dot_product_attention. */
typedef struct {
    size_t size;
    const wk_tensor *attn_mask; /* broadcasts to (..., queries, keys): bool (true is seen) or a float to add; or NULL */
    double dropout_p;
    double scale; /* NaN for 1 / sqrt(width) */
    wk_causal causal;
    int32_t enable_gqa; /* if not 0, axis -3 of key and value may divide that of query: grouped queries */
} wk_attention_options;
/* clang-format off */
#define WK_ATTENTION_DEFAULTS {sizeof(wk_attention_options), NULL, 0.0, NAN, WK_CAUSAL_NONE, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_ATTENTION_DEFAULTS. */
WK_API void wk_attention_options_init(wk_attention_options *options, size_t size);

/** softmax(query key^T * scale + mask) value, for query (..., queries, width), key (..., keys, width) and value
 * (..., keys, value width). A query that sees no key gives zeros. */
WK_API wk_tensor *wk_scaled_dot_product_attention(const wk_tensor *query, const wk_tensor *key, const wk_tensor *value,
                                                  const wk_attention_options *options);

WK_END_DECLARATIONS
