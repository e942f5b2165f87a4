/* The fused optimizer step, for contiguous parameters that compute in f32. */
#include "backend/cpu/kernels/update.h"
#include "backend/cpu/convert.h"
#include "backend/cpu/cpu.h"
#include "base/shares.h"

enum { TASK_ELEMENTS = 16384, CHUNK = 1024 };

static void *element(const view *v, int64_t index) {
    return v ? (char *)view_data(v) + index * dtype_size(v->dtype) : NULL;
}

static void update_task(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const update_job *job = context;
    wk_dtype dtype = job->parameter->dtype;
    bool narrow = dtype != WK_F32;
    int64_t end = smaller((task + 1) * TASK_ELEMENTS, view_count(job->parameter)),
            step = narrow ? CHUNK : TASK_ELEMENTS;
    for (int64_t at = task * TASK_ELEMENTS; at < end; at += step) {
        update_run run = {element(job->parameter, at), element(job->m, at),    element(job->v, at),
                          element(job->w, at),         element(job->grad, at), smaller(step, end - at)};
        _Alignas(64) float p[CHUNK], grad[CHUNK];
        if (narrow) {
            cpu_convert(p, WK_F32, 1, run.p, dtype, 1, run.count);
            cpu_convert(grad, WK_F32, 1, run.grad, dtype, 1, run.count);
            run.p = p;
            run.grad = grad;
        }
        ISA_PICK(update_kernels)->apply(&job->rule, &run);
        if (narrow) cpu_convert(element(job->parameter, at), dtype, 1, p, WK_F32, 1, run.count);
    }
}

status cpu_update(device *self, const update_job *job) {
    (void)self;
    const view *p = job->parameter;
    if (p->dtype == WK_F64 || job->grad->dtype != p->dtype || !view_is_contiguous(p) || !view_is_contiguous(job->grad))
        return STATUS_DECLINED;
    run_in_shares(divide_up(view_count(p), TASK_ELEMENTS), 0, update_task, (void *)job);
    return STATUS_OK;
}
