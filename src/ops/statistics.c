/* Calling the kernels for moments and affine maps. */
#include "ops/statistics.h"

typedef struct {
    wk_dims blocks; /* (outer, kept, inner) */
    wk_dims kept;   /* the input's shape, with 1 on the axes */
} grouping;

/* False unless the kernels take the input, and the other axes are neighbours. */
static bool group_input(grouping *g, const wk_tensor *input, unsigned mask) {
    *g = (grouping){WK_DIMS(1, 1, 1), wk_shape_of(input)};
    if (!op_fusion_enabled || !dtype_is_float(dtype_of(input)) || dtype_of(input) == WK_F64 || count_of(input) == 0)
        return false;
    for (int axis = g->kept.count - 1, block = 2; axis >= 0; axis--) {
        bool combined = mask >> axis & 1;
        if (g->kept.at[axis] == 1) continue;
        if (combined == (block == 1) && --block < 0) return false;
        g->blocks.at[block] *= g->kept.at[axis];
        if (combined) g->kept.at[axis] = 1;
    }
    return true;
}

/* NULL for NULL, and if the call fails. */
static const view *as_blocks(op_call *call, const wk_tensor *t, const grouping *g) {
    t = t ? wk_view(dense_f32(t), g->blocks) : NULL;
    return op_ok(call, t) && t ? view_of(t) : NULL;
}

static const view *for_each_kept(op_call *call, const wk_tensor *t, const grouping *g) {
    wk_tensor *table = op_empty(call, WK_F32, &g->kept);
    if (op_ok(call, table)) op_copy_into(call, view_of(table), t ? t : wk_int(0));
    table = wk_flatten(table, 0, -1);
    return op_ok(call, table) ? view_of(table) : NULL;
}

static joint_moments measure(op_call *call, const wk_tensor *input, const wk_tensor *other, unsigned mask,
                             bool centered) {
    grouping g;
    joint_moments none = {NULL};
    if (!op_ok(call, input) || !call->device->backend->moments || !group_input(&g, input, mask)) return none;
    const view *x = as_blocks(call, input, &g), *y = other == input ? x : as_blocks(call, other, &g);
    wk_tensor *out = op_empty(call, WK_F64, &WK_DIMS(3, g.blocks.at[1])), *rows[3];
    if (!op_ok(call, out) ||
        !op_status(call, call->device->backend->moments(call->device, &(moments_job){centered, view_of(out), x, y})))
        return none;
    for (int i = 0; i < 3; i++) op_ok(call, rows[i] = wk_view(wk_select(out, 0, i), g.kept));
    return call->failure ? none : (joint_moments){rows[0], rows[1], rows[2]};
}

joint_moments try_moments(op_call *call, const wk_tensor *input, const wk_tensor *other, unsigned mask) {
    return measure(call, input, other, mask, true);
}

wk_tensor *try_sum_of_squares(op_call *call, const wk_tensor *input, unsigned mask) {
    return measure(call, input, input, mask, false).joint;
}

wk_tensor *try_affine(op_call *call, const affine_map *map, unsigned mask) {
    grouping g;
    if (!op_ok(call, map->x) || !call->device->backend->affine || !group_input(&g, map->x, mask)) return NULL;
    wk_dims shape = wk_shape_of(map->x);
    wk_tensor *out = op_empty(call, WK_F32, &shape);
    affine_job job = {.out = as_blocks(call, out, &g), .rectified = map->rectified};
    job.x = as_blocks(call, map->x, &g);
    job.y = as_blocks(call, map->y, &g);
    job.center = for_each_kept(call, map->center, &g);
    job.scale = for_each_kept(call, map->scale, &g);
    job.shift = for_each_kept(call, map->shift, &g);
    job.gain = map->y ? for_each_kept(call, map->gain, &g) : NULL;
    return op_ok(call, NULL) && op_status(call, call->device->backend->affine(call->device, &job)) ? out : NULL;
}
