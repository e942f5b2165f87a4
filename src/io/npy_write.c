/* Writing .npy and .npz files: little-endian, in row-major order, and not deflated. */
#include "io/npy.h"
#include <inttypes.h>
#include <string.h>

enum { HEADER_ALIGNMENT = 64, LENGTH_AT = 8 };

static void *check_writable(const write_request *request, const tensor_to_write *item) {
    void *failure = item->value ? NULL : file_tensor_check(item->source, request->op);
    if (failure || npy_dtype_code(written_dtype(item))) return failure;
    return fail(WK_ERROR_DTYPE, request->op, "cannot write %s: %s is %s, which NumPy lacks; choose the dtype f32",
                request->path, item->name, dtype_name(written_dtype(item)));
}

/* Version 1.0, whose length of 16 bits is enough for any rank of wick's. */
static void describe(buffer *header, const tensor_to_write *item) {
    wk_dtype dtype = written_dtype(item);
    size_t rank;
    const int64_t *shape = written_shape(item, &rank);
    buffer_append(header, NPY_MAGIC "\1\0\0\0", LENGTH_AT + sizeof(uint16_t));
    buffer_format(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (", dtype_size(dtype) == 1 ? '|' : '<',
                  npy_dtype_code(dtype));
    for (size_t i = 0; i < rank; i++) buffer_format(header, "%s%" PRId64, i ? ", " : "", shape[i]);
    buffer_append_text(header, rank == 1 ? ",), }" : "), }");
    buffer_format(header, "%*s\n", (int)(-(header->length + 1) % HEADER_ALIGNMENT), "");
    uint16_t length = (uint16_t)(header->length - LENGTH_AT - sizeof length);
    if (!header->failed) memcpy(header->data + LENGTH_AT, &length, sizeof length);
}

void *npy_write(const write_request *request) {
    if (request->count != 1)
        return fail(WK_ERROR_ARGUMENT, request->op,
                    "cannot write %s: an .npy file holds one tensor, and there are %zu; write an .npz file",
                    request->path, request->count);
    void *failure = check_writable(request, request->tensors);
    if (failure) return failure;
    buffer header = {0};
    describe(&header, request->tensors);
    failure = tensors_write(request, &header, 1);
    buffer_free(&header);
    return failure;
}

static void show_to_zip(void *zip, const void *bytes, size_t length) { zip_saw(zip, bytes, length); }

static void *add_member(tensor_writer *writer, zip_writer *zip, const tensor_to_write *item) {
    buffer header = {0};
    describe(&header, item);
    void *failure = header.failed ? fail_out_of_memory() : NULL;
    if (!failure) {
        zip_begin_member(zip, &writer->file, item->name, NPY_ENDING, header.length + written_bytes(item));
        zip_saw(zip, header.data, header.length);
        file_writer_add(&writer->file, header.data, header.length);
        failure = tensor_writer_add(writer, item);
        zip_end_member(zip, &writer->file);
    }
    buffer_free(&header);
    return failure;
}

void *npz_write(const write_request *request) {
    void *failure = NULL;
    for (const tensor_to_write *item = request->tensors; item < request->tensors + request->count; item++) {
        if ((failure = check_writable(request, item))) return failure;
        if (is_from_macos(item->name))
            return fail(WK_ERROR_ARGUMENT, request->op, "cannot write %s: the name %.40s would not be read back",
                        request->path, item->name);
        if (strlen(item->name) + strlen(NPY_ENDING) > ZIP_LONGEST_NAME)
            return fail(WK_ERROR_LIMIT, request->op, "cannot write %s: the name %.40s... is too long for a zip archive",
                        request->path, item->name);
    }
    zip_writer zip = {0};
    tensor_writer writer;
    if ((failure = tensor_writer_begin(&writer, request))) return failure;
    writer.watch = show_to_zip;
    writer.watcher = &zip;
    for (size_t i = 0; i < request->count && !failure && !writer.file.error; i++)
        failure = add_member(&writer, &zip, &request->tensors[i]);
    if (!failure) zip_end(&zip, &writer.file);
    if (!failure && zip.failed) failure = fail_out_of_memory();
    buffer_free(&zip.directory);
    return tensor_writer_end(&writer, failure);
}
