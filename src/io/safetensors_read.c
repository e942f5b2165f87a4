/* Opening a safetensors file, and making tensors over its mapping. */
#include "backend/devices.h"
#include "base/memory.h"
#include "io/formats.h"
#include "io/safetensors.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <wick/creation.h>

static const char *const dtype_names[DTYPE_COUNT] = {
    [WK_BOOL] = "BOOL",      [WK_U8] = "U8",   [WK_U16] = "U16",   [WK_U32] = "U32", [WK_U64] = "U64",
    [WK_I8] = "I8",          [WK_I16] = "I16", [WK_I32] = "I32",   [WK_I64] = "I64", [WK_F8E4M3] = "F8_E4M3",
    [WK_F8E5M2] = "F8_E5M2", [WK_F16] = "F16", [WK_BF16] = "BF16", [WK_F32] = "F32", [WK_F64] = "F64"};

const char *safetensors_dtype_name(wk_dtype dtype) { return dtype_names[dtype]; }

static wk_dtype dtype_named(const json *name) {
    for (int dtype = WK_BOOL; dtype < DTYPE_COUNT; dtype++)
        if (json_equals(name, dtype_names[dtype])) return (wk_dtype)dtype;
    return WK_AUTO;
}

static void destroy_file(void *self) {
    safetensors_file *file = self;
    memory_free(file->path);
    json_free(&file->header);
    object_release(file->mapping);
    memory_free(file->tensors);
}

static const object_class file_class = {"safetensors file", sizeof(safetensors_file), destroy_file};

/* ---- The header ---- */

static void *fail_cut_short(const open_file *file, uint64_t needed) {
    return fail(WK_ERROR_FORMAT, file->op, "%s is cut short: it has %" PRIu64 " bytes, and needs %" PRIu64, file->path,
                file->size, needed);
}

static void *read_header_length(const open_file *file, uint64_t *length) {
    if (file->size == 0) return fail(WK_ERROR_FORMAT, file->op, "%s is empty", file->path);
    char start[FORMAT_PROBE_BYTES] = {0};
    size_t probed = file->size < sizeof start ? (size_t)file->size : sizeof start;
    void *failure = file_read_at(file, 0, start, probed);
    if (failure) return failure;
    memcpy(length, start, sizeof *length);
    bool plausible = *length >= 2 && *length <= SAFETENSORS_MAX_HEADER;
    if (plausible && 8 + *length <= file->size && strchr("{ \t\r\n", start[8]) && start[8]) return NULL;
    if (plausible && (start[8] == '{' || file->size == 8)) return fail_cut_short(file, 8 + *length);
    const char *format = format_recognize(start, probed);
    if (format) return fail(WK_ERROR_FORMAT, file->op, "%s is not safetensors but %s", file->path, format);
    if (file->size < 8)
        return fail(WK_ERROR_FORMAT, file->op, "%s is cut short or is not safetensors: it has only %" PRIu64 " bytes",
                    file->path, file->size);
    if (start[8] == '{' && *length > SAFETENSORS_MAX_HEADER && *length <= UINT32_MAX)
        return fail(WK_ERROR_LIMIT, file->op, "%s has a header of %" PRIu64 " bytes; safetensors allows %d", file->path,
                    *length, SAFETENSORS_MAX_HEADER);
    return fail(WK_ERROR_FORMAT, file->op, "%s is not safetensors: it does not start with a length and a JSON header",
                file->path);
}

static void *read_header(const open_file *file, uint64_t length, json_document *header) {
    buffer text = {.data = memory_allocate((size_t)length + 1), .length = length, .capacity = length + 1};
    char *name = path_format("the header of %s", file->path);
    void *failure = text.data && name ? file_read_at(file, 8, text.data, (size_t)length) : fail_out_of_memory();
    if (!failure && text.data) {
        text.data[length] = '\0';
        failure = json_parse_buffer(header, &text, name, file->op);
    }
    if (!failure && !json_is(header->root, JSON_OBJECT))
        failure = fail(WK_ERROR_FORMAT, file->op, "%s is not a JSON object", name);
    buffer_free(&text);
    memory_free(name);
    return failure;
}

