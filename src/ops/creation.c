/* Tensors made from a shape and a rule. */
#include "backend/formula.h"
#include "ops/op.h"
#include <inttypes.h>

typedef enum { UNSET, ZEROS, ONES } content;

static wk_tensor *make(op_call *call, const wk_dims *size, wk_dtype dtype, const wk_tensor *model, content what) {
    call->watches_nan = false;
    wk_tensor *out = op_empty_like(call, dtype, size, model);
    if (what != UNSET && !call->failure)
        op_map_into(call, view_of(out),
                    &(mapping){FORMULA_fill, dtype, .parameters = {integer_parameter(what == ONES)}});
    return out;
}

static wk_tensor *shaped(const char *name, wk_dims size, wk_dtype dtype, const wk_device *where, content what) {
    op_call call;
    if (!op_begin_on(&call, name, where) || !op_dtype(&call, &dtype, WK_F32)) return op_end(&call, NULL);
    return op_end(&call, make(&call, &size, dtype, NULL, what));
}

static wk_tensor *like(const char *name, const wk_tensor *input, wk_dtype dtype, const wk_device *where, content what) {
    op_call call;
    if (!OP_BEGIN(&call, name, {"input", input}) || !op_dtype(&call, &dtype, dtype_of(input)) ||
        (where && !op_device(&call, where)))
        return op_end(&call, NULL);
    wk_dims size = wk_shape_of(input);
    return op_end(&call, make(&call, &size, dtype, input, what));
}

wk_tensor *wk_empty(wk_dims size, wk_dtype dtype, const wk_device *where) {
    return shaped("empty", size, dtype, where, UNSET);
}

wk_tensor *wk_zeros(wk_dims size, wk_dtype dtype, const wk_device *where) {
    return shaped("zeros", size, dtype, where, ZEROS);
}

wk_tensor *wk_ones(wk_dims size, wk_dtype dtype, const wk_device *where) {
    return shaped("ones", size, dtype, where, ONES);
}

wk_tensor *wk_empty_like(const wk_tensor *input, wk_dtype dtype, const wk_device *where) {
    return like("empty_like", input, dtype, where, UNSET);
}

wk_tensor *wk_zeros_like(const wk_tensor *input, wk_dtype dtype, const wk_device *where) {
    return like("zeros_like", input, dtype, where, ZEROS);
}

wk_tensor *wk_ones_like(const wk_tensor *input, wk_dtype dtype, const wk_device *where) {
    return like("ones_like", input, dtype, where, ONES);
}

static bool check_fill_value(op_call *call, const wk_tensor *value, wk_dtype dtype) {
    if (rank_of(value)) return op_fail(call, WK_ERROR_SHAPE, "the value must be a number or a 0-d tensor");
    return op_number_fits(call, value, dtype);
}

static void pass_to_last_input(const backward *b) { b->grads[b->input_count - 1] = (wk_tensor *)b->grad; }

/* `value` is the call's last operand. */
static wk_tensor *filled(op_call *call, const wk_dims *size, wk_dtype dtype, const wk_tensor *model,
                         const wk_tensor *value) {
    if (!check_fill_value(call, value, dtype)) return NULL;
    wk_tensor *out = op_empty_like(call, dtype, size, model);
    if (device_of(value) != &cpu_device) value = wk_to_device(value, device_handle(call->device));
    if (!call->failure) op_copy_into(call, view_of(out), value);
    return op_record(call, out, &(gradient_rule){pass_to_last_input});
}

wk_tensor *wk_full(wk_dims size, const wk_tensor *fill_value, wk_dtype dtype, const wk_device *where) {
    op_call call;
    wk_dtype own;
    if (!OP_BEGIN(&call, "full", {"fill_value", fill_value}) || !op_device(&call, where) ||
        !op_promote(&call, &fill_value, 1, &own) || !op_dtype(&call, &dtype, own))
        return op_end(&call, NULL);
    return op_end(&call, filled(&call, &size, dtype, NULL, fill_value));
}

wk_tensor *wk_full_like(const wk_tensor *input, const wk_tensor *fill_value, wk_dtype dtype, const wk_device *where) {
    op_call call;
    if (!OP_BEGIN(&call, "full_like", {"input", input}, {"fill_value", fill_value}) ||
        !op_dtype(&call, &dtype, dtype_of(input)))
        return op_end(&call, NULL);
    return op_end(&call, wk_fill(wk_empty_like(input, dtype, where), fill_value));
}

wk_tensor *wk_fill(const wk_tensor *input, const wk_tensor *value) {
    op_call call;
    if (!OP_BEGIN(&call, "fill", {"input", input}, {"value", value})) return op_end(&call, NULL);
    wk_dims size = wk_shape_of(input);
    return op_end(&call, filled(&call, &size, dtype_of(input), input, value));
}

/* Unlike other writes, one value may go to elements that share memory. */
static wk_error *fill_in_place(op_call *call, wk_tensor *input, const wk_tensor *value) {
    for (int axis = 0; axis < wk_dim(input); axis++)
        if (view_of(input)->strides[axis] == 0 && size_of(input, axis) > 1) input = wk_narrow(input, axis, 0, 1);
    return op_end_error(call, wk_copy_(input, value));
}

