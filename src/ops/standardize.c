/* The standardization: composed of other operations, by the kernels for rows, or by those for moments. */
#include "ops/standardize.h"

/* ---- Composed ---- */

static wk_tensor *mean_over(const wk_tensor *t, const standardization *how) {
    return how->axes.count ? wk_mean(t, how->axes, true) : (wk_tensor *)t;
}

/* The input without its mean, and in `*scale` the reciprocal of its deviation. */
static wk_tensor *deviations(const wk_tensor *input, const standardization *how, wk_tensor **scale) {
    wk_tensor *x = widened(input, how->dtype);
    if (how->centered) x = wk_sub(x, mean_over(x, how));
    *scale = wk_rsqrt(wk_add(mean_over(wk_square(x), how), wk_float(how->eps)));
    return x;
}

wk_tensor *scaled_and_shifted(const wk_tensor *x, const wk_tensor *weight, const wk_tensor *bias, wk_dtype dtype) {
    if (weight && bias) x = wk_addcmul(widened(bias, dtype), x, widened(weight, dtype), NULL);
    else if (weight) x = wk_mul(x, widened(weight, dtype));
    else if (bias) x = wk_add(x, widened(bias, dtype));
    return wk_cast(x, dtype);
}

/* With y the standardized input and g the gradient of y: (g - mean(g) - y mean(g y)) * scale. */
static void composed_gradient(const backward *b) {
    const standardization *how = b->attributes;
    wk_tensor *grad = b->grads[2] = widened(b->grad, how->dtype), *scale;
    if (!b->needs[0] && !b->needs[1]) return;
    wk_tensor *x = deviations(saved_input(b, 0), how, &scale), *y = wk_mul(x, scale);
    if (b->needs[1]) b->grads[1] = wk_mul(grad, y);
    if (!b->needs[0]) return;
    wk_tensor *weight = saved_input(b, 1), *g = weight ? wk_mul(grad, widened(weight, how->dtype)) : grad;
    wk_tensor *rest = wk_sub(g, wk_mul(y, mean_over(wk_mul(g, y), how)));
    b->grads[0] = wk_mul(how->centered ? wk_sub(rest, mean_over(g, how)) : rest, scale);
}

/* ---- By rows ---- */

/* Whether the axes are the last ones, and `t` is NULL or has exactly their shape. */
static bool fits_kernel(const wk_tensor *input, const wk_tensor *t, const wk_dims *axes) {
    if (!axes->count || axes->at[0] != rank_of(input) - axes->count || (t && rank_of(t) != axes->count)) return false;
    for (int i = 0; t && i < axes->count; i++)
        if (size_of(t, i) != size_of(input, (int)axes->at[i])) return false;
    return !t || dtype_is_float(dtype_of(t));
}

/* The result, or NULL if the kernel does not take these operands. */
static wk_tensor *try_rows(op_call *call, const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias,
                           const standardization *how) {
    if (!op_fusion_enabled || !call->device->backend->norm || !dtype_is_float(dtype_of(input)) ||
        !fits_kernel(input, weight, &how->axes) || !fits_kernel(input, bias, &how->axes))
        return NULL;
    wk_dims shape = wk_shape_of(input);
    if (how->axes.count > 1) {
        input = wk_flatten(input, -how->axes.count, -1);
        weight = weight ? wk_flatten(weight, 0, -1) : NULL;
        bias = bias ? wk_flatten(bias, 0, -1) : NULL;
    }
    wk_tensor *out = op_empty(call, how->dtype, &shape);
    if (!op_ok(call, input) || !op_ok(call, weight) || !op_ok(call, bias) || !op_should_run(call, out)) return out;
    view rows = *view_of(out);
    shape = wk_shape_of(input);
    view_set_contiguous(&rows, &shape);
    norm_job job = {
        how->centered, how->eps, &rows, view_of(input), weight ? view_of(weight) : NULL, bias ? view_of(bias) : NULL};
    return op_status(call, call->device->backend->norm(call->device, &job)) ? out : call->failure;
}

/* Each part of the weight's gradient is summed over this many rows and elements, or more. */
enum { PART_ROWS = 32, PART_ELEMENTS = 1 << 14 };

/* Sets the gradients, unless the kernel does not take these operands. */
static bool try_rows_gradient(op_call *call, const backward *b, const wk_tensor *input, const wk_tensor *weight) {
    const standardization *how = b->attributes;
    if (!call->device->backend->norm_gradient || how->planes || how->dtype == WK_F64 || count_of(input) == 0 ||
        !dtype_is_float(dtype_of(input)) || !fits_kernel(input, weight, &how->axes))
        return false;
    wk_dims shape = wk_shape_of(input), row = wk_dims_of(shape.at + how->axes.at[0], how->axes.count);
    int64_t width = dims_count(&row), rows = count_of(input) / width;
    int64_t parts = smaller(divide_up(rows, PART_ROWS), divide_up(count_of(input), PART_ELEMENTS));
    wk_tensor *x = wk_flatten(input, -row.count, -1), *grad = wk_flatten(b->grad, -row.count, -1);
    if (weight) weight = wk_flatten(weight, 0, -1);
    if (!op_ok(call, x) || !op_ok(call, grad) || !op_ok(call, weight)) return true;
    wk_dims flat = wk_shape_of(x);
    wk_tensor *out = op_empty(call, dtype_of(input), &flat);
    wk_tensor *sums = b->needs[1] || b->needs[2] ? op_empty(call, WK_F32, &WK_DIMS(parts, 2, width)) : NULL;
    if (!op_ok(call, out) || !op_ok(call, sums)) return true;
    norm_gradient_job job = {how->centered,
                             how->eps,
                             view_of(out),
                             sums ? view_of(sums) : NULL,
                             view_of(grad),
                             view_of(x),
                             weight ? view_of(weight) : NULL};
    if (!op_status(call, call->device->backend->norm_gradient(call->device, &job))) return false;
    b->grads[0] = wk_view(out, shape);
    for (int i = 1; i <= 2; i++)
        if (b->needs[i]) b->grads[i] = wk_view(wk_sum(wk_select(sums, 1, i - 1), WK_DIMS(0), false), row);
    return true;
}

