/* Some of the axes of a reduction, scan or sort, as one range of numbers that tasks can share out. */
#pragma once
#include "tensor/view.h"

enum { GROUP_IN, GROUP_OUT, GROUP_INDICES, GROUP_OPERANDS };

typedef struct {
    int64_t size, strides[GROUP_OPERANDS];
} group_axis;

typedef struct {
    int rank;
    int64_t count; /* the product of the sizes */
    group_axis axes[WK_MAX_RANK];
} axis_group;

/* Groups the axes in `mask`, with the sizes of views[GROUP_IN]; the other views may be NULL. Axes of size 1 go, and
 * neighbours merge where every view allows. With `reorder`, the axes are first put in the input's order in memory. */
void group_axes(axis_group *group, const view *const views[GROUP_OPERANDS], unsigned mask, bool reorder);

/* Removes an axis from the group and returns it. From a group with none, `axis` -1 gives one of size 1. */
group_axis group_take(axis_group *group, int axis);

/* Where element `number`, in the group's row-major order, lies in each view, counted in elements. */
static inline void group_offsets(const axis_group *group, int64_t number, int64_t offsets[GROUP_OPERANDS]) {
    for (int v = 0; v < GROUP_OPERANDS; v++) offsets[v] = 0;
    for (int i = group->rank - 1; i >= 0; i--) {
        const group_axis *axis = &group->axes[i];
        int64_t outer = i ? number / axis->size : 0, at = number - outer * axis->size;
        for (int v = 0; v < GROUP_OPERANDS; v++) offsets[v] += at * axis->strides[v];
        number = outer;
    }
}

static inline void *element_at(const view *v, int64_t offset) {
    return (char *)view_data(v) + offset * dtype_size(v->dtype);
}
