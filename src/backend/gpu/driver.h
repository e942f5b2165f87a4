/* What the GPU back end needs of an API: memory, one queue of work in order, and a compiler.
 *
 * A driver loads its libraries on first use. One thread at a time calls it for a device. A call that fails gives
 * STATUS_NO_MEMORY, or notes an incident. */
#pragma once
#include "backend/gpu/kernels/arguments.h"
#include "backend/incident.h"

/* Returns a status other than STATUS_OK from the calling function. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        status tried = (call);                                                                                         \
        if (tried != STATUS_OK) return tried;                                                                          \
    } while (0)

/* The API's own name for a block of a device's memory; 0 is none. */
typedef uint64_t gpu_memory;

typedef struct {
    char name[128], software[160]; /* together they tell whose compiled kernels it can load */
    uint64_t memory, largest_block;
    bool is_cpu, has_f64, has_bf16;
} gpu_facts;

/* The entry point's parameters, as the prelude's KERNEL lists them. */
typedef struct {
    gpu_memory memories[OPERANDS + 1]; /* the last holds the fault_record */
    launch_head head;
    const void *arguments;
    size_t argument_bytes;
    int64_t groups;
} kernel_call;

/* Strides count elements, and `offset` bytes. */
typedef struct {
    gpu_memory memory;
    int64_t offset, row, column, batch;
} gpu_matrices;

/* out = a @ b, or with `accumulates` out += a @ b. Each of a and b has a stride of 1, and another that steps over a
 * whole line; `out` is contiguous. Every size and stride of a matrix fits 32 bits. */
typedef struct {
    wk_dtype dtype; /* f16, bf16, f32 or f64 */
    int64_t m, n, k, count;
    gpu_matrices out, a, b;
    bool accumulates;
} library_product;

typedef struct {
    const char *name;    /* "cuda" */
    const char *prelude; /* its path among the embedded sources */

    /* Finds at least one device, or notes why not. It is called once. */
    status (*count)(int *devices);
    status (*inspect)(int number, gpu_facts *facts);
    status (*start)(int number, void **state);

    status (*allocate)(void *state, size_t bytes, gpu_memory *memory);
    void (*free)(void *state, gpu_memory memory);

    /* The caller's bytes are free again on return. A small upload does not wait for earlier work. */
    status (*upload)(void *state, gpu_memory to, size_t offset, const void *from, size_t bytes);
    status (*download)(void *state, void *to, gpu_memory from, size_t offset, size_t bytes);
    status (*wait)(void *state);

    /* Leaves in `binary`, if that is not NULL, what `load` takes; or nothing, if the API gives none. A kernel lasts as
     * long as the process. */
    status (*compile)(void *state, const char *source, void **kernel, buffer *binary);
    status (*load)(void *state, const void *binary, size_t bytes, void **kernel);
    status (*launch)(void *state, void *kernel, const kernel_call *call);

    /* The vendor's library of products: both are NULL, or the first says whether the second may be called. */
    bool (*can_multiply)(void *state, wk_dtype dtype);
    status (*multiply)(void *state, const library_product *product);
} gpu_driver;

extern const gpu_driver cuda_driver, opencl_driver;
