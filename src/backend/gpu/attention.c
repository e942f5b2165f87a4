/* Attention. */
#include "backend/gpu/gpu.h"

enum { BATCH, HEADS, POSITIONS, WIDTH, AXES };

enum { ENOUGH_GROUPS = 512, FEWEST_PARTS = 3 }; /* fewer parts do not repay the second launch */

static status attend(gpu *self, const launch *what, attention_arguments *arguments) {
    for (int v = 0; v < OPERANDS; v++)
        for (int axis = 0; what->operands[v] && axis < AXES; axis++)
            arguments->strides[v][axis] = what->operands[v]->strides[axis];
    return gpu_launch(self, what, arguments, sizeof *arguments);
}

static status join_parts(gpu *self, const view *out, const view *parts, int64_t count) {
    join_arguments arguments = {view_count(out), count, out->shape[WIDTH]};
    for (int axis = 0; axis < AXES; axis++)
        arguments.loops[WIDTH - axis] =
            (loop){out->shape[axis], {out->strides[axis], axis == WIDTH ? 0 : parts->strides[axis], axis == WIDTH}};
    launch what = {
        KERNEL_attention_join, WK_F32, {out, parts}, .groups = divide_up(arguments.count, GROUP), view_count(parts)};
    return gpu_launch(self, &what, &arguments, sizeof arguments);
}

static status attend_in_parts(gpu *self, launch what, attention_arguments *arguments, int64_t most_parts) {
    const view *out = what.operands[0];
    arguments->part_length = round_up(divide_up(arguments->keys, most_parts), GROUP);
    arguments->parts = divide_up(arguments->keys, arguments->part_length);
    wk_dims shape = view_shape(out);
    shape.at[WIDTH] = arguments->parts * (PART_SUMS + arguments->out_width);
    scratch parts = {0};
    TRY(scratch_make(&parts, &self->device, WK_F32, shape));
    what.operands[0] = &parts.view;
    what.choices[ATTENTION_IN_PARTS] = true;
    what.groups *= arguments->parts;
    status result = attend(self, &what, arguments);
    if (result == STATUS_OK) result = join_parts(self, out, &parts.view, arguments->parts);
    scratch_free(&parts);
    return result;
}

status gpu_attention(device *base, const attention_job *job) {
    launch what = {KERNEL_attention, WK_F32, {job->out, job->query, job->key, job->value, job->mask}};
    const int64_t *shape = job->out->shape, keys = job->key->shape[POSITIONS];
    attention_arguments arguments = {
        .heads = shape[HEADS],
        .heads_per_key = shape[HEADS] / job->key->shape[HEADS],
        .queries = shape[POSITIONS],
        .keys = keys,
        .width = job->key->shape[WIDTH],
        .out_width = shape[WIDTH],
        .earlier = job->causal == WK_CAUSAL_BOTTOM_RIGHT ? keys - shape[POSITIONS] : 0,
        .parts = 1,
        .part_length = keys,
        .scale = value_bits((parameter){job->scale}, WK_F32),
    };
    if (any_f64(what.operands, OPERANDS) || larger(arguments.width, arguments.out_width) > ATTENTION_WIDEST)
        return STATUS_DECLINED;

    int rows = arguments.queries == 1 ? 1 : ATTENTION_MOST_ROWS, column_bits = 0;
    while (1 << column_bits < arguments.out_width) column_bits++;
    what.choices[ATTENTION_ROWS] = rows;
    what.choices[ATTENTION_CAUSAL] = job->causal != WK_CAUSAL_NONE;
    what.choices[ATTENTION_IN_RUNS] = lies_in_runs(job->key, WIDTH);
    what.choices[ATTENTION_COLUMN_BITS] = column_bits;
    what.groups = shape[BATCH] * shape[HEADS] * divide_up(arguments.queries, rows);
    what.work = view_count(job->out) * smaller(keys + GROUP, 1 << 20);
    int64_t parts = smaller(ENOUGH_GROUPS / what.groups, divide_up(keys, GROUP));
    return parts >= FEWEST_PARTS ? attend_in_parts(gpu_of(base), what, &arguments, parts)
                                 : attend(gpu_of(base), &what, &arguments);
}
