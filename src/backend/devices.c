/* Opening devices by name, and what can be asked of one. */
#include "backend/devices.h"
#include "base/failure.h"
#include "base/memory.h"
#include <string.h>

/* The fastest first. */
static device *const known[] = {&cpu_device, &meta_device};

wk_device *wk_device_open(const char *name) {
    if (!name) return fail(WK_ERROR_ARGUMENT, "device_open", "the name is NULL");
    if (strcmp(name, "best") == 0) return handle_share(known[0]);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(name, known[i]->name) == 0) return handle_share(known[i]);

    buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(known); i++) buffer_format(&names, "%s, ", known[i]->name);
    void *failure = names.failed ? fail_out_of_memory()
                                 : fail(WK_ERROR_DEVICE, "device_open",
                                        "unknown device \"%s\": the known ones are %sbest", name, buffer_text(&names));
    buffer_free(&names);
    return failure;
}

const char *wk_device_name_at(size_t index) { return index < COUNT_OF(known) ? known[index]->name : NULL; }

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
    if (!self->backend->synchronize || self->backend->synchronize(self) == STATUS_OK) return NULL;
    return as_error(fail(WK_ERROR_DEVICE, "synchronize", "%s reported a fault", self->name));
}

size_t wk_memory_in_use(const wk_device *held) { return sound(held) ? sound(held)->in_use : 0; }

size_t wk_memory_peak(const wk_device *held) { return sound(held) ? sound(held)->peak : 0; }

void wk_memory_reset_peak(const wk_device *held) {
    device *self = sound(held);
    if (self) self->peak = self->in_use;
}

size_t wk_set_memory_limit(const wk_device *held, size_t bytes) {
    return sound(held) ? atomic_exchange(&sound(held)->limit, bytes) : 0;
}

void wk_memory_trim(const wk_device *held) {
    device *self = sound(held);
    if (self && self->backend->trim) self->backend->trim(self);
}
