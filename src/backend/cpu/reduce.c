/* Reductions.
 *
 * The results are cut into tiles, which are runs along one kept axis, and the positions to combine into segments. A
 * task combines one segment for some tiles, in one of two ways: by rows, one result after the other, where the combined
 * axis is the inner one in memory; or by columns, a tile's results side by side. The segments' partial results are then
 * combined pairwise. Every cut depends on sizes and strides alone, so the number of threads changes nothing. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/kernels/combine.h"
#include "backend/cpu/reader.h"
#include "base/memory.h"
#include "base/shares.h"
#include <string.h>

enum {
    TASK_ELEMENTS = 1 << 16,
    BLOCK = 2048,                                   /* the most values that are loaded at once, and the widest tile */
    LONGEST_RUN = 8192,                             /* that a kernel combines where it lies */
    SHORT_RUN = 256,                                /* shorter runs are gathered into blocks */
    ROW_BLOCKS = 2 * TASK_ELEMENTS / SHORT_RUN + 1, /* of a segment: of any two in a row, one is not short */
    COLUMN_GROUP = 64,                              /* rows that are summed apart before they join the total */
    FEWEST_ROWS = 128,                              /* in a segment by columns, so that the partial results stay few */
    MOST_ROWS = 1024,                               /* likewise, so that rounding errors stay small */
    NARROWEST_TILE = 8,                             /* that is worth combining by columns */
    SHORTEST_ROW = 8,                               /* that is worth combining by rows */
    SHORTEST_SEARCH = 64,                           /* the same, where indices are wanted */
    FOLD_WIDTH = 256,
    WIDEST_FOLDED = 16,
};

/* BY_RUNS is by rows, for rows that are made of short dense runs, which a kernel takes many at a time. BY_FOLDS
 * is by columns, for a dense table so narrow that many of its rows are taken as one. */
typedef enum { BY_ROWS, BY_RUNS, BY_COLUMNS, BY_FOLDS } method;

typedef struct {
    const reduce_job *job;
    const combine_kernels *kernels;
    reader input;
    int size;                       /* of the compute type */
    const half_sum_kernels *halves; /* if they suit the job */
    method method;
    axis_group kept, combined; /* each without its run */
    group_axis tile_run, combined_run;
    int64_t tile_width, tiles_in_run, tiles, tiles_in_task, tasks_in_segment;
    int64_t positions, segment_length, segments, results;
    char *partials; /* (segments, results), if there are several segments */
    int64_t *partial_indices;
} reduction;

typedef struct {
    int64_t width, first_result, offsets[GROUP_OPERANDS];
} tile;

typedef struct {
    uint64_t totals[BLOCK], loaded[BLOCK], subtotals[BLOCK];
    int64_t indices[BLOCK], block_starts[ROW_BLOCKS];
} workspace;

static tile tile_at(const reduction *r, int64_t number) {
    int64_t run = number / r->tiles_in_run, start = number % r->tiles_in_run * r->tile_width;
    tile t = {smaller(r->tile_width, r->tile_run.size - start), run * r->tile_run.size + start, {0}};
    group_offsets(&r->kept, run, t.offsets);
    for (int v = 0; v < GROUP_OPERANDS; v++) t.offsets[v] += start * r->tile_run.strides[v];
    return t;
}

/* The input's offset for a position among the combined axes. Shortens `*count` to what is left of its run. */
static int64_t locate(const reduction *r, int64_t position, int64_t *count) {
    int64_t run = r->combined.count > 1 ? position / r->combined_run.size : 0,
            at = position - run * r->combined_run.size;
    int64_t offsets[GROUP_OPERANDS];
    group_offsets(&r->combined, run, offsets);
    *count = smaller(*count, r->combined_run.size - at);
    return offsets[GROUP_IN] + at * r->combined_run.strides[GROUP_IN];
}

/* ---- By rows ---- */

/* The next block of the row at `base`, from `position` but not past `end`. Sets its length. */
static const void *load_block(const reduction *r, int64_t base, int64_t position, int64_t end, workspace *space,
                              int64_t *length) {
    int64_t wanted = smaller(BLOCK, end - position), stride = r->combined_run.strides[GROUP_IN];
    *length = wanted;
    int64_t offset = base + locate(r, position, length);
    if (*length == wanted || r->combined_run.size >= SHORT_RUN)
        return borrow_run(&r->input, space->loaded, offset, stride, *length);
    for (int64_t done = 0, piece; done < wanted; done += piece) {
        piece = wanted - done;
        offset = base + locate(r, position + done, &piece);
        read_run(&r->input, (char *)space->loaded + done * r->size, offset, stride, piece);
    }
    *length = wanted;
    return space->loaded;
}

