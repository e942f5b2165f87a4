/* The jobs that combine the elements of each line: reduce, scan, softmax and the norms. How the work is split follows
 * from the shape and the strides alone, so every run gives the same bits. */
#include "backend/gpu/gpu.h"
#include <math.h>

enum {
    GROUP_BITS = 8,
    SIDE_BY_SIDE = 32, /* lines, when a group reads across them */
    REDUCE_CHAIN = 64, /* the most elements that one worker adds up */
    ROW_CHAIN = 1024,  /* the same in softmax and the norms, which leave longer lines to the primitives */
    SHORTEST_SCAN_PART = 64,
};

_Static_assert(1 << GROUP_BITS == GROUP, "a team is at most a group");

/* Neighboring workers should read neighboring elements: along a line, or across lines that lie closer together. A team
 * grows until a member has `longest_chain` elements at most. Returns its size. */
static int choose_team(launch *what, int64_t length, int64_t along, int64_t across, int64_t lines,
                       int64_t longest_chain) {
    bool goes_across = across != 0 && across < along && length > 1;
    int64_t side_by_side = goes_across ? smaller(lines, SIDE_BY_SIDE) : 1;
    int bits = 0;
    while (bits < GROUP_BITS && (int64_t)4 << bits < length &&
           (GROUP >> (bits + 1) >= side_by_side || length >> bits > longest_chain))
        bits++;
    what->choices[TEAM_BITS] = bits;
    what->choices[TEAM_ACROSS] = goes_across;
    return 1 << bits;
}

/* ---- Reduce ---- */

/* Sets one operand's strides so that it lies in the loops' order. */
static void pack_operand(loop *loops, int rank, int which) {
    for (int i = 0; i < rank; i++) loops[i].strides[which] = steps_of(loops, i);
}

static status reduce_lines(gpu *self, launch *what, reduce_arguments *arguments);

/* Each part gives a total and, where they are wanted, a position; and those are then reduced in turn. */
static status reduce_in_parts(gpu *self, const launch *what, reduce_arguments *arguments) {
    int kept = what->choices[REDUCE_KEPT_RANK];
    wk_dims shape = WK_DIMS(arguments->parts, arguments->lines);
    scratch totals = {0}, positions = {0};
    status result = scratch_make(&totals, &self->device, what->compute, shape);
    if (result == STATUS_OK && what->operands[1]) result = scratch_make(&positions, &self->device, WK_I64, shape);

    launch first = *what, second = *what;
    reduce_arguments of_parts = *arguments;
    first.operands[0] = second.operands[2] = &totals.view;
    first.operands[1] = second.operands[3] = what->operands[1] ? &positions.view : NULL;
    pack_operand(of_parts.loops, kept, 0);
    pack_operand(of_parts.loops, kept, 1);
    if (result == STATUS_OK) result = gpu_launch(self, &first, &of_parts, sizeof of_parts);

    pack_operand(arguments->loops, kept, 2);
    arguments->loops[kept] = (loop){arguments->parts, {arguments->lines}};
    arguments->length = arguments->parts;
    second.choices[REDUCE_COMBINED_RANK] = 1;
    second.choices[REDUCE_DTYPE] = what->compute;
    if (result == STATUS_OK) result = reduce_lines(self, &second, arguments);
    scratch_free(&totals);
    scratch_free(&positions);
    return result;
}

static status reduce_lines(gpu *self, launch *what, reduce_arguments *arguments) {
    const loop *kept = arguments->loops, *combined = kept + what->choices[REDUCE_KEPT_RANK];
    int team = choose_team(what, arguments->length, combined->strides[0], kept->strides[2], kept->size, INT64_MAX);
    arguments->part_length = (int64_t)team * REDUCE_CHAIN;
    arguments->parts = larger(divide_up(arguments->length, arguments->part_length), 1);
    what->groups = divide_up(arguments->lines * arguments->parts, GROUP / team);
    what->work = arguments->lines * arguments->length;
    return arguments->parts > 1 ? reduce_in_parts(self, what, arguments)
                                : gpu_launch(self, what, arguments, sizeof *arguments);
}

