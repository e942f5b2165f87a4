/* The jobs that move elements by position: sort, gather, scatter, and decoding rows of blocks. */
#include "backend/gpu/gpu.h"

/* Two tables of entries, between which the passes of a sort go. Start from {0}. */
typedef struct {
    scratch tables[2];
    const view *sorted;
} entries;

static void entries_free(entries *self) {
    scratch_free(&self->tables[0]);
    scratch_free(&self->tables[1]);
}

/* Sorts each line of the third operand, whose loops and strides the arguments have. */
static status sort_entries(gpu *self, launch what, sort_arguments *arguments, entries *made) {
    wk_dims shape = WK_DIMS(arguments->lines, arguments->length, 2);
    TRY(scratch_make(&made->tables[0], &self->device, WK_I64, shape));
    if (arguments->length > SORT_RUN) TRY(scratch_make(&made->tables[1], &self->device, WK_I64, shape));
    what.work = arguments->lines * arguments->length;
    what.groups = divide_up(what.work, GROUP);
    what.operands[0] = what.operands[1] = NULL;
    what.operands[3] = made->sorted = &made->tables[0].view;
    what.choices[SORT_STAGE] = STAGE_FIRST_RUNS;
    TRY(gpu_launch(self, &what, arguments, sizeof *arguments));

    launch merge = {KERNEL_sort, WK_I64, .choices = {[SORT_STAGE] = STAGE_MERGE}, what.groups, what.work};
    arguments->run = SORT_RUN;
    for (int pass = 1; arguments->run < arguments->length; pass++, arguments->run *= 2) {
        merge.operands[4] = made->sorted;
        merge.operands[3] = made->sorted = &made->tables[pass % 2].view;
        TRY(gpu_launch(self, &merge, arguments, sizeof *arguments));
    }
    return STATUS_OK;
}

status gpu_sort(device *base, const sort_job *job) {
    gpu *self = gpu_of(base);
    const view *result = job->out ? job->out : job->indices;
    launch what = {KERNEL_sort,
                   WK_I64,
                   {job->out, job->indices, job->in},
                   {[SORT_ORDER] = job->descending ? ORDER_FALLING : ORDER_RISING}};
    const view *views[] = {result, job->indices, job->in};
    sort_arguments arguments = {.length = job->in->shape[job->axis], .kept = result->shape[job->axis]};
    arguments.lines = view_count(result) / arguments.kept;
    for (int v = 0; v < 3; v++) arguments.strides[v] = views[v] ? views[v]->strides[job->axis] : 0;
    what.choices[SORT_RANK] = make_loops(arguments.loops, views, 3, 1u << job->axis, false);

    entries made = {0};
    status done = sort_entries(self, what, &arguments, &made);
    what.operands[4] = made.sorted;
    what.choices[SORT_STAGE] = STAGE_RESULTS;
    what.work = view_count(result);
    what.groups = divide_up(what.work, GROUP);
    if (done == STATUS_OK) done = gpu_launch(self, &what, &arguments, sizeof arguments);
    entries_free(&made);
    return done;
}

/* The first element of each line along the axis. */
static view line_starts(const view *v, int axis) {
    view starts = *v;
    starts.shape[axis] = 1;
    return starts;
}

status gpu_gather(device *base, const index_job *job) {
    view in = line_starts(job->in, job->axis);
    gather_arguments arguments = {view_count(job->out), job->in->shape[job->axis], job->in->strides[job->axis],
                                  current_origin()};
    launch what = {KERNEL_gather,
                   WK_I64,
                   {job->out, job->index, &in},
                   {[GATHER_WRAPS] = job->wrap},
                   divide_up(arguments.count, GROUP),
                   arguments.count,
                   true};
    what.choices[GATHER_RANK] = make_loops(arguments.loops, what.operands, 3, 0, false);
    return gpu_launch(gpu_of(base), &what, &arguments, sizeof arguments);
}

status gpu_decode(device *base, const decode_job *job) {
    decode_arguments arguments = {view_count(job->out), job->out->shape[1], job->blocks->shape[0],
                                  job->blocks->strides[0], current_origin()};
    launch what = {KERNEL_decode,
                   WK_F32,
                   {job->out, job->index, job->blocks},
                   .groups = divide_up(arguments.count / RUN, GROUP),
                   arguments.count,
                   job->index};
    return gpu_launch(gpu_of(base), &what, &arguments, sizeof arguments);
}

/* Sorts each distinct line of the index, and sets `firsts` to where each line's entries start. */
static status sort_indices(gpu *self, const index_job *job, origin from, entries *made, view *firsts) {
    view index = *job->index;
    for (int axis = 0; axis < index.rank; axis++)
        if (axis != job->axis && index.strides[axis] == 0) index.shape[axis] = 1;
    view starts = line_starts(&index, job->axis);
    sort_arguments arguments = {view_count(&starts), index.shape[job->axis], .limit = job->out->shape[job->axis],
                                .strides = {[2] = index.strides[job->axis]}, from};
    wk_dims lines = view_shape(&starts);
    view_set_contiguous(firsts, &lines);
    for (int axis = 0; axis < index.rank; axis++) firsts->strides[axis] *= arguments.length;

    launch what = {KERNEL_sort,
                   WK_I64,
                   {[2] = &index},
                   {[SORT_ORDER] = job->wrap ? ORDER_WRAPPED_INDICES : ORDER_INDICES},
                   .takes_index = true};
    what.choices[SORT_RANK] = make_loops(arguments.loops, (const view *[]){&starts, NULL, &starts}, 3, 0, true);
    return sort_entries(self, what, &arguments, made);
}

status gpu_scatter(device *base, const index_job *job) {
    gpu *self = gpu_of(base);
    int axis = job->axis;
    wk_dtype compute = job->combine == COMBINE_REPLACE ? WK_I64 : dtype_compute(job->out->dtype);
    if (NEEDS_HOST(self, compute, NULL)) return host_scatter(self, job);
    origin from = current_origin();
    entries made = {0};
    view firsts;
    status result = sort_indices(self, job, from, &made, &firsts);

    scatter_arguments arguments = {view_count(job->in),     job->in->shape[axis],   job->out->shape[axis],
                                   job->out->strides[axis], job->in->strides[axis], from.call};
    view out = *job->out, in = line_starts(job->in, axis), positions = {.rank = out.rank};
    for (int i = 0; i < out.rank; i++) positions.shape[i] = 1;
    out.shape[axis] = positions.shape[axis] = arguments.length;
    out.strides[axis] = 0;
    positions.strides[axis] = 1;
    launch what = {KERNEL_scatter,
                   compute,
                   {&out, &in, made.sorted},
                   {[SCATTER_COMBINE] = job->combine},
                   divide_up(arguments.count, GROUP),
                   arguments.count};
    what.choices[SCATTER_RANK] =
        make_loops(arguments.loops, (const view *[]){&out, &in, &firsts, &positions}, LOOP_OPERANDS, 0, true);
    if (result == STATUS_OK) result = gpu_launch(self, &what, &arguments, sizeof arguments);
    entries_free(&made);
    return result;
}