static bool is_size(const json *value, int64_t *size) { return json_integer(value, size) && *size >= 0; }

/* Fills in the tensor, or says what is wrong with its entry. */
static const char *read_entry(file_tensor *self, const json *key, uint64_t data_start) {
    const json *entry = json_value_of(key), *dtype = json_get(entry, "dtype");
    const json *offsets = json_get(entry, "data_offsets");
    self->name = json_string(key);
    self->dtype_name = json_string(dtype);
    self->dtype = dtype_named(dtype);
    self->shape = json_get(entry, "shape");
    if (strlen(self->name) != json_length(key)) return "has a NUL in its name";
    if (!self->dtype_name) return "has no dtype";
    if (!json_is(self->shape, JSON_ARRAY)) return "has no shape";
    int64_t begin, end, bytes = self->dtype ? dtype_size(self->dtype) : 1;
    if (!json_is(offsets, JSON_ARRAY) || json_count(offsets) != 2 || !is_size(json_at(offsets, 0), &begin) ||
        !is_size(json_at(offsets, 1), &end) || end < begin)
        return "has no data_offsets of the form [start, end]";
    for (const json *axis = json_first(self->shape); axis; axis = json_next(axis)) {
        int64_t size;
        if (!is_size(axis, &size)) return "has a size that is negative or not an integer";
        if (__builtin_mul_overflow(bytes, size, &bytes)) return "has a shape too large to address";
    }
    if (self->dtype && bytes != end - begin) return "has data_offsets that do not fit its shape and dtype";
    self->offset = data_start + (uint64_t)begin;
    self->bytes = (uint64_t)(end - begin);
    return NULL;
}

static bool is_metadata(const json *value) {
    if (!json_is(value, JSON_OBJECT)) return json_is(value, JSON_NULL);
    for (const json *key = json_first(value); key; key = json_next_key(key))
        if (!json_string(json_value_of(key))) return false;
    return true;
}

static void *read_entries(safetensors_file *self, uint64_t data_start, const char *op) {
    const json *header = self->header.root;
    if (!(self->tensors = memory_zeroed(json_count(header), sizeof(file_tensor)))) return fail_out_of_memory();
    for (const json *key = json_first(header); key; key = json_next_key(key)) {
        const json *value = json_value_of(key);
        if (json_equals(key, "__metadata__")) {
            if (!is_metadata(value))
                return fail(WK_ERROR_FORMAT, op, "%s is damaged: its __metadata__ must hold only strings", self->path);
            self->metadata = json_present(value) ? value : NULL;
            continue;
        }
        file_tensor *entry = &self->tensors[self->count++];
        entry->file = self;
        const char *problem = read_entry(entry, key, data_start);
        if (problem) return fail(WK_ERROR_FORMAT, op, "%s is damaged: tensor %s %s", self->path, entry->name, problem);
    }
    return NULL;
}

static int by_position(const void *first, const void *second) {
    const file_tensor *a = first, *b = second;
    if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
    if (a->bytes != b->bytes) return a->bytes < b->bytes ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void *check_tiling(safetensors_file *self, const open_file *file, uint64_t data_start) {
    qsort(self->tensors, self->count, sizeof(file_tensor), by_position);
    uint64_t end = data_start;
    for (size_t i = 0; i < self->count; i++) {
        const file_tensor *entry = &self->tensors[i];
        if (entry->offset < end)
            return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: tensors %s and %s overlap", file->path,
                        entry[-1].name, entry->name);
        if (entry->offset > end)
            return fail(WK_ERROR_FORMAT, file->op,
                        "%s is damaged: there is a gap of %" PRIu64 " bytes before tensor %s", file->path,
                        entry->offset - end, entry->name);
        end += entry->bytes;
    }
    if (end > file->size) return fail_cut_short(file, end);
    if (end < file->size)
        return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: there are %" PRIu64 " bytes after its last tensor",
                    file->path, file->size - end);
    return NULL;
}

