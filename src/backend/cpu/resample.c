/* Resampling along an axis, as weighted sums of rows. The last axis has no rows, so it is transposed into panels. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/window_kernels.h"
#include "base/shares.h"

enum { TASK_ELEMENTS = 1 << 15, STRIP = 512 };

typedef struct {
    bool backward;
    weighted_rows table;
    const float *given;
    float *made;
    int64_t given_size, made_size, outer, inner;
    int64_t strips, pieces, pieces_per_task; /* a piece is a strip of columns of one matrix, or else a panel */
} resampling;

static void weigh(const resampling *r, float *made, const float *given, int64_t pitch, int64_t width) {
    const site_kernels *kernels = ISA_PICK(window_sites);
    (r->backward ? kernels->spread_rows : kernels->weigh_rows)(made, given, pitch, width, &r->table);
}

static void resample_strips(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const resampling *r = context;
    for (int64_t i = task * r->pieces_per_task; i < smaller((task + 1) * r->pieces_per_task, r->pieces); i++) {
        int64_t matrix = i / r->strips * r->inner, column = i % r->strips * STRIP;
        weigh(r, r->made + matrix * r->made_size + column, r->given + matrix * r->given_size + column, r->inner,
              smaller(STRIP, r->inner - column));
    }
}

static void resample_panels(void *context, int64_t task, void *scratch) {
    const resampling *r = context;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    int64_t width = kernels->panel_width;
    float *given = scratch, *made = given + r->given_size * width;
    for (int64_t i = task * r->pieces_per_task; i < smaller((task + 1) * r->pieces_per_task, r->pieces); i++) {
        int64_t first = i * width, count = smaller(width, r->outer - first);
        kernels->gather(given, r->given + first * r->given_size, r->given_size, count, NULL, r->given_size);
        weigh(r, made, given, width, count);
        kernels->scatter(made, r->made + first * r->made_size, r->made_size, count, NULL, r->made_size);
    }
}

status cpu_resample(device *self, const resample_job *job) {
    (void)self;
    enum { LONGEST_TRANSPOSED = 1 << 14, FEWEST_TRANSPOSED = 3 };
    const view *given = job->backward ? job->out : job->in, *made = job->backward ? job->in : job->out;
    weighted_rows table = {view_data(job->entries), view_data(job->weights), job->entries->shape[0], job->in->shape[1],
                           job->out->shape[1]};
    resampling r = {job->backward,   table,          view_data(given), view_data(made),
                    given->shape[1], made->shape[1], given->shape[0],  given->shape[2]};
    int64_t rows = r.given_size + r.made_size, width = ISA_PICK(window_panels)->panel_width;
    bool transposed = r.inner == 1 && r.outer >= FEWEST_TRANSPOSED && rows <= LONGEST_TRANSPOSED;
    r.strips = divide_up(r.inner, STRIP);
    r.pieces = transposed ? divide_up(r.outer, width) : r.outer * r.strips;
    r.pieces_per_task = divide_up(TASK_ELEMENTS, rows * (transposed ? width : smaller(r.inner, STRIP)));
    return run_in_shares(divide_up(r.pieces, r.pieces_per_task),
                         transposed ? (size_t)(rows * width) * sizeof(float) : 0,
                         transposed ? resample_panels : resample_strips, &r)
               ? STATUS_OK
               : STATUS_NO_MEMORY;
}
