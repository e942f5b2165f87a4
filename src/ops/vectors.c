/* Small products of vectors, and their norms. */
#include "ops/op.h"
#include "ops/statistics.h"

wk_tensor *wk_outer(const wk_tensor *input, const wk_tensor *vec2) {
    op_call call;
    wk_dtype dtype;
    if (!OP_BEGIN(&call, "outer", {"lhs", input}, {"rhs", vec2}) ||
        !op_promote(&call, (const wk_tensor *[]){input, vec2}, 2, &dtype))
        return op_end(&call, NULL);
    if (rank_of(input) != 1 || rank_of(vec2) != 1)
        return op_refuse(&call, WK_ERROR_SHAPE, "the operands must be vectors");
    return op_end(&call, wk_mul(wk_unsqueeze(input, 1), vec2));
}

wk_tensor *wk_trace(const wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, "trace", {"input", input})) return op_end(&call, NULL);
    if (rank_of(input) != 2) return op_refuse(&call, WK_ERROR_SHAPE, "the input must be a matrix");
    return op_end(&call, wk_sum(wk_diagonal(input, 0, 0, 1), WK_ALL_DIMS, false));
}

wk_tensor *wk_cross(const wk_tensor *input, const wk_tensor *other, int dim) {
    op_call call;
    const wk_tensor *both[] = {input, other};
    wk_dtype dtype;
    wk_dims shape;
    int axis;
    if (!OP_BEGIN(&call, "cross", {"lhs", input}, {"rhs", other}) || !op_axis(&call, dim, rank_of(input), &axis))
        return op_end(&call, NULL);
    if (rank_of(input) != rank_of(other))
        return op_refuse(&call, WK_ERROR_SHAPE, "the operands must have as many axes");
    if (wk_size(input, axis) != 3 || wk_size(other, axis) != 3)
        return op_refuse(&call, WK_ERROR_SHAPE, "axis %d must have size 3 in both operands", axis);
    if (!op_promote(&call, both, 2, &dtype) || !op_broadcast(&call, both, 2, &shape)) return op_end(&call, NULL);
    if (dtype == WK_BOOL)
        return op_refuse(&call, WK_ERROR_DTYPE, "bools cannot be subtracted; cast an operand: wk_cast");

    /* Entry i is a[i + 1] b[i + 2] - a[i + 2] b[i + 1], which is entry i + 1 of a b' - a' b, with ' for "the next". */
    wk_tensor *a = widened(input, dtype), *b = widened(other, dtype);
    wk_dims next = WK_DIMS(-1), along = WK_DIMS(axis);
    wk_tensor *shifted = wk_sub(wk_mul(a, wk_roll(b, next, along)), wk_mul(wk_roll(a, next, along), b));
    return op_end(&call, wk_cast(wk_roll(shifted, next, along), dtype));
}

typedef struct {
    double order;
    wk_dims axes;
} norm_kind;

/* Where the norm has a corner (at a zero), the gradient is 0; tied extremes share it evenly. */
static void norm_gradient(const backward *b) {
    const norm_kind *kind = b->attributes;
    if (kind->order == 0) return;
    wk_tensor *x = saved_input(b, 0), *norm = saved_result(b), *zero = wk_int(0), *one = wk_int(1), *slope;
    if (kind->order == 1) {
        slope = wk_sign(x);
    } else if (isinf(kind->order)) {
        wk_tensor *extreme = wk_logical_or(wk_eq(wk_abs(x), norm), wk_isnan(x));
        slope = wk_div(wk_mul(wk_sign(x), extreme), wk_sum(extreme, kind->axes, true));
    } else if (kind->order == 2) {
        wk_tensor *flat = wk_eq(norm, zero);
        slope = wk_where(flat, zero, wk_div(x, wk_where(flat, one, norm)));
    } else {
        wk_tensor *flat = wk_eq(norm, zero), *corner = wk_logical_or(flat, wk_eq(x, zero));
        wk_tensor *ratio = wk_where(corner, one, wk_div(wk_abs(x), wk_where(flat, one, norm)));
        slope = wk_where(corner, zero, wk_mul(wk_sign(x), wk_pow(ratio, wk_float(kind->order - 1))));
    }
    b->grads[0] = wk_mul(b->grad, slope);
}

