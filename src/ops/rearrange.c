/* Reversing and rolling axes. */
#include "ops/indexed.h"

static void flip_gradient(const backward *b) { b->grads[0] = wk_flip(b->grad, *(const wk_dims *)b->attributes); }

wk_tensor *wk_flip(const wk_tensor *input, wk_dims dims) {
    op_call call;
    unsigned axes;
    if (!OP_BEGIN(&call, "flip", {"input", input}) || !op_axes(&call, &dims, rank_of(input), &axes))
        return op_end(&call, NULL);
    if (dims.count == 0) axes = 0;
    op_pause_recording(&call);
    wk_tensor *result = NULL;
    for (int axis = 0; axis < rank_of(input) && count_of(input) > 0; axis++) {
        int64_t size = size_of(input, axis);
        if (!(axes >> axis & 1) || size == 1) continue;
        wk_tensor *reversed = wk_arange(wk_int(size - 1), wk_int(-1), wk_int(-1), WK_I64, device_handle(call.device));
        wk_tensor *previous = result;
        result = wk_index_select(previous ? previous : input, axis, reversed);
        wk_release(previous);
    }
    if (!result) result = wk_clone(input);
    return op_end(&call, op_record(&call, result, &(gradient_rule){flip_gradient, 0, ATTRIBUTES(dims)}));
}

static wk_tensor *joined_anew(const wk_tensor *input, int axis, int64_t shift) {
    int64_t size = wk_size(input, axis);
    if (size == 0) return wk_clone(input);
    int64_t tail = shift % size + (shift % size < 0 ? size : 0);
    return wk_cat(WK_LIST(wk_narrow(input, axis, size - tail, tail), wk_narrow(input, axis, 0, size - tail)), axis);
}

/* Many rows are better gathered in one pass than visited once for each part. */
static wk_tensor *rolled(op_call *call, const wk_tensor *input, int axis, int64_t shift) {
    enum { MANY_ROWS = 64 };
    int64_t size = wk_size(input, axis);
    if (call->tracked || size == 0 || axis != wk_dim(input) - 1 || wk_numel(input) / size < MANY_ROWS)
        return joined_anew(input, axis, shift);
    return wk_index_select(input, axis, joined_anew(positions(call, size), 0, shift));
}

wk_tensor *wk_roll(const wk_tensor *input, wk_dims shifts, wk_dims dims) {
    op_call call;
    if (dims.count == WK_ALL_DIMS.count) dims.count = 0;
    if (!OP_BEGIN(&call, "roll", {"input", input}) || !op_dims(&call, &shifts, "shifts") ||
        !op_dims(&call, &dims, "dims"))
        return op_end(&call, NULL);
    if (shifts.count != larger(dims.count, 1))
        return op_refuse(&call, WK_ERROR_ARGUMENT, "there are %d shifts for %d axes", shifts.count, dims.count);
    if (dims.count == 0)
        return op_end(&call, wk_reshape(joined_anew(wk_flatten(input, 0, -1), 0, shifts.at[0]), wk_shape_of(input)));
    if (rank_of(input) == 0) return op_refuse(&call, WK_ERROR_SHAPE, "a 0-d input has no axis to roll");
    int axis;
    const wk_tensor *result = input;
    for (int i = 0; i < dims.count && op_axis(&call, dims.at[i], rank_of(input), &axis); i++)
        result = rolled(&call, result, axis, shifts.at[i]);
    return op_end(&call, result);
}
