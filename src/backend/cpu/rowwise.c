/* The fused kernels that map each row on its own: softmax and norms with their gradients, and rotary embedding. A row
 * that is not contiguous f32 passes through scratch space, so they take any layout and any float but f64. */
#include "backend/cpu/convert.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/odometer.h"
#include "backend/cpu/row_kernels.h"
#include "base/memory.h"
#include "base/shares.h"
#include "tensor/layer_jobs.h"
#include <string.h>

enum { ELEMENTS_PER_TASK = 16384, ELEMENTS_PER_ROW_START = 32 };

/* Rows lie along the last axis. */
typedef struct rowwise rowwise;
struct rowwise {
    const view *views[ODOMETER_VIEWS]; /* the result, then the inputs or NULL */
    void (*compute)(const rowwise *self, int64_t task, float *const rows[ODOMETER_VIEWS]);
    const void *job;
    int64_t most_tasks; /* or 0 */

    const row_kernels *kernels;
    odometer rows;
    int64_t width, rows_per_task;
    int64_t staged_at[ODOMETER_VIEWS]; /* where in the scratch space a view's row goes, or -1 */
};

static int64_t last_stride(const view *v) { return v->strides[v->rank - 1]; }

static void compute_rows(void *context, int64_t task, void *scratch) {
    const rowwise *self = context;
    int64_t first = task * self->rows_per_task, count = smaller(self->rows_per_task, self->rows.count - first);
    const void *held[ODOMETER_VIEWS] = {0}; /* a row that many share, such as a norm's weight, is converted once */
    float *rows[ODOMETER_VIEWS] = {0};
    odometer_reading at;
    odometer_seek(&self->rows, &at, first);
    for (int64_t i = 0; i < count; i++, odometer_advance(&self->rows, &at)) {
        void *data[ODOMETER_VIEWS] = {0};
        for (int v = 0; v < ODOMETER_VIEWS; v++) {
            const view *operand = self->views[v];
            if (!operand) continue;
            data[v] = (char *)view_data(operand) + at.offsets[v] * dtype_size(operand->dtype);
            rows[v] = self->staged_at[v] < 0 ? data[v] : (float *)scratch + self->staged_at[v];
            if (v == 0 || self->staged_at[v] < 0 || held[v] == data[v]) continue;
            cpu_convert(rows[v], WK_F32, 1, data[v], operand->dtype, last_stride(operand),
                        operand->shape[operand->rank - 1]);
            held[v] = data[v];
        }
        self->compute(self, task, rows);
        if (self->staged_at[0] >= 0)
            cpu_convert(data[0], self->views[0]->dtype, last_stride(self->views[0]), rows[0], WK_F32, 1, self->width);
    }
}

static status run_rowwise(rowwise *self) {
    const view *out = self->views[0];
    if (out->dtype == WK_F64) return STATUS_DECLINED;
    self->kernels = ISA_PICK(rows_f32);
    self->width = out->shape[out->rank - 1];
    self->rows_per_task = divide_up(ELEMENTS_PER_TASK, self->width + ELEMENTS_PER_ROW_START);
    odometer_init(&self->rows, out->rank - 1, self->views);
    if (self->most_tasks) self->rows_per_task = divide_up(self->rows.count, self->most_tasks);
    int64_t floats = 0;
    for (int v = 0; v < ODOMETER_VIEWS; v++) {
        const view *operand = self->views[v];
        bool staged = operand && (operand->dtype != WK_F32 || last_stride(operand) != 1);
        self->staged_at[v] = staged ? floats : -1;
        if (staged) floats += round_up(self->width, 16);
    }
    int64_t tasks = divide_up(self->rows.count, self->rows_per_task);
    return run_in_shares(tasks, (size_t)floats * sizeof(float), compute_rows, self) ? STATUS_OK : STATUS_NO_MEMORY;
}

static void softmax_row(const rowwise *self, int64_t task, float *const rows[ODOMETER_VIEWS]) {
    (void)task;
    const softmax_job *job = self->job;
    self->kernels->softmax(rows[0], rows[1], self->width, job->log);
}