/* Of f32 or f64, keeping the axes. */
static wk_tensor *norm_of(const wk_tensor *x, double order, wk_dims axes) {
    op_call call;
    unsigned mask;
    if (!OP_BEGIN(&call, "vector_norm", {"x", x})) return op_end(&call, NULL);
    if (!axes.count) axes = WK_ALL_DIMS;
    if (!op_axes(&call, &axes, rank_of(x), &mask)) return op_end(&call, NULL);
    if (isnan(order)) return op_refuse(&call, WK_ERROR_ARGUMENT, "the order is NaN");
    for (int axis = 0; axis < rank_of(x); axis++)
        if ((mask >> axis & 1) && !size_of(x, axis) && (order < 0 || isinf(order)))
            return op_refuse(&call, WK_ERROR_SHAPE,
                             "axis %d is empty, and the norm of order %g of nothing has no value", axis, order);

    op_pause_recording(&call);
    wk_tensor *norm = order == 2 && view_is_contiguous(view_of(x)) ? try_sum_of_squares(&call, x, mask) : NULL;
    if (norm) norm = wk_sqrt(wk_cast(norm, dtype_of(x)));
    else if (order == 0) norm = wk_sum_as(wk_ne(x, wk_int(0)), axes, true, dtype_of(x));
    else if (order == 1) norm = wk_sum(wk_abs(x), axes, true);
    else if (order == 2) norm = wk_sqrt(wk_sum(wk_square(x), axes, true));
    else if (isinf(order)) norm = (order > 0 ? wk_amax : wk_amin)(wk_abs(x), axes, true);
    else norm = wk_pow(wk_sum(wk_pow(wk_abs(x), wk_float(order)), axes, true), wk_float(1 / order));
    norm_kind kind = {order, axes};
    return op_end(
        &call, op_record(&call, norm, &(gradient_rule){norm_gradient, SAVE_INPUT(0) | SAVE_RESULT, ATTRIBUTES(kind)}));
}

wk_tensor *wk_vector_norm(const wk_tensor *x, double ord, wk_dims dim, bool keepdim, wk_dtype dtype) {
    op_call call;
    if (!OP_BEGIN(&call, "vector_norm", {"x", x}) || !op_dtype(&call, &dtype, dtype_or_float(dtype_of(x))))
        return op_end(&call, NULL);
    if (!dtype_is_float(dtype) || wk_promote_types(dtype, dtype_of(x)) != dtype)
        return op_refuse(&call, WK_ERROR_DTYPE, "the result's dtype is %s, but must be a float that holds the input's",
                         dtype_name(dtype));
    wk_tensor *norm = wk_cast(norm_of(widened(x, dtype), ord, dim), dtype);
    return op_end(&call, keepdim ? norm : wk_squeeze(norm, dim.count ? dim : WK_ALL_DIMS));
}

static wk_tensor *unit(const wk_tensor *x, double order, wk_dims axes, double eps) {
    return wk_div(x, wk_clamp_min(norm_of(x, order, axes), wk_float(eps)));
}

wk_tensor *wk_normalize(const wk_tensor *input, double p, wk_dims dim, double eps) {
    op_call call;
    if (!OP_BEGIN(&call, "normalize", {"input", input})) return op_end(&call, NULL);
    wk_dtype dtype = dtype_or_float(dtype_of(input));
    return op_end(&call, wk_cast(unit(widened(input, dtype), p, dim, eps), dtype));
}

wk_tensor *wk_cosine_similarity(const wk_tensor *x1, const wk_tensor *x2, int dim, double eps) {
    op_call call;
    const wk_tensor *both[] = {x1, x2};
    wk_dtype dtype;
    wk_dims shape;
    if (!OP_BEGIN(&call, "cosine_similarity", {"x1", x1}, {"x2", x2}) || !op_promote(&call, both, 2, &dtype) ||
        !op_broadcast(&call, both, 2, &shape))
        return op_end(&call, NULL);
    if (!(eps >= 0)) return op_refuse(&call, WK_ERROR_ARGUMENT, "eps is %g, but must be at least 0", eps);
    dtype = dtype_or_float(dtype);
    for (int i = 0; i < 2; i++) both[i] = unit(wk_expand(widened(both[i], dtype), shape), 2, WK_DIMS(dim), eps);
    return op_end(&call, wk_cast(wk_sum(wk_mul(both[0], both[1]), WK_DIMS(dim), false), dtype));
}
