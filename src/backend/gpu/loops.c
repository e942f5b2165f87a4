/* The loops over views, as a kernel takes them. */
#include "backend/cpu/plan.h"
#include "backend/gpu/gpu.h"

_Static_assert((int)PLAN_VIEWS == (int)LOOP_OPERANDS, "a plan has a stride for each operand");

int make_loops(loop *loops, const view *const *views, int count, unsigned skipped, bool row_major) {
    static const view absent = {.rank = 0};
    view first;
    const view *planned[PLAN_VIEWS] = {&absent};
    for (int v = 0; v < count; v++) planned[v] = views[v] ? views[v] : &absent;
    if (skipped) {
        first = *planned[0];
        for (int axis = 0; axis < first.rank; axis++)
            if (skipped >> axis & 1) first.shape[axis] = 1;
        planned[0] = &first;
    }
    plan made;
    plan_make(&made, planned, count, row_major ? PLAN_ROW_MAJOR : PLAN_MEMORY_ORDER);
    for (int i = 0; i < made.rank; i++) {
        loops[i].size = made.shape[i];
        for (int v = 0; v < LOOP_OPERANDS; v++) loops[i].strides[v] = made.strides[v][i];
    }
    return made.rank;
}

int64_t steps_of(const loop *loops, int rank) {
    int64_t steps = 1;
    for (int i = 0; i < rank; i++) steps *= loops[i].size;
    return steps;
}

bool lies_in_runs(const view *v, int axis) {
    bool aligned = v->strides[axis] == 1 && v->shape[axis] % RUN == 0 && v->offset % RUN == 0;
    for (int i = 0; i < v->rank; i++) aligned &= i == axis || v->shape[i] == 1 || v->strides[i] % RUN == 0;
    return aligned;
}
