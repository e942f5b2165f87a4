/* Variance and standard deviation. */
#include "ops/reduce.h"
#include "ops/statistics.h"

typedef struct {
    reduced_axes axes;
    double freedom; /* the divisor: the count less the correction, and at least 0 */
} spread;

static wk_tensor *gradient_through_variance(const backward *b, const wk_tensor *grad) {
    const spread *s = b->attributes;
    wk_tensor *input = as_working_float(saved_input(b, 0)), *mean = wk_mean(input, reduced_dims(s->axes), true);
    grad = with_reduced_axes(b, s->axes, grad);
    if (s->freedom == 0) return wk_mul(grad, wk_where(wk_eq(input, mean), wk_float(NAN), wk_float(INFINITY)));
    return wk_mul(wk_mul(grad, wk_float(2 / s->freedom)), wk_sub(input, mean));
}

static void var_gradient(const backward *b) { b->grads[0] = gradient_through_variance(b, as_working_float(b->grad)); }

static void std_gradient(const backward *b) {
    wk_tensor *result = as_working_float(saved_result(b)), *flat = wk_eq(result, wk_float(0));
    wk_tensor *divisor = wk_masked_fill(wk_add(result, result), flat, wk_float(1));
    b->grads[0] = gradient_through_variance(b, wk_masked_fill(wk_div(b->grad, divisor), flat, wk_float(0)));
}

/* A power of two near the size, or as near as leaves its reciprocal a normal number. */
static wk_tensor *unit_for(const wk_tensor *size) {
    double limit = wk_dtype_of(size) == WK_F64 ? 1020 : 124;
    return wk_exp2(wk_clamp(wk_floor(wk_log2(size)), wk_float(-limit), wk_float(limit)));
}

/* Two passes, over distances from the lowest element in units near the largest size. So equal elements give exactly 0,
 * and no square overflows or underflows, with no need for a wider type. The input is not empty. */
static wk_tensor *measure_spread(op_call *call, const wk_tensor *input, const spread *s, bool root) {
    wk_dtype working = dtype_working_float(dtype_of(input));
    wk_dims dims = reduced_dims(s->axes);
    joint_moments fused = try_moments(call, input, input, s->axes.mask);
    if (fused.joint) {
        wk_tensor *variance =
            wk_div(s->axes.keepdim ? fused.joint : wk_squeeze(fused.joint, dims), wk_float(s->freedom));
        return root ? wk_sqrt(variance) : variance;
    }
    wk_tensor *lowest = wk_cast(wk_amin(input, dims, true), working);
    wk_tensor *unit = unit_for(wk_maximum(wk_cast(wk_amax(input, dims, true), working), wk_neg(lowest)));
    wk_tensor *scale = wk_reciprocal(unit), *distance = wk_mul(as_working_float(input), scale);
    op_ok(call, wk_sub_(distance, wk_mul(lowest, scale)));
    op_ok(call, wk_sub_(distance, wk_mean(distance, dims, true)));
    op_ok(call, wk_mul_(distance, distance));
    wk_tensor *variance = wk_div(wk_sum(distance, dims, s->axes.keepdim), wk_float(s->freedom));
    unit = wk_reshape(unit, wk_shape_of(variance));
    return wk_mul(root ? wk_sqrt(variance) : wk_mul(variance, unit), unit);
}

static wk_tensor *spread_of(bool root, const wk_tensor *input, const wk_dims *dim, double correction, bool keepdim) {
    op_call call;
    spread s = {0};
    if (!OP_BEGIN(&call, root ? "std" : "var", {"input", input}) ||
        !op_reduced_axes(&call, input, dim, keepdim, &s.axes))
        return op_end(&call, NULL);
    wk_dims shape = view_shape(view_of(input));
    s.freedom = fmax(0, (double)reduced_count(&shape, s.axes) - (isnan(correction) ? 1 : correction));
    op_pause_recording(&call);
    wk_tensor *result = count_of(input) ? measure_spread(&call, input, &s, root) : wk_mean(input, *dim, keepdim);
    gradient_rule rule = {root ? std_gradient : var_gradient, SAVE_INPUT(0) | (root ? SAVE_RESULT : 0), ATTRIBUTES(s)};
    return op_end(&call, op_record(&call, wk_cast(result, dtype_or_float(dtype_of(input))), &rule));
}

wk_tensor *wk_var(const wk_tensor *input, wk_dims dim, double correction, bool keepdim) {
    return spread_of(false, input, &dim, correction, keepdim);
}

wk_tensor *wk_std(const wk_tensor *input, wk_dims dim, double correction, bool keepdim) {
    return spread_of(true, input, &dim, correction, keepdim);
}

wk_moments wk_var_mean(const wk_tensor *input, wk_dims dim, double correction, bool keepdim) {
    op_call call;
    wk_moments moments = {NULL, NULL};
    if (OP_BEGIN(&call, "var_mean", {"input", input}))
        moments = (wk_moments){wk_var(input, dim, correction, keepdim), wk_mean(input, dim, keepdim)};
    op_end_pair(&call, &moments.var, &moments.mean);
    return moments;
}
