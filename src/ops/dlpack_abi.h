/* The binary interface of DLPack 1.x, as far as wick uses it. The two outer structs have DLPack's own tags, so that a
 * program can pass pointers from its copy of DLPack's header. */
#pragma once
#include <stdint.h>

enum { DLPACK_MAJOR = 1, DLPACK_MINOR = 1 }; /* 1.1 brought the codes for 8-bit floats */

enum { DLPACK_CPU = 1, DLPACK_CUDA_PINNED = 3, DLPACK_ROCM_PINNED = 11 };

enum {
    DLPACK_SIGNED = 0,
    DLPACK_UNSIGNED = 1,
    DLPACK_FLOAT = 2,
    DLPACK_BFLOAT = 4,
    DLPACK_BOOL = 6,
    DLPACK_F8E4M3FN = 10,
    DLPACK_F8E5M2 = 12,
};

enum { DLPACK_READ_ONLY = 1 };

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} dlpack_dtype;

typedef struct {
    void *data;
    int32_t device_type, device_index;
    int32_t rank;
    dlpack_dtype dtype;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL for row-major order */
    uint64_t byte_offset;
} dlpack_tensor;

struct DLManagedTensor {
    dlpack_tensor tensor;
    void *context;
    void (*deleter)(struct DLManagedTensor *self); /* may be NULL */
};

struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *self); /* may be NULL */
    uint64_t flags; /* this and what follows may differ in another major version */
    dlpack_tensor tensor;
};
