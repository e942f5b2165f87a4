/* Opening devices by name, and what can be asked of one. */
#include "backend/devices.h"
#include "backend/gpu/catalog.h"
#include "backend/incident.h"
#include "base/allowance.h"
#include "base/blocks.h"
#include "base/failure.h"
#include "base/integers.h"
#include "base/memory.h"
#include <string.h>

static device *const known[] = {&cpu_device, &meta_device};

wk_device *wk_device_open(const char *name) {
    static const char op[] = "device_open";
    if (!name) return fail(WK_ERROR_ARGUMENT, op, "the name is NULL");
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(name, known[i]->name) == 0) return handle_share(known[i]);
    device *opened = NULL;
    if (strcmp(name, "best") == 0) return handle_share((opened = gpu_best()) ? opened : &cpu_device);

    switch (gpu_open(name, &opened)) {
    case STATUS_OK: return handle_share(opened);
    case STATUS_DECLINED:
        return fail(WK_ERROR_DEVICE, op, "unknown device \"%s\": the known ones are cpu, meta, cuda:N, opencl:N, best",
                    name);
    case STATUS_NO_MEMORY: return fail(WK_ERROR_MEMORY, op, "%s is unavailable: out of memory", name);
    default: break;
    }
    incident cause = incident_take();
    return fail(WK_ERROR_DEVICE, op, "%s is unavailable: %s", name, cause.reason);
}

const char *wk_device_name_at(size_t index) {
    return index < COUNT_OF(known) ? known[index]->name : gpu_name_at(index - COUNT_OF(known));
}

/* NULL for a failed handle. */
static device *sound(const wk_device *held) {
    return !held || handle_is(held, &device_class) ? device_or_cpu(held) : NULL;
}

const char *wk_device_name(const wk_device *held) { return sound(held) ? sound(held)->name : ""; }

wk_dtype wk_device_preferred_dtype(const wk_device *held) {
    return sound(held) ? sound(held)->preferred_dtype : WK_AUTO;
}

wk_text *wk_device_description(const wk_device *held) {
    device *self = sound(held);
    if (!self) return handle_check(held, &device_class, "device_description", "the device");
    buffer text = {0};
    self->backend->describe(self, &text);
    return buffer_to_text(&text);
}

wk_error *wk_synchronize(const wk_device *held) {
    device *self = sound(held);
    if (!self) return as_error(handle_check(held, &device_class, "synchronize", "the device"));
    status result = self->backend->synchronize ? self->backend->synchronize(self) : STATUS_OK;
    if (result == STATUS_OK) return NULL;
    return as_error(result == STATUS_NO_MEMORY ? fail(WK_ERROR_MEMORY, "synchronize", "out of memory on %s", self->name)
                                               : incident_failure("synchronize"));
}

size_t wk_memory_in_use(const wk_device *held) { return sound(held) ? sound(held)->in_use : 0; }

size_t wk_memory_peak(const wk_device *held) { return sound(held) ? sound(held)->peak : 0; }

void wk_memory_reset_peak(const wk_device *held) {
    device *self = sound(held);
    if (self) self->peak = self->in_use;
}

size_t wk_set_memory_limit(const wk_device *held, size_t bytes) {
    device *self = sound(held);
    if (self == &cpu_device) block_set_ceiling(bytes);
    return self ? atomic_exchange(&self->limit, bytes) : 0;
}

/* Linux promises more memory than it has, and kills the process that takes it at its word. The sixteenth is for all
 * that is no tensor. */
__attribute__((constructor)) static void cap_the_cpu(void) {
    int64_t fatal = fatal_memory();
    if (!cpu_device.limit) wk_set_memory_limit(NULL, (size_t)smaller(fatal - fatal / 16, PTRDIFF_MAX));
}

void wk_memory_trim(const wk_device *held) {
    device *self = sound(held);
    if (self && self->backend->trim) self->backend->trim(self);
}
