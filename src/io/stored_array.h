/* The arrays of NumPy's and PyTorch's files, which may be strided, big-endian or deflated, or share their bytes.
 * A function that returns `void *` gives NULL or a failure of the file's `op`. */
#pragma once
#include "io/tensor_file.h"
#include "io/zip.h"

enum { STORED_MAX_RANK = 64 }; /* in both libraries */

/* How an array's elements lie. */
typedef struct {
    zip_member holder;
    uint64_t start;         /* of the first element, in the holder's inflated bytes */
    const int64_t *strides; /* in elements, none negative; NULL for row-major order */
    bool big_endian, negated;
} array_layout;

/* The arrays of a file that is being read. Start from {file, &bytes}. */
typedef struct {
    tensor_file *file;
    const mapped_bytes *bytes;
    size_t capacity;
    uint64_t total;        /* of the bytes that loading every array would make or inflate */
    uint64_t header_bytes; /* of all that describes them */
} array_list;

/* Adds a tensor, of which the names, the dtype and the shape are set, and copies what it needs. Refuses one that does
 * not lie within its holder. `element_bytes` is 0 if unknown; the tensor then stands for the rest of the holder. */
void *array_list_add(array_list *self, const file_tensor *given, int element_bytes, const array_layout *layout);

/* Maps the file and has `read` list its arrays. */
void *array_list_read(tensor_file *self, const open_file *file, bool with_data, void *(*read)(array_list *arrays));

void stored_arrays_free(struct stored_array *first);

/* Whether two tensors of one dtype and shape are plainly the same bytes of one file. */
bool stored_arrays_are_one(const file_tensor *a, const file_tensor *b);

/* A new contiguous tensor on the CPU, for one that is `stored`, is mapped, and passes file_tensor_check. */
wk_tensor *stored_array_load(const file_tensor *self, const char *op);

/* Reverses the bytes of each element. */
void swap_bytes(void *data, size_t bytes, size_t element_bytes);
