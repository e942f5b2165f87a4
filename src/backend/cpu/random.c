/* Filling a tensor with random values. */
#include "backend/cpu/kernels/random.h"
#include "backend/cpu/cpu.h"
#include "base/shares.h"
#include <string.h>

enum { TASK_BLOCKS = 4096 };

typedef struct {
    const random_job *job;
    random_kernel *kernel;
    char *out;
    int64_t blocks;
} filling;

static random_kernel *kernel_for(const random_job *job) {
    const random_kernel_table *kernels = ISA_PICK(random_kernels);
    bool wide = job->out->dtype == WK_F64;
    if (job->kind == RANDOM_BITS) return kernels->bits;
    if (job->kind == RANDOM_UNIFORM) return wide ? kernels->uniform_f64 : kernels->uniform_f32;
    return wide ? kernels->normal_f64 : kernels->normal_f32;
}

static void fill_task(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const filling *work = context;
    int64_t first = task * TASK_BLOCKS;
    work->kernel(work->out + first * RANDOM_BLOCK_BYTES, work->job->seed, work->job->stream, first,
                 smaller(TASK_BLOCKS, work->blocks - first));
}

status cpu_random(device *self, const random_job *job) {
    (void)self;
    int64_t bytes = view_count(job->out) * dtype_size(job->out->dtype), left_over = bytes % RANDOM_BLOCK_BYTES;
    filling work = {job, kernel_for(job), view_data(job->out), bytes / RANDOM_BLOCK_BYTES};
    if (work.blocks) run_in_shares(divide_up(work.blocks, TASK_BLOCKS), 0, fill_task, &work);
    if (left_over) {
        union {
            float f32[4];
            double f64[2];
            uint64_t u64[2];
        } last;
        work.kernel(&last, job->seed, job->stream, work.blocks, 1);
        memcpy(work.out + bytes - left_over, &last, left_over);
    }
    return STATUS_OK;
}
