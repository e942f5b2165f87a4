/* NumPy's files. An .npy file is a magic string, a version, a length, a Python dict of that length, and the elements.
 * An .npz file is a zip archive of them. A function that returns `void *` gives NULL or a failure. */
#pragma once
#include "io/stored_array.h"
#include "io/tensor_writing.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_ENDING ".npy"

/* The name of a tensor that its file gives none. */
#define LONE_TENSOR "tensor"

/* Whether a member's name is one of those that macOS adds when it packs a folder. They are not read. */
static inline bool is_from_macos(const char *name) { return strncmp(name, "__MACOSX/", 9) == 0; }

/* NumPy's code for a dtype, without the byte order, such as "f4"; NULL if it lacks the dtype. */
const char *npy_dtype_code(wk_dtype dtype);

void *npy_read(tensor_file *self, const open_file *file, const char *start, bool with_data);
void *npz_list(array_list *arrays, const zip_directory *directory);

void *npy_write(const write_request *request);
void *npz_write(const write_request *request);
