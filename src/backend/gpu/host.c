/* A device without f64 stores and moves it, and the CPU does the arithmetic, on copies of a job's views. */
#include "backend/cpu/cpu.h"
#include "backend/devices.h"
#include "backend/gpu/gpu.h"
#include "base/log.h"

enum { MOST_VIEWS = 4 };

bool any_f64(const view *const *views, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (views[i] && views[i]->dtype == WK_F64) return true;
    return false;
}

/* Start from {self}. The first failure sticks. */
typedef struct {
    gpu *device;
    status result;
    int count;
    scratch copies[MOST_VIEWS];
    const view *targets[MOST_VIEWS]; /* where a copy goes at the end, or NULL */
    bool has_f64;
} errand;

static const view *fetched(errand *self, const view *v, bool is_read, bool is_written) {
    if (!v || v->storage->device == &cpu_device || self->result != STATUS_OK) return v;
    scratch *copy = &self->copies[self->count];
    self->targets[self->count++] = is_written ? v : NULL;
    self->has_f64 |= v->dtype == WK_F64;
    self->result =
        is_read ? gpu_mirror(self->device, copy, v) : scratch_make(copy, &cpu_device, v->dtype, view_shape(v));
    return &copy->view;
}

static const view *input(errand *self, const view *v) { return fetched(self, v, true, false); }
static const view *output(errand *self, const view *v) { return fetched(self, v, false, true); }

/* A job that only computes in f64, such as an f32 arange, was not the user's choice, and earns no warning. */
static status finish(errand *self) {
    for (int i = 0; i < self->count; i++) {
        if (self->result == STATUS_OK && self->targets[i])
            self->result = gpu_transfer(&self->device->device, self->targets[i], &self->copies[i].view);
        scratch_free(&self->copies[i]);
    }
    self->device->counts.host_jobs++;
    if (self->has_f64 && self->result == STATUS_OK)
        log_warning_once("%s has no f64, so operations on f64 tensors run on the CPU; cast them: wk_cast(x, WK_F32)",
                         self->device->device.name);
    return self->result;
}

status host_map(gpu *self, const map_job *job) {
    errand trip = {self};
    map_job own = *job;
    own.out = output(&trip, job->out);
    for (int i = 0; i < MAP_INPUTS; i++) own.inputs[i] = input(&trip, job->inputs[i]);
    if (trip.result == STATUS_OK) trip.result = cpu_map(&cpu_device, &own);
    return finish(&trip);
}

status host_reduce(gpu *self, const reduce_job *job) {
    errand trip = {self};
    reduce_job own = *job;
    own.out = output(&trip, job->out);
    own.indices = output(&trip, job->indices);
    own.in = input(&trip, job->in);
    if (trip.result == STATUS_OK) trip.result = cpu_reduce(&cpu_device, &own);
    return finish(&trip);
}

status host_scan(gpu *self, const scan_job *job) {
    errand trip = {self};
    scan_job own = *job;
    own.out = output(&trip, job->out);
    own.indices = output(&trip, job->indices);
    own.in = input(&trip, job->in);
    if (trip.result == STATUS_OK) trip.result = cpu_scan(&cpu_device, &own);
    return finish(&trip);
}

status host_matmul(gpu *self, const matmul_job *job) {
    errand trip = {self};
    matmul_job own = *job;
    own.out = output(&trip, job->out);
    own.a = input(&trip, job->a);
    own.b = input(&trip, job->b);
    own.bias = input(&trip, job->bias);
    if (trip.result == STATUS_OK) trip.result = cpu_matmul(&cpu_device, &own);
    return finish(&trip);
}

status host_scatter(gpu *self, const index_job *job) {
    errand trip = {self};
    index_job own = *job;
    own.out = fetched(&trip, job->out, true, true);
    own.index = input(&trip, job->index);
    own.in = input(&trip, job->in);
    if (trip.result == STATUS_OK) trip.result = cpu_scatter(&cpu_device, &own);
    return finish(&trip);
}

status host_random(gpu *self, const random_job *job) {
    errand trip = {self};
    random_job own = *job;
    own.out = output(&trip, job->out);
    if (trip.result == STATUS_OK) trip.result = cpu_random(&cpu_device, &own);
    return finish(&trip);
}
