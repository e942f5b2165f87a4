/* Activation functions.
 *
 * Each gives f32 for integers and bools, unless it says that it keeps integers. Names that end in _ write in place,
 * as elementwise.h says. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/* ---- Rectifiers ---- */

/** max(input, 0). Keeps integers and refuses bools. */
WK_API wk_tensor *wk_relu(const wk_tensor *input);

/** wk_relu in place. */
WK_API WK_MUST_USE wk_error *wk_relu_(wk_tensor *input);

/** The input held between 0 and 6. Keeps integers and refuses bools. */
WK_API wk_tensor *wk_relu6(const wk_tensor *input);

/** The input where it is positive, and negative_slope * input elsewhere.
 * Defaults: negative_slope=0.01 */
WK_API wk_tensor *wk_leaky_relu(const wk_tensor *input, double negative_slope);

/** wk_leaky_relu with learned slopes: one for all, or one for each entry of axis 1. Refuses a weight of any other
 * shape. */
WK_API wk_tensor *wk_prelu(const wk_tensor *input, const wk_tensor *weight);

/** The input where it exceeds `threshold`, and `value` elsewhere. Keeps integers and refuses bools. */
WK_API wk_tensor *wk_threshold(const wk_tensor *input, double threshold, double value);

/** The input where it is positive, and alpha * (exp(input) - 1) elsewhere.
 * Defaults: alpha=1.0 */
WK_API wk_tensor *wk_elu(const wk_tensor *input, double alpha);

/** The input where it is positive, and alpha * (exp(input / alpha) - 1) elsewhere. Refuses an alpha of 0.
 * Defaults: alpha=1.0 */
WK_API wk_tensor *wk_celu(const wk_tensor *input, double alpha);

/** 1.0507 * wk_elu with an alpha of 1.6733, the constants that keep a mean of 0 and a variance of 1. */
WK_API wk_tensor *wk_selu(const wk_tensor *input);

/* ---- Smooth functions ---- */

/** The forms of wk_gelu. */
typedef enum {
    WK_GELU_NONE = 0, /* no approximation */
    WK_GELU_TANH = 1, /* x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2, as in GPT-2 */
} wk_gelu_approximation;

/** The input times the standard normal distribution's cumulative function of it.
 * Defaults: approximate="none" */
WK_API wk_tensor *wk_gelu(const wk_tensor *input, wk_gelu_approximation approximate);

/** 1 / (1 + exp(-input)). */
WK_API wk_tensor *wk_sigmoid(const wk_tensor *input);

/** wk_sigmoid in place. */
WK_API WK_MUST_USE wk_error *wk_sigmoid_(wk_tensor *input);

/** log(sigmoid(input)), with no overflow on the way. */
WK_API wk_tensor *wk_logsigmoid(const wk_tensor *input);

/** input * sigmoid(input). */
WK_API wk_tensor *wk_silu(const wk_tensor *input);

/** input * tanh(softplus(input)). */
WK_API wk_tensor *wk_mish(const wk_tensor *input);

/** log(1 + exp(beta * input)) / beta, or the input itself where beta * input exceeds `threshold`.
 * Defaults: beta=1.0, threshold=20.0 */
WK_API wk_tensor *wk_softplus(const wk_tensor *input, double beta, double threshold);

/** input / (1 + |input|). */
WK_API wk_tensor *wk_softsign(const wk_tensor *input);

/** input - tanh(input). */
WK_API wk_tensor *wk_tanhshrink(const wk_tensor *input);

/* ---- Piecewise linear functions ---- */

/** The input held between the bounds. Keeps integers. Refuses bools, and a `min_val` above `max_val`.
 * Defaults: min_val=-1.0, max_val=1.0 */
WK_API wk_tensor *wk_hardtanh(const wk_tensor *input, double min_val, double max_val);

/** relu6(input + 3) / 6. */
WK_API wk_tensor *wk_hardsigmoid(const wk_tensor *input);

/** input * hardsigmoid(input). */
WK_API wk_tensor *wk_hardswish(const wk_tensor *input);

/** 0 where |input| <= lambd, and the input elsewhere.
 * Defaults: lambd=0.5 */
WK_API wk_tensor *wk_hardshrink(const wk_tensor *input, double lambd);

/** The input moved toward 0 by `lambd`, and no further. Refuses a `lambd` that is negative or beyond the dtype's
 * range.
 * Defaults: lambd=0.5 */
WK_API wk_tensor *wk_softshrink(const wk_tensor *input, double lambd);

/* ---- Gates ---- */

/** The first half of axis `dim` times the sigmoid of the second. Refuses an axis of odd length.
 * Defaults: dim=-1 */
WK_API wk_tensor *wk_glu(const wk_tensor *input, int dim);

/** silu(gate) * up, in one pass. The two broadcast and promote. */
WK_API wk_tensor *wk_swiglu(const wk_tensor *gate, const wk_tensor *up);

WK_END_DECLARATIONS
