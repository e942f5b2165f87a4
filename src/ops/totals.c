/* Sums, means and products, and their logical kin, any and all. */
#include "ops/reduce.h"

/* Casts before it broadcasts, which keeps the gradient as small as the result. */
static wk_tensor *spread_over_input(const backward *b, const wk_tensor *grad) {
    wk_tensor *kept = with_reduced_axes(b, *(const reduced_axes *)b->attributes, wk_cast(grad, input_dtype(b, 0)));
    return wk_broadcast_to(kept, input_shape(b, 0));
}

static void sum_gradient(const backward *b) { b->grads[0] = spread_over_input(b, b->grad); }

static void mean_gradient(const backward *b) {
    wk_dims shape = input_shape(b, 0);
    int64_t count = larger(reduced_count(&shape, *(const reduced_axes *)b->attributes), 1);
    b->grads[0] = spread_over_input(b, wk_div(as_working_float(b->grad), wk_float((double)count)));
}

/* For each element, the product of the others that it is combined with: those before it times those after it. Unlike
 * the result divided by the element, that holds at zeros and to any order. */
static wk_tensor *product_of_others(const wk_tensor *input, reduced_axes axes) {
    wk_dims sources = reduced_dims(axes), fronts = reduced_dims((reduced_axes){(1u << sources.count) - 1});
    wk_tensor *moved = wk_movedim(input, sources, fronts), *lines = wk_flatten(moved, 0, sources.count - 1);
    wk_tensor *after = wk_flip(product_before(wk_flip(lines, WK_DIMS(0)), 0), WK_DIMS(0));
    return wk_movedim(wk_reshape(wk_mul(product_before(lines, 0), after), wk_shape_of(moved)), fronts, sources);
}

static void prod_gradient(const backward *b) {
    reduced_axes axes = *(const reduced_axes *)b->attributes;
    wk_dims shape = input_shape(b, 0);
    if (reduced_count(&shape, axes) <= 1) {
        sum_gradient(b);
        return;
    }
    wk_tensor *input = as_working_float(wk_cast(saved_input(b, 0), wk_dtype_of(b->grad)));
    b->grads[0] = wk_mul(with_reduced_axes(b, axes, b->grad), product_of_others(input, axes));
}

static wk_tensor *total(combiner combine, const wk_tensor *input, const wk_dims *dim, bool keepdim, wk_dtype dtype) {
    op_call call;
    reduced_axes axes = {0};
    bool sum = combine == COMBINE_SUM;
    if (!OP_BEGIN(&call, sum ? "sum" : "prod", {"input", input}) || !op_total_dtype(&call, input, &dtype) ||
        !op_reduced_axes(&call, input, dim, keepdim, &axes))
        return op_end(&call, NULL);
    gradient_rule rule = {sum ? sum_gradient : prod_gradient, sum ? 0 : SAVE_INPUT(0), ATTRIBUTES(axes)};
    return op_end(&call, op_record(&call, op_reduce(&call, input, axes, combine, dtype, dtype), &rule));
}

wk_tensor *wk_sum(const wk_tensor *input, wk_dims dim, bool keepdim) {
    return total(COMBINE_SUM, input, &dim, keepdim, WK_AUTO);
}

wk_tensor *wk_sum_as(const wk_tensor *input, wk_dims dim, bool keepdim, wk_dtype dtype) {
    return total(COMBINE_SUM, input, &dim, keepdim, dtype);
}

wk_tensor *wk_prod(const wk_tensor *input, wk_dims dim, bool keepdim) {
    return total(COMBINE_PRODUCT, input, &dim, keepdim, WK_AUTO);
}

wk_tensor *wk_prod_as(const wk_tensor *input, wk_dims dim, bool keepdim, wk_dtype dtype) {
    return total(COMBINE_PRODUCT, input, &dim, keepdim, dtype);
}

wk_tensor *wk_mean_as(const wk_tensor *input, wk_dims dim, bool keepdim, wk_dtype dtype) {
    op_call call;
    reduced_axes axes = {0};
    if (!OP_BEGIN(&call, "mean", {"input", input}) || !op_dtype(&call, &dtype, dtype_or_float(dtype_of(input))) ||
        !op_reduced_axes(&call, input, &dim, keepdim, &axes))
        return op_end(&call, NULL);
    if (!dtype_is_float(dtype))
        return op_refuse(&call, WK_ERROR_DTYPE, "the dtype must be a float, not %s", dtype_name(dtype));

    /* As in PyTorch, a narrow dtype rounds the mean alone, not the elements. */
    wk_dims shape = view_shape(view_of(input));
    wk_dtype working = dtype_working_float(dtype);
    wk_tensor *sum = op_reduce(&call, input, axes, COMBINE_SUM, working, working);
    wk_tensor *mean = wk_cast(wk_div(sum, wk_float((double)reduced_count(&shape, axes))), dtype);
    return op_end(&call, op_record(&call, mean, &(gradient_rule){mean_gradient, 0, ATTRIBUTES(axes)}));
}

wk_tensor *wk_mean(const wk_tensor *input, wk_dims dim, bool keepdim) {
    return wk_mean_as(input, dim, keepdim, WK_AUTO);
}

/* Of truth values, any is a sum and all is a product or, faster but not of nothing, a minimum. */
static wk_tensor *truth(bool any, const wk_tensor *input, const wk_dims *dim, bool keepdim) {
    op_call call;
    reduced_axes axes = {0, keepdim};
    if (!OP_BEGIN(&call, any ? "any" : "all", {"input", input}) ||
        (dim->count != 0 && !op_reduced_axes(&call, input, dim, keepdim, &axes)))
        return op_end(&call, NULL);
    combiner combine = any ? COMBINE_SUM : count_of(input) ? COMBINE_MIN : COMBINE_PRODUCT;
    wk_tensor *result = op_reduce(&call, input, axes, combine, WK_BOOL, WK_BOOL);
    return op_end(&call, dtype_of(input) == WK_U8 ? wk_cast(result, WK_U8) : result);
}

wk_tensor *wk_any(const wk_tensor *input, wk_dims dim, bool keepdim) { return truth(true, input, &dim, keepdim); }
wk_tensor *wk_all(const wk_tensor *input, wk_dims dim, bool keepdim) { return truth(false, input, &dim, keepdim); }
