/* Planning loops over some of a view's axes. */
#include "backend/cpu/axis_group.h"

void group_axes(axis_group *group, const view *const views[GROUP_OPERANDS], unsigned mask, plan_order order) {
    view chosen = *views[GROUP_IN];
    for (int i = 0; i < chosen.rank; i++)
        if (!(mask >> i & 1)) chosen.shape[i] = 1;
    const view *planned[GROUP_OPERANDS];
    for (int v = 0; v < GROUP_OPERANDS; v++) planned[v] = v != GROUP_IN && views[v] ? views[v] : &chosen;
    plan_make(&group->loops, planned, GROUP_OPERANDS, order);
    group->count = view_count(&chosen);
}

group_axis group_take(axis_group *group, int axis) {
    plan *loops = &group->loops;
    group_axis taken = {loops->shape[axis], {0}};
    for (int v = 0; v < GROUP_OPERANDS; v++) taken.strides[v] = taken.size == 1 ? 1 : loops->strides[v][axis];
    plan_move_axis(loops, axis, --loops->rank);
    group->count /= taken.size;
    return taken;
}
