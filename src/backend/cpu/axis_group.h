/* Some of the axes of a reduction, scan or sort, as one range of numbers that tasks can share out. */
#pragma once
#include "backend/cpu/plan.h"

enum { GROUP_IN, GROUP_OUT, GROUP_INDICES, GROUP_OPERANDS };

typedef struct {
    int64_t size, strides[GROUP_OPERANDS];
} group_axis;

typedef struct {
    plan loops;    /* with a rank of 0 once every axis is taken */
    int64_t count; /* the product of the sizes */
} axis_group;

/* Groups the axes in `mask`, with the sizes of views[GROUP_IN]; the other views may be NULL. */
void group_axes(axis_group *group, const view *const views[GROUP_OPERANDS], unsigned mask, plan_order order);

/* Removes one of the plan's axes, which is not empty, from the group and returns it. */
group_axis group_take(axis_group *group, int axis);

/* Where element `number` of the group lies in each view, counted in elements. */
static inline void group_offsets(const axis_group *group, int64_t number, int64_t offsets[GROUP_OPERANDS]) {
    const plan *loops = &group->loops;
    for (int v = 0; v < GROUP_OPERANDS; v++) offsets[v] = 0;
    for (int axis = 0; number != 0; axis++) {
        int64_t outer = number < loops->shape[axis] ? 0 : number / loops->shape[axis];
        for (int v = 0; v < GROUP_OPERANDS; v++)
            offsets[v] += (number - outer * loops->shape[axis]) * loops->strides[v][axis];
        number = outer;
    }
}

static inline void *element_at(const view *v, int64_t offset) {
    return (char *)view_data(v) + offset * dtype_size(v->dtype);
}
