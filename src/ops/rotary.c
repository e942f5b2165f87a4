/* Rotary position embedding. */
#include "ops/op.h"

typedef struct {
    wk_tensor *x, *y;
} pairs;

static pairs pairs_of(const wk_tensor *t, bool interleaved) {
    int64_t half = wk_size(t, -1) / 2;
    if (interleaved) return (pairs){wk_slice(t, -1, 0, INT64_MAX, 2), wk_slice(t, -1, 1, INT64_MAX, 2)};
    return (pairs){wk_narrow(t, -1, 0, half), wk_narrow(t, -1, half, half)};
}

/* The gradient of a rotation is the rotation back. */
static void rotary_gradient(const backward *b) {
    bool interleaved = *(const bool *)b->attributes;
    wk_dtype dtype = wk_dtype_of(b->grad);
    if (b->needs[0]) {
        wk_tensor *sin = saved_input(b, 2);
        if (!dtype_is_float(input_dtype(b, 2))) sin = widened(sin, dtype); /* an integer's negative may wrap */
        b->grads[0] = wk_rotary_embedding(b->grad, saved_input(b, 1), wk_neg(sin), interleaved);
    }
    if (!b->needs[1] && !b->needs[2]) return;
    pairs g = pairs_of(widened(b->grad, dtype), interleaved),
          in = pairs_of(widened(saved_input(b, 0), dtype), interleaved);
    b->grads[1] = wk_add(wk_mul(g.x, in.x), wk_mul(g.y, in.y));
    b->grads[2] = wk_sub(wk_mul(g.y, in.x), wk_mul(g.x, in.y));
}

static wk_tensor *composed(const wk_tensor *input, const wk_tensor *cos, const wk_tensor *sin, bool interleaved,
                           wk_dtype dtype) {
    pairs in = pairs_of(widened(input, dtype), interleaved);
    cos = widened(cos, dtype);
    sin = widened(sin, dtype);
    wk_tensor *x = wk_sub(wk_mul(in.x, cos), wk_mul(in.y, sin)), *y = wk_add(wk_mul(in.y, cos), wk_mul(in.x, sin));
    if (!interleaved) return wk_cast(wk_cat(WK_LIST(x, y), -1), dtype);
    /* Flat, since the input may have no axis to spare. */
    wk_tensor *woven = wk_stack(WK_LIST(wk_flatten(x, 0, -1), wk_flatten(y, 0, -1)), -1);
    return wk_cast(wk_reshape(woven, wk_shape_of(input)), dtype);
}

/* The result, or NULL if the kernel does not take these operands. */
static wk_tensor *try_kernel(op_call *call, const wk_tensor *input, const wk_tensor *cos, const wk_tensor *sin,
                             bool interleaved, const wk_dims *half) {
    if (!op_fusion_enabled || !call->device->backend->rotary || !dtype_is_float(dtype_of(input)) ||
        !dtype_is_float(dtype_of(cos)) || !dtype_is_float(dtype_of(sin)))
        return NULL;
    wk_dims shape = wk_shape_of(input);
    wk_tensor *out =
        op_empty_like(call, dtype_of(input), &shape, view_of(input)->strides[shape.count - 1] == 1 ? input : NULL);
    if (!op_should_run(call, out)) return out;
    view cosines = *view_of(cos), sines = *view_of(sin);
    view_broadcast(&cosines, half);
    view_broadcast(&sines, half);
    rotary_job job = {interleaved, view_of(out), view_of(input), &cosines, &sines};
    return op_status(call, call->device->backend->rotary(call->device, &job)) ? out : call->failure;
}

wk_tensor *wk_rotary_embedding(const wk_tensor *input, const wk_tensor *cos, const wk_tensor *sin, bool interleaved) {
    op_call call;
    if (!OP_BEGIN(&call, "rotary_embedding", {"input", input}, {"cos", cos}, {"sin", sin})) return op_end(&call, NULL);
    if (!rank_of(input) || size_of(input, -1) % 2)
        return op_refuse(&call, WK_ERROR_SHAPE, "the input's last axis must have an even size");
    wk_dims half = wk_shape_of(input), of_cos = wk_shape_of(cos), of_sin = wk_shape_of(sin);
    half.at[half.count - 1] /= 2;
    if (!dims_equal(&of_cos, &of_sin)) return op_refuse(&call, WK_ERROR_SHAPE, "cos and sin must have one shape");
    if (!op_broadcasts_to(&call, cos, &half, "cos, which has one entry for each pair,")) return op_end(&call, NULL);

    unsigned saves = wk_requires_grad(cos) || wk_requires_grad(sin) ? SAVE_INPUTS : SAVE_INPUT(1) | SAVE_INPUT(2);
    op_pause_recording(&call);
    wk_tensor *out = try_kernel(&call, input, cos, sin, interleaved, &half);
    if (!out) out = composed(input, cos, sin, interleaved, dtype_or_float(dtype_of(input)));
    return op_end(&call, op_record(&call, out, &(gradient_rule){rotary_gradient, saves, ATTRIBUTES(interleaved)}));
}
