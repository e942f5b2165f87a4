/* Choosing the format of a file of tensors. */
#include "io/tensor_formats.h"
#include "io/checkpoint.h"
#include "io/formats.h"
#include "io/gguf.h"
#include "io/npy.h"
#include "io/safetensors.h"
#include "io/torch.h"
#include <string.h>

const tensor_format safetensors_format = {".safetensors", NULL, safetensors_read, safetensors_write};
const tensor_format gguf_format = {GGUF_ENDING, "GGUF", gguf_read, gguf_write};

static const tensor_format *const formats[] = {
    &safetensors_format,
    &gguf_format,
    &(const tensor_format){NPY_ENDING, NPY_MAGIC, npy_read, npy_write},
    &(const tensor_format){".npz", ZIP_MAGIC, archive_read, npz_write},
    &(const tensor_format){".pt", TORCH_OLD_MAGIC, archive_read},
    &(const tensor_format){".pth", NULL, archive_read},
    &(const tensor_format){TORCH_FILE, NULL, archive_read},
    NULL,
};

const tensor_format *format_by_ending(const char *path) {
    for (const tensor_format *const *each = formats; *each; each++)
        if (path_ends_with(path, (*each)->ending)) return file_is_folder(path) ? NULL : *each;
    return NULL;
}

static const tensor_format *format_by_start(const char *start) {
    for (const tensor_format *const *each = formats; *each; each++)
        if ((*each)->magic && memcmp(start, (*each)->magic, strlen((*each)->magic)) == 0) return *each;
    return &safetensors_format;
}

static void *read_start(const open_file *file, char start[FORMAT_PROBE_BYTES]) {
    return file_read_at(file, 0, start, file->size < FORMAT_PROBE_BYTES ? (size_t)file->size : FORMAT_PROBE_BYTES);
}

/* A pipe is not looked into, since that would use it up. */
const tensor_format *format_of_file(const char *path) {
    const tensor_format *format = format_by_ending(path);
    if (format || path_ends_with(path, ".json") || file_kind_of(path) != FILE_REGULAR) return format;
    open_file file;
    char start[FORMAT_PROBE_BYTES] = {0};
    void *failure = file_open(&file, path, "");
    if (!failure) failure = read_start(&file, start);
    file_close(&file);
    wk_release(failure); /* it comes again when the file is opened for good */
    return format_by_start(start);
}

void *format_read(tensor_file *self, const open_file *file, bool with_data) {
    char start[FORMAT_PROBE_BYTES] = {0};
    void *failure = read_start(file, start);
    if (failure) return failure;
    const tensor_format *format = format_by_ending(file->path);
    return (format ? format : format_by_start(start))->read(self, file, start, with_data);
}

void *format_write(const write_request *request) {
    const tensor_format *format = format_by_ending(request->path);
    if (format && !format->write)
        return fail(WK_ERROR_ARGUMENT, request->op,
                    "cannot write %s: wick only reads that format; write .safetensors instead", request->path);
    void *failure = choose_dtypes(request);
    return failure ? failure : (format ? format : &safetensors_format)->write(request);
}
