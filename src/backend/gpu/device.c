/* A GPU as a device: its table of jobs, its start, and its lock. */
#include "backend/gpu/gpu.h"
#include <stdlib.h>
#include <string.h>

static void describe(device *base, buffer *text) {
    const gpu_facts *facts = &gpu_of(base)->facts;
    buffer_format(text, "%s, %.1f GiB, %s%s%s", facts->name, (double)facts->memory * 0x1p-30, facts->software,
                  facts->is_cpu ? ", runs on the CPU" : "", facts->has_f64 ? "" : ", no f64");
}

static const backend gpu_backend = {
    .allocate = gpu_allocate,
    .free = gpu_free,
    .trim = gpu_trim,
    .synchronize = gpu_synchronize,
    .describe = describe,
    .transfer = gpu_transfer,
    .map = gpu_map,
    .reduce = gpu_reduce,
    .scan = gpu_scan,
    .sort = gpu_sort,
    .matmul = gpu_matmul,
    .gather = gpu_gather,
    .scatter = gpu_scatter,
    .random = gpu_random,
    .softmax = gpu_softmax,
    .norm = gpu_norm,
    .rotary = gpu_rotary,
    .attention = gpu_attention,
    .update = gpu_update,
    .decode = gpu_decode,
    .block_linear = gpu_block_linear,
};

bool is_gpu(const device *base) { return base->backend == &gpu_backend; }

static bool is_set_to(const char *variable, const char *value) {
    const char *text = getenv(variable);
    return text && strcmp(text, value) == 0;
}

status gpu_make(const gpu_driver *driver, int number, const char *name, gpu **made) {
    gpu_facts facts = {0};
    TRY(driver->inspect(number, &facts));
    if (is_set_to("WICK_GPU_F64", "off")) facts.has_f64 = false;
    gpu *self = memory_zeroed(1, sizeof *self);
    if (!self) return STATUS_NO_MEMORY;
    self->device = (device)DEVICE_INITIALIZER(self->device, name, &gpu_backend, facts.has_bf16 ? WK_BF16 : WK_F32);
    self->driver = driver;
    self->number = number;
    self->facts = facts;
    self->specializing = is_set_to("WICK_GPU_SPECIALIZE", "never")    ? SPECIALIZE_NEVER
                         : is_set_to("WICK_GPU_SPECIALIZE", "always") ? SPECIALIZE_ALWAYS
                                                                      : SPECIALIZE_WHEN_BUSY;
    pthread_mutex_init(&self->lock, NULL);
    *made = self;
    return STATUS_OK;
}

status gpu_start(gpu *self) {
    static const fault_record clean;
    if (self->started) return STATUS_OK;
    if (!self->state) TRY(self->driver->start(self->number, &self->state));
    if (!self->fault) TRY(self->driver->allocate(self->state, sizeof clean, &self->fault));
    TRY(self->driver->upload(self->state, self->fault, 0, &clean, sizeof clean));
    self->started = true;
    return STATUS_OK;
}

/* ---- A driver's threads and its hold on the device do not pass to the child of a fork. ---- */

static bool has_forked;

static void note_fork(void) { has_forked = true; }
static void register_for_fork(void) { pthread_atfork(NULL, NULL, note_fork); }

void gpu_watch_for_fork(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_for_fork);
}

status gpu_refuse_after_fork(void) {
    if (!has_forked) return STATUS_OK;
    return incident_note(WK_ERROR_DEVICE, NULL,
                         "a GPU cannot be used in the child of a fork that came after its driver was loaded");
}

status gpu_enter(gpu *self) {
    TRY(gpu_refuse_after_fork());
    pthread_mutex_lock(&self->lock);
    return STATUS_OK;
}

status gpu_leave(gpu *self, status result) {
    pthread_mutex_unlock(&self->lock);
    return result;
}