status cpu_softmax(device *self, const softmax_job *job) {
    (void)self;
    if (job->in->rank == 0) return STATUS_DECLINED;
    view out = *job->out, in = *job->in;
    view_transpose(&out, job->axis, out.rank - 1);
    view_transpose(&in, job->axis, in.rank - 1);
    /* Across the rows of memory, the primitives are faster: they keep to whole cache lines. */
    if (last_stride(&in) > 1 && last_stride(&out) > 1 && in.shape[in.rank - 1] > 1) return STATUS_DECLINED;
    return run_rowwise(&(rowwise){{&out, &in}, softmax_row, job});
}

static void norm_row(const rowwise *self, int64_t task, float *const rows[ODOMETER_VIEWS]) {
    (void)task;
    const norm_job *job = self->job;
    self->kernels->norm(rows[0], rows[1], rows[2], rows[3], self->width, job->centered, job->eps);
}

/* Repeats a weight or a bias, which may be NULL, for every row of `like`. */
static const view *for_every_row(view *space, const view *row, const view *like) {
    if (!row) return NULL;
    wk_dims shape = view_shape(like);
    *space = *row;
    view_broadcast(space, &shape);
    return space;
}

status cpu_norm(device *self, const norm_job *job) {
    (void)self;
    view weight, bias;
    return run_rowwise(&(rowwise){
        {job->out, job->in, for_every_row(&weight, job->weight, job->in), for_every_row(&bias, job->bias, job->in)},
        norm_row,
        job});
}

static void softmax_gradient_row(const rowwise *self, int64_t task, float *const rows[ODOMETER_VIEWS]) {
    (void)task;
    const softmax_gradient_job *job = self->job;
    self->kernels->softmax_gradient(rows[0], rows[1], rows[2], self->width, job->log);
}

status cpu_softmax_gradient(device *self, const softmax_gradient_job *job) {
    (void)self;
    view views[] = {*job->out, *job->grad, *job->result};
    for (int v = 0; v < 3; v++) view_transpose(&views[v], job->axis, views[v].rank - 1);
    if (last_stride(&views[2]) > 1 && job->out->shape[job->axis] > 1) return STATUS_DECLINED;
    return run_rowwise(&(rowwise){{&views[0], &views[1], &views[2]}, softmax_gradient_row, job});
}

/* Each task adds to its own part of the sums. */
static void norm_gradient_row(const rowwise *self, int64_t task, float *const rows[ODOMETER_VIEWS]) {
    const norm_gradient_job *job = self->job;
    float *sums = job->sums ? (float *)view_data(job->sums) + task * 2 * self->width : NULL;
    self->kernels->norm_gradient(rows[0], sums, rows[1], rows[2], rows[3], self->width, job->centered, job->eps);
}

status cpu_norm_gradient(device *self, const norm_gradient_job *job) {
    (void)self;
    view weight;
    if (job->sums) memset(view_data(job->sums), 0, (size_t)view_count(job->sums) * sizeof(float));
    return run_rowwise(&(rowwise){{job->out, job->grad, job->in, for_every_row(&weight, job->weight, job->in)},
                                  norm_gradient_row,
                                  job,
                                  job->sums ? job->sums->shape[0] : 0});
}

static void rotary_row(const rowwise *self, int64_t task, float *const rows[ODOMETER_VIEWS]) {
    (void)task;
    const rotary_job *job = self->job;
    self->kernels->rotate(rows[0], rows[1], rows[2], rows[3], self->width / 2, job->interleaved);
}

status cpu_rotary(device *self, const rotary_job *job) {
    (void)self;
    /* Heads that were split off a projection lie inside the positions, and are walked in that order. */
    view views[] = {*job->out, *job->in, *job->cos, *job->sin};
    int heads = job->in->rank - 3;
    if (heads >= 0 && job->in->strides[heads] < job->in->strides[heads + 1])
        for (size_t i = 0; i < COUNT_OF(views); i++) view_transpose(&views[i], heads, heads + 1);
    return run_rowwise(&(rowwise){{&views[0], &views[1], &views[2], &views[3]}, rotary_row, job});
}
