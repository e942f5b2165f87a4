/* Views of a part of a tensor. */
#include "ops/slices.h"
#include "ops/history.h"
#include <inttypes.h>

/* Each view is taken of the input and, for the gradient, of a contiguous tensor of its shape. */
typedef struct {
    view of_input;
    window of_gradient;
} part;

enum { LAYOUTS = 2 };

static view *layout_at(part *self, int index) { return index ? &self->of_gradient.part : &self->of_input; }

/* Returns how many of the layouts are in use. */
static int start_part(const op_call *call, part *self, const wk_tensor *input) {
    self->of_input = *view_of(input);
    if (!call->tracked) return 1;
    wk_dims shape = view_shape(&self->of_input);
    self->of_gradient.whole = (view){.dtype = dtype_of(input)};
    view_set_contiguous(&self->of_gradient.whole, &shape);
    self->of_gradient.part = self->of_gradient.whole;
    return LAYOUTS;
}

static wk_tensor *end_part(op_call *call, part *self, const wk_tensor *input) {
    wk_tensor *out = op_view(call, input, &self->of_input);
    return op_end(call, op_record(call, out, &(gradient_rule){window_gradient, 0, ATTRIBUTES(self->of_gradient)}));
}

bool begin_on_axis(op_call *call, const char *name, const wk_tensor *input, int dim, int *axis) {
    if (!OP_BEGIN(call, name, {"input", input, .blocks = true})) return false;
    if (rank_of(input)) return op_axis(call, dim, rank_of(input), axis);
    op_fail(call, WK_ERROR_SHAPE, "a 0-d tensor has no axis to take a part of");
    return false;
}

/* Ends the call. */
static wk_tensor *slice(op_call *call, const wk_tensor *input, int axis, int64_t start, int64_t length, int64_t step,
                        bool drop_axis) {
    part self;
    for (int i = start_part(call, &self, input) - 1; i >= 0; i--) {
        view *v = layout_at(&self, i);
        view_narrow(v, axis, start, length);
        if (length > 1) v->strides[axis] *= step;
        if (drop_axis) view_remove_axis(v, axis);
    }
    return end_part(call, &self, input);
}

wk_tensor *wk_narrow(const wk_tensor *input, int dim, int64_t start, int64_t length) {
    op_call call;
    int axis;
    if (!begin_on_axis(&call, "narrow", input, dim, &axis)) return op_end(&call, NULL);
    int64_t size = size_of(input, axis), first = start < 0 ? start + size : start;
    if (first < 0 || first > size || length < 0 || length > size - first)
        return op_refuse(&call, WK_ERROR_INDEX,
                         "%" PRId64 " entries from %" PRId64 " do not lie in axis %d, of size %" PRId64, length, start,
                         axis, size);
    return slice(&call, input, axis, first, length, 1, false);
}

static int64_t clamp_bound(int64_t bound, int64_t size) {
    return bound < 0 ? larger(bound + size, 0) : smaller(bound, size);
}

wk_tensor *wk_slice(const wk_tensor *input, int dim, int64_t start, int64_t end, int64_t step) {
    op_call call;
    int axis;
    if (!begin_on_axis(&call, "slice", input, dim, &axis)) return op_end(&call, NULL);
    if (step < 1)
        return op_refuse(&call, WK_ERROR_ARGUMENT,
                         "the step is %" PRId64 ", but must be at least 1; to reverse, use wk_flip", step);
    start = clamp_bound(start, size_of(input, axis));
    end = clamp_bound(end, size_of(input, axis));
    return slice(&call, input, axis, start, divide_up(larger(end - start, 0), step), step, false);
}

wk_tensor *wk_select(const wk_tensor *input, int dim, int64_t index) {
    op_call call;
    int axis;
    if (!begin_on_axis(&call, "select", input, dim, &axis)) return op_end(&call, NULL);
    int64_t size = size_of(input, axis);
    if (index < -size || index >= size)
        return op_refuse(&call, WK_ERROR_INDEX, "index %" PRId64 " is out of range for axis %d, of size %" PRId64,
                         index, axis, size);
    return slice(&call, input, axis, index < 0 ? index + size : index, 1, 1, true);
}

wk_tensor *wk_unfold(const wk_tensor *input, int dimension, int64_t size, int64_t step) {
    op_call call;
    int axis;
    if (!OP_BEGIN(&call, "unfold", {"input", input}) || !op_axis(&call, dimension, rank_of(input), &axis) ||
        !op_rank_fits(&call, rank_of(input) + 1))
        return op_end(&call, NULL);
    int64_t length = rank_of(input) ? size_of(input, axis) : 1;
    if (size < 0 || size > length)
        return op_refuse(&call, WK_ERROR_SHAPE, "a window of %" PRId64 " does not fit axis %d, of size %" PRId64, size,
                         axis, length);
    if (step < 1) return op_refuse(&call, WK_ERROR_ARGUMENT, "the step is %" PRId64 ", but must be at least 1", step);

    part self;
    for (int i = start_part(&call, &self, input) - 1; i >= 0; i--) {
        view *v = layout_at(&self, i);
        view_insert_axis(v, v->rank, size, v->rank ? v->strides[axis] : 1);
        if (v->rank == 1) continue;
        v->shape[axis] = (length - size) / step + 1;
        if (v->shape[axis] > 1) v->strides[axis] *= step;
    }
    wk_dims shape = view_shape(&self.of_input);
    if (dims_count(&shape) < 0)
        return op_refuse(&call, WK_ERROR_LIMIT, "the windows have too many elements to address");
    return end_part(&call, &self, input);
}

wk_tensor *wk_diagonal(const wk_tensor *input, int64_t offset, int dim1, int dim2) {
    op_call call;
    int rows, columns;
    if (!begin_on_axis(&call, "diagonal", input, dim1, &rows) || !op_axis(&call, dim2, rank_of(input), &columns))
        return op_end(&call, NULL);
    if (rows == columns) return op_refuse(&call, WK_ERROR_SHAPE, "dim1 and dim2 are both axis %d", rows);
    offset = larger(smaller(offset, size_of(input, columns)), -size_of(input, rows));
    int64_t first_row = larger(-offset, 0), first_column = larger(offset, 0);
    int64_t length = smaller(size_of(input, rows) - first_row, size_of(input, columns) - first_column);

    part self;
    for (int i = start_part(&call, &self, input) - 1; i >= 0; i--) {
        view *v = layout_at(&self, i);
        int64_t stride = v->strides[rows] + v->strides[columns];
        view_narrow(v, rows, first_row, length);
        view_narrow(v, columns, first_column, length);
        view_remove_axis(v, (int)larger(rows, columns));
        view_remove_axis(v, (int)smaller(rows, columns));
        view_insert_axis(v, v->rank, length, stride);
    }
    return end_part(&call, &self, input);
}
