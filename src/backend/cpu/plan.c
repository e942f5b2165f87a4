/* Planning loops over views: broadcast, reorder, merge. */
#include "backend/cpu/plan.h"
#include <string.h>

static void swap_axes(plan *loops, int first, int second) {
    int64_t size = loops->shape[first];
    loops->shape[first] = loops->shape[second];
    loops->shape[second] = size;
    for (int v = 0; v < loops->view_count; v++) {
        int64_t stride = loops->strides[v][first];
        loops->strides[v][first] = loops->strides[v][second];
        loops->strides[v][second] = stride;
    }
}

void plan_move_axis(plan *loops, int from, int to) {
    for (; from > to; from--) swap_axes(loops, from, from - 1);
    for (; from < to; from++) swap_axes(loops, from, from + 1);
}

/* A view that is broadcast along either axis has no say. */
static bool belongs_inside(const plan *loops, int axis, int other) {
    for (int v = 0; v < loops->view_count; v++) {
        int64_t stride = loops->strides[v][axis], other_stride = loops->strides[v][other];
        if (stride != 0 && other_stride != 0 && stride != other_stride) return stride < other_stride;
    }
    return false;
}

static void sort_axes(plan *loops) {
    for (int next = 1; next < loops->rank; next++)
        for (int axis = next; axis > 0 && belongs_inside(loops, axis, axis - 1); axis--)
            swap_axes(loops, axis, axis - 1);
}

static bool continues(const plan *loops, int inner, int outer) {
    for (int v = 0; v < loops->view_count; v++)
        if (loops->strides[v][outer] != loops->strides[v][inner] * loops->shape[inner]) return false;
    return true;
}

static void merge_axes(plan *loops) {
    int last = 0;
    for (int axis = 1; axis < loops->rank; axis++) {
        if (!continues(loops, last, axis)) {
            swap_axes(loops, ++last, axis);
            continue;
        }
        loops->shape[last] *= loops->shape[axis];
        loops->shape[axis] = 1;
        for (int v = 0; v < loops->view_count; v++) loops->strides[v][axis] = 0;
    }
    loops->rank = last + 1;
}

void plan_make(plan *loops, const view *const *views, int count, plan_order order) {
    memset(loops, 0, sizeof *loops);
    loops->view_count = count;
    for (int axis = 0; axis < WK_MAX_RANK; axis++) loops->shape[axis] = 1;
    for (int from_end = 1; from_end <= views[0]->rank; from_end++) {
        int64_t size = views[0]->shape[views[0]->rank - from_end];
        if (size == 1) continue;
        for (int v = 0; v < count; v++) {
            int axis = views[v]->rank - from_end;
            if (axis >= 0 && views[v]->shape[axis] != 1) loops->strides[v][loops->rank] = views[v]->strides[axis];
        }
        loops->shape[loops->rank++] = size;
    }
    if (order == PLAN_MEMORY_ORDER) sort_axes(loops);
    merge_axes(loops);
}

void plan_seek(const plan *loops, plan_cursor *at, int first_axis, int64_t position) {
    memset(at, 0, sizeof *at);
    for (int axis = first_axis; axis < loops->rank && position != 0; axis++) {
        at->index[axis] = position % loops->shape[axis];
        position /= loops->shape[axis];
        for (int v = 0; v < loops->view_count; v++) at->offsets[v] += at->index[axis] * loops->strides[v][axis];
    }
}