wk_error *wk_fill_(wk_tensor *input, const wk_tensor *value) {
    op_call call;
    if (!OP_BEGIN(&call, "fill_", {"input", input}, {"value", value}) ||
        !check_fill_value(&call, value, dtype_of(input)))
        return op_end_error(&call, NULL);
    return fill_in_place(&call, input, value);
}

wk_error *wk_zero_(wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, "zero_", {"input", input})) return op_end_error(&call, NULL);
    return fill_in_place(&call, input, wk_int(0));
}

/* -1 after failing the call. */
static int64_t arange_length(op_call *call, parameter start, parameter end, parameter step, bool exact) {
    bool forward = exact ? step.integer > 0 : step.real > 0;
    bool ordered = exact ? (forward ? start.integer <= end.integer : start.integer >= end.integer)
                         : (forward ? start.real <= end.real : start.real >= end.real);
    if (!isfinite(start.real) || !isfinite(end.real))
        op_fail(call, WK_ERROR_ARGUMENT, "the range from %g to %g is not finite", start.real, end.real);
    if (!(fabs(step.real) > 0)) op_fail(call, WK_ERROR_ARGUMENT, "the step must not be %g", step.real);
    if (!ordered)
        op_fail(call, WK_ERROR_ARGUMENT, "a step of %g does not lead from %g to %g", step.real, start.real, end.real);
    if (call->failure) return -1;

    double length = ceil((end.real - start.real) / step.real);
    if (!(length < 0x1p62)) {
        op_fail(call, WK_ERROR_LIMIT, "the range has too many elements to address");
        return -1;
    }
    if (!exact) return (int64_t)length;
    uint64_t span = (uint64_t)end.integer - (uint64_t)start.integer, stride = (uint64_t)step.integer;
    if (!forward) span = -span, stride = -stride;
    return (int64_t)(span / stride + (span % stride != 0));
}

wk_tensor *wk_arange(const wk_tensor *start, const wk_tensor *end, const wk_tensor *step, wk_dtype dtype,
                     const wk_device *where) {
    op_call call;
    parameter first = integer_parameter(0), last, stride = integer_parameter(1);
    if (!OP_BEGIN(&call, "arange", {"start", start, OPTIONAL}, {"end", end}, {"step", step, OPTIONAL}) ||
        !op_device(&call, where) || (start && !op_parameter(&call, start, &first)) ||
        !op_parameter(&call, end, &last) || (step && !op_parameter(&call, step, &stride)))
        return op_end(&call, NULL);
    bool exact = !wk_dtype_is_float(wk_dtype_of(start)) && !wk_dtype_is_float(dtype_of(end)) &&
                 !wk_dtype_is_float(wk_dtype_of(step));
    if (!op_dtype(&call, &dtype, exact ? WK_I64 : WK_F32)) return op_end(&call, NULL);

    wk_tensor *out = op_empty(&call, dtype, &WK_DIMS(arange_length(&call, first, last, stride, exact)));
    if (!call.failure)
        op_map_into(
            &call, view_of(out),
            &(mapping){FORMULA_iota, dtype_is_float(dtype) && !exact ? WK_F64 : WK_I64, .parameters = {first, stride}});
    return op_end(&call, out);
}

wk_tensor *wk_linspace(double start, double end, int64_t steps, wk_dtype dtype, const wk_device *where) {
    op_call call;
    if (!op_begin_on(&call, "linspace", where) || !op_dtype(&call, &dtype, WK_F32)) return op_end(&call, NULL);
    if (steps < 0)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "the number of steps is %" PRId64 ", but must not be negative",
                         steps);
    if (!dtype_is_float(dtype)) start = trunc(start), end = trunc(end);

    wk_tensor *out = op_empty(&call, dtype, &WK_DIMS(steps));
    if (call.failure) return op_end(&call, NULL);
    view part = *view_of(out);
    parameter step = real_parameter(steps > 1 ? (end - start) / (double)(steps - 1) : 0);
    op_map_into(&call, &part, &(mapping){FORMULA_iota, WK_F64, .parameters = {real_parameter(start), step}});
    if (steps > 1) { /* the steps' rounding must not move the end */
        view_narrow(&part, 0, steps - 1, 1);
        op_map_into(&call, &part, &(mapping){FORMULA_fill, WK_F64, .parameters = {real_parameter(end)}});
    }
    return op_end(&call, out);
}

wk_tensor *wk_eye(int64_t n, int64_t m, wk_dtype dtype, const wk_device *where) {
    op_call call;
    if (!op_begin_on(&call, "eye", where)) return op_end(&call, NULL);
    wk_tensor *out = wk_zeros(WK_DIMS(n, m == WK_NONE ? n : m), dtype, where);
    op_ok(&call, wk_fill_(wk_diagonal(out, 0, 0, 1), wk_int(1)));
    return op_end(&call, out);
}
