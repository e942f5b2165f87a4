/* The meta device: tensors with a shape and a dtype but no data, so that a program's checks run without its work. */
#include "backend/devices.h"

static status meta_allocate(device *self, size_t bytes, void **data) {
    (void)self, (void)bytes;
    *data = NULL;
    return STATUS_OK;
}

static void meta_free(device *self, void *data, size_t bytes) { (void)self, (void)data, (void)bytes; }

static void meta_describe(device *self, buffer *text) {
    (void)self;
    buffer_append_text(text, "shapes and dtypes only, no data");
}

static const backend meta_backend = {.allocate = meta_allocate, .free = meta_free, .describe = meta_describe};

device meta_device = DEVICE_INITIALIZER(meta_device, "meta", &meta_backend, WK_F32);
