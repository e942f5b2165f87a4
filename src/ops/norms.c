/* Layer, RMS, batch, instance and group norms: all are one standardization over different axes. */
#include "ops/op.h"
#include <inttypes.h>

/* ---- The standardization ---- */

typedef struct {
    wk_dims axes; /* rising, from 0 */
    bool centered;
    double eps;
    wk_dtype dtype; /* of the result */
} standardization;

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

static wk_tensor *affine(const wk_tensor *x, const wk_tensor *weight, const wk_tensor *bias, wk_dtype dtype) {
    if (weight && bias) x = wk_addcmul(widened(bias, dtype), x, widened(weight, dtype), NULL);
    else if (weight) x = wk_mul(x, widened(weight, dtype));
    else if (bias) x = wk_add(x, widened(bias, dtype));
    return wk_cast(x, dtype);
}

/* With y the standardized input and g the gradient of y: (g - mean(g) - y mean(g y)) * scale. */
static void standardize_gradient(const backward *b) {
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

/* Whether the axes are the last ones, and `t` is NULL or has exactly their shape. */
static bool fits_kernel(const wk_tensor *input, const wk_tensor *t, const wk_dims *axes) {
    if (!axes->count || axes->at[0] != rank_of(input) - axes->count || (t && rank_of(t) != axes->count)) return false;
    for (int i = 0; t && i < axes->count; i++)
        if (size_of(t, i) != size_of(input, (int)axes->at[i])) return false;
    return !t || dtype_is_float(dtype_of(t));
}

/* The result, or NULL if the kernel does not take these operands. */
static wk_tensor *try_kernel(op_call *call, const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias,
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

/* `weight` and `bias` broadcast to the input. */
static wk_tensor *standardize(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias,
                              const standardization *how) {
    op_call call;
    if (!OP_BEGIN(&call, "standardize", {"input", input}, {"weight", weight, OPTIONAL}, {"bias", bias, OPTIONAL}))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    wk_tensor *out = try_kernel(&call, input, weight, bias, how), *scale;
    if (!out) {
        wk_tensor *x = deviations(input, how, &scale);
        out = affine(wk_mul(x, scale), weight, bias, how->dtype);
    }
    return op_end(
        &call,
        op_record(&call, out, &(gradient_rule){standardize_gradient, SAVE_INPUT(0) | SAVE_INPUT(1), ATTRIBUTES(*how)}));
}

static wk_dims axes_from(int first, int rank) {
    wk_dims axes = WK_NO_DIMS;
    for (int axis = first; axis < rank; axis++) axes.at[axes.count++] = axis;
    return axes;
}

/* Checks that each operand after the input has this shape, and gives the result's dtype. */
static bool check_parameters(op_call *call, const wk_dims *shape, wk_dtype *dtype) {
    for (int i = 1; i < call->operand_count; i++) {
        wk_dims own = wk_shape_of(call->operands[i].tensor);
        if (call->operands[i].tensor && !dims_equal(&own, shape))
            op_fail(call, WK_ERROR_SHAPE, "%s must have the shape %s", call->operands[i].name, dims_text(*shape).text);
    }
    bool sound = op_product_dtype(call, 0, dtype);
    *dtype = dtype_or_float(*dtype);
    return sound;
}

/* ---- Over the last axes ---- */

/* Ends the call. */
static wk_tensor *over_last_axes(op_call *call, const wk_tensor *input, const wk_dims *shape, const wk_tensor *weight,
                                 const wk_tensor *bias, bool centered, double eps) {
    if (!op_dims(call, shape, "normalized_shape")) return op_end(call, NULL);
    int first = rank_of(input) - shape->count;
    bool fits = shape->count > 0 && first >= 0;
    for (int i = 0; fits && i < shape->count; i++) fits = size_of(input, first + i) == shape->at[i];
    if (!fits)
        return op_refuse(call, WK_ERROR_SHAPE,
                         "normalized_shape %s must be the sizes of one or more of the input's last axes",
                         dims_text(*shape).text);
    standardization how = {axes_from(first, rank_of(input)), centered, eps};
    if (!check_parameters(call, shape, &how.dtype)) return op_end(call, NULL);
    if (!centered && isnan(eps)) how.eps = dtype_table[dtype_working_float(how.dtype)].epsilon;
    return op_end(call, standardize(input, weight, bias, &how));
}

wk_tensor *wk_layer_norm(const wk_tensor *input, wk_dims normalized_shape, const wk_tensor *weight,
                         const wk_tensor *bias, double eps) {
    op_call call;
    if (!OP_BEGIN(&call, "layer_norm", {"input", input}, {"weight", weight, OPTIONAL}, {"bias", bias, OPTIONAL}))
        return op_end(&call, NULL);
    return over_last_axes(&call, input, &normalized_shape, weight, bias, true, eps);
}

wk_tensor *wk_rms_norm(const wk_tensor *input, wk_dims normalized_shape, const wk_tensor *weight, double eps) {
    op_call call;
    if (!OP_BEGIN(&call, "rms_norm", {"input", input}, {"weight", weight, OPTIONAL})) return op_end(&call, NULL);
    return over_last_axes(&call, input, &normalized_shape, weight, NULL, false, eps);
}

/* ---- By channel. The input is seen as (batch, channels, rest). ---- */

static bool check_channels(op_call *call, const wk_tensor *input, wk_dtype *dtype) {
    *dtype = WK_F32;
    /* PyTorch's batch norm lets an empty vector through. */
    if (rank_of(input) < 2 && count_of(input))
        return op_fail(call, WK_ERROR_SHAPE, "the input must be (batch, channels, ...)");
    return check_parameters(call, &WK_DIMS(wk_size(input, 1)), dtype);
}

static wk_tensor *by_channel(const wk_tensor *input) {
    if (wk_dim(input) == 1) return wk_reshape(input, WK_DIMS(0, 0, 0));
    return wk_dim(input) == 2 ? wk_unsqueeze(input, 2) : wk_flatten(input, 2, -1);
}

static wk_tensor *for_channels(const wk_tensor *t) { return t ? wk_unsqueeze(t, 1) : NULL; }

static void move_toward(op_call *call, wk_tensor *running, const wk_tensor *present, double momentum) {
    wk_tensor *old = wk_cast(running, wk_dtype_of(present));
    op_ok(call, wk_copy_(running, wk_add_scaled(wk_mul(old, wk_float(1 - momentum)), present, wk_float(momentum))));
}

static void update_statistics(op_call *call, const wk_tensor *x, wk_tensor *mean, wk_tensor *variance,
                              const standardization *how, double momentum) {
    bool enabled = wk_set_grad_enabled(false);
    wk_moments present = wk_var_mean(widened(x, how->dtype), how->axes, 1, true);
    wk_tensor *new_mean = wk_mean(present.mean, WK_DIMS(0, 2), false),
              *new_variance = wk_mean(present.var, WK_DIMS(0, 2), false);
    if (op_ok(call, new_mean) && op_ok(call, new_variance) && op_may_write(call, wk_detach(variance)))
        move_toward(call, mean, new_mean, momentum);
    if (!call->failure) move_toward(call, variance, new_variance, momentum);
    wk_set_grad_enabled(enabled);
}

typedef struct {
    const char *name;
    wk_tensor *mean, *variance;
    const wk_tensor *weight, *bias;
    bool over_batch, from_input;
    double momentum, eps;
} channel_norm;

static wk_tensor *normalize_channels(const wk_tensor *input, const channel_norm *n) {
    op_call call;
    standardization how = {n->over_batch ? WK_DIMS(0, 2) : WK_DIMS(2), true, n->eps};
    if (!OP_BEGIN(&call, n->name, {"input", input}, {"weight", n->weight, OPTIONAL}, {"bias", n->bias, OPTIONAL},
                  {"running_mean", n->mean, OPTIONAL}, {"running_var", n->variance, OPTIONAL}) ||
        !check_channels(&call, input, &how.dtype))
        return op_end(&call, NULL);
    if (!n->mean != !n->variance || (!n->mean && !n->from_input))
        return op_refuse(&call, WK_ERROR_ARGUMENT, "running_mean and running_var must both be given%s",
                         n->from_input ? ", or neither" : " outside training");
    if (call.tracked && (wk_requires_grad(n->mean) || wk_requires_grad(n->variance)))
        return op_refuse(&call, WK_ERROR_AUTOGRAD, "the running statistics have no gradient; detach them: wk_detach");
    if (n->over_batch && (n->eps < 0 || (n->from_input && n->eps == 0)))
        return op_refuse(&call, WK_ERROR_ARGUMENT, "eps is %g, but must be %s", n->eps,
                         n->from_input ? "positive in training" : "at least 0");

    wk_tensor *x = by_channel(input), *out;
    if (!op_ok(&call, x)) return op_end(&call, NULL);
    if (n->from_input) {
        if (size_of(x, 2) * (n->over_batch ? size_of(x, 0) : 1) == 1)
            return op_refuse(&call, WK_ERROR_SHAPE, "a variance needs more than one value for each channel%s",
                             n->over_batch ? "" : " of an example");
        out = standardize(x, for_channels(n->weight), for_channels(n->bias), &how);
        if (n->mean && op_ok(&call, out) && count_of(x))
            update_statistics(&call, x, n->mean, n->variance, &how, n->momentum);
    } else {
        wk_tensor *scale = wk_rsqrt(wk_add(widened(for_channels(n->variance), how.dtype), wk_float(n->eps)));
        if (n->weight) scale = wk_mul(scale, widened(for_channels(n->weight), how.dtype));
        out = affine(wk_sub(widened(x, how.dtype), widened(for_channels(n->mean), how.dtype)), scale,
                     for_channels(n->bias), how.dtype);
    }
    return op_end(&call, wk_reshape(out, wk_shape_of(input)));
}

wk_tensor *wk_batch_norm(const wk_tensor *input, wk_tensor *running_mean, wk_tensor *running_var,
                         const wk_tensor *weight, const wk_tensor *bias, bool training, double momentum, double eps) {
    return normalize_channels(
        input, &(channel_norm){"batch_norm", running_mean, running_var, weight, bias, true, training, momentum, eps});
}

wk_tensor *wk_instance_norm(const wk_tensor *input, wk_tensor *running_mean, wk_tensor *running_var,
                            const wk_tensor *weight, const wk_tensor *bias, bool use_input_stats, double momentum,
                            double eps) {
    return normalize_channels(input, &(channel_norm){"instance_norm", running_mean, running_var, weight, bias, false,
                                                     use_input_stats, momentum, eps});
}

wk_tensor *wk_group_norm(const wk_tensor *input, int64_t num_groups, const wk_tensor *weight, const wk_tensor *bias,
                         double eps) {
    op_call call;
    standardization how = {WK_DIMS(2, 3), true, eps};
    if (!OP_BEGIN(&call, "group_norm", {"input", input}, {"weight", weight, OPTIONAL}, {"bias", bias, OPTIONAL}) ||
        !check_channels(&call, input, &how.dtype))
        return op_end(&call, NULL);
    if (rank_of(input) < 2) return op_refuse(&call, WK_ERROR_SHAPE, "the input must be (batch, channels, ...)");
    if (num_groups < 1 || size_of(input, 1) % num_groups)
        return op_refuse(&call, WK_ERROR_SHAPE, "%" PRId64 " channels do not divide into %" PRId64 " groups",
                         size_of(input, 1), num_groups);
    if (size_of(input, 0) && !count_of(input)) return op_refuse(&call, WK_ERROR_SHAPE, "the groups are empty");
    if (count_of(input) == num_groups)
        return op_refuse(&call, WK_ERROR_SHAPE, "a variance needs more than one value for each group");
    wk_dims groups = WK_DIMS(num_groups, size_of(input, 1) / num_groups);
    wk_tensor *out = standardize(wk_unflatten(by_channel(input), 1, groups),
                                 weight ? wk_unflatten(for_channels(weight), 0, groups) : NULL,
                                 bias ? wk_unflatten(for_channels(bias), 0, groups) : NULL, &how);
    return op_end(&call, wk_reshape(out, wk_shape_of(input)));
}
