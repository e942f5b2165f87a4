/* One safetensors file: a u64 length, a JSON header of that length, and the tensors' bytes, which tile the rest.
 * A function that returns `void *` gives NULL or a failure of `op`. */
#pragma once
#include "base/file.h"
#include "io/json.h"
#include "tensor/tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are little-endian, and are mapped as they are");

enum { SAFETENSORS_MAX_HEADER = 100000000 };

typedef struct safetensors_file safetensors_file;

/* One tensor, as the header describes it. */
typedef struct {
    const safetensors_file *file;
    const char *name, *dtype_name; /* "BF16" */
    const json *shape;             /* a list of sizes, maybe of more than WK_MAX_RANK */
    uint64_t offset, bytes;        /* from the start of the file */
    wk_dtype dtype;                /* WK_AUTO if wick lacks it */
} file_tensor;

struct safetensors_file {
    object object;
    char *path;
    json_document header;
    const json *metadata;  /* an object of strings, or NULL */
    file_mapping *mapping; /* NULL if only the header was read */
    file_tensor *tensors;  /* in the order of their bytes */
    size_t count;
};

/* Reads and checks the header, and with `with_data` maps the file. Free it with object_release. */
void *safetensors_open(const char *path, bool with_data, safetensors_file **file, const char *op);

/* The format's name for a dtype. */
const char *safetensors_dtype_name(wk_dtype dtype);

/* WK_ALL_DIMS if there are too many axes. */
wk_dims file_tensor_shape(const file_tensor *self);

/* NULL if wick has the tensor's dtype and rank, or else the failure that says which it lacks. */
void *file_tensor_check(const file_tensor *self, const char *op);

/* The bytes in the mapping, or NULL if there is none. */
char *file_tensor_data(const file_tensor *self);

/* The same dtype, shape and, if the files are mapped, bytes. */
bool file_tensors_equal(const file_tensor *a, const file_tensor *b);

/* The tensor on a device. On the CPU it lies in the mapping, unless it is unaligned there. */
wk_tensor *file_tensor_load(const file_tensor *self, device *where, const char *op);

/* One tensor to write: `value`, of any layout on any device, or else the bytes of `source`. */
typedef struct {
    const char *name;
    tensor *value;
    const file_tensor *source;
} tensor_to_write;

/* Replaces `path` whole or not at all. It reorders `tensors`. `metadata` is an object of strings, or NULL. */
void *safetensors_write(const char *path, tensor_to_write *tensors, size_t count, const json *metadata, const char *op);
