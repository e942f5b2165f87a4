/* Writing a safetensors file, with no more than a small piece of any tensor copied at a time. */
#include "backend/devices.h"
#include "base/integers.h"
#include "base/memory.h"
#include "io/safetensors.h"
#include "io/utf8.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 4 << 20 };

static uint64_t bytes_of(const tensor_to_write *item) {
    if (!item->value) return item->source->bytes;
    return (uint64_t)view_count(&item->value->view) * (uint64_t)dtype_size(item->value->view.dtype);
}

/* For a dtype that wick lacks, the widest that leaves the tensors after it aligned. */
static int alignment_of(const tensor_to_write *item) {
    wk_dtype dtype = item->value ? item->value->view.dtype : item->source->dtype;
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
    if (!utf8_is_valid(item->name, strlen(item->name)))
        return fail(WK_ERROR_ARGUMENT, op, "cannot write %s: the name %s is not UTF-8", path, item->name);
    if (item->value ? !device_has_data(item->value->view.storage->device) : !file_tensor_data(item->source))
        return fail(WK_ERROR_DEVICE, op, "cannot write %s: %s is on meta, which has no data", path, item->name);
    wk_dtype dtype = item->value ? item->value->view.dtype : item->source->dtype;
    if (dtype_is_block(dtype))
        return fail(WK_ERROR_DTYPE, op, "cannot write %s: %s is %s, which safetensors lacks; cast it, or write GGUF",
                    path, item->name, dtype_name(dtype));
    return NULL;
}

/* ---- The header ---- */

/* The format is always "pt": the layout is PyTorch's, and transformers looks for it. */
static void describe_metadata(buffer *header, const json *metadata) {
    buffer_append_text(header, "\"__metadata__\":{\"format\":\"pt\"");
    for (const json *key = json_first(metadata); key; key = json_next_key(key)) {
        if (json_equals(key, "format")) continue;
        buffer_append_byte(header, ',');
        json_write(header, key);
        buffer_append_byte(header, ':');
        json_write(header, json_value_of(key));
    }
    buffer_append_byte(header, '}');
}

static void describe_tensor(buffer *header, const tensor_to_write *item, uint64_t offset) {
    const view *layout = item->value ? &item->value->view : NULL;
    const char *dtype = layout ? safetensors_dtype_name(layout->dtype) : item->source->dtype_name;
    json_write_string(header, item->name, strlen(item->name));
    buffer_append_text(header, ":{\"dtype\":");
    json_write_string(header, dtype, strlen(dtype));
    buffer_append_text(header, ",\"shape\":");
    if (layout) buffer_append_dims(header, layout->shape, layout->rank);
    else json_write(header, item->source->shape);
    buffer_format(header, ",\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset, offset + bytes_of(item));
}

static void describe(buffer *header, const tensor_to_write *tensors, size_t count, const json *metadata) {
    buffer_append_byte(header, '{');
    describe_metadata(header, metadata);
    uint64_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(header, ',');
        describe_tensor(header, &tensors[i], offset);
        offset += bytes_of(&tensors[i]);
    }
    buffer_append_byte(header, '}');
    buffer_append(header, "       ", -header->length % 8);
}

/* ---- The data ---- */

/* Gathers the view through `piece`, cutting it along `axis` and, if one slice is still too large, the axes after it. */
static void *write_in_pieces(file_writer *writer, const view *layout, int axis, char *piece) {
    int64_t count = view_count(layout), bytes = count * dtype_size(layout->dtype);
    if (bytes <= PIECE_BYTES) {
        wk_tensor *part = handle_new(tensor_new(layout));
        void *failure = wk_read(part, piece, (size_t)count, WK_AUTO);
        wk_release(part);
        if (!failure) file_writer_add(writer, piece, (size_t)bytes);
        return failure;
    }
    int64_t length = layout->shape[axis], step = larger(1, PIECE_BYTES / (bytes / length));
    for (int64_t start = 0; start < length && !writer->error; start += step) {
        view part = *layout;
        view_narrow(&part, axis, start, smaller(step, length - start));
        void *failure = write_in_pieces(writer, &part, axis + 1, piece);
        if (failure) return failure;
    }
    return NULL;
}

static void *write_data(file_writer *writer, const tensor_to_write *item, char **piece) {
    size_t bytes = (size_t)bytes_of(item);
    if (bytes == 0) return NULL;
    const view *layout = item->value ? &item->value->view : NULL;
    if (!layout || (layout->storage->device == &cpu_device && view_is_contiguous(layout))) {
        file_writer_add(writer, layout ? view_data(layout) : file_tensor_data(item->source), bytes);
        return NULL;
    }
    if (!*piece && !(*piece = memory_allocate(PIECE_BYTES))) return fail_out_of_memory();
    return write_in_pieces(writer, layout, 0, *piece);
}

static void *write_file(const char *path, const buffer *header, const tensor_to_write *tensors, size_t count,
                        const char *op) {
    file_writer writer;
    void *failure = file_writer_begin(&writer, path, op);
    if (failure) return failure;
    uint64_t length = header->length;
    file_writer_add(&writer, &length, sizeof length);
    file_writer_add(&writer, header->data, header->length);
    char *piece = NULL;
    for (size_t i = 0; i < count && !failure && !writer.error; i++) failure = write_data(&writer, &tensors[i], &piece);
    memory_free(piece);
    if (!failure) return file_writer_finish(&writer);
    file_writer_abandon(&writer);
    return failure;
}

void *safetensors_write(const char *path, tensor_to_write *tensors, size_t count, const json *metadata,
                        const char *op) {
    void *failure = NULL;
    for (size_t i = 0; i < count; i++)
        if ((failure = check_writable(&tensors[i], path, op))) return failure;
    qsort(tensors, count, sizeof *tensors, widest_first);
    buffer header = {0};
    describe(&header, tensors, count, metadata);
    if (header.failed) failure = fail_out_of_memory();
    else if (header.length > SAFETENSORS_MAX_HEADER)
        failure = fail(WK_ERROR_LIMIT, op, "cannot write %s: its header would have %zu bytes; safetensors allows %d",
                       path, header.length, SAFETENSORS_MAX_HEADER);
    else failure = write_file(path, &header, tensors, count, op);
    buffer_free(&header);
    return failure;
}
