/* Stepping through the leading axes of several views at once: the batch of a product, or the rows of a norm. */
#pragma once
#include "tensor/view.h"

enum { ODOMETER_VIEWS = 4 };

typedef struct {
    int rank;
    int64_t count; /* of positions */
    int64_t shape[WK_MAX_RANK], strides[WK_MAX_RANK][ODOMETER_VIEWS];
} odometer;

typedef struct {
    int64_t offsets[ODOMETER_VIEWS]; /* in elements, from each view's first */
    int64_t index[WK_MAX_RANK];
} odometer_reading;

/* Over the first `rank` axes, whose sizes the views share. Any view but the first may be NULL. */
static inline void odometer_init(odometer *o, int rank, const view *const views[ODOMETER_VIEWS]) {
    o->rank = 0;
    o->count = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (views[0]->shape[axis] == 1) continue;
        for (int v = 0; v < ODOMETER_VIEWS; v++) o->strides[o->rank][v] = views[v] ? views[v]->strides[axis] : 0;
        o->shape[o->rank++] = views[0]->shape[axis];
        o->count *= views[0]->shape[axis];
    }
}

/* Goes to a position, counted in row-major order. */
static inline void odometer_seek(const odometer *o, odometer_reading *at, int64_t position) {
    for (int v = 0; v < ODOMETER_VIEWS; v++) at->offsets[v] = 0;
    for (int axis = o->rank - 1; axis >= 0; axis--) {
        at->index[axis] = position % o->shape[axis];
        position /= o->shape[axis];
        for (int v = 0; v < ODOMETER_VIEWS; v++) at->offsets[v] += at->index[axis] * o->strides[axis][v];
    }
}

static inline void odometer_advance(const odometer *o, odometer_reading *at) {
    for (int axis = o->rank - 1; axis >= 0; axis--) {
        int64_t step = at->index[axis] + 1 < o->shape[axis] ? 1 : -at->index[axis];
        at->index[axis] += step;
        for (int v = 0; v < ODOMETER_VIEWS; v++) at->offsets[v] += step * o->strides[axis][v];
        if (step == 1) return;
    }
}
