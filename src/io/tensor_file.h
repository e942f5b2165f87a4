/* One file of named tensors, in any format that wick reads.
 * A function that returns `void *` gives NULL or a failure of `op`. */
#pragma once
#include "base/file.h"
#include "io/json.h"
#include "io/numbers.h"
#include "tensor/tensor.h"

/* In one file of any format. The header's limit is that of safetensors. */
enum { MOST_TENSORS = 1 << 20, MOST_HEADER_BYTES = 100000000 };

typedef struct tensor_file tensor_file;

/* One tensor, as the header describes it. */
typedef struct {
    const tensor_file *file;
    const char *name, *dtype_name; /* "BF16" */
    const int64_t *shape;          /* the outermost axis first */
    size_t rank;                   /* maybe more than WK_MAX_RANK */
    uint64_t offset, bytes;        /* from the start of the file */
    wk_dtype dtype;                /* WK_AUTO if wick lacks it */
    /* NULL if its bytes can be used where they lie; otherwise how they are stored, and `bytes` is what they come to. */
    const struct stored_array *stored;
} file_tensor;

struct tensor_file {
    object object;
    char *path;
    file_mapping *mapping; /* NULL if only the header was read */
    file_tensor *tensors;  /* in the order of their bytes, or of a pickle; never NULL */
    size_t count;
    int64_t *sizes; /* all their shapes */

    json_document header;        /* of safetensors, or made of a pickle's plain values */
    const json *metadata;        /* in it: an object of strings, or NULL */
    struct gguf_header *gguf;    /* of GGUF, and otherwise NULL */
    struct stored_array *arrays; /* of NumPy and PyTorch, which hold the names and shapes; otherwise NULL */
};

/* Reads and checks the header, and with `with_data` maps the file. Free it with object_release. */
void *tensor_file_open(const char *path, bool with_data, tensor_file **file, const char *op);

/* For a format's reader: the failure past MOST_TENSORS. */
void *tensor_file_fail_count(const tensor_file *self, const char *op);

/* For a format's reader: puts the tensors in the order of their bytes. */
void tensor_file_sort(tensor_file *self);

/* WK_ALL_DIMS if there are too many axes. */
wk_dims file_tensor_shape(const file_tensor *self);

/* NULL if wick has the tensor's dtype and rank, or else the failure that says which it lacks. */
void *file_tensor_check(const file_tensor *self, const char *op);

/* The bytes in the mapping, or NULL if there is none or the tensor is `stored`. */
char *file_tensor_data(const file_tensor *self);

/* The same dtype, shape and, if the files are mapped, bytes. */
bool file_tensors_equal(const file_tensor *a, const file_tensor *b);

/* The tensor on a device. On the CPU it lies in the mapping, unless it is unaligned there or is `stored`. */
wk_tensor *file_tensor_load(const file_tensor *self, device *where, const char *op);
