/* Running sums, products and extremes. Each line along the axis is combined in order, by one task: a line at a time, or
 * many side by side where another axis is the inner one in memory. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/kernels/combine.h"
#include "backend/cpu/reader.h"
#include "base/shares.h"

enum { TASK_ELEMENTS = 1 << 15, BLOCK = 512, NARROWEST_TILE = 8 };

typedef struct {
    const scan_job *job;
    const combine_kernels *kernels;
    reader input;
    bool extremes, side_by_side;
    axis_group others;
    group_axis along, across;
    int64_t tiles_in_run, tiles, tiles_in_task; /* a tile is one line, or up to BLOCK side by side */
} scanning;

typedef struct {
    uint64_t totals[BLOCK], loaded[BLOCK];
    int64_t indices[BLOCK];
} workspace;

static void advance(int64_t offsets[GROUP_OPERANDS], const group_axis *axis, int64_t steps) {
    for (int v = 0; v < GROUP_OPERANDS; v++) offsets[v] += steps * axis->strides[v];
}

static void store_run(const scanning *s, const int64_t offsets[GROUP_OPERANDS], const group_axis *axis,
                      const workspace *space, int64_t count) {
    const view *out = s->job->out, *indices = s->job->indices;
    cpu_convert(element_at(out, offsets[GROUP_OUT]), out->dtype, axis->strides[GROUP_OUT], space->totals,
                s->input.compute, 1, count);
    if (indices)
        cpu_convert(element_at(indices, offsets[GROUP_INDICES]), WK_I64, axis->strides[GROUP_INDICES], space->indices,
                    WK_I64, 1, count);
}

static void scan_line(const scanning *s, int64_t offsets[GROUP_OPERANDS], workspace *space) {
    combiner how = s->job->combine;
    void *total = space->loaded;
    int64_t best_at = 0;
    s->kernels->start(how, total, 1);
    for (int64_t position = 0; position < s->along.size; position += BLOCK) {
        int64_t count = smaller(BLOCK, s->along.size - position);
        read_run(&s->input, space->totals, offsets[GROUP_IN], s->along.strides[GROUP_IN], count);
        if (s->extremes)
            s->kernels->scan_extremes(how, space->totals, space->indices, count, position, total, &best_at);
        else s->kernels->scan(how, space->totals, count, total);
        store_run(s, offsets, &s->along, space, count);
        advance(offsets, &s->along, count);
    }
}

/* A running sum mostly waits for its last addition, so two lines of f32 take no longer together than one. */
static void sum_two_lines(const scanning *s, int64_t line) {
    int64_t first[GROUP_OPERANDS], second[GROUP_OPERANDS];
    group_offsets(&s->others, line, first);
    group_offsets(&s->others, line + 1, second);
    const float *x = element_at(s->job->in, first[GROUP_IN]), *y = element_at(s->job->in, second[GROUP_IN]);
    float *of_x = element_at(s->job->out, first[GROUP_OUT]), *of_y = element_at(s->job->out, second[GROUP_OUT]);
    double x_total = 0, y_total = 0;
    for (int64_t i = 0, count = s->along.size; i < count; i++) {
        x_total += x[i], y_total += y[i];
        of_x[i] = (float)x_total, of_y[i] = (float)y_total;
    }
}

static bool suits_pairs(const scanning *s) {
    return !s->side_by_side && s->job->combine == COMBINE_SUM && s->job->in->dtype == WK_F32 &&
           s->job->out->dtype == WK_F32 && s->along.strides[GROUP_IN] == 1 && s->along.strides[GROUP_OUT] == 1;
}

static void scan_side_by_side(const scanning *s, int64_t offsets[GROUP_OPERANDS], int64_t width, workspace *space) {
    combiner how = s->job->combine;
    s->kernels->start(how, space->totals, width);
    for (int64_t position = 0; position < s->along.size; position++) {
        const void *row = borrow_run(&s->input, space->loaded, offsets[GROUP_IN], s->across.strides[GROUP_IN], width);
        if (s->extremes) s->kernels->challenge(how, true, space->totals, space->indices, row, position, width);
        else s->kernels->fold_columns(how, space->totals, row, 1, 0, width);
        store_run(s, offsets, &s->across, space, width);
        advance(offsets, &s->along, 1);
    }
}

static void scan_task(void *context, int64_t task, void *scratch) {
    const scanning *s = context;
    int64_t tile = task * s->tiles_in_task, end = smaller(s->tiles, tile + s->tiles_in_task);
    for (; tile + 2 <= end && suits_pairs(s); tile += 2) sum_two_lines(s, tile);
    for (; tile < end; tile++) {
        int64_t offsets[GROUP_OPERANDS], start = tile % s->tiles_in_run * BLOCK;
        group_offsets(&s->others, tile / s->tiles_in_run, offsets);
        advance(offsets, &s->across, start);
        if (s->side_by_side) scan_side_by_side(s, offsets, smaller(BLOCK, s->across.size - start), scratch);
        else scan_line(s, offsets, scratch);
    }
}

static bool suits_side_by_side(const scanning *s) {
    const plan *others = &s->others.loops;
    return others->shape[0] >= NARROWEST_TILE &&
           (others->strides[GROUP_OUT][0] < s->along.strides[GROUP_OUT] || s->along.size < NARROWEST_TILE);
}

status cpu_scan(device *self, const scan_job *job) {
    (void)self;
    const view *views[] = {job->in, job->out, job->indices};
    wk_dtype dtype = job->out->dtype;
    scanning s = {.job = job, .extremes = job->combine == COMBINE_MAX || job->combine == COMBINE_MIN};
    /* A running total cannot be pairwise, so that of f32 is kept in f64, as in PyTorch. */
    s.input = (reader){job->in, dtype, dtype == WK_F32 && !s.extremes ? WK_F64 : dtype_compute(dtype)};
    s.kernels = combine_kernels_for(s.input.compute);
    group_axes(&s.others, views, 1u << job->axis, PLAN_ROW_MAJOR);
    s.along = group_take(&s.others, 0);
    group_axes(&s.others, views, ~(1u << job->axis), PLAN_ROW_MAJOR);
    s.side_by_side = suits_side_by_side(&s);
    s.across = s.side_by_side ? group_take(&s.others, 0) : (group_axis){1, {0}};
    s.tiles_in_run = divide_up(s.across.size, BLOCK);
    s.tiles = s.others.count * s.tiles_in_run;
    s.tiles_in_task = divide_up(TASK_ELEMENTS, s.along.size * smaller(s.across.size, BLOCK));
    bool ran = run_in_shares(divide_up(s.tiles, s.tiles_in_task), sizeof(workspace), scan_task, &s);
    return ran ? STATUS_OK : STATUS_NO_MEMORY;
}
