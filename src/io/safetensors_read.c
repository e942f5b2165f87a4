/* Reading the header of a safetensors file. */
#include "base/memory.h"
#include "io/formats.h"
#include "io/safetensors.h"
#include <inttypes.h>
#include <string.h>

static const char *const dtype_names[DTYPE_COUNT] = {
    [WK_BOOL] = "BOOL",      [WK_U8] = "U8",   [WK_U16] = "U16",   [WK_U32] = "U32", [WK_U64] = "U64",
    [WK_I8] = "I8",          [WK_I16] = "I16", [WK_I32] = "I32",   [WK_I64] = "I64", [WK_F8E4M3] = "F8_E4M3",
    [WK_F8E5M2] = "F8_E5M2", [WK_F16] = "F16", [WK_BF16] = "BF16", [WK_F32] = "F32", [WK_F64] = "F64"};

const char *safetensors_dtype_name(wk_dtype dtype) { return dtype_valid(dtype) ? dtype_names[dtype] : NULL; }

static wk_dtype dtype_named(const json *name) {
    for (int dtype = WK_BOOL; dtype < DTYPE_COUNT; dtype++)
        if (json_equals(name, dtype_names[dtype])) return (wk_dtype)dtype;
    return WK_AUTO;
}

static void *fail_cut_short(const open_file *file, uint64_t needed) {
    return fail(WK_ERROR_FORMAT, file->op, "%s is cut short: it has %" PRIu64 " bytes, and needs %" PRIu64, file->path,
                file->size, needed);
}

static void *read_header_length(const open_file *file, const char *start, uint64_t *length) {
    size_t probed = file->size < FORMAT_PROBE_BYTES ? (size_t)file->size : FORMAT_PROBE_BYTES;
    *length = number_at(start, 8);
    bool plausible = *length >= 2 && *length <= MOST_HEADER_BYTES;
    if (plausible && 8 + *length <= file->size && strchr("{ \t\r\n", start[8]) && start[8]) return NULL;
    if (plausible && (start[8] == '{' || file->size == 8)) return fail_cut_short(file, 8 + *length);
    const char *format = format_recognize(start, probed);
    if (format) return fail(WK_ERROR_FORMAT, file->op, "%s is not safetensors but %s", file->path, format);
    if (file->size < 8)
        return fail(WK_ERROR_FORMAT, file->op, "%s is cut short or is not safetensors: it has only %" PRIu64 " bytes",
                    file->path, file->size);
    if (start[8] == '{' && *length > MOST_HEADER_BYTES && *length <= UINT32_MAX)
        return fail(WK_ERROR_LIMIT, file->op, "%s has a header of %" PRIu64 " bytes; safetensors allows %d", file->path,
                    *length, MOST_HEADER_BYTES);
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

/* Fills in the tensor, whose shape goes to `sizes`, or says what is wrong with its entry. */
static const char *read_entry(file_tensor *self, const json *key, int64_t *sizes, uint64_t data_start) {
    const json *entry = json_value_of(key), *dtype = json_get(entry, "dtype");
    const json *shape = json_get(entry, "shape"), *offsets = json_get(entry, "data_offsets");
    self->name = json_string(key);
    self->dtype_name = json_string(dtype);
    self->dtype = dtype_named(dtype);
    self->shape = sizes;
    if (strlen(self->name) != json_length(key)) return "has a NUL in its name";
    if (!self->dtype_name || strlen(self->dtype_name) != json_length(dtype)) return "has no dtype";
    if (!json_is(shape, JSON_ARRAY)) return "has no shape";
    int64_t begin, end, bytes = self->dtype ? dtype_size(self->dtype) : 1;
    if (!json_is(offsets, JSON_ARRAY) || json_count(offsets) != 2 || !is_size(json_at(offsets, 0), &begin) ||
        !is_size(json_at(offsets, 1), &end) || end < begin)
        return "has no data_offsets of the form [start, end]";
    for (const json *axis = json_first(shape); axis; axis = json_next(axis)) {
        int64_t size;
        if (!is_size(axis, &size)) return "has a size that is negative or not an integer";
        if (__builtin_mul_overflow(bytes, size, &bytes)) return "has a shape too large to address";
        sizes[self->rank++] = size;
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

static void *read_entries(tensor_file *self, uint64_t data_start, const char *op) {
    const json *header = self->header.root;
    if (json_count(header) - (json_get(header, "__metadata__") != NULL) > MOST_TENSORS)
        return tensor_file_fail_count(self, op);
    size_t axes = 0;
    for (const json *key = json_first(header); key; key = json_next_key(key))
        axes += json_count(json_get(json_value_of(key), "shape"));
    int64_t *sizes = self->sizes = memory_zeroed(axes, sizeof *sizes);
    if (!sizes || !(self->tensors = memory_zeroed(json_count(header), sizeof(file_tensor))))
        return fail_out_of_memory();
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
        const char *problem = read_entry(entry, key, sizes, data_start);
        sizes += entry->rank;
        if (problem) return fail(WK_ERROR_FORMAT, op, "%s is damaged: tensor %s %s", self->path, entry->name, problem);
    }
    return NULL;
}

static void *check_tiling(tensor_file *self, const open_file *file, uint64_t data_start) {
    tensor_file_sort(self);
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

void *safetensors_read(tensor_file *self, const open_file *file, const char *start, bool with_data) {
    uint64_t length = 0;
    void *failure = read_header_length(file, start, &length);
    if (!failure) failure = read_header(file, length, &self->header);
    if (!failure) failure = read_entries(self, 8 + length, file->op);
    if (!failure) failure = check_tiling(self, file, 8 + length);
    return failure || !with_data ? failure : file_map(file, &self->mapping);
}
