/* Layer, RMS, batch, instance and group norms: all are one standardization over different axes. */
#include "ops/standardize.h"
#include <inttypes.h>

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
    return op_end(call, standardize(input, weight, bias, &how, NULL));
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
                              const standardization *how, const joint_moments *known, double momentum) {
    bool enabled = wk_set_grad_enabled(false);
    int64_t freedom = known->mean ? count_of(x) / count_of(known->mean) - 1 : 0;
    wk_moments present = known->mean ? (wk_moments){.var = wk_div(known->joint, wk_int(freedom)), .mean = known->mean}
                                     : wk_var_mean(widened(x, how->dtype), how->axes, 1, true);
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

static wk_tensor *by_running_statistics(op_call *call, const wk_tensor *x, const channel_norm *n,
                                        const standardization *how) {
    wk_tensor *mean = widened(for_channels(n->mean), how->dtype), *bias = for_channels(n->bias);
    wk_tensor *scale = wk_rsqrt(wk_add(widened(for_channels(n->variance), how->dtype), wk_float(n->eps)));
    if (n->weight) scale = wk_mul(scale, widened(for_channels(n->weight), how->dtype));
    wk_tensor *out = call->tracked ? NULL : try_affine(call, &(affine_map){x, mean, scale, bias}, how->planes);
    if (out || call->failure) return out ? wk_cast(out, how->dtype) : call->failure;
    return scaled_and_shifted(wk_sub(widened(x, how->dtype), mean), scale, bias, how->dtype);
}

static wk_tensor *normalize_channels(const wk_tensor *input, const channel_norm *n) {
    op_call call;
    standardization how = {n->over_batch ? WK_DIMS(0, 2) : WK_DIMS(2), true, n->eps, .planes = 1U << 2 | n->over_batch};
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
        joint_moments moments = channel_moments(&call, x, &how);
        out = standardize(x, for_channels(n->weight), for_channels(n->bias), &how, &moments);
        if (n->mean && op_ok(&call, out) && count_of(x))
            update_statistics(&call, x, n->mean, n->variance, &how, &moments, n->momentum);
    } else {
        out = by_running_statistics(&call, x, n, &how);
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
    standardization how = {WK_DIMS(2, 3), true, eps, .planes = 1U << 3};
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
    wk_tensor *x = wk_unflatten(by_channel(input), 1, groups);
    joint_moments moments = channel_moments(&call, x, &how);
    wk_tensor *out = standardize(x, weight ? wk_unflatten(for_channels(weight), 0, groups) : NULL,
                                 bias ? wk_unflatten(for_channels(bias), 0, groups) : NULL, &how, &moments);
    return op_end(&call, wk_reshape(out, wk_shape_of(input)));
}
