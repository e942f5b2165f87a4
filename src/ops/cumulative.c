/* Running sums, products and extremes along an axis. */
#include "ops/reduce.h"

/* Returns the values, and with `indices` set stores the positions of the running extreme there. */
static wk_tensor *scan(op_call *call, combiner combine, const wk_tensor *input, int axis, wk_dtype dtype,
                       wk_tensor **indices) {
    wk_dims shape = view_shape(view_of(input));
    wk_tensor *out = op_empty(call, dtype, &shape);
    if (indices) *indices = op_empty(call, WK_I64, &shape);
    if (!op_should_run(call, out)) return out;
    view in = view_with_axis(input), values = view_with_axis(out), positions = view_with_axis(indices ? *indices : out);
    scan_job job = {combine, axis, &values, indices ? &positions : NULL, &in};
    op_status(call, call->device->backend->scan(call->device, &job));
    return out;
}

/* For each element, the sum of it and those after it. */
static wk_tensor *sum_onward(const wk_tensor *t, int axis) {
    return wk_flip(wk_cumsum(wk_flip(t, WK_DIMS(axis)), axis), WK_DIMS(axis));
}

static void cumsum_gradient(const backward *b) { b->grads[0] = sum_onward(b->grad, *(const int *)b->attributes); }

wk_tensor *product_before(const wk_tensor *t, int axis) {
    wk_tensor *one = wk_ones_like(wk_narrow(t, axis, 0, 1), WK_AUTO, NULL);
    return wk_cumprod(wk_cat(WK_LIST(one, wk_slice(t, axis, 0, -1, 1)), axis), axis);
}

/* The sum over j >= i of grad[j] * result[j] / x[i]. At a line's first zero, that factor is left out instead of divided
 * out, and at later zeros the sum is 0. Right in value, but not in its own derivatives at zeros. */
static wk_tensor *cumprod_gradient_by_division(const wk_tensor *x, const wk_tensor *grad, int axis) {
    wk_tensor *zero = wk_eq(x, wk_float(0)), *zeros_so_far = wk_cumsum(zero, axis);
    wk_tensor *first_zero = wk_logical_and(zero, wk_eq(zeros_so_far, wk_int(1)));
    wk_tensor *factors = wk_masked_fill(x, first_zero, wk_float(1)), *terms = wk_mul(grad, wk_cumprod(factors, axis));
    wk_tensor *past = wk_gt(zeros_so_far, wk_int(0));
    wk_tensor *before = wk_div(sum_onward(wk_masked_fill(terms, past, wk_float(0)), axis), factors);
    wk_tensor *at_first = wk_sum(wk_where(past, terms, wk_float(0)), WK_DIMS(axis), true);
    return wk_where(first_zero, at_first, wk_masked_fill(before, past, wk_float(0)));
}

/* The product before i, times s[i] = grad[i] + x[i + 1] * s[i + 1]. Each step doubles how far that recurrence reaches.
 * It takes log(length) passes but only multiplies and adds, so it can be differentiated anywhere. */
static wk_tensor *cumprod_gradient_by_doubling(const wk_tensor *x, const wk_tensor *grad, int axis, int64_t length) {
    const wk_tensor *sums = grad, *links = wk_slice(x, axis, 1, length, 1); /* x[i + 1] * ... * x[i + reach] */
    for (int64_t reach = 1; reach < length; reach *= 2) {
        wk_tensor *carried = wk_mul(links, wk_slice(sums, axis, reach, length, 1));
        wk_tensor *head = wk_add(wk_slice(sums, axis, 0, -reach, 1), carried);
        sums = wk_cat(WK_LIST(head, wk_slice(sums, axis, -reach, length, 1)), axis);
        links = wk_mul(wk_slice(links, axis, 0, -reach, 1), wk_slice(links, axis, reach, length, 1));
    }
    return wk_mul(product_before(x, axis), sums);
}

static void cumprod_gradient(const backward *b) {
    int axis = *(const int *)b->attributes;
    int64_t length = length_along(b->grad, axis);
    wk_tensor *x = as_working_float(wk_cast(saved_input(b, 0), wk_dtype_of(b->grad)));
    wk_tensor *grad = as_working_float(b->grad);
    if (length <= 1) b->grads[0] = grad;
    else if (wk_is_grad_enabled()) b->grads[0] = cumprod_gradient_by_doubling(x, grad, axis, length);
    else b->grads[0] = cumprod_gradient_by_division(x, grad, axis);
}

static wk_tensor *running_total(combiner combine, const wk_tensor *input, int dim, wk_dtype dtype) {
    op_call call;
    int axis = 0;
    bool sum = combine == COMBINE_SUM;
    if (!OP_BEGIN(&call, sum ? "cumsum" : "cumprod", {"input", input}) || !op_total_dtype(&call, input, &dtype) ||
        !op_axis(&call, dim, rank_of(input), &axis))
        return op_end(&call, NULL);
    gradient_rule rule = {sum ? cumsum_gradient : cumprod_gradient, sum ? 0 : SAVE_INPUT(0), ATTRIBUTES(axis)};
    return op_end(&call, op_record(&call, scan(&call, combine, input, axis, dtype, NULL), &rule));
}

wk_tensor *wk_cumsum(const wk_tensor *input, int dim) { return running_total(COMBINE_SUM, input, dim, WK_AUTO); }
wk_tensor *wk_cumprod(const wk_tensor *input, int dim) { return running_total(COMBINE_PRODUCT, input, dim, WK_AUTO); }

wk_tensor *wk_cumsum_as(const wk_tensor *input, int dim, wk_dtype dtype) {
    return running_total(COMBINE_SUM, input, dim, dtype);
}

wk_tensor *wk_cumprod_as(const wk_tensor *input, int dim, wk_dtype dtype) {
    return running_total(COMBINE_PRODUCT, input, dim, dtype);
}

static wk_ranked running_extreme(const char *name, combiner combine, const wk_tensor *input, int dim) {
    op_call call;
    int axis = 0;
    wk_tensor *values = NULL, *indices = NULL;
    if (OP_BEGIN(&call, name, {"input", input}) && op_axis(&call, dim, rank_of(input), &axis))
        values = scan(&call, combine, input, axis, dtype_of(input), &indices);
    return op_end_ranked(&call, axis, values, indices);
}

wk_ranked wk_cummax(const wk_tensor *input, int dim) { return running_extreme("cummax", COMBINE_MAX, input, dim); }
wk_ranked wk_cummin(const wk_tensor *input, int dim) { return running_extreme("cummin", COMBINE_MIN, input, dim); }
