/* Resampling an axis by the device's kernel. It is linear, so it and its transpose are each other's gradient. */
#include "ops/fused.h"
#include "ops/resample.h"

typedef struct {
    int axis;
    int64_t from;
    bool transposed;
} weighing;

static wk_tensor *weigh(const wk_tensor *input, const wk_tensor *entries, const wk_tensor *weights, weighing how);

static void weighing_gradient(const backward *b) {
    weighing how = *(const weighing *)b->attributes;
    how.transposed = !how.transposed;
    b->grads[0] = weigh(b->grad, saved_input(b, 1), saved_input(b, 2), how);
}

static view around_axis(const wk_tensor *t, int axis) {
    view v = *view_of(t);
    wk_dims shape = WK_DIMS(1, 1, 1);
    for (int i = -v.rank; i < 0; i++) shape.at[i < axis ? 0 : i == axis ? 1 : 2] *= v.shape[v.rank + i];
    view_set_contiguous(&v, &shape);
    return v;
}

static wk_tensor *weigh(const wk_tensor *input, const wk_tensor *entries, const wk_tensor *weights, weighing how) {
    op_call call;
    if (!OP_BEGIN(&call, "resample", {"input", input}, {"entries", entries}, {"weights", weights}))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    wk_dims shape = wk_shape_of(input);
    shape.at[shape.count + how.axis] = how.transposed ? how.from : size_of(entries, 1);
    wk_tensor *dense = wk_contiguous(input), *out = op_empty(&call, WK_F32, &shape);
    if (op_ok(&call, dense) && op_should_run(&call, out)) {
        view given = around_axis(dense, how.axis), made = around_axis(out, how.axis);
        resample_job job = {how.transposed, how.transposed ? &given : &made, how.transposed ? &made : &given,
                            view_of(entries), view_of(weights)};
        op_status(&call, call.device->backend->resample(call.device, &job));
    }
    gradient_rule rule = {weighing_gradient, SAVE_INPUT(1) | SAVE_INPUT(2), ATTRIBUTES(how)};
    return op_end(&call, op_record(&call, out, &rule));
}

bool can_weigh_entries(const wk_tensor *input) {
    return op_fusion_enabled && backend_of(input)->resample && dtype_of(input) == WK_F32;
}

wk_tensor *weigh_entries(const wk_tensor *input, int axis, const wk_tensor *entries, const wk_tensor *weights) {
    return weigh(input, entries, wk_cast(weights, WK_F32), (weighing){axis, wk_size(input, axis), false});
}