/* Combines each block, and then the blocks' results. An extreme's position is sought in the winning block alone. */
static void combine_row(const reduction *r, int64_t base, int64_t start, int64_t end, workspace *space, int64_t slot) {
    combiner how = r->job->combine;
    char *total = (char *)space->totals + slot * r->size;
    const char *values;
    int64_t blocks = 0, length, position = start;
    do {
        values = load_block(r, base, position, end, space, &length);
        r->kernels->fold_rows(how, (char *)space->subtotals + blocks * r->size, values, 1, 0, length);
        space->block_starts[blocks++] = position;
        position += length;
    } while (position < end);
    r->kernels->fold_rows(how, total, space->subtotals, 1, 0, blocks);
    if (!r->job->indices) return;

    position = blocks > 1 ? space->block_starts[r->kernels->find(space->subtotals, blocks, total)] : start;
    if (blocks > 1) values = load_block(r, base, position, end, space, &length);
    int64_t found = r->kernels->find(values, length, total);
    memcpy(total, values + found * r->size, r->size); /* with its own sign, if it is a zero */
    space->indices[slot] = position + found;
}

/* The segment holds whole runs, and no more than a block of them. */
static void combine_runs(const reduction *r, int64_t base, int64_t start, int64_t end, workspace *space, int64_t slot) {
    const plan *loops = &r->combined.loops;
    int64_t width = r->combined_run.size, first = start / width, runs = (end - start) / width;
    for (int64_t done = 0, rows; done < runs; done += rows) {
        int64_t offsets[GROUP_OPERANDS];
        group_offsets(&r->combined, first + done, offsets);
        rows = smaller(runs - done, loops->shape[0] - (first + done) % loops->shape[0]);
        r->kernels->fold_rows(r->job->combine, (char *)space->subtotals + done * r->size,
                              element_at(r->job->in, base + offsets[GROUP_IN]), rows, loops->strides[GROUP_IN][0],
                              width);
    }
    r->kernels->fold_rows(r->job->combine, (char *)space->totals + slot * r->size, space->subtotals, 1, 0, runs);
}

/* The same for a sum of dense runs of bf16 or f16, which are not short. */
static void sum_row_of_halves(const reduction *r, int64_t base, int64_t start, int64_t end, workspace *space,
                              int64_t slot) {
    float *subtotals = (float *)space->subtotals;
    int64_t blocks = 0;
    for (int64_t position = start, length; position < end; position += length) {
        length = smaller(BLOCK, end - position);
        const uint16_t *values = element_at(r->job->in, base + locate(r, position, &length));
        subtotals[blocks++] = r->halves->of_row(r->job->in->dtype, values, length);
    }
    r->kernels->fold_rows(COMBINE_SUM, (float *)space->totals + slot, subtotals, 1, 0, blocks);
}

static void combine_by_rows(const reduction *r, const tile *t, int64_t start, int64_t end, workspace *space) {
    int64_t base = t->offsets[GROUP_IN], stride = r->tile_run.strides[GROUP_IN];
    if (r->method == BY_RUNS && r->combined.count == 1) {
        r->kernels->fold_rows(r->job->combine, space->totals, element_at(r->job->in, base), t->width, stride, end);
        return;
    }
    bool in_registers = r->halves && r->combined_run.strides[GROUP_IN] == 1 && r->combined_run.size >= SHORT_RUN;
    for (int64_t i = 0; i < t->width; i++) {
        if (r->method == BY_RUNS) combine_runs(r, base + i * stride, start, end, space, i);
        else if (in_registers) sum_row_of_halves(r, base + i * stride, start, end, space, i);
        else combine_row(r, base + i * stride, start, end, space, i);
    }
}

/* ---- By columns ---- */

