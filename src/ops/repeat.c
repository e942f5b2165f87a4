/* Repeating a tensor as a whole, or entry by entry. */
#include "ops/indexed.h"
#include <inttypes.h>

/* A copy with axis i repeated counts[i] times: as a whole, or with `interleave` entry by entry. */
static wk_tensor *repeated(op_call *call, const wk_tensor *input, const wk_dims *counts, bool interleave) {
    wk_dims shape = view_shape(view_of(input)), result = shape;
    for (int axis = 0; axis < shape.count; axis++) {
        if (counts->at[axis] < 0) op_fail(call, WK_ERROR_ARGUMENT, "cannot repeat %" PRId64 " times", counts->at[axis]);
        if (__builtin_mul_overflow(shape.at[axis], counts->at[axis], &result.at[axis]))
            op_fail(call, WK_ERROR_LIMIT, "the result is too large to address");
    }
    if (!op_ok(call, NULL)) return NULL;

    /* Each repeated axis gets a broadcast axis beside it. Those that do not fit in a rank wait for a second round. */
    wk_dims single = {0}, spread = {0}, reached = shape, rest = *counts;
    for (int axis = 0; axis < shape.count; axis++) {
        int64_t size = shape.at[axis], count = counts->at[axis];
        bool split = size != 1 && count != 1;
        if (split && single.count + shape.count - axis >= WK_MAX_RANK) split = false, count = 1;
        else rest.at[axis] = 1, reached.at[axis] = result.at[axis];
        int at = single.count, copies = split && interleave ? at + 1 : at, entries = split && !interleave ? at + 1 : at;
        single.at[copies] = 1, spread.at[copies] = count;
        single.at[entries] = size, spread.at[entries] = split ? size : size * count;
        single.count = spread.count = at + 1 + split;
    }
    wk_tensor *copy = wk_reshape(contiguous_copy(wk_expand(wk_reshape(input, single), spread)), reached);
    for (int axis = 0; axis < shape.count; axis++) {
        if (rest.at[axis] == 1) continue;
        wk_tensor *at = positions(call, result.at[axis]);
        at = interleave ? wk_floor_divide(at, wk_int(rest.at[axis])) : wk_remainder(at, wk_int(shape.at[axis]));
        copy = wk_index_select(copy, axis, at);
    }
    return copy;
}

wk_tensor *wk_repeat(const wk_tensor *input, wk_dims repeats) {
    op_call call;
    if (!OP_BEGIN(&call, "repeat", {"input", input}) || !op_dims(&call, &repeats, "repeats"))
        return op_end(&call, NULL);
    if (repeats.count < rank_of(input))
        return op_refuse(&call, WK_ERROR_SHAPE, "there are %d repeats for %d axes", repeats.count, rank_of(input));
    for (int rank = rank_of(input); rank < repeats.count; rank++) input = wk_unsqueeze(input, 0);
    return op_end(&call, op_ok(&call, input) ? repeated(&call, input, &repeats, false) : NULL);
}

static bool check_output_size(op_call *call, int64_t output_size, int64_t total) {
    if (output_size == WK_NONE || output_size == total) return op_ok(call, NULL);
    return op_fail(call, WK_ERROR_ARGUMENT, "output_size is %" PRId64 " but the repeats add up to %" PRId64,
                   output_size, total);
}

/* Each i from 0, repeats[i] times. Entry j of that is how many of the runs end at or before j. */
static wk_tensor *repeated_positions(op_call *call, const wk_tensor *repeats, int64_t output_size) {
    repeats = wk_cast(repeats, WK_I64);
    wk_tensor *ends = wk_cumsum(repeats, 0);
    int64_t total = output_size, least = 0, least_end = 0;
    if (!device_has_data(call->device)) {
        if (output_size == WK_NONE)
            op_fail(call, WK_ERROR_DEVICE,
                    "the result's shape depends on data, which meta does not have; give output_size");
    } else if (wk_numel(repeats) == 0) {
        total = 0;
    } else if (op_ok(call, wk_read(wk_select(ends, 0, -1), &total, 1, WK_I64)) &&
               op_ok(call, wk_read(wk_min_all(repeats), &least, 1, WK_I64))) {
        op_ok(call, wk_read(wk_min_all(ends), &least_end, 1, WK_I64));
    }
    if (least < 0) op_fail(call, WK_ERROR_ARGUMENT, "cannot repeat %" PRId64 " times", least);
    if (least_end < 0 || total == INT64_MAX) op_fail(call, WK_ERROR_LIMIT, "the result is too large to address");
    if (!check_output_size(call, output_size, total)) return NULL;
    wk_tensor *marks = wk_scatter_add(zeros_for(ends, WK_DIMS(total + 1)), 0, ends, wk_int(1));
    return wk_cumsum(wk_narrow(marks, 0, 0, total), 0);
}

wk_tensor *wk_repeat_interleave(const wk_tensor *input, const wk_tensor *repeats, int dim, int64_t output_size) {
    op_call call;
    int axis = 0;
    if (!OP_BEGIN(&call, "repeat_interleave", {"input", input}, {"repeats", repeats})) return op_end(&call, NULL);
    if (!dtype_is_integer(dtype_of(repeats))) return op_refuse(&call, WK_ERROR_DTYPE, "repeats must be integers");
    if (rank_of(repeats) > 1) return op_refuse(&call, WK_ERROR_SHAPE, "repeats must be a number or a vector");
    if (dim == WK_NONE) input = wk_flatten(input, 0, -1);
    else if (rank_of(input) == 0) op_fail(&call, WK_ERROR_SHAPE, "a 0-d input has no axis %d", dim);
    else op_axis(&call, dim, rank_of(input), &axis);
    if (!op_ok(&call, input)) return op_end(&call, NULL);

    int64_t size = size_of(input, axis);
    if (count_of(repeats) == 1 && device_has_data(device_of(repeats))) {
        wk_dims counts = {rank_of(input)};
        for (int i = 0; i < counts.count; i++) counts.at[i] = 1;
        op_ok(&call, wk_read(repeats, &counts.at[axis], 1, WK_I64));
        wk_tensor *result = repeated(&call, input, &counts, true);
        if (op_ok(&call, result)) check_output_size(&call, output_size, size_of(result, axis));
        return op_end(&call, result);
    }
    if (count_of(repeats) != 1 && count_of(repeats) != size)
        return op_refuse(&call, WK_ERROR_SHAPE, "there are %" PRId64 " repeats for %" PRId64 " entries",
                         count_of(repeats), size);
    wk_tensor *sources = repeated_positions(&call, wk_expand(repeats, WK_DIMS(size)), output_size);
    return op_end(&call, sources ? wk_index_select(input, axis, sources) : NULL);
}