/* ---- By moments. All but the input, its gradient and the results are small and f64. ---- */

static unsigned mask_of(const wk_dims *axes) {
    unsigned mask = 0;
    for (int i = 0; i < axes->count; i++) mask |= 1U << axes->at[i];
    return mask;
}

joint_moments channel_moments(op_call *call, const wk_tensor *input, const standardization *how) {
    bool enabled = wk_set_grad_enabled(false);
    joint_moments moments = try_moments(call, input, input, mask_of(&how->axes));
    wk_set_grad_enabled(enabled);
    return moments;
}

static wk_tensor *elements_in_each(const wk_tensor *input, const wk_tensor *statistic) {
    return wk_float((double)count_of(input) / (double)count_of(statistic));
}

static wk_tensor *times_weight(wk_tensor *t, const wk_tensor *weight) {
    return weight ? wk_mul(t, wk_cast(weight, WK_F64)) : t;
}

/* The kernel's center is the mean rounded to f32, so the shift makes up for what that loses. */
static wk_tensor *map_about_mean(op_call *call, affine_map map, unsigned planes) {
    wk_tensor *lost = wk_mul(wk_sub(wk_cast(wk_cast(map.center, WK_F32), WK_F64), map.center), map.scale);
    map.shift = map.shift ? wk_add(lost, wk_cast(map.shift, WK_F64)) : lost;
    return try_affine(call, &map, planes);
}

/* As composed_gradient, with every sum found from the moments of each plane. */
static bool try_moments_gradient(op_call *call, const backward *b, const wk_tensor *input, const wk_tensor *weight) {
    const standardization *how = b->attributes;
    wk_tensor *mean = saved_extra(b, 0), *scale = saved_extra(b, 1);
    if (!mean || !op_ok(call, mean)) return false;
    wk_tensor *x = dense_f32(input), *grad = dense_f32(b->grad);
    joint_moments plane = try_moments(call, x, grad, how->planes);
    if (!plane.mean) return false;
    wk_tensor *of_grad = wk_mul(plane.other_mean, elements_in_each(input, plane.mean));
    wk_tensor *of_product = wk_mul(wk_addcmul(plane.joint, of_grad, wk_sub(plane.mean, mean), NULL), scale);
    b->grads[1] = of_product;
    b->grads[2] = of_grad;
    if (!b->needs[0]) return true;
    wk_tensor *share = wk_neg(wk_div(scale, elements_in_each(input, mean)));
    wk_tensor *shift = wk_mul(wk_sum(times_weight(of_grad, weight), how->axes, true), share);
    wk_tensor *slope = wk_mul(wk_mul(wk_sum(times_weight(of_product, weight), how->axes, true), share), scale);
    b->grads[0] =
        map_about_mean(call, (affine_map){x, mean, slope, shift, grad, times_weight(scale, weight)}, how->planes);
    return b->grads[0] != NULL;
}

/* ---- The operation ---- */

static void standardize_gradient(const backward *b) {
    enum { INPUTS = 3 };
    op_call call;
    wk_tensor *input = may_fuse_gradient() && (b->needs[0] || b->needs[1]) ? saved_input(b, 0) : NULL;
    if (!input) {
        composed_gradient(b);
        return;
    }
    wk_tensor *weight = saved_input(b, 1);
    bool fused = OP_BEGIN(&call, "norm_backward", {"grad", b->grad}, {"input", input}, {"weight", weight, OPTIONAL}) &&
                 (try_moments_gradient(&call, b, input, weight) || try_rows_gradient(&call, b, input, weight));
    wk_list *made = wk_list_of(NULL, 0);
    for (int i = 0; i < INPUTS && fused && op_ok(&call, made); i++)
        if (b->needs[i]) op_append(&call, made, b->grads[i]);
    made = op_end(&call, made);
    for (int i = 0, taken = 0; i < INPUTS; i++)
        b->grads[i] = b->needs[i] && (fused || is_failure(made)) ? wk_list_get(made, (size_t)taken++) : NULL;
    if (!fused && !is_failure(made)) composed_gradient(b);
}

wk_tensor *standardize(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias,
                       const standardization *how, const joint_moments *moments) {
    op_call call;
    if (!OP_BEGIN(&call, "standardize", {"input", input}, {"weight", weight, OPTIONAL}, {"bias", bias, OPTIONAL}))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    gradient_rule rule = {standardize_gradient, SAVE_INPUT(0) | SAVE_INPUT(1), ATTRIBUTES(*how)};
    wk_tensor *out, *scale;
    if (moments && moments->mean) {
        scale = wk_rsqrt(wk_add(wk_div(moments->joint, elements_in_each(input, moments->mean)), wk_float(how->eps)));
        out = map_about_mean(&call, (affine_map){input, moments->mean, times_weight(scale, weight), bias}, how->planes);
        if (out) out = wk_cast(out, how->dtype), rule.extras[0] = moments->mean, rule.extras[1] = scale;
    } else {
        out = try_rows(&call, input, weight, bias, how);
    }
    if (!out && !call.failure) {
        wk_tensor *x = deviations(input, how, &scale);
        out = scaled_and_shifted(wk_mul(x, scale), weight, bias, how->dtype);
    }
    return op_end(&call, call.failure ? NULL : op_record(&call, out, &rule));
}