/* Combines the tile's rows at positions `start` to `end` into `totals`. */
static void add_rows(const reduction *r, const tile *t, int64_t start, int64_t end, workspace *space, void *totals) {
    int64_t across = r->tile_run.strides[GROUP_IN], down = r->combined_run.strides[GROUP_IN];
    bool in_registers = r->halves && across == 1 && t->width >= SHORT_RUN / 4;
    bool in_place = in_registers || reads_in_place(&r->input, across);
    for (int64_t position = start, rows; position < end; position += rows) {
        rows = in_place ? end - position : smaller(end - position, BLOCK / t->width);
        int64_t offset = t->offsets[GROUP_IN] + locate(r, position, &rows);
        if (in_place) {
            const void *values = element_at(r->job->in, offset);
            if (in_registers) r->halves->of_columns(r->job->in->dtype, totals, values, rows, down, t->width);
            else r->kernels->fold_columns(r->job->combine, totals, values, rows, down, t->width);
            continue;
        }
        int64_t pieces = down == across * t->width ? 1 : rows, length = rows / pieces * t->width;
        for (int64_t i = 0; i < pieces; i++)
            read_run(&r->input, (char *)space->loaded + i * length * r->size, offset + i * down, across, length);
        r->kernels->fold_columns(r->job->combine, totals, space->loaded, rows, t->width, t->width);
    }
}

static void find_extremes_by_columns(const reduction *r, const tile *t, int64_t start, int64_t end, workspace *space) {
    for (int64_t j = 0; j < t->width; j++) space->indices[j] = start;
    for (int64_t position = start, rows = 1; position < end; position++) {
        int64_t offset = t->offsets[GROUP_IN] + locate(r, position, &rows);
        const void *row = borrow_run(&r->input, space->loaded, offset, r->tile_run.strides[GROUP_IN], t->width);
        r->kernels->challenge(r->job->combine, false, space->totals, space->indices, row, position, t->width);
    }
}

static void combine_by_columns(const reduction *r, const tile *t, int64_t start, int64_t end, workspace *space) {
    combiner how = r->job->combine;
    r->kernels->start(how, space->totals, t->width);
    if (r->job->indices) {
        find_extremes_by_columns(r, t, start, end, space);
        return;
    }
    add_rows(r, t, start, smaller(end, start + COLUMN_GROUP), space, space->totals);
    for (int64_t position = start + COLUMN_GROUP; position < end; position += COLUMN_GROUP) {
        r->kernels->start(how, space->subtotals, t->width);
        add_rows(r, t, position, smaller(end, position + COLUMN_GROUP), space, space->subtotals);
        r->kernels->fold_columns(how, space->totals, space->subtotals, 1, 0, t->width);
    }
}

static int64_t rows_in_fold(int64_t width) { return FOLD_WIDTH / width / 16 * 16; }

static void combine_by_folds(const reduction *r, const tile *t, int64_t start, int64_t end, workspace *space) {
    combiner how = r->job->combine;
    int64_t width = t->width, rows = rows_in_fold(width), wide = rows * width, folds = (end - start) / rows;
    const char *values = element_at(r->job->in, t->offsets[GROUP_IN] + start * width);
    r->kernels->start(how, space->subtotals, wide);
    r->kernels->fold_columns(how, space->subtotals, values, folds, wide, wide);
    r->kernels->fold_columns(how, space->subtotals, values + folds * wide * r->size, 1, 0,
                             (end - start) % rows * width);
    r->kernels->start(how, space->totals, width);
    r->kernels->fold_columns(how, space->totals, space->subtotals, rows, width, width);
}

/* ---- Tasks ---- */

static void store_tile(const reduction *r, const tile *t, const void *totals, const int64_t *indices) {
    const view *out = r->job->out, *positions = r->job->indices;
    if (out)
        cpu_convert(element_at(out, t->offsets[GROUP_OUT]), out->dtype, r->tile_run.strides[GROUP_OUT], totals,
                    r->input.compute, 1, t->width);
    if (positions)
        cpu_convert(element_at(positions, t->offsets[GROUP_INDICES]), WK_I64, r->tile_run.strides[GROUP_INDICES],
                    indices, WK_I64, 1, t->width);
}

