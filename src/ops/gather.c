/* Reading along one axis by index, and the checks and kernel calls that writing shares with it. */
#include "ops/indexed.h"
#include <inttypes.h>

bool check_index_dtype(op_call *call, const wk_tensor *index) {
    if (!op_ok(call, index)) return false;
    if (dtype_is_integer(dtype_of(index)) || count_of(index) == 0) return true;
    return op_fail(call, WK_ERROR_DTYPE, "indices must be integers, not %s; cast them: wk_cast(index, WK_I64)",
                   dtype_name(dtype_of(index)));
}

bool check_source_dtype(op_call *call, const wk_tensor *input, const wk_tensor *source, const char *name) {
    if (dtype_of(source) == dtype_of(input)) return true;
    return op_fail(call, WK_ERROR_DTYPE, "input is %s but %s is %s; cast it: wk_cast(%s, %s)",
                   dtype_name(dtype_of(input)), name, dtype_name(dtype_of(source)), name,
                   dtype_table[dtype_of(input)].constant);
}

bool check_index_within(op_call *call, const wk_tensor *index, const wk_tensor *other, const char *name,
                        int free_axis) {
    if (count_of(index) == 0) return true;
    if (larger(rank_of(index), 1) != larger(rank_of(other), 1))
        return op_fail(call, WK_ERROR_SHAPE, "index has %d axes but %s has %d", rank_of(index), name, rank_of(other));
    for (int axis = 0; axis < rank_of(index); axis++) {
        if (axis == free_axis || size_of(index, axis) <= size_or_one(other, axis)) continue;
        return op_fail(call, WK_ERROR_SHAPE, "axis %d is %" PRId64 " in index but only %" PRId64 " in %s", axis,
                       size_of(index, axis), size_or_one(other, axis), name);
    }
    if (rank_of(index) == 0 && free_axis < 0 && count_of(other) == 0)
        return op_fail(call, WK_ERROR_SHAPE, "index has an element but %s has none", name);
    return true;
}

/* The part of `whole` that lies under the index, but for all of `free_axis`, with at least one axis. */
static view under_index(const view *whole, const view *index, int free_axis) {
    view part = *whole;
    if (part.rank == 0) view_insert_axis(&part, 0, 1, 1);
    for (int axis = 0; axis < part.rank; axis++)
        if (axis != free_axis) part.shape[axis] = index->rank == 0 ? 1 : index->shape[axis];
    return part;
}

static bool run_indexed(op_call *call, const index_job *given, bool gathering, int named_axis) {
    if (!op_ok(call, NULL)) return false;
    if (view_count(given->index) == 0) return true;
    view index = under_index(given->index, given->index, -1);
    view out = under_index(given->out, &index, gathering ? -1 : given->axis);
    view in = under_index(given->in, &index, gathering ? given->axis : -1);
    int64_t bad = 0, size = (gathering ? &in : &out)->shape[given->axis];
    if (size == 0)
        return op_fail(call, WK_ERROR_INDEX, "every index is out of range for axis %d of size 0", named_axis);
    if (out.storage->device != call->device || in.storage->device != call->device ||
        index.storage->device != call->device)
        return op_fail(call, WK_ERROR_DEVICE, "all the operands must be on %s", call->device->name);
    if (!device_has_data(call->device)) return true;

    index_job job = {given->axis, given->wrap, given->combine, &out, &index, &in, &bad};
    const backend *kernels = call->device->backend;
    status result = (gathering ? kernels->gather : kernels->scatter)(call->device, &job);
    if (result != STATUS_BAD_INDEX) return op_status(call, result);
    bool negative = bad < 0 && index.dtype != WK_U64;
    return op_fail(call, WK_ERROR_INDEX, "index %s%" PRIu64 " is out of range for axis %d of size %" PRId64,
                   negative ? "-" : "", negative ? 0 - (uint64_t)bad : (uint64_t)bad, named_axis, size);
}

