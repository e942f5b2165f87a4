/* Reversing, rolling and repeating; triangles, grids and one-hot codes. */
#include "ops/fused.h"
#include "ops/indexed.h"
#include <inttypes.h>

/* ---- flip and roll ---- */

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

/* ---- repeat and repeat_interleave ---- */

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

/* ---- tril and triu ---- */

static wk_tensor *triangle(op_call *call, const char *name, const wk_tensor *input, int64_t diagonal, bool lower) {
    if (!OP_BEGIN(call, name, {"input", input})) return NULL;
    if (rank_of(input) < 2) {
        op_fail(call, WK_ERROR_SHAPE, "the input must have at least two axes");
        return NULL;
    }
    if (count_of(input) == 0) return wk_clone(input);
    int64_t rows = size_of(input, -2), columns = size_of(input, -1);
    diagonal = larger(-rows, smaller(diagonal, columns));
    if (op_fusion_enabled && call->device->backend->triangle && !call->tracked && view_is_contiguous(view_of(input))) {
        wk_dims shape = wk_shape_of(input);
        wk_tensor *out = op_empty(call, dtype_of(input), &shape);
        if (!op_should_run(call, out)) return out;
        triangle_job job = {lower, diagonal, view_of(out), view_of(input)};
        if (op_status(call, call->device->backend->triangle(call->device, &job)) || call->failure) return out;
    }
    wk_tensor *edge = wk_unsqueeze(wk_add(positions(call, rows), wk_int(diagonal)), 1);
    return wk_where((lower ? wk_le : wk_ge)(positions(call, columns), edge), input, zero_for(input));
}

wk_tensor *wk_tril(const wk_tensor *input, int64_t diagonal) {
    op_call call;
    return op_end(&call, triangle(&call, "tril", input, diagonal, true));
}

wk_tensor *wk_triu(const wk_tensor *input, int64_t diagonal) {
    op_call call;
    return op_end(&call, triangle(&call, "triu", input, diagonal, false));
}

static wk_error *triangle_in_place(const char *name, wk_tensor *input, int64_t diagonal, bool lower) {
    op_call call;
    wk_tensor *result = triangle(&call, name, input, diagonal, lower);
    if (op_ok(&call, result)) op_assign(&call, input, result);
    return op_end_error(&call, NULL);
}

wk_error *wk_tril_(wk_tensor *input, int64_t diagonal) { return triangle_in_place("tril_", input, diagonal, true); }
wk_error *wk_triu_(wk_tensor *input, int64_t diagonal) { return triangle_in_place("triu_", input, diagonal, false); }

/* ---- meshgrid and one_hot ---- */

static int grid_axis(int vector, int count, wk_grid_indexing indexing) {
    return indexing == WK_GRID_XY && count > 1 && vector < 2 ? 1 - vector : vector;
}

wk_list *wk_meshgrid(const wk_list *tensors, wk_grid_indexing indexing) {
    op_call call;
    if (!op_begin(&call, "meshgrid", NULL, 0) || !op_add_list(&call, tensors)) return op_end(&call, NULL);
    size_t count = wk_list_count(tensors);
    if (count < 1 || count > WK_MAX_RANK)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "a grid takes 1 to %d vectors, not %zu", WK_MAX_RANK, count);
    if ((unsigned)indexing > WK_GRID_XY)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "unknown indexing %d; it is ij or xy", indexing);
    wk_dims shape = {(int)count};
    const wk_tensor *grids[WK_MAX_RANK];
    for (int i = 0; i < shape.count; i++) {
        grids[i] = wk_list_get(tensors, i);
        if (!op_ok(&call, grids[i])) return op_end(&call, NULL);
        if (rank_of(grids[i]) > 1) return op_refuse(&call, WK_ERROR_SHAPE, "tensor %d is not a vector", i);
        if (dtype_of(grids[i]) != dtype_of(grids[0]))
            return op_refuse(&call, WK_ERROR_DTYPE, "tensor 0 is %s but tensor %d is %s",
                             dtype_name(dtype_of(grids[0])), i, dtype_name(dtype_of(grids[i])));
        shape.at[grid_axis(i, shape.count, indexing)] = count_of(grids[i]);
    }
    for (int i = 0; i < shape.count; i++) {
        wk_dims line = shape;
        for (int axis = 0; axis < shape.count; axis++)
            if (axis != grid_axis(i, shape.count, indexing)) line.at[axis] = 1;
        grids[i] = wk_expand(wk_view(grids[i], line), shape);
    }
    return op_end(&call, wk_list_of(grids, count));
}

wk_tensor *wk_one_hot(const wk_tensor *input, int64_t num_classes) {
    op_call call;
    if (!OP_BEGIN(&call, "one_hot", {"input", input})) return op_end(&call, NULL);
    if (!dtype_is_integer(dtype_of(input))) return op_refuse(&call, WK_ERROR_DTYPE, "the classes must be integers");
    if (num_classes == -1) {
        if (count_of(input) == 0 || !device_has_data(call.device))
            return op_refuse(&call, WK_ERROR_ARGUMENT, "there is no data to count the classes in; give num_classes");
        if (!op_ok(&call, wk_read(wk_max_all(input), &num_classes, 1, WK_I64))) return op_end(&call, NULL);
        num_classes = larger(smaller(num_classes, INT64_MAX - 1), 0) + 1;
    }
    if (num_classes < 1)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "num_classes must be positive, not %" PRId64, num_classes);
    wk_tensor *index = wk_unsqueeze(input, -1);
    if (!op_ok(&call, index)) return op_end(&call, NULL);
    wk_dims shape = view_shape(view_of(index));
    shape.at[shape.count - 1] = num_classes;
    wk_tensor *codes = wk_zeros(shape, WK_I64, device_handle(call.device));
    op_ok(&call, wk_scatter_(codes, -1, index, wk_int(1)));
    return op_end(&call, codes);
}
