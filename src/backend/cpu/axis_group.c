/* Ordering and merging a group of axes. */
#include "backend/cpu/axis_group.h"

/* A broadcast axis counts as the outermost, so that the innermost can be read as a run. */
static uint64_t distance_in_input(const group_axis *axis) { return (uint64_t)axis->strides[GROUP_IN] - 1; }

static bool continues(const group_axis *outer, const group_axis *inner) {
    for (int v = 0; v < GROUP_OPERANDS; v++)
        if (outer->strides[v] != inner->strides[v] * inner->size) return false;
    return true;
}

static void merge_neighbours(axis_group *group) {
    int kept = 0;
    for (int i = 0; i < group->rank; i++) {
        group_axis axis = group->axes[i];
        if (kept && continues(&group->axes[kept - 1], &axis)) axis.size *= group->axes[--kept].size;
        group->axes[kept++] = axis;
    }
    group->rank = kept;
}

void group_axes(axis_group *group, const view *const views[GROUP_OPERANDS], unsigned mask, bool reorder) {
    const view *in = views[GROUP_IN];
    group->rank = 0;
    group->count = 1;
    for (int i = 0; i < in->rank; i++) {
        if (!(mask >> i & 1) || in->shape[i] == 1) continue;
        group_axis axis = {in->shape[i], {0}};
        for (int v = 0; v < GROUP_OPERANDS; v++) axis.strides[v] = views[v] ? views[v]->strides[i] : 0;
        int place = group->rank++;
        for (; reorder && place && distance_in_input(&group->axes[place - 1]) < distance_in_input(&axis); place--)
            group->axes[place] = group->axes[place - 1];
        group->axes[place] = axis;
        group->count *= axis.size;
    }
    merge_neighbours(group);
}

group_axis group_take(axis_group *group, int axis) {
    if (axis < 0) return (group_axis){1, {1, 1, 1}};
    group_axis taken = group->axes[axis];
    group->rank--;
    for (int i = axis; i < group->rank; i++) group->axes[i] = group->axes[i + 1];
    group->count /= taken.size;
    return taken;
}