bool run_gather(op_call *call, const index_job *job, int named_axis) {
    return run_indexed(call, job, true, named_axis);
}

bool run_scatter(op_call *call, const index_job *job, int named_axis) {
    return run_indexed(call, job, false, named_axis);
}

/* The kernel finds out, by gathering from one element repeated `size` times. */
bool check_range(op_call *call, const wk_tensor *index, int64_t size, bool wrap, int named_axis) {
    wk_tensor *flat = wk_flatten(on_device(call, index), 0, -1);
    if (!op_ok(call, flat)) return false;
    wk_dims shape = view_shape(view_of(flat));
    wk_tensor *unused = op_empty(call, dtype_of(flat), &shape);
    view axis = *view_of(flat);
    axis.shape[0] = size;
    axis.strides[0] = 0;
    return op_ok(call, unused) &&
           run_gather(call, &(index_job){.wrap = wrap, .out = view_of(unused), view_of(flat), &axis}, named_axis);
}

wk_tensor *index_along(op_call *call, const wk_tensor *index, int axis, const wk_dims *shape) {
    index = on_device(call, index);
    if (!op_ok(call, index)) return call->failure;
    view layout = *view_of(index);
    int64_t stride = layout.rank == 0 ? 0 : layout.strides[0];
    layout.rank = shape->count;
    for (int i = 0; i < shape->count; i++) {
        layout.shape[i] = shape->at[i];
        layout.strides[i] = i == axis ? stride : 0;
    }
    return op_view(call, index, &layout);
}

static void gather_gradient(const backward *b) {
    const int *axis = b->attributes;
    b->grads[0] = wk_scatter_add(zeros_for(b->grad, input_shape(b, 0)), *axis, saved_input(b, 1), b->grad);
}

wk_tensor *wk_gather(const wk_tensor *input, int dim, const wk_tensor *index) {
    op_call call;
    int axis;
    if (!OP_BEGIN(&call, "gather", {"input", input}, {"index", index}) || !op_axis(&call, dim, rank_of(input), &axis) ||
        !check_index_dtype(&call, index) || !check_index_within(&call, index, input, "input", axis))
        return op_end(&call, NULL);
    wk_dims shape = view_shape(view_of(index));
    wk_tensor *out = op_empty(&call, dtype_of(input), &shape);
    if (rank_of(index) == 0) index = on_device(&call, index);
    if (rank_of(input) == 0) input = on_device(&call, input);
    if (op_ok(&call, out) && op_ok(&call, index) && op_ok(&call, input))
        run_gather(&call, &(index_job){.axis = axis, .out = view_of(out), view_of(index), view_of(input)}, axis);
    return op_end(&call, op_record(&call, out, &(gradient_rule){gather_gradient, SAVE_INPUT(1), ATTRIBUTES(axis)}));
}

wk_tensor *wk_index_select(const wk_tensor *input, int dim, const wk_tensor *index) {
    op_call call;
    int axis;
    if (!OP_BEGIN(&call, "index_select", {"input", input}, {"index", index}) ||
        !op_axis(&call, dim, rank_of(input), &axis) || !check_index_dtype(&call, index))
        return op_end(&call, NULL);
    if (rank_of(index) > 1)
        return op_refuse(&call, WK_ERROR_SHAPE, "index must be a vector; use wk_index for more axes");
    if (rank_of(input) == 0 && count_of(index) != 1)
        return op_refuse(&call, WK_ERROR_SHAPE, "a 0-d input takes exactly one index");
    wk_dims shape = view_shape(view_of(input));
    shape.at[axis] = count_of(index);
    if (dims_count(&shape) < 0) return op_refuse(&call, WK_ERROR_LIMIT, "the result is too large to address");
    if (dims_count(&shape) == 0) check_range(&call, index, size_of(input, axis), false, axis);
    return op_end(&call, wk_gather(input, axis, index_along(&call, index, axis, &shape)));
}