static void reduce_task(void *context, int64_t task, void *scratch) {
    const reduction *r = context;
    workspace *space = scratch;
    int64_t segment = task / r->tasks_in_segment, first = task % r->tasks_in_segment * r->tiles_in_task;
    int64_t start = segment * r->segment_length, end = smaller(r->positions, start + r->segment_length);
    for (int64_t number = first; number < smaller(r->tiles, first + r->tiles_in_task); number++) {
        tile t = tile_at(r, number);
        if (r->method == BY_COLUMNS) combine_by_columns(r, &t, start, end, space);
        else if (r->method == BY_FOLDS) combine_by_folds(r, &t, start, end, space);
        else combine_by_rows(r, &t, start, end, space);
        if (r->segments == 1) {
            store_tile(r, &t, space->totals, space->indices);
            continue;
        }
        int64_t slot = segment * r->results + t.first_result;
        memcpy(r->partials + slot * r->size, space->totals, t.width * r->size);
        if (r->job->indices) memcpy(r->partial_indices + slot, space->indices, t.width * sizeof(int64_t));
    }
}

static void combine_segments(const reduction *r) {
    combiner how = r->job->combine;
    for (int64_t gap = 1; gap < r->segments; gap *= 2) {
        for (int64_t segment = 0; segment + gap < r->segments; segment += 2 * gap) {
            int64_t to = segment * r->results, from = (segment + gap) * r->results;
            char *totals = r->partials + to * r->size, *values = r->partials + from * r->size;
            if (!r->job->indices) r->kernels->fold_columns(how, totals, values, 1, 0, r->results);
            else
                r->kernels->merge_extremes(how, totals, r->partial_indices + to, values, r->partial_indices + from,
                                           r->results);
        }
    }
    for (int64_t number = 0; number < r->tiles; number++) {
        tile t = tile_at(r, number);
        store_tile(r, &t, r->partials + t.first_result * r->size,
                   r->job->indices ? r->partial_indices + t.first_result : NULL);
    }
}

/* ---- Planning ---- */

/* The group's innermost axis or, if that is shorter than `enough`, its longest. */
static int axis_for_runs(const axis_group *group, int64_t enough) {
    const plan *loops = &group->loops;
    int chosen = 0;
    for (int axis = 1; axis < loops->rank && loops->shape[0] < enough; axis++)
        if (loops->shape[axis] > loops->shape[chosen]) chosen = axis;
    return chosen;
}

static bool suits_columns(const reduction *r) {
    int64_t across = r->tile_run.strides[GROUP_IN], down = r->combined_run.strides[GROUP_IN];
    if (r->positions == 0) return true;
    if (r->tile_run.size < NARROWEST_TILE) return false;
    return r->combined_run.size < (r->job->indices ? SHORTEST_SEARCH : SHORTEST_ROW) ||
           (across != 0 && (across < down || down == 0));
}

static bool suits_folds(const reduction *r) {
    int64_t width = r->tile_run.size;
    return !r->job->indices && width > 1 && width <= WIDEST_FOLDED && r->positions >= MOST_ROWS &&
           r->combined.count == 1 && r->combined_run.strides[GROUP_IN] == width &&
           reads_in_place(&r->input, r->tile_run.strides[GROUP_IN]);
}

static void choose_axes(reduction *r) {
    const reduce_job *job = r->job;
    const view *result = job->out ? job->out : job->indices;
    unsigned combined = 0;
    for (int i = 0; i < result->rank; i++) combined |= (unsigned)(result->shape[i] == 1) << i;
    group_axes(&r->kept, (const view *[]){job->in, job->out, job->indices}, ~combined, PLAN_MEMORY_ORDER);
    r->results = r->kept.count;
    r->tile_run = group_take(&r->kept, axis_for_runs(&r->kept, NARROWEST_TILE));

    /* Indices count positions in row-major order, so with them the axes keep theirs. */
    bool empty = view_count(job->in) == 0;
    group_axes(&r->combined, (const view *[]){job->in, NULL, NULL}, empty ? 0 : combined,
               job->indices ? PLAN_ROW_MAJOR : PLAN_MEMORY_ORDER);
    r->positions = empty ? 0 : r->combined.count;
    r->combined_run = group_take(&r->combined, job->indices ? 0 : axis_for_runs(&r->combined, SHORTEST_ROW));
    bool dense_runs =
        r->combined_run.size <= LONGEST_RUN && reads_in_place(&r->input, r->combined_run.strides[GROUP_IN]);
    r->method = suits_columns(r) ? BY_COLUMNS : dense_runs && !job->indices ? BY_RUNS : BY_ROWS;
    if (suits_folds(r)) r->method = BY_FOLDS;
}

