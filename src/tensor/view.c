/* The arithmetic of shapes and strides. */
#include "base/integers.h"
#include "tensor/tensor.h"

bool dims_equal(const wk_dims *a, const wk_dims *b) {
    if (a->count != b->count) return false;
    for (int i = 0; i < a->count; i++)
        if (a->at[i] != b->at[i]) return false;
    return true;
}

int64_t dims_count(const wk_dims *shape) {
    /* Even an empty tensor needs strides, so its other sizes must multiply too. */
    int64_t span = 1;
    bool empty = false;
    for (int i = 0; i < shape->count; i++) {
        if (shape->at[i] < 0 || __builtin_mul_overflow(span, larger(shape->at[i], 1), &span)) return -1;
        empty |= shape->at[i] == 0;
    }
    if (span > INT64_MAX / 16) return -1;
    return empty ? 0 : span;
}

bool dims_broadcast(wk_dims *shape, const view *other, int *axis) {
    int added = other->rank - shape->count;
    if (added > 0) {
        for (int i = other->rank - 1; i >= 0; i--) shape->at[i] = i >= added ? shape->at[i - added] : 1;
        shape->count = other->rank;
    }
    for (int back = 1; back <= other->rank; back++) {
        int64_t *size = &shape->at[shape->count - back], theirs = other->shape[other->rank - back];
        if (*size == 1) {
            *size = theirs;
        } else if (theirs != 1 && theirs != *size) {
            *axis = -back;
            return false;
        }
    }
    return true;
}

wk_dims view_shape(const view *v) {
    wk_dims shape = {v->rank, {0}};
    for (int i = 0; i < v->rank; i++) shape.at[i] = v->shape[i];
    return shape;
}

bool view_is_contiguous(const view *v) {
    int64_t expected = 1;
    bool matches = true;
    for (int i = v->rank - 1; i >= 0; i--) {
        matches &= v->shape[i] == 1 || v->strides[i] == expected;
        expected *= v->shape[i];
    }
    return matches || expected == 0;
}

bool view_has_whole_blocks(const view *v) {
    int length = dtype_block_length(v->dtype), last = v->rank - 1;
    bool whole = last >= 0 && v->strides[last] == 1 && v->shape[last] % length == 0 && v->offset % length == 0;
    for (int i = 0; whole && i < last; i++) whole = v->shape[i] <= 1 || v->strides[i] % length == 0;
    return whole;
}

int64_t view_extent(const view *v) {
    int64_t extent = 1;
    for (int i = 0; i < v->rank; i++) {
        if (v->shape[i] == 0) return 0;
        extent += (v->shape[i] - 1) * v->strides[i];
    }
    return extent;
}

bool view_overlaps_itself(const view *v) {
    if (view_is_contiguous(v)) return false;
    /* It cannot if each axis steps over all that the axes with smaller strides reach. */
    for (int i = 0; i < v->rank; i++) {
        int64_t reach = 0;
        for (int j = 0; j < v->rank; j++)
            if (j != i && v->strides[j] <= v->strides[i]) reach += (v->shape[j] - 1) * v->strides[j];
        if (v->shape[i] > 1 && v->strides[i] <= reach) return true;
    }
    return false;
}

bool view_is_dense(const view *v) { return view_extent(v) == view_count(v) && !view_overlaps_itself(v); }

bool views_overlap(const view *a, const view *b) {
    /* Two storages may lie over the same borrowed memory, so compare addresses where there are any. */
    bool borrowed = a->storage->borrowed || b->storage->borrowed;
    if (a->storage != b->storage && (!borrowed || a->storage->device != b->storage->device)) return false;
    uintptr_t start[2], end[2];
    for (int i = 0; i < 2; i++) {
        const view *v = i ? b : a;
        start[i] = (uintptr_t)v->storage->data + (uintptr_t)dtype_bytes(v->dtype, v->offset);
        end[i] = start[i] + (uintptr_t)dtype_bytes(v->dtype, view_extent(v));
    }
    return start[0] < end[0] && start[1] < end[1] && start[0] < end[1] && start[1] < end[0];
}

bool views_equal(const view *a, const view *b) {
    if (a->storage != b->storage || a->offset != b->offset || a->dtype != b->dtype || a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->shape[i] != b->shape[i] || (a->shape[i] != 1 && a->strides[i] != b->strides[i])) return false;
    return true;
}

void view_set_contiguous(view *v, const wk_dims *shape) {
    v->rank = shape->count;
    int64_t stride = 1;
    for (int i = shape->count - 1; i >= 0; i--) {
        v->shape[i] = shape->at[i];
        v->strides[i] = stride;
        stride *= larger(shape->at[i], 1);
    }
}

void view_broadcast(view *v, const wk_dims *shape) {
    int added = shape->count - v->rank;
    for (int i = shape->count - 1; i >= 0; i--) {
        v->strides[i] = i >= added && v->shape[i - added] == shape->at[i] ? v->strides[i - added] : 0;
        v->shape[i] = shape->at[i];
    }
    v->rank = shape->count;
}

void view_transpose(view *v, int first, int second) {
    int64_t size = v->shape[first], stride = v->strides[first];
    v->shape[first] = v->shape[second];
    v->strides[first] = v->strides[second];
    v->shape[second] = size;
    v->strides[second] = stride;
}

void view_narrow(view *v, int axis, int64_t start, int64_t length) {
    v->shape[axis] = length;
    /* An empty view stays where it is, so that its address is still inside the storage. */
    if (view_count(v)) v->offset += start * v->strides[axis];
}

void view_insert_axis(view *v, int axis, int64_t size, int64_t stride) {
    for (int i = v->rank++; i > axis; i--) {
        v->shape[i] = v->shape[i - 1];
        v->strides[i] = v->strides[i - 1];
    }
    v->shape[axis] = size;
    v->strides[axis] = stride;
}

void view_remove_axis(view *v, int axis) {
    v->rank--;
    for (int i = axis; i < v->rank; i++) {
        v->shape[i] = v->shape[i + 1];
        v->strides[i] = v->strides[i + 1];
    }
}

bool view_reshape(view *v, const wk_dims *shape) {
    if (view_is_contiguous(v)) {
        view_set_contiguous(v, shape);
        return true;
    }
    /* From the last axis on, each new axis takes its elements from a run of old ones that step evenly. */
    int64_t strides[WK_MAX_RANK], left = 1, stride = 1;
    for (int i = shape->count - 1, old = v->rank - 1; i >= 0; i--) {
        for (; left % shape->at[i] != 0; old--) {
            if (v->shape[old] == 1) continue;
            if (left == 1) stride = v->strides[old];
            else if (v->strides[old] != stride * left) return false;
            left *= v->shape[old];
        }
        strides[i] = stride;
        stride *= shape->at[i];
        left /= shape->at[i];
    }
    v->rank = shape->count;
    for (int i = 0; i < shape->count; i++) {
        v->shape[i] = shape->at[i];
        v->strides[i] = strides[i];
    }
    return true;
}
