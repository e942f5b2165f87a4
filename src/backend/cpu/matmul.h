/* What the parts of the CPU's matrix product share. matmul.c cuts the result into blocks and hands them to threads; a
 * method says how large the blocks are and computes one.
 *
 * The blocks' size may follow the number of threads, because no element's value depends on it: each is summed by one
 * thread, in an order that the operands' shapes and layouts fix. */
#pragma once
#include "backend/cpu/product_kernels.h"

/* out = a @ b + bias, where `bias.data` may be NULL. */
typedef struct {
    matrix out, a, b, bias;
    matrix upcoming; /* the part of b that this thread will probably need next; it may have no columns */
} product;

typedef struct product_method product_method;
struct product_method {
    void (*compute)(const product_method *self, const product *block, void *scratch);
    int64_t rows, columns; /* of the largest block */
    int64_t depth;         /* how much of the summed axis is taken at a time */
    int64_t cost;          /* of a block, very roughly in cycles */
    size_t scratch_bytes;

    /* For the packed method alone. */
    const product_kernel *kernel;
    size_t a_offset, sums_offset; /* in the scratch space */
};

/* Whether the packed method has an instruction for these operands as they are. */
bool multiplies_bf16(const product *p);

/* Whether a product is better streamed than packed; and whether its transpose is, which has fewer rows. */
bool should_stream(const product *p);
bool should_transpose(const product *p);

/* The methods for `batch` products like this one. Packing takes any whose `out` has column stride 1; streaming takes a
 * few rows summed in f32, where can_stream(b). */
product_method packed_method(const product *whole, int64_t batch, int threads);
product_method streamed_method(const product *whole, int64_t batch, int threads);
