/* The largest and smallest elements, and where they are. */
#include "ops/reduce.h"

static wk_tensor *reduce_to_extreme(op_call *call, combiner combine, const wk_tensor *input, reduced_axes axes) {
    op_reduces_something(call, input, axes);
    return op_reduce(call, input, axes, combine, dtype_of(input), dtype_of(input));
}

static void extreme_gradient(const backward *b) {
    reduced_axes axes = *(const reduced_axes *)b->attributes;
    wk_tensor *chosen = wk_eq(saved_input(b, 0), with_reduced_axes(b, axes, saved_result(b)));
    wk_tensor *grad = as_working_float(with_reduced_axes(b, axes, b->grad));
    b->grads[0] = wk_mul(wk_div(grad, wk_sum(chosen, reduced_dims(axes), true)), chosen);
}

static wk_tensor *extreme(const char *name, combiner combine, const wk_tensor *input, const wk_dims *dim,
                          bool keepdim) {
    op_call call;
    reduced_axes axes = {0};
    if (!OP_BEGIN(&call, name, {"input", input}) || !op_reduced_axes(&call, input, dim, keepdim, &axes))
        return op_end(&call, NULL);
    gradient_rule rule = {extreme_gradient, SAVE_INPUT(0) | SAVE_RESULT, ATTRIBUTES(axes)};
    return op_end(&call, op_record(&call, reduce_to_extreme(&call, combine, input, axes), &rule));
}

wk_tensor *wk_amax(const wk_tensor *input, wk_dims dim, bool keepdim) {
    return extreme("amax", COMBINE_MAX, input, &dim, keepdim);
}

wk_tensor *wk_amin(const wk_tensor *input, wk_dims dim, bool keepdim) {
    return extreme("amin", COMBINE_MIN, input, &dim, keepdim);
}

static wk_tensor *extreme_of_all(const char *name, combiner combine, const wk_tensor *input) {
    op_call call;
    reduced_axes axes = {0};
    if (!OP_BEGIN(&call, name, {"input", input}) || !op_reduced_axes(&call, input, &WK_ALL_DIMS, false, &axes))
        return op_end(&call, NULL);
    return op_end(&call, op_record_shared(&call, reduce_to_extreme(&call, combine, input, axes)));
}

wk_tensor *wk_max_all(const wk_tensor *input) { return extreme_of_all("max", COMBINE_MAX, input); }
wk_tensor *wk_min_all(const wk_tensor *input) { return extreme_of_all("min", COMBINE_MIN, input); }

static wk_tensor *position_of_extreme(const char *name, combiner combine, const wk_tensor *input, int dim,
                                      bool keepdim) {
    op_call call;
    reduced_axes axes = {0};
    if (!OP_BEGIN(&call, name, {"input", input}) ||
        !op_reduced_axes(&call, input, dim == WK_NONE ? &WK_ALL_DIMS : &WK_DIMS(dim), keepdim, &axes) ||
        !op_reduces_something(&call, input, axes))
        return op_end(&call, NULL);
    wk_tensor *indices = op_empty_reduced(&call, input, axes, WK_I64);
    op_reduce_into(&call, (wk_ranked){NULL, indices}, input, axes, combine, dtype_of(input));
    return op_end(&call, indices);
}

wk_tensor *wk_argmax(const wk_tensor *input, int dim, bool keepdim) {
    return position_of_extreme("argmax", COMBINE_MAX, input, dim, keepdim);
}

wk_tensor *wk_argmin(const wk_tensor *input, int dim, bool keepdim) {
    return position_of_extreme("argmin", COMBINE_MIN, input, dim, keepdim);
}

static wk_ranked extreme_with_position(const char *name, combiner combine, const wk_tensor *input, int dim,
                                       bool keepdim) {
    op_call call;
    reduced_axes axes = {0};
    int axis = 0;
    if (!OP_BEGIN(&call, name, {"input", input}) || !op_axis(&call, dim, rank_of(input), &axis) ||
        !op_reduced_axis(&call, input, axis, keepdim, &axes) || !op_reduces_something(&call, input, axes))
        return op_end_ranked(&call, 0, NULL, NULL);
    wk_tensor *values = op_empty_reduced(&call, input, axes, dtype_of(input));
    wk_tensor *indices = op_empty_reduced(&call, input, axes, WK_I64);
    op_reduce_into(&call, (wk_ranked){values, indices}, input, axes, combine, dtype_of(input));
    return op_end_ranked(&call, axis, values, indices);
}

wk_ranked wk_max(const wk_tensor *input, int dim, bool keepdim) {
    return extreme_with_position("max", COMBINE_MAX, input, dim, keepdim);
}

wk_ranked wk_min(const wk_tensor *input, int dim, bool keepdim) {
    return extreme_with_position("min", COMBINE_MIN, input, dim, keepdim);
}
