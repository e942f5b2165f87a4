/* Losses. The input and the target promote as in an elementwise operation, and integers give f32. Where a loss lets
 * them broadcast, as PyTorch does, it warns: (n, 1) against (n) is nearly always a mistake. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** What becomes of the loss of each element. */
typedef enum {
    WK_REDUCE_MEAN = 0,
    WK_REDUCE_SUM = 1,
    WK_REDUCE_NONE = 2,
    WK_REDUCE_BATCHMEAN = 3, /* wk_kl_div only: the sum, divided by the size of the first axis */
} wk_reduction;

/** (input - target)^2.
 * Defaults: reduction="mean" */
WK_API wk_tensor *wk_mse_loss(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction);

/** wk_mse_loss times `weight`, which is NULL or has the input's shape. The mean divides by the weights' sum.
 * Defaults: reduction="mean", weight=None */
WK_API wk_tensor *wk_mse_loss_weighted(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction,
                                       const wk_tensor *weight);

/** |input - target|. Integers stay integers, except in the mean.
 * Defaults: reduction="mean" */
WK_API wk_tensor *wk_l1_loss(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction);

/** wk_l1_loss times `weight`, which is NULL or has the input's shape. The mean divides by the weights' sum.
 * Defaults: reduction="mean", weight=None */
WK_API wk_tensor *wk_l1_loss_weighted(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction,
                                      const wk_tensor *weight);

/** With d = |input - target|: d^2 / (2 beta) below `beta`, and d - beta / 2 from there. Refuses a negative beta.
 * Defaults: reduction="mean", beta=1.0 */
WK_API wk_tensor *wk_smooth_l1_loss(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction,
                                    double beta);

/** `delta` times wk_smooth_l1_loss with that beta, times `weight`, which is NULL or has the input's shape. Refuses a
 * delta that is not positive.
 * Defaults: reduction="mean", delta=1.0, weight=None */
WK_API wk_tensor *wk_huber_loss(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction, double delta,
                                const wk_tensor *weight);

/** target * (log(target) - input), for an input of log-probabilities; with `log_target` the target is one too.
 * Defaults: reduction="mean", log_target=False */
WK_API wk_tensor *wk_kl_div(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction, bool log_target);

/** -(target log(input) + (1 - target) log(1 - input)), with each log at least -100, times `weight` (or NULL), which
 * broadcasts. Refuses an input and a target of different shapes, and values outside 0 to 1.
 * Defaults: weight=None, reduction="mean" */
WK_API wk_tensor *wk_binary_cross_entropy(const wk_tensor *input, const wk_tensor *target, const wk_tensor *weight,
                                          wk_reduction reduction);

/** wk_binary_cross_entropy of sigmoid(input), computed stably. `pos_weight` (or NULL) broadcasts, and scales the term
 * of the positive class.
 * Defaults: weight=None, reduction="mean", pos_weight=None */
WK_API wk_tensor *wk_binary_cross_entropy_with_logits(const wk_tensor *input, const wk_tensor *target,
                                                      const wk_tensor *weight, wk_reduction reduction,
                                                      const wk_tensor *pos_weight);

/** The negative of the entry that `target` names, of log-probabilities (classes), (batch, classes) or (batch, classes,
 * ...); the target has the other axes. `weight` is NULL or (classes). A target of `ignore_index` counts neither in the
 * sum nor in the mean's divisor; any other out of range is refused.
 * Defaults: weight=None, ignore_index=-100, reduction="mean" */
WK_API wk_tensor *wk_nll_loss(const wk_tensor *input, const wk_tensor *target, const wk_tensor *weight,
                              int64_t ignore_index, wk_reduction reduction);

/** The options of wk_cross_entropy; the first three are as for wk_nll_loss. */
typedef struct {
    size_t size;
    const wk_tensor *weight;
    int64_t ignore_index;
    wk_reduction reduction;
    double label_smoothing; /* from 0 to 1: the share of each target that is spread evenly over all classes */
} wk_cross_entropy_options;
/* clang-format off */
#define WK_CROSS_ENTROPY_DEFAULTS {sizeof(wk_cross_entropy_options), NULL, -100, WK_REDUCE_MEAN, 0.0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_CROSS_ENTROPY_DEFAULTS. */
WK_API void wk_cross_entropy_options_init(wk_cross_entropy_options *options, size_t size);

/** wk_nll_loss of the log-softmax of the logits in `input`. The target holds class numbers, or is a float tensor in the
 * input's shape with each class's probability. */
WK_API wk_tensor *wk_cross_entropy(const wk_tensor *input, const wk_tensor *target,
                                   const wk_cross_entropy_options *options);

/** wk_cross_entropy of wk_linear(input, linear_weight, linear_bias), for an input (in) or (batch, in): a language
 * model's head and loss. It works on a chunk of rows at a time, forward and backward, so the logits never exist whole,
 * and it skips the rows whose target is ignored. The dtypes are as for wk_linear. Probabilities as targets, and a
 * weight (classes, ..., in) for several targets in each row, are taken too, but not in chunks.
 * Defaults: linear_bias=None */
WK_API wk_tensor *wk_linear_cross_entropy(const wk_tensor *input, const wk_tensor *linear_weight,
                                          const wk_tensor *target, const wk_tensor *linear_bias,
                                          const wk_cross_entropy_options *options);

WK_END_DECLARATIONS