status gpu_reduce(device *base, const reduce_job *job) {
    gpu *self = gpu_of(base);
    if (NEEDS_HOST(self, job->dtype, job->out, job->in)) return host_reduce(self, job);
    const view *result = job->out ? job->out : job->indices;
    unsigned kept_axes = 0;
    for (int axis = 0; axis < result->rank; axis++) kept_axes |= (unsigned)(result->shape[axis] != 1) << axis;

    reduce_arguments arguments = {view_count(result)};
    int kept = make_loops(arguments.loops, (const view *[]){result, job->indices, job->in}, 3, 0, false), combined = 1;
    if (view_count(job->in) > 0) combined = make_loops(arguments.loops + kept, &job->in, 1, kept_axes, job->indices);
    arguments.length = steps_of(arguments.loops + kept, combined);
    launch what = {KERNEL_reduce,
                   dtype_compute(job->dtype),
                   {job->out, job->indices, job->in},
                   {[REDUCE_COMBINE] = job->combine,
                    [REDUCE_DTYPE] = job->dtype,
                    [REDUCE_KEPT_RANK] = kept,
                    [REDUCE_COMBINED_RANK] = combined}};
    return reduce_lines(self, &what, &arguments);
}

/* ---- Scan ---- */

status gpu_scan(device *base, const scan_job *job) {
    gpu *self = gpu_of(base);
    if (NEEDS_HOST(self, job->out->dtype, job->in)) return host_scan(self, job);
    launch what = {KERNEL_scan,
                   dtype_compute(job->out->dtype),
                   {job->out, job->indices, job->in},
                   {[SCAN_COMBINE] = job->combine, [SCAN_DTYPE] = job->out->dtype},
                   .work = view_count(job->out)};
    scan_arguments arguments = {.length = job->out->shape[job->axis]};
    for (int v = 0; v < 3; v++) arguments.strides[v] = what.operands[v] ? what.operands[v]->strides[job->axis] : 0;
    what.choices[SCAN_RANK] = make_loops(arguments.loops, what.operands, 3, 1u << job->axis, false);
    arguments.lines = what.work / arguments.length;
    arguments.part_length = larger(SHORTEST_SCAN_PART, (int64_t)sqrt((double)arguments.length));
    arguments.parts = divide_up(arguments.length, arguments.part_length);
    what.groups = divide_up(arguments.lines * arguments.parts, GROUP);
    if (arguments.parts == 1) return gpu_launch(self, &what, &arguments, sizeof arguments);

    wk_dims shape = WK_DIMS(arguments.parts, arguments.lines);
    scratch totals = {0}, positions = {0};
    status result = scratch_make(&totals, base, what.compute, shape);
    if (result == STATUS_OK && job->indices) result = scratch_make(&positions, base, WK_I64, shape);
    what.operands[3] = &totals.view;
    what.operands[4] = job->indices ? &positions.view : NULL;
    for (int totals_only = 1; totals_only >= 0 && result == STATUS_OK; totals_only--) {
        what.choices[SCAN_TOTALS_ONLY] = totals_only;
        result = gpu_launch(self, &what, &arguments, sizeof arguments);
    }
    scratch_free(&totals);
    scratch_free(&positions);
    return result;
}

/* ---- Softmax and the norms ---- */

/* The first two operands are the result and the input. */
static status launch_rows(gpu *self, launch *what, rows_arguments *arguments, int axis) {
    const view *out = what->operands[0], *in = what->operands[1];
    arguments->length = out->shape[axis];
    if (any_f64(what->operands, OPERANDS) || arguments->length > GROUP * ROW_CHAIN) return STATUS_DECLINED;
    arguments->strides[0] = out->strides[axis];
    arguments->strides[1] = in->strides[axis];
    what->choices[ROWS_RANK] = make_loops(arguments->loops, what->operands, 2, 1u << axis, false);
    what->work = view_count(out);
    arguments->lines = what->work / arguments->length;
    int team = choose_team(what, arguments->length, in->strides[axis], arguments->loops[0].strides[1],
                           arguments->loops[0].size, ROW_CHAIN);
    what->groups = divide_up(arguments->lines, GROUP / team);
    return gpu_launch(self, what, arguments, sizeof *arguments);
}

status gpu_softmax(device *base, const softmax_job *job) {
    launch what = {KERNEL_softmax, WK_F32, {job->out, job->in}, {[ROWS_VARIANT] = job->log}};
    return launch_rows(gpu_of(base), &what, &(rows_arguments){0}, job->axis);
}

status gpu_norm(device *base, const norm_job *job) {
    launch what = {KERNEL_norm, WK_F32, {job->out, job->in, job->weight, job->bias}, {[ROWS_VARIANT] = job->centered}};
    rows_arguments arguments = {.eps = value_bits((parameter){job->eps}, WK_F32)};
    arguments.strides[2] = job->weight ? job->weight->strides[0] : 0;
    arguments.strides[3] = job->bias ? job->bias->strides[0] : 0;
    return launch_rows(gpu_of(base), &what, &arguments, job->out->rank - 1);
}
