/* The order in which to visit the elements of several views at once. */
#pragma once
#include "tensor/view.h"

enum { PLAN_VIEWS = 4 };

/* Nested loops. Unlike in a view, axis 0 is the innermost. There is at least one axis; those past `rank` have size 1
 * and stride 0, and so have the strides of views past `view_count`. */
typedef struct {
    int rank, view_count;
    int64_t shape[WK_MAX_RANK];
    int64_t strides[PLAN_VIEWS][WK_MAX_RANK]; /* in elements */
} plan;

typedef enum {
    PLAN_ROW_MAJOR,    /* the order of the views' indices */
    PLAN_MEMORY_ORDER, /* the order of the first view's strides, with ties settled by the others' */
} plan_order;

/* Plans a walk over the shape of views[0], which is not empty and to which the other views broadcast. Axes of size 1
 * are dropped, and neighbours that every view can cross in one stride are merged. */
void plan_make(plan *loops, const view *const *views, int count, plan_order order);

/* Takes an axis out and puts it back in at another place. */
void plan_move_axis(plan *loops, int from, int to);

/* A place in a plan, and each view's offset there from its first element. */
typedef struct {
    int64_t index[WK_MAX_RANK];
    int64_t offsets[PLAN_VIEWS];
} plan_cursor;

/* Goes to step number `position` of the loops from `first_axis` outward: with a `first_axis` of 1, to that row. */
void plan_seek(const plan *loops, plan_cursor *at, int first_axis, int64_t position);

/* Takes one step of those loops. After the last it is back at the first. */
static inline void plan_step(const plan *loops, plan_cursor *at, int first_axis) {
    for (int axis = first_axis; axis < loops->rank; axis++) {
        bool wraps = ++at->index[axis] == loops->shape[axis];
        int64_t steps = wraps ? 1 - loops->shape[axis] : 1;
        for (int v = 0; v < PLAN_VIEWS; v++) at->offsets[v] += steps * loops->strides[v][axis];
        if (!wraps) return;
        at->index[axis] = 0;
    }
}
