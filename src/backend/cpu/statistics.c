/* The moments of each kept position, and the affine map of each. Moments take one pass: distances from a position's
 * first element are summed in f64, which leaves f32 all its digits after the mean is taken out. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/statistics_kernels.h"
#include "base/memory.h"
#include "base/shares.h"
#include "tensor/layer_jobs.h"
#include <math.h>

enum { TASK_ELEMENTS = 1 << 15, SHORTEST_RUN = 8, STRIP = 512, FEWEST_ROWS = 256 };

/* A task sums a segment of the outer and inner axes for a few kept positions. */
typedef struct {
    const float *x, *y;
    int64_t outer, kept, inner;
    bool across, centered;
    int64_t kept_per_task, rows_per_task, run_length; /* a segment is whole rows, or else a part of one */
    int64_t kept_parts, run_parts, segments;
    double *sums; /* (segments, kept, MOMENT_SUMS) */
} measuring;

static float origin_of(const measuring *m, const float *data, int64_t offset) {
    return m->centered && isfinite(data[offset]) ? data[offset] : 0;
}

static void measure_across(const measuring *m, double *sums, int64_t first, int64_t count, int64_t row, int64_t rows) {
    float x_origins[STRIP], y_origins[STRIP];
    double columns[MOMENT_SUMS * STRIP] = {0};
    int64_t width = count * m->inner, start = (row * m->kept + first) * m->inner;
    for (int64_t k = 0, i = 0; k < count; k++) {
        float x = origin_of(m, m->x, (first + k) * m->inner), y = origin_of(m, m->y, (first + k) * m->inner);
        for (; i < (k + 1) * m->inner; i++) x_origins[i] = x, y_origins[i] = y;
    }
    ISA_PICK(statistics_f32)
        ->moments_across(columns, m->x + start, m->y + start, rows, m->kept * m->inner, width, x_origins, y_origins);
    for (int64_t k = 0; k < count; k++) {
        for (int s = 0; s < MOMENT_SUMS; s++) {
            double total = 0;
            for (int64_t i = 0; i < m->inner; i++) total += columns[s * width + k * m->inner + i];
            sums[k * MOMENT_SUMS + s] = total;
        }
    }
}

static void measure_segment(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const measuring *m = context;
    int64_t segment = task / m->kept_parts, first = task % m->kept_parts * m->kept_per_task;
    int64_t row = segment / m->run_parts * m->rows_per_task, column = segment % m->run_parts * m->run_length;
    int64_t count = smaller(m->kept_per_task, m->kept - first), rows = smaller(m->rows_per_task, m->outer - row);
    double *sums = m->sums + (segment * m->kept + first) * MOMENT_SUMS;
    if (m->across) {
        measure_across(m, sums, first, count, row, rows);
        return;
    }
    const statistics_kernels *kernels = ISA_PICK(statistics_f32);
    for (int64_t k = first; k < first + count; k++, sums += MOMENT_SUMS) {
        int64_t start = (row * m->kept + k) * m->inner + column;
        int64_t pitch = m->kept * m->inner, length = smaller(m->run_length, m->inner - column);
        if (m->centered) {
            kernels->moments_along(sums, m->x + start, m->y + start, rows, pitch, length,
                                   origin_of(m, m->x, k * m->inner), origin_of(m, m->y, k * m->inner));
        } else {
            sums[SUM_X] = sums[SUM_Y] = 0;
            sums[SUM_XY] = kernels->sum_of_squares(m->x + start, rows, pitch, length);
        }
    }
}

static void finish_moments(const measuring *m, double *out) {
    double share = 1 / ((double)m->outer * (double)m->inner);
    for (int64_t k = 0; k < m->kept; k++) {
        double sums[MOMENT_SUMS] = {0};
        for (int64_t segment = 0; segment < m->segments; segment++)
            for (int s = 0; s < MOMENT_SUMS; s++) sums[s] += m->sums[(segment * m->kept + k) * MOMENT_SUMS + s];
        double joint = sums[SUM_XY] - (m->centered ? sums[SUM_X] * sums[SUM_Y] * share : 0);
        out[k] = origin_of(m, m->x, k * m->inner) + sums[SUM_X] * share;
        out[m->kept + k] = origin_of(m, m->y, k * m->inner) + sums[SUM_Y] * share;
        out[2 * m->kept + k] = m->x == m->y && joint < 0 ? 0 : joint;
    }
}

status cpu_moments(device *self, const moments_job *job) {
    (void)self;
    const int64_t *shape = job->x->shape;
    measuring m = {view_data(job->x), view_data(job->y),       shape[0],     shape[1],
                   shape[2],          shape[2] < SHORTEST_RUN, job->centered};
    m.run_length = smaller(m.inner, TASK_ELEMENTS);
    if (m.across) {
        m.kept_per_task = smaller(m.kept, STRIP / m.inner);
        m.rows_per_task = larger(FEWEST_ROWS, TASK_ELEMENTS / (m.kept_per_task * m.inner));
    } else {
        m.rows_per_task = smaller(m.outer, TASK_ELEMENTS / m.run_length);
        m.kept_per_task = TASK_ELEMENTS / (m.rows_per_task * m.run_length);
    }
    m.kept_parts = divide_up(m.kept, m.kept_per_task);
    m.run_parts = divide_up(m.inner, m.run_length);
    m.segments = divide_up(m.outer, m.rows_per_task) * m.run_parts;
    size_t bytes = (size_t)(m.segments * m.kept) * MOMENT_SUMS * sizeof(double);
    m.sums = block_allocate(bytes);
    if (!m.sums) return STATUS_NO_MEMORY;
    run_in_shares(m.segments * m.kept_parts, 0, measure_segment, &m);
    finish_moments(&m, view_data(job->out));
    block_free(m.sums, bytes);
    return STATUS_OK;
}

static const float *from_entry(const view *v, int64_t entry) { return v ? (const float *)view_data(v) + entry : NULL; }

static void map_piece(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const affine_job *job = context;
    const statistics_kernels *kernels = ISA_PICK(statistics_f32);
    int64_t kept = job->x->shape[1], inner = job->x->shape[2];
    int64_t at = task * TASK_ELEMENTS, end = smaller(at + TASK_ELEMENTS, view_count(job->x));
    while (at < end) {
        int64_t k = at / inner % kept, count = smaller(inner - at % inner, end - at);
        int64_t runs = count < inner ? 1 : smaller(kept - k, (end - at) / inner);
        affine_terms terms = {from_entry(job->center, k), from_entry(job->scale, k), from_entry(job->shift, k),
                              from_entry(job->gain, k), job->rectified};
        float *out = (float *)view_data(job->out) + at;
        if (inner == 1) kernels->affine_across(out, from_entry(job->x, at), from_entry(job->y, at), runs, terms);
        else kernels->affine_along(out, from_entry(job->x, at), from_entry(job->y, at), runs, count, terms);
        at += runs * count;
    }
}

status cpu_affine(device *self, const affine_job *job) {
    (void)self;
    run_in_shares(divide_up(view_count(job->x), TASK_ELEMENTS), 0, map_piece, (void *)job);
    return STATUS_OK;
}