void *safetensors_open(const char *path, bool with_data, safetensors_file **file, const char *op) {
    safetensors_file *self = object_new(&file_class);
    if (!self || !(self->path = memory_copy_text(path, strlen(path)))) {
        object_release(self);
        return fail_out_of_memory();
    }
    open_file opened;
    uint64_t length = 0;
    void *failure = file_open(&opened, path, op);
    if (!failure) failure = read_header_length(&opened, &length);
    if (!failure) failure = read_header(&opened, length, &self->header);
    if (!failure) failure = read_entries(self, 8 + length, op);
    if (!failure) failure = check_tiling(self, &opened, 8 + length);
    if (!failure && with_data) failure = file_map(&opened, &self->mapping);
    file_close(&opened);
    if (failure) object_release(self);
    else *file = self;
    return failure;
}

/* ---- Tensors ---- */

wk_dims file_tensor_shape(const file_tensor *self) {
    if (json_count(self->shape) > WK_MAX_RANK) return WK_ALL_DIMS;
    wk_dims shape = WK_NO_DIMS;
    for (const json *axis = json_first(self->shape); axis; axis = json_next(axis))
        json_integer(axis, &shape.at[shape.count++]);
    return shape;
}

void *file_tensor_check(const file_tensor *self, const char *op) {
    if (self->dtype == WK_AUTO)
        return fail(WK_ERROR_FORMAT, op, "tensor %s in %s has the dtype %s, which wick lacks", self->name,
                    self->file->path, self->dtype_name);
    wk_dims shape = file_tensor_shape(self);
    if (shape.count < 0)
        return fail(WK_ERROR_LIMIT, op, "tensor %s in %s has %zu axes; wick allows %d", self->name, self->file->path,
                    json_count(self->shape), WK_MAX_RANK);
    if (dims_count(&shape) < 0)
        return fail(WK_ERROR_LIMIT, op, "tensor %s in %s has a shape too large to address", self->name,
                    self->file->path);
    return NULL;
}

char *file_tensor_data(const file_tensor *self) {
    return self->file->mapping ? self->file->mapping->data + self->offset : NULL;
}

bool file_tensors_equal(const file_tensor *a, const file_tensor *b) {
    wk_dims a_shape = file_tensor_shape(a), b_shape = file_tensor_shape(b);
    if (!a->dtype || a->dtype != b->dtype || a_shape.count < 0 || !dims_equal(&a_shape, &b_shape)) return false;
    const char *a_data = file_tensor_data(a), *b_data = file_tensor_data(b);
    return !a_data || !b_data || memcmp(a_data, b_data, (size_t)a->bytes) == 0;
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

wk_tensor *file_tensor_load(const file_tensor *self, device *where, const char *op) {
    void *failure = file_tensor_check(self, op);
    if (failure) return failure;
    wk_dims shape = file_tensor_shape(self);
    char *data = file_tensor_data(self);
    bool is_aligned = self->offset % (uint64_t)dtype_size(self->dtype) == 0;
    if (data && self->dtype == WK_BOOL) normalize_bools(data, self->bytes);
    if (self->bytes == 0 || (!data && !is_aligned)) return wk_empty(shape, self->dtype, device_handle(where));
    if (!data) return borrow(self, &shape, where);
    wk_tensor *on_cpu = is_aligned ? borrow(self, &shape, &cpu_device) : wk_from_data(data, shape, self->dtype, NULL);
    wk_tensor *placed = wk_to_device(on_cpu, device_handle(where));
    wk_release(on_cpu);
    return placed;
}
