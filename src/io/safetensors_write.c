/* Writing a safetensors file. */
#include "base/memory.h"
#include "io/gguf.h"
#include "io/safetensors.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* For a dtype that wick lacks, the widest that leaves the tensors after it aligned. */
static int alignment_of(const tensor_to_write *item) {
    wk_dtype dtype = written_dtype(item);
    return dtype ? dtype_size(dtype) : 1 << __builtin_ctzll(item->source->bytes | 8);
}

static int widest_first(const void *first, const void *second) {
    const tensor_to_write *a = first, *b = second;
    int difference = alignment_of(b) - alignment_of(a);
    return difference ? difference : strcmp(a->name, b->name);
}

static void *check_writable(const tensor_to_write *item, const char *path, const char *op) {
    if (strcmp(item->name, "__metadata__") == 0)
        return fail(WK_ERROR_ARGUMENT, op, "cannot write %s: safetensors reserves the name __metadata__", path);
    wk_dtype dtype = written_dtype(item);
    bool is_foreign = !dtype && item->source->file->gguf;
    if (is_foreign) return file_tensor_check(item->source, op);
    if (dtype && !safetensors_dtype_name(dtype))
        return fail(WK_ERROR_DTYPE, op,
                    "cannot write %s: %s is %s, which safetensors lacks; write a .gguf file, or choose a float dtype",
                    path, item->name, dtype_name(dtype));
    return NULL;
}

/* The format is always "pt": the layout is PyTorch's, and transformers looks for it. */
static void describe_metadata(buffer *header, const json *metadata) {
    buffer_append_text(header, "\"__metadata__\":{\"format\":\"pt\"");
    for (const json *key = json_first(metadata); key; key = json_next_key(key)) {
        if (json_equals(key, "format") || !json_string(json_value_of(key))) continue;
        buffer_append_byte(header, ',');
        json_write(header, key);
        buffer_append_byte(header, ':');
        json_write(header, json_value_of(key));
    }
    buffer_append_byte(header, '}');
}

static void describe_tensor(buffer *header, const tensor_to_write *item, uint64_t offset) {
    const char *dtype = written_dtype(item) ? safetensors_dtype_name(written_dtype(item)) : item->source->dtype_name;
    json_write_string(header, item->name, strlen(item->name));
    buffer_append_text(header, ":{\"dtype\":");
    json_write_string(header, dtype, strlen(dtype));
    buffer_append_text(header, ",\"shape\":[");
    size_t rank;
    const int64_t *shape = written_shape(item, &rank);
    for (size_t axis = 0; axis < rank; axis++) buffer_format(header, "%s%" PRId64, axis ? "," : "", shape[axis]);
    buffer_format(header, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset, offset + written_bytes(item));
}

static void describe(buffer *header, const tensor_to_write *tensors, size_t count, const json *metadata) {
    append_number(header, 0, 8);
    buffer_append_byte(header, '{');
    describe_metadata(header, metadata);
    uint64_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(header, ',');
        describe_tensor(header, &tensors[i], offset);
        offset += written_bytes(&tensors[i]);
    }
    buffer_append_byte(header, '}');
    buffer_append(header, "       ", -header->length % 8);
    uint64_t length = header->length - 8;
    if (!header->failed) memcpy(header->data, &length, sizeof length);
}

static void *write_with(const write_request *request, const json *metadata) {
    void *failure = NULL;
    for (size_t i = 0; i < request->count; i++)
        if ((failure = check_writable(&request->tensors[i], request->path, request->op))) return failure;
    qsort(request->tensors, request->count, sizeof *request->tensors, widest_first);
    buffer header = {0};
    describe(&header, request->tensors, request->count, metadata);
    failure = tensors_write(request, &header, 1);
    buffer_free(&header);
    return failure;
}

void *safetensors_write(const write_request *request) {
    const tensor_file *origin = request->origin;
    if (!origin || !origin->gguf) return write_with(request, origin ? origin->metadata : NULL);
    buffer text = {0};
    json_document metadata = {0};
    gguf_write_json(&text, origin->gguf, 0);
    void *failure = text.failed ? fail_out_of_memory() : json_parse_buffer(&metadata, &text, origin->path, request->op);
    if (!failure) failure = write_with(request, metadata.root);
    buffer_free(&text);
    json_free(&metadata);
    return failure;
}
