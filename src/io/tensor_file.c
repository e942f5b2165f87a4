/* Opening a file of tensors in any format, and making tensors over its mapping. */
#include "io/tensor_file.h"
#include "backend/devices.h"
#include "base/memory.h"
#include "io/gguf.h"
#include "io/stored_array.h"
#include <stdlib.h>
#include <string.h>
#include <wick/creation.h>
#include <wick/weights.h>

static void destroy_file(void *self) {
    tensor_file *file = self;
    memory_free(file->path);
    object_release(file->mapping);
    memory_free(file->tensors);
    memory_free(file->sizes);
    json_free(&file->header);
    gguf_header_free(file->gguf);
    stored_arrays_free(file->arrays);
}

static const object_class file_class = {"file of tensors", sizeof(tensor_file), destroy_file};

static _Atomic bool maps_originals = true;

bool wk_set_file_mapping(bool enabled) { return atomic_exchange(&maps_originals, enabled); }

/* The system cannot drop the pages of a copy, so they count against the CPU's cap. */
static void *read_copy(tensor_file *self, open_file *opened) {
    storage *claim = storage_borrow(&cpu_device, NULL, true);
    if (!claim) return fail_out_of_memory();
    void *failure =
        storage_charge(claim, (size_t)opened->size)
            ? file_detach(opened)
            : fail(WK_ERROR_MEMORY, opened->op, "out of memory on cpu: a copy of %s would pass its cap", opened->path);
    if (!failure) failure = format_read(self, opened, true);
    if (self->mapping) self->mapping->claim = object_retain(claim);
    object_release(claim);
    return failure;
}

void *tensor_file_open(const char *path, bool with_data, tensor_file **file, const char *op) {
    tensor_file *self = object_new(&file_class);
    if (!self || !(self->path = memory_copy_text(path, strlen(path)))) {
        object_release(self);
        return fail_out_of_memory();
    }
    open_file opened;
    void *failure = file_open(&opened, path, op);
    if (!failure && opened.size == 0) failure = fail(WK_ERROR_FORMAT, op, "%s is empty", path);
    if (!failure)
        failure = with_data && !maps_originals ? read_copy(self, &opened) : format_read(self, &opened, with_data);
    if (!failure && !self->tensors && !(self->tensors = memory_allocate(0))) failure = fail_out_of_memory();
    file_close(&opened);
    if (failure) object_release(self);
    else *file = self;
    return failure;
}

void *tensor_file_fail_count(const tensor_file *self, const char *op) {
    return fail(WK_ERROR_LIMIT, op, "%s has more than the limit of %d tensors", self->path, MOST_TENSORS);
}

static int by_position(const void *first, const void *second) {
    const file_tensor *a = first, *b = second;
    if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
    if (a->bytes != b->bytes) return a->bytes < b->bytes ? -1 : 1;
    return strcmp(a->name, b->name);
}

void tensor_file_sort(tensor_file *self) {
    if (self->count) qsort(self->tensors, self->count, sizeof(file_tensor), by_position);
}

/* ---- Tensors ---- */

wk_dims file_tensor_shape(const file_tensor *self) {
    return self->rank > WK_MAX_RANK ? WK_ALL_DIMS : wk_dims_of(self->shape, self->rank);
}

void *file_tensor_check(const file_tensor *self, const char *op) {
    if (self->dtype == WK_AUTO)
        return fail(WK_ERROR_FORMAT, op, "tensor %s in %s has the dtype %s, which wick lacks", self->name,
                    self->file->path, self->dtype_name);
    wk_dims shape = file_tensor_shape(self);
    if (shape.count < 0)
        return fail(WK_ERROR_LIMIT, op, "tensor %s in %s has %zu axes; wick allows %d", self->name, self->file->path,
                    self->rank, WK_MAX_RANK);
    if (dims_count(&shape) < 0)
        return fail(WK_ERROR_LIMIT, op, "tensor %s in %s has a shape too large to address", self->name,
                    self->file->path);
    return NULL;
}

char *file_tensor_data(const file_tensor *self) {
    return self->file->mapping && !self->stored ? self->file->mapping->data + self->offset : NULL;
}

/* A tensor that cannot be loaded equals none. */
static bool equal_once_loaded(const file_tensor *a, const file_tensor *b) {
    wk_tensor *x = file_tensor_load(a, &cpu_device, ""), *y = file_tensor_load(b, &cpu_device, "");
    bool equal =
        !is_failure(x) && !is_failure(y) && memcmp(view_data(view_of(x)), view_data(view_of(y)), (size_t)a->bytes) == 0;
    wk_release(x);
    wk_release(y);
    return equal;
}

bool file_tensors_equal(const file_tensor *a, const file_tensor *b) {
    wk_dims a_shape = file_tensor_shape(a), b_shape = file_tensor_shape(b);
    if (!a->dtype || a->dtype != b->dtype || a_shape.count < 0 || !dims_equal(&a_shape, &b_shape)) return false;
    if (!a->file->mapping || !b->file->mapping || !a->bytes) return true;
    if (a->stored || b->stored) return stored_arrays_are_one(a, b) || equal_once_loaded(a, b);
    return memcmp(file_tensor_data(a), file_tensor_data(b), (size_t)a->bytes) == 0;
}

static void release_mapping(void *mapping) { object_release(mapping); }

/* Kernels rely on a bool being 0 or 1. The mapping is private, and only a page with another byte gets copied. */
static void normalize_bools(char *data, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        if (data[i] & ~1) data[i] = 1;
}

/* A tensor over the file's own bytes. On meta there are none, but like a mapped tensor it takes no memory. */
static wk_tensor *borrow(const file_tensor *self, const wk_dims *shape, device *where) {
    view layout = {.storage = storage_borrow(where, file_tensor_data(self), false), .dtype = self->dtype};
    if (!layout.storage) return fail_out_of_memory();
    layout.storage->deleter = release_mapping;
    layout.storage->user = object_retain(self->file->mapping);
    view_set_contiguous(&layout, shape);
    wk_tensor *t = handle_new(tensor_new(&layout));
    object_release(layout.storage);
    return t;
}

/* Takes over `on_cpu`. */
static wk_tensor *place(wk_tensor *on_cpu, device *where) {
    wk_tensor *placed = wk_to_device(on_cpu, device_handle(where));
    wk_release(on_cpu);
    return placed;
}

static wk_tensor *load_stored(const file_tensor *self, device *where, const char *op) {
    if (!self->file->mapping) return wk_empty(file_tensor_shape(self), self->dtype, device_handle(where));
    wk_tensor *on_cpu = stored_array_load(self, op);
    if (self->dtype == WK_BOOL && !is_failure(on_cpu)) normalize_bools(view_data(view_of(on_cpu)), self->bytes);
    return place(on_cpu, where);
}

wk_tensor *file_tensor_load(const file_tensor *self, device *where, const char *op) {
    void *failure = file_tensor_check(self, op);
    if (failure) return failure;
    if (self->stored) return load_stored(self, where, op);
    wk_dims shape = file_tensor_shape(self);
    char *data = file_tensor_data(self);
    bool is_aligned = self->offset % (uint64_t)dtype_alignment(self->dtype) == 0;
    if (data && self->dtype == WK_BOOL) normalize_bools(data, self->bytes);
    if (self->bytes == 0 || (!data && !is_aligned)) return wk_empty(shape, self->dtype, device_handle(where));
    if (!data) return borrow(self, &shape, where);
    return place(is_aligned ? borrow(self, &shape, &cpu_device) : wk_from_data(data, shape, self->dtype, NULL), where);
}
