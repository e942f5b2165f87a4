/* Each row of a triangle is one copy and one run of zeros. */
#include "backend/cpu/cpu.h"
#include "base/shares.h"
#include "tensor/layer_jobs.h"
#include <string.h>

enum { TASK_BYTES = 1 << 17 };

typedef struct {
    const triangle_job *job;
    int64_t rows, columns, all_rows, rows_per_task;
} cutting;

static void cut_rows(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const cutting *c = context;
    const triangle_job *job = c->job;
    int64_t size = dtype_size(job->in->dtype), bytes = c->columns * size, first = task * c->rows_per_task;
    for (int64_t row = first; row < smaller(first + c->rows_per_task, c->all_rows); row++) {
        char *to = (char *)view_data(job->out) + row * bytes;
        const char *from = (const char *)view_data(job->in) + row * bytes;
        int64_t edge = smaller(larger(row % c->rows + job->diagonal + job->lower, 0), c->columns) * size;
        if (job->lower) {
            memcpy(to, from, (size_t)edge);
            memset(to + edge, 0, (size_t)(bytes - edge));
        } else {
            memset(to, 0, (size_t)edge);
            memcpy(to + edge, from + edge, (size_t)(bytes - edge));
        }
    }
}

status cpu_triangle(device *self, const triangle_job *job) {
    (void)self;
    const view *in = job->in;
    cutting c = {job, in->shape[in->rank - 2], in->shape[in->rank - 1]};
    c.all_rows = view_count(in) / c.columns;
    c.rows_per_task = divide_up(TASK_BYTES, c.columns * dtype_size(in->dtype));
    run_in_shares(divide_up(c.all_rows, c.rows_per_task), 0, cut_rows, &c);
    return STATUS_OK;
}
