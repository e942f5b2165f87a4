/* Operations along axes: sums, extremes, statistics, running totals, sorting and softmax.
 *
 * `dim` as a wk_dims lists the axes to combine. WK_ALL_DIMS means all of them and, as in PyTorch, so does an empty list
 * (but see wk_any). With `keepdim` the combined axes stay, with size 1. Floats narrower than f32 are combined in f32
 * and rounded once. NaN spreads to the result, and sorts as the largest value. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** Values, and their i64 positions along an axis. Each is a handle of its own. If the call failed, both did. */
typedef struct {
    wk_tensor *values, *indices;
} wk_ranked;

/** The results of wk_var_mean. Each is a handle of its own. If the call failed, both did. */
typedef struct {
    wk_tensor *var, *mean;
} wk_moments;

/** The sum, which is 0 for no elements. Bools and integers give i64, and wrap.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_sum(const wk_tensor *input, wk_dims dim, bool keepdim);

/** wk_sum of the input converted to `dtype`, in that dtype and with no converted copy. WK_AUTO is wk_sum's choice.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_sum_as(const wk_tensor *input, wk_dims dim, bool keepdim, wk_dtype dtype);

/** The mean, which is NaN for no elements. Bools and integers give f32.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_mean(const wk_tensor *input, wk_dims dim, bool keepdim);

/** wk_mean in `dtype`; see wk_sum_as. Refuses a dtype that is not a float.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_mean_as(const wk_tensor *input, wk_dims dim, bool keepdim, wk_dtype dtype);

/** The product, which is 1 for no elements, in the dtype that wk_sum gives.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_prod(const wk_tensor *input, wk_dims dim, bool keepdim);

/** wk_prod in `dtype`; see wk_sum_as.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_prod_as(const wk_tensor *input, wk_dims dim, bool keepdim, wk_dtype dtype);

/** Whether any element is not zero, as bool (u8 for u8, as in PyTorch). An empty list combines no axis.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_any(const wk_tensor *input, wk_dims dim, bool keepdim);

/** Whether no element is zero; see wk_any.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_all(const wk_tensor *input, wk_dims dim, bool keepdim);

/** The largest values. Equal ones share the gradient. Like all extremes, it refuses to combine an empty axis.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_amax(const wk_tensor *input, wk_dims dim, bool keepdim);

/** The smallest values; see wk_amax.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_amin(const wk_tensor *input, wk_dims dim, bool keepdim);

/** The i64 position along `dim` of the first NaN or else the first largest value. A `dim` of WK_NONE gives the position
 * in the flattened input.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_argmax(const wk_tensor *input, int dim, bool keepdim);

/** wk_argmax for the smallest value.
 * Defaults: dim=None, keepdim=False */
WK_API wk_tensor *wk_argmin(const wk_tensor *input, int dim, bool keepdim);

/** The elements that wk_argmax finds along `dim`, which alone get the gradient, and their positions.
 * Defaults: keepdim=False */
WK_API wk_ranked wk_max(const wk_tensor *input, int dim, bool keepdim);

/** The elements that wk_argmin finds along `dim`, which alone get the gradient, and their positions.
 * Defaults: keepdim=False */
WK_API wk_ranked wk_min(const wk_tensor *input, int dim, bool keepdim);

/** The largest of all elements: PyTorch's max with no axis. Equal ones, or the NaNs, share the gradient. */
WK_API wk_tensor *wk_max_all(const wk_tensor *input);

/** The smallest of all elements; see wk_max_all. */
WK_API wk_tensor *wk_min_all(const wk_tensor *input);

/** The sum of squared distances from the mean, divided by max(0, count - correction). A `correction` of 1 gives the
 * unbiased estimate, and 0 the population's variance. Bools and integers give f32.
 * Defaults: dim=None, correction=1, keepdim=False */
WK_API wk_tensor *wk_var(const wk_tensor *input, wk_dims dim, double correction, bool keepdim);

/** The square root of wk_var. Where it is 0, so is the gradient.
 * Defaults: dim=None, correction=1, keepdim=False */
WK_API wk_tensor *wk_std(const wk_tensor *input, wk_dims dim, double correction, bool keepdim);

/** wk_var and wk_mean together.
 * Defaults: dim=None, correction=1, keepdim=False */
WK_API wk_moments wk_var_mean(const wk_tensor *input, wk_dims dim, double correction, bool keepdim);

/** log(sum(exp(input))) without overflow, which is -inf for no elements. Bools and integers give f32.
 * Defaults: keepdim=False */
WK_API wk_tensor *wk_logsumexp(const wk_tensor *input, wk_dims dim, bool keepdim);

/** exp(input) / sum(exp(input)) along `dim`, without overflow. Bools and integers give f32. As in PyTorch, a row that
 * holds NaN or +inf, or nothing but -inf, gives NaN. */
WK_API wk_tensor *wk_softmax(const wk_tensor *input, int dim);

/** The logarithm of wk_softmax, accurate where that would round to 0. */
WK_API wk_tensor *wk_log_softmax(const wk_tensor *input, int dim);

/** wk_softmax of the negated input. */
WK_API wk_tensor *wk_softmin(const wk_tensor *input, int dim);

/** The running sum along `dim`, in the dtype that wk_sum gives. */
WK_API wk_tensor *wk_cumsum(const wk_tensor *input, int dim);

/** wk_cumsum in `dtype`; see wk_sum_as. */
WK_API wk_tensor *wk_cumsum_as(const wk_tensor *input, int dim, wk_dtype dtype);

/** The running product along `dim`, in the dtype that wk_sum gives. */
WK_API wk_tensor *wk_cumprod(const wk_tensor *input, int dim);

/** wk_cumprod in `dtype`; see wk_sum_as. */
WK_API wk_tensor *wk_cumprod_as(const wk_tensor *input, int dim, wk_dtype dtype);

/** The running maximum along `dim`, and where it last occurred. */
WK_API wk_ranked wk_cummax(const wk_tensor *input, int dim);

/** The running minimum along `dim`, and where it last occurred. */
WK_API wk_ranked wk_cummin(const wk_tensor *input, int dim);

/** The values in order along `dim`, and where each came from. Always stable: equal values keep their order.
 * Defaults: dim=-1, descending=False */
WK_API wk_ranked wk_sort(const wk_tensor *input, int dim, bool descending);

/** The indices of wk_sort.
 * Defaults: dim=-1, descending=False */
WK_API wk_tensor *wk_argsort(const wk_tensor *input, int dim, bool descending);

/** The first `k` entries of wk_sort, descending if `largest`, found without sorting the rest. Refuses a `k` that is
 * negative or more than the axis holds.
 * Defaults: dim=-1, largest=True */
WK_API wk_ranked wk_topk(const wk_tensor *input, int64_t k, int dim, bool largest);

/** The middle entry of wk_sort along `dim`, or the lower of the two; the first NaN if there is one. Refuses an empty
 * axis.
 * Defaults: keepdim=False */
WK_API wk_ranked wk_median(const wk_tensor *input, int dim, bool keepdim);

/** The median of all elements: PyTorch's median with no axis. Equal ones, or the NaNs, share the gradient. With no
 * elements it is NaN for floats, and refused for other dtypes. */
WK_API wk_tensor *wk_median_all(const wk_tensor *input);

WK_END_DECLARATIONS
