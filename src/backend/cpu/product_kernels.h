/* The kernels behind matrix products, which attention uses too. */
#pragma once
#include "backend/cpu/isa.h"
#include "backend/cpu/matrix.h"

/* Runs of memory, `pitch` bytes apart. */
typedef struct {
    const char *first;
    int64_t count, bytes, pitch;
} memory_runs;

/* out (rows, columns) = a (rows, steps) @ b (steps, columns) + addend, where `b` is one or more panels. The elements
 * of `a` and `b` are words, and all strides are in bytes. The rows of `b` can be read up to a whole number of vectors.
 * `addend` may be NULL, or `out` itself. */
typedef struct {
    int64_t rows, columns, steps;
    const void *a, *b, *addend;
    void *out;
    int64_t a_row_stride, a_step_stride, b_stride, addend_stride, out_stride;
    int64_t b_panel_stride;
    memory_runs prefetch; /* brought into the cache meanwhile */
} panel_product;

/* Products in one arithmetic. A word has the size of a sum, and holds `depth_per_step` operands that are adjacent along
 * the summed axis. */
typedef struct {
    wk_dtype operand, sum;
    int depth_per_step;
    int lanes, panel_columns, tile_rows;

    /* Converts `from` (depth, columns) to rows of words, `stride` words apart, with zeros up to a whole vector. */
    void (*pack)(void *to, int64_t stride, const matrix *from);
    void (*multiply)(const panel_product *product);
} product_kernel;

ISA_DECLARE(product_kernel, product_f32);
ISA_DECLARE(product_kernel, product_f64);
ISA_DECLARE(product_kernel, product_integer); /* wraps at 64 bits */
#ifdef WICK_X86_KERNELS
extern const product_kernel product_bf16_avx512; /* needs AVX512-BF16 as well */
#endif

/* For products of a few rows, where memory is the limit and packing would not pay. */
typedef struct {
    /* sums (rows, columns) += a (rows, depth) @ b (depth, columns). `sums` and `a` are f32 with column stride 1, and
     * can_stream(b) holds. */
    void (*accumulate)(const matrix *sums, const matrix *a, const matrix *b);
} stream_kernel;

ISA_DECLARE(stream_kernel, stream_f32);

static inline bool widens_in_registers(wk_dtype dtype) {
    return dtype == WK_F32 || dtype == WK_BF16 || dtype == WK_F16;
}

static inline bool can_stream(const matrix *b) {
    return widens_in_registers(b->dtype) && (b->row_stride == 1 || b->column_stride == 1);
}
