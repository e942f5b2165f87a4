/* The table of formats for files of tensors. A new format is a row in it, with a reader and perhaps a writer. */
#pragma once
#include "io/tensor_writing.h"

typedef struct {
    const char *ending;
    const char *magic; /* the bytes that its files start with, or NULL */
    /* Each gives NULL or a failure. `read` fills in a tensor_file from a file that is not empty, and is given its first
     * FORMAT_PROBE_BYTES, padded with zeros. `write`, which may be NULL, keeps what it can of the origin's metadata,
     * and may reorder the request's tensors. */
    void *(*read)(tensor_file *self, const open_file *file, const char *start, bool with_data);
    void *(*write)(const write_request *request);
} tensor_format;

extern const tensor_format safetensors_format, gguf_format;

/* NULL if no format has the path's ending, or it is a folder. */
const tensor_format *format_by_ending(const char *path);

/* The format that a file would be read in: by its ending, or else by its first bytes, or else safetensors. It may be
 * NULL for what is no file of tensors. */
const tensor_format *format_of_file(const char *path);

/* Reads the header of a file that is not empty. Gives NULL or a failure. */
void *format_read(tensor_file *self, const open_file *file, bool with_data);

/* Writes the request's floats as its dtype, if it has one, in the format of the path's ending or else as safetensors.
 * Gives NULL or a failure. */
void *format_write(const write_request *request);
