/* Kernels that combine dense runs of one compute type, for reductions and scans. NaN wins every MAX and MIN. */
#pragma once
#include "backend/cpu/isa.h"
#include "tensor/backend.h"

typedef struct {
    /* Sets `count` values to what changes no combination: 0, 1, or the lowest or highest value. */
    void (*start)(combiner how, void *totals, int64_t count);

    /* totals[r] = the combination of row r, for `rows` rows of `width` values that start `stride` elements apart. */
    void (*fold_rows)(combiner how, void *totals, const void *values, int64_t rows, int64_t stride, int64_t width);

    /* Combines totals[j] with column j of such rows. */
    void (*fold_columns)(combiner how, void *totals, const void *values, int64_t rows, int64_t stride, int64_t width);

    /* The first position of `*wanted`, which is an extreme of the values. `count` fits 31 bits. */
    int64_t (*find)(const void *values, int64_t count, const void *wanted);

    /* Where values[j] beats best[j], or with `latest` also ties with it, it takes its place and sets best_at[j] to
     * `position`. */
    void (*challenge)(combiner how, bool latest, void *best, int64_t *best_at, const void *values, int64_t position,
                      int64_t count);

    /* The same for values that each have a position of their own; a tie changes nothing. */
    void (*merge_extremes)(combiner how, void *best, int64_t *best_at, const void *values, const int64_t *at,
                           int64_t count);

    /* Replaces the values with their running sum or product, which starts from `*total` and is left there. */
    void (*scan)(combiner how, void *values, int64_t count, void *total);

    /* The same for MAX and MIN. at[i] gets the position of the latest extreme, where values[0] has `position`. */
    void (*scan_extremes)(combiner how, void *values, int64_t *at, int64_t count, int64_t position, void *best,
                          int64_t *best_at);
} combine_kernels;

typedef struct {
    const combine_kernels *f32, *f64, *i64, *u64;
    const combine_kernels *i32, *u8; /* for MAX and MIN alone */
} combine_kernel_table;

ISA_DECLARE(combine_kernel_table, combine_table);

/* As fold_rows of one row and as fold_columns, for sums of bf16 or f16, which are widened in registers. */
typedef struct {
    float (*of_row)(wk_dtype dtype, const uint16_t *values, int64_t width);
    void (*of_columns)(wk_dtype dtype, float *totals, const uint16_t *values, int64_t rows, int64_t stride,
                       int64_t width);
} half_sum_kernels;

ISA_DECLARE(half_sum_kernels, half_sums);

static inline const combine_kernels *combine_kernels_for(wk_dtype compute) {
    const combine_kernel_table *table = ISA_PICK(combine_table);
    return compute == WK_F32   ? table->f32
           : compute == WK_F64 ? table->f64
           : compute == WK_I64 ? table->i64
           : compute == WK_I32 ? table->i32
           : compute == WK_U8  ? table->u8
                               : table->u64;
}
