/* Softmax and its kin. Each subtracts the largest element before it takes exponentials, so none overflows. */
#include "ops/fused.h"
#include "ops/reduce.h"

/* NULL if no kernel takes it. */
static wk_tensor *fused_gradient(const backward *b, bool log) {
    if (!may_fuse_gradient() || !backend_of(b->grad)->softmax_gradient || rank_of(b->grad) == 0) return NULL;
    op_call call;
    wk_tensor *result = saved_result(b);
    if (!OP_BEGIN(&call, "softmax_backward", {"grad", b->grad}, {"result", result})) return op_end(&call, NULL);
    wk_dims shape = wk_shape_of(result);
    wk_tensor *out = op_empty(&call, dtype_of(result), &shape);
    if (!op_should_run(&call, out)) return op_end(&call, out);
    softmax_gradient_job job = {*(const int *)b->attributes, log, view_of(out), view_of(b->grad), view_of(result)};
    return op_end(&call, op_status(&call, call.device->backend->softmax_gradient(call.device, &job)) ? out : NULL);
}

static void softmax_gradient(const backward *b) {
    if ((b->grads[0] = fused_gradient(b, false))) return;
    wk_dims axis = WK_DIMS(*(const int *)b->attributes);
    wk_tensor *result = as_working_float(saved_result(b)), *grad = as_working_float(b->grad);
    b->grads[0] = wk_mul(result, wk_sub(grad, wk_sum(wk_mul(grad, result), axis, true)));
}

static void log_softmax_gradient(const backward *b) {
    if ((b->grads[0] = fused_gradient(b, true))) return;
    wk_dims axis = WK_DIMS(*(const int *)b->attributes);
    wk_tensor *result = as_working_float(saved_result(b)), *grad = as_working_float(b->grad);
    b->grads[0] = wk_addcmul(grad, wk_exp(result), wk_sum(grad, axis, true), wk_float(-1));
}

static wk_tensor *composed_softmax(const wk_tensor *input, int axis, bool log) {
    wk_tensor *x = as_working_float(input);
    wk_tensor *shifted = wk_sub(x, wk_amax(x, WK_DIMS(axis), true)), *weights = wk_exp(shifted);
    wk_tensor *total = wk_sum(weights, WK_DIMS(axis), true);
    return wk_cast(log ? wk_sub(shifted, wk_log(total)) : wk_div(weights, total), dtype_of(input));
}

/* The input is a float. */
static wk_tensor *compute_softmax(op_call *call, const wk_tensor *input, int axis, bool log) {
    const backend *kernels = call->device->backend;
    wk_dims shape = view_shape(view_of(input));
    wk_tensor *out = op_empty(call, dtype_of(input), &shape);
    if (!op_should_run(call, out)) return out;
    if (op_fusion_enabled && kernels->softmax && shape.count > 0) {
        softmax_job job = {axis, log, view_of(out), view_of(input)};
        if (op_status(call, kernels->softmax(call->device, &job)) || call->failure) return out;
    }
    wk_release(out);
    return composed_softmax(input, axis, log);
}

static wk_tensor *softmax_along(const wk_tensor *input, int dim, bool log) {
    op_call call;
    int axis = 0;
    if (!OP_BEGIN(&call, log ? "log_softmax" : "softmax", {"input", input}) ||
        !op_axis(&call, dim, rank_of(input), &axis))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    const wk_tensor *x = dtype_is_float(dtype_of(input)) ? input : wk_cast(input, WK_F32);
    if (!op_ok(&call, x)) return op_end(&call, NULL);
    gradient_rule rule = {log ? log_softmax_gradient : softmax_gradient, SAVE_RESULT, ATTRIBUTES(axis)};
    return op_end(&call, op_record(&call, compute_softmax(&call, x, axis, log), &rule));
}

wk_tensor *wk_softmax(const wk_tensor *input, int dim) { return softmax_along(input, dim, false); }
wk_tensor *wk_log_softmax(const wk_tensor *input, int dim) { return softmax_along(input, dim, true); }

wk_tensor *wk_softmin(const wk_tensor *input, int dim) {
    op_call call;
    if (!OP_BEGIN(&call, "softmin", {"input", input})) return op_end(&call, NULL);
    return op_end(&call, wk_softmax(wk_neg(wk_cast(input, dtype_or_float(dtype_of(input)))), dim));
}

static void logsumexp_gradient(const backward *b) {
    reduced_axes axes = *(const reduced_axes *)b->attributes;
    wk_tensor *result = as_working_float(with_reduced_axes(b, axes, saved_result(b)));
    wk_tensor *weights = wk_exp(wk_sub(as_working_float(saved_input(b, 0)), result));
    b->grads[0] = wk_mul(with_reduced_axes(b, axes, b->grad), weights);
}

wk_tensor *wk_logsumexp(const wk_tensor *input, wk_dims dim, bool keepdim) {
    op_call call;
    reduced_axes axes = {0};
    if (!OP_BEGIN(&call, "logsumexp", {"input", input}) || !op_reduced_axes(&call, input, &dim, keepdim, &axes))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    wk_tensor *x = as_working_float(input);
    /* An infinite peak is not subtracted, since that would turn it into NaN. */
    wk_tensor *peak = count_of(input) ? wk_nan_to_num(wk_amax(x, dim, true), 0, 0, 0) : wk_float(0);
    wk_tensor *result = wk_add(wk_log(wk_sum(wk_exp(wk_sub(x, peak)), dim, true)), peak);
    if (!keepdim) result = wk_clone(wk_squeeze(result, reduced_dims(axes)));
    gradient_rule rule = {logsumexp_gradient, SAVE_INPUT(0) | SAVE_RESULT, ATTRIBUTES(axes)};
    return op_end(&call, op_record(&call, wk_cast(result, dtype_or_float(dtype_of(input))), &rule));
}
