/* Writing a GGUF file of version 3. */
#include "io/gguf.h"
#include "io/gguf_llama.h"
#include "io/json_index.h"
#include <string.h>

/* ggml has room for four axes, and for 64 bytes of a name with its NUL. */
enum { VERSION = 3, MOST_AXES = 4, LONGEST_NAME = 63, QUANTIZATION_VERSION = 2 };

static void append_string(buffer *out, const char *text, size_t length) {
    append_number(out, length, 8);
    buffer_append(out, text, length);
}

/* ---- Keys ---- */

static void begin(gguf_builder *self, const char *key, size_t length, gguf_type type) {
    append_string(&self->bytes, key, length);
    append_number(&self->bytes, type, 4);
    self->count++;
}

static void put_bits(gguf_builder *self, const char *key, gguf_type type, uint64_t bits) {
    begin(self, key, strlen(key), type);
    append_number(&self->bytes, bits, gguf_type_size(type));
}

void gguf_put_u32(gguf_builder *self, const char *key, int64_t value) {
    put_bits(self, key, GGUF_U32, (uint64_t)value);
}
void gguf_put_i32(gguf_builder *self, const char *key, int64_t value) {
    put_bits(self, key, GGUF_I32, (uint64_t)value);
}
void gguf_put_bool(gguf_builder *self, const char *key, bool value) { put_bits(self, key, GGUF_BOOL, value); }

void gguf_put_f32(gguf_builder *self, const char *key, double value) {
    begin(self, key, strlen(key), GGUF_F32);
    buffer_append(&self->bytes, &(float){(float)value}, sizeof(float));
}

void gguf_put_string(gguf_builder *self, const char *key, const char *text, size_t length) {
    begin(self, key, strlen(key), GGUF_STRING);
    append_string(&self->bytes, text, length);
}

void gguf_put_text(gguf_builder *self, const char *key, const char *text) {
    gguf_put_string(self, key, text, strlen(text));
}

void gguf_begin_array(gguf_builder *self, const char *key, gguf_type type, size_t count) {
    begin(self, key, strlen(key), GGUF_ARRAY);
    append_number(&self->bytes, type, 4);
    append_number(&self->bytes, count, 8);
}

void gguf_add_string(gguf_builder *self, const char *text, size_t length) { append_string(&self->bytes, text, length); }
void gguf_add_i32(gguf_builder *self, int32_t value) { append_number(&self->bytes, (uint32_t)value, 4); }
void gguf_add_f32(gguf_builder *self, float value) { buffer_append(&self->bytes, &value, sizeof value); }

void gguf_put_file_type(gguf_builder *self, wk_dtype dtype) {
    const gguf_tensor_type *type = gguf_tensor_type_of(dtype);
    if (type && type->file_type >= 0) gguf_put_u32(self, "general.file_type", type->file_type);
    gguf_put_u32(self, "general.quantization_version", QUANTIZATION_VERSION);
}

static void put_all(gguf_builder *self, const gguf_header *other, wk_dtype dtype) {
    const gguf_entry *alignment = gguf_find(other, "general.alignment"),
                     *file_type = gguf_find(other, "general.file_type");
    const gguf_entry *version = gguf_find(other, "general.quantization_version");
    for (size_t i = 0; i < other->count; i++) {
        const gguf_entry *entry = &other->entries[i];
        if (entry == alignment || (dtype && (entry == file_type || entry == version))) continue;
        begin(self, entry->key.data, entry->key.length, entry->type);
        buffer_append(&self->bytes, entry->value, (size_t)(entry->end - entry->value));
    }
    if (dtype) gguf_put_file_type(self, dtype);
}

static void put_strings(gguf_builder *self, const json *members) {
    json_index index;
    if (!json_index_make(&index, members)) self->bytes.failed = true;
    for (const json *key = json_first(members); key && !self->bytes.failed; key = json_next_key(key)) {
        const json *value = json_value_of(key);
        /* A key must be a name, and there once; "format" is safetensors' own, and the alignment is no string. */
        bool fits = json_length(key) && json_length(key) <= UINT16_MAX && strlen(json_string(key)) == json_length(key);
        if (!fits || json_index_get(&index, members, json_string(key)) != value) continue;
        if (json_equals(key, "format") || json_equals(key, "general.alignment")) continue;
        gguf_put_string(self, json_string(key), json_string(value), json_length(value));
    }
    json_index_free(&index);
}

/* ---- Tensors ---- */

static void *describe_tensor(buffer *header, const tensor_to_write *item, uint64_t offset,
                             const write_request *request) {
    size_t rank, length = strlen(item->name);
    const int64_t *shape = written_shape(item, &rank);
    wk_dtype dtype = written_dtype(item);
    /* Another format's name for a dtype that wick lacks says nothing of GGUF's types, even if it is spelled as one. */
    const gguf_tensor_type *type = gguf_tensor_type_of(dtype);
    if (!dtype && item->source->file->gguf) type = gguf_tensor_type_named(item->source->dtype_name);
    if (!type)
        return fail(WK_ERROR_DTYPE, request->op, "cannot write %s: %s is %s, which GGUF lacks", request->path,
                    item->name, dtype ? dtype_name(dtype) : item->source->dtype_name);
    if (rank > MOST_AXES)
        return fail(WK_ERROR_LIMIT, request->op, "cannot write %s: %s has %zu axes; GGUF allows %d", request->path,
                    item->name, rank, MOST_AXES);
    if (length == 0 || length > LONGEST_NAME)
        return fail(WK_ERROR_LIMIT, request->op, "cannot write %s: the name \"%s\" has %zu bytes; GGUF allows 1 to %d",
                    request->path, item->name, length, LONGEST_NAME);
    append_string(header, item->name, length);
    append_number(header, rank, 4);
    while (rank-- > 0) append_number(header, (uint64_t)shape[rank], 8);
    append_number(header, type->number, 4);
    append_number(header, offset, 8);
    return NULL;
}

void *gguf_write_with(const write_request *request, gguf_builder *metadata) {
    buffer header = {0};
    buffer_append_text(&header, "GGUF");
    append_number(&header, VERSION, 4);
    append_number(&header, request->count, 8);
    append_number(&header, metadata->count, 8);
    buffer_append(&header, buffer_text(&metadata->bytes), metadata->bytes.length);
    void *failure = metadata->bytes.failed ? fail_out_of_memory() : NULL;
    buffer_free(&metadata->bytes);
    if (!failure && metadata->count > GGUF_MOST_KEYS)
        failure = fail(WK_ERROR_LIMIT, request->op, "cannot write %s: it would have more than the limit of %d keys",
                       request->path, GGUF_MOST_KEYS);
    uint64_t offset = 0;
    for (size_t i = 0; i < request->count && !failure; i++) {
        failure = describe_tensor(&header, &request->tensors[i], offset, request);
        offset += (written_bytes(&request->tensors[i]) + GGUF_ALIGNMENT - 1) / GGUF_ALIGNMENT * GGUF_ALIGNMENT;
    }
    if (!failure) failure = tensors_write(request, &header, GGUF_ALIGNMENT);
    buffer_free(&header);
    return failure;
}

void *gguf_write(const write_request *request) {
    const tensor_file *origin = request->origin;
    gguf_builder metadata = {0};
    if (origin && origin->gguf) put_all(&metadata, origin->gguf, request->dtype);
    else if (origin) put_strings(&metadata, origin->metadata);
    if (request->dtype && gguf_is_model(origin)) llama_choose_dtypes(request);
    return gguf_write_with(request, &metadata);
}