static void cut_into_tasks(reduction *r) {
    int64_t positions = larger(r->positions, 1);
    if (r->method == BY_COLUMNS) {
        r->tile_width = smaller(r->tile_run.size, BLOCK);
        r->segment_length = smaller(MOST_ROWS, larger(FEWEST_ROWS, TASK_ELEMENTS / r->tile_width));
    } else if (r->method == BY_FOLDS) {
        r->tile_width = r->tile_run.size;
        r->segment_length = FEWEST_ROWS * rows_in_fold(r->tile_width);
    } else {
        r->tile_width = smaller(smaller(r->tile_run.size, BLOCK), divide_up(TASK_ELEMENTS, positions));
        int64_t unit = r->method == BY_RUNS ? r->combined_run.size : TASK_ELEMENTS;
        r->segment_length = unit * smaller(BLOCK, TASK_ELEMENTS / unit);
    }
    r->segments = divide_up(positions, r->segment_length);
    r->tiles_in_run = divide_up(r->tile_run.size, r->tile_width);
    r->tiles = r->kept.count * r->tiles_in_run;
    r->tiles_in_task = divide_up(TASK_ELEMENTS, r->tile_width * smaller(positions, r->segment_length));
    r->tasks_in_segment = divide_up(r->tiles, r->tiles_in_task);
}

/* A small dense tensor, combined over its first or its last axes, needs one call of a kernel and no plan. */
static bool reduce_at_once(const reduction *r) {
    const view *in = r->job->in, *out = r->job->out;
    int64_t count = view_count(in);
    if (r->job->indices || count == 0 || count > TASK_ELEMENTS || !reads_in_place(&r->input, 1) ||
        out->dtype != in->dtype || !view_is_contiguous(in) || !view_is_contiguous(out))
        return false;
    int64_t results = view_count(out), positions = count / results, leading = 1;
    for (int i = 0; i < in->rank && out->shape[i] == in->shape[i]; i++) leading *= in->shape[i];
    if (leading == results && positions <= BLOCK && (positions >= SHORTEST_ROW || results < NARROWEST_TILE)) {
        r->kernels->fold_rows(r->job->combine, view_data(out), view_data(in), results, positions, positions);
        return true;
    }
    leading = 1;
    for (int i = 0; i < in->rank && out->shape[i] == 1; i++) leading *= in->shape[i];
    if (leading != positions || positions > COLUMN_GROUP) return false;
    r->kernels->start(r->job->combine, view_data(out), results);
    r->kernels->fold_columns(r->job->combine, view_data(out), view_data(in), positions, results, results);
    return true;
}

status cpu_reduce(device *self, const reduce_job *job) {
    (void)self;
    reduction r;
    r.job = job;
    bool compares = job->combine == COMBINE_MAX || job->combine == COMBINE_MIN;
    bool stays_narrow = compares && (job->dtype == WK_I32 || job->dtype == WK_U8);
    r.input = (reader){job->in, job->dtype, stays_narrow ? job->dtype : dtype_compute(job->dtype)};
    r.kernels = combine_kernels_for(r.input.compute);
    r.size = dtype_size(r.input.compute);
    wk_dtype stored = job->in->dtype;
    bool of_halves = (stored == WK_BF16 || stored == WK_F16) && (job->dtype == stored || job->dtype == WK_F32);
    r.halves = of_halves && job->combine == COMBINE_SUM ? ISA_PICK(half_sums) : NULL;
    if (reduce_at_once(&r)) return STATUS_OK;
    choose_axes(&r);
    cut_into_tasks(&r);
    if (r.segments == 1)
        return run_in_shares(r.tasks_in_segment, sizeof(workspace), reduce_task, &r) ? STATUS_OK : STATUS_NO_MEMORY;

    size_t slots = r.segments * r.results, index_bytes = job->indices ? slots * sizeof(int64_t) : 0;
    size_t bytes = index_bytes + slots * r.size;
    r.partial_indices = block_allocate(bytes);
    if (!r.partial_indices) return STATUS_NO_MEMORY;
    r.partials = (char *)r.partial_indices + index_bytes;
    bool ran = run_in_shares(r.segments * r.tasks_in_segment, sizeof(workspace), reduce_task, &r);
    if (ran) combine_segments(&r);
    block_free(r.partial_indices, bytes);
    return ran ? STATUS_OK : STATUS_NO_MEMORY;
}
