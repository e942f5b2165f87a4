/* Sorting, and what follows from an order: top-k and the median. */
#include "ops/reduce.h"
#include <inttypes.h>

/* The first `count` entries in order, of which the first `unneeded` may be unset, with no gradient. A 0-d input gives
 * its one element. */
static wk_ranked first_in_order(op_call *call, const wk_tensor *input, int axis, int64_t unneeded, int64_t count,
                                bool descending) {
    wk_dims shape = view_shape(view_of(input));
    shape.at[axis] = count;
    wk_ranked sorted = {op_empty(call, dtype_of(input), &shape), op_empty(call, WK_I64, &shape)};
    if (!op_should_run(call, sorted.values)) return sorted;
    view in = view_with_axis(input), values = view_with_axis(sorted.values), indices = view_with_axis(sorted.indices);
    sort_job job = {axis, descending, &values, &indices, &in, unneeded};
    op_status(call, call->device->backend->sort(call->device, &job));
    return sorted;
}

wk_ranked wk_sort(const wk_tensor *input, int dim, bool descending) {
    op_call call;
    int axis = 0;
    wk_ranked sorted = {NULL, NULL};
    if (OP_BEGIN(&call, "sort", {"input", input}) && op_axis(&call, dim, rank_of(input), &axis))
        sorted = first_in_order(&call, input, axis, 0, length_along(input, axis), descending);
    return op_end_ranked(&call, axis, sorted.values, sorted.indices);
}

wk_tensor *wk_argsort(const wk_tensor *input, int dim, bool descending) {
    op_call call;
    if (!OP_BEGIN(&call, "argsort", {"input", input})) return op_end(&call, NULL);
    op_pause_recording(&call);
    return op_end(&call, wk_sort(input, dim, descending).indices);
}

wk_ranked wk_topk(const wk_tensor *input, int64_t k, int dim, bool largest) {
    op_call call;
    int axis = 0;
    wk_ranked top = {NULL, NULL};
    if (OP_BEGIN(&call, "topk", {"input", input}) && op_axis(&call, dim, rank_of(input), &axis)) {
        int64_t length = length_along(input, axis);
        if (k >= 0 && k <= length) top = first_in_order(&call, input, axis, 0, k, largest);
        else
            op_fail(&call, WK_ERROR_ARGUMENT, "k is %" PRId64 " but must be from 0 to %" PRId64 ", the size of axis %d",
                    k, length, axis);
    }
    return op_end_ranked(&call, axis, top.values, top.indices);
}

/* The median along an axis that is not empty, with no gradient. */
static wk_ranked find_median(op_call *call, const wk_tensor *input, int axis, bool keepdim) {
    int64_t middle = (length_along(input, axis) - 1) / 2;
    wk_ranked found = first_in_order(call, input, axis, middle, middle + 1, false);
    if (rank_of(input) == 0) return found;
    found.values = keepdim ? wk_narrow(found.values, axis, middle, 1) : wk_select(found.values, axis, middle);
    found.indices = keepdim ? wk_narrow(found.indices, axis, middle, 1) : wk_select(found.indices, axis, middle);
    if (!dtype_is_float(dtype_of(input))) return (wk_ranked){wk_clone(found.values), wk_clone(found.indices)};
    wk_ranked peak = wk_max(input, axis, keepdim);
    wk_tensor *spoiled = wk_isnan(peak.values);
    return (wk_ranked){wk_where(spoiled, peak.values, found.values), wk_where(spoiled, peak.indices, found.indices)};
}

wk_ranked wk_median(const wk_tensor *input, int dim, bool keepdim) {
    op_call call;
    reduced_axes axes = {0};
    int axis = 0;
    if (!OP_BEGIN(&call, "median", {"input", input}) || !op_axis(&call, dim, rank_of(input), &axis) ||
        !op_reduced_axis(&call, input, axis, keepdim, &axes) || !op_reduces_something(&call, input, axes))
        return op_end_ranked(&call, 0, NULL, NULL);
    op_pause_recording(&call);
    wk_ranked median = find_median(&call, input, axis, keepdim);
    return op_end_ranked(&call, axis, median.values, median.indices);
}

wk_tensor *wk_median_all(const wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, "median", {"input", input})) return op_end(&call, NULL);
    if (count_of(input) == 0 && dtype_is_float(dtype_of(input)))
        return op_end(&call, wk_mean(input, WK_ALL_DIMS, false));
    if (count_of(input) == 0) return op_refuse(&call, WK_ERROR_SHAPE, "the input is empty, and its dtype has no NaN");
    op_pause_recording(&call);
    return op_end(&call, op_record_shared(&call, wk_median(wk_flatten(input, 0, -1), 0, false).values));
}
