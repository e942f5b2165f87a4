/* safetensors: a u64 length, a JSON header of that length, and the tensors' bytes, which tile the rest.
 * A function that returns `void *` gives NULL or a failure. */
#pragma once
#include "io/tensor_writing.h"

/* The format's part of tensor_file_open, for a file that is not empty. */
void *safetensors_read(tensor_file *self, const open_file *file, const char *start, bool with_data);

/* The format's name for a dtype, or NULL if it has none. */
const char *safetensors_dtype_name(wk_dtype dtype);

/* It reorders the request's tensors, and keeps the strings in the origin's metadata. */
void *safetensors_write(const write_request *request);
