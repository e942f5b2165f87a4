/* Gathers that copy more than an element at a time: runs of evenly spaced indices along the last axis, and rows. */
#include "backend/cpu/gather_runs.h"
#include "backend/cpu/tile.h"
#include "base/memory.h"
#include "base/shares.h"
#include <string.h>

enum { FEWEST_ROWS = 4, MEAN_RUN = 8, TASK_BYTES = 1 << 17, SHORTEST_ROW = 64, PREFETCHED_BYTES = 256 };

typedef struct {
    const index_job *job;
    copied_run *runs;
    int64_t run_count, rows, rows_per_task;
} copying;

/* Returns their count, or 0 if there are more than `most`. */
static int64_t find_runs(copied_run *runs, int64_t most, const int64_t *indices, int64_t length) {
    int64_t count = 0;
    for (int64_t i = 0; i < length; i++) {
        copied_run *last = count ? &runs[count - 1] : NULL;
        int64_t step = last ? indices[i] - indices[i - 1] : 0;
        if (indices[i] < 0) return 0;
        if (last && (last->length > 1 ? step == last->step : step >= -1 && step <= 1))
            last->step = step, last->length++;
        else if (count < most) runs[count++] = (copied_run){indices[i], 1, 1};
        else return 0;
    }
    return count;
}

static void copy_runs(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const copying *c = context;
    const view *in = c->job->in, *out = c->job->out;
    int64_t size = dtype_size(in->dtype), from_width = in->shape[c->job->axis], to_width = out->shape[c->job->axis];
    int64_t first = task * c->rows_per_task, rows = smaller(c->rows_per_task, c->rows - first);
    char *to = (char *)view_data(out) + first * to_width * size;
    const char *from = (const char *)view_data(in) + first * from_width * size;
    runs_copy *copy = ISA_PICK(tile_copies)->runs_of_size[size];
    for (int64_t row = 0; row < rows; row++)
        copy(to + row * to_width * size, from + row * from_width * size, c->runs, c->run_count);
}

status gather_in_runs(const index_job *job) {
    const view *index = job->index;
    int64_t length = index->shape[job->axis], most = length / MEAN_RUN;
    copying c = {job, .rows = view_count(index) / length};
    bool suits = job->axis == index->rank - 1 && index->dtype == WK_I64 && index->strides[job->axis] == 1;
    for (int axis = 0; axis < job->axis; axis++) suits &= index->strides[axis] == 0 || index->shape[axis] == 1;
    if (!suits || most == 0 || c.rows < FEWEST_ROWS || !view_is_contiguous(job->in) || !view_is_contiguous(job->out))
        return STATUS_DECLINED;
    c.runs = block_allocate((size_t)most * sizeof(copied_run));
    if (!c.runs) return STATUS_NO_MEMORY;
    c.run_count = find_runs(c.runs, most, view_data(index), length);
    c.rows_per_task = divide_up(TASK_BYTES, length * dtype_size(job->out->dtype));
    if (c.run_count) run_in_shares(divide_up(c.rows, c.rows_per_task), 0, copy_runs, &c);
    block_free(c.runs, (size_t)most * sizeof(copied_run));
    return c.run_count ? STATUS_OK : STATUS_DECLINED;
}

typedef struct {
    const index_job *job;
    int64_t rows, row_bytes, rows_per_task;
} row_copying;

static const char *picked_row(const index_job *job, int64_t i) {
    int64_t pick = ((const int64_t *)view_data(job->index))[i * job->index->strides[0]];
    if (pick < 0) pick += job->in->shape[0];
    return (const char *)view_data(job->in) + pick * job->in->strides[0] * dtype_size(job->in->dtype);
}

/* The processor follows a row once it has begun, but cannot foresee the next. */
static void copy_rows(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const row_copying *c = context;
    const int64_t bytes = c->row_bytes;
    char *to = view_data(c->job->out);
    for (int64_t i = task * c->rows_per_task, end = smaller(i + c->rows_per_task, c->rows); i < end; i++) {
        const char *later = picked_row(c->job, smaller(i + 2, c->rows - 1));
        for (int64_t at = 0; at < smaller(bytes, PREFETCHED_BYTES); at += 64) __builtin_prefetch(later + at);
        memcpy(to + i * bytes, picked_row(c->job, i), (size_t)bytes);
    }
}

status gather_in_rows(const index_job *job) {
    const view *index = job->index, *out = job->out;
    bool suits = job->axis == 0 && index->dtype == WK_I64 && view_is_contiguous(out);
    for (int axis = 1; axis < out->rank; axis++)
        suits &= out->shape[axis] == 1 || (index->strides[axis] == 0 && job->in->strides[axis] == out->strides[axis]);
    if (!suits || view_count(out) == 0) return STATUS_DECLINED;
    row_copying c = {job, out->shape[0], view_count(out) / out->shape[0] * dtype_size(out->dtype)};
    if (c.row_bytes < SHORTEST_ROW || c.row_bytes > TASK_BYTES) return STATUS_DECLINED;
    c.rows_per_task = TASK_BYTES / c.row_bytes;
    run_in_shares(divide_up(c.rows, c.rows_per_task), 0, copy_rows, &c);
    return STATUS_OK;
}
