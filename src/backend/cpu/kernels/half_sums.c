/* Sums of bf16 and f16 in f32. */
#include "backend/cpu/kernels/combine.h"
#include "vector.h"

enum { CHAINS = 8 };

SPECIALIZED float sum_row(wk_dtype dtype, const uint16_t *values, int64_t width) {
    vector sums[CHAINS] = {{0}};
    int64_t i = 0;
    for (; i + CHAINS * LANES <= width; i += CHAINS * LANES) {
        UNROLLED for (int c = 0; c < CHAINS; c++) sums[c] += vector_widen(values + i + c * LANES, dtype);
    }
    vector rest = {0};
    ROLLED for (; i + LANES <= width; i += LANES) rest += vector_widen(values + i, dtype);
    if (i < width && i == 0) rest = vector_widen_first(values, dtype, width);
    else if (i < width) { /* the last vector overlaps the one before */
        vector_mask repeated = vector_keep_first(vector_fill(1), i + LANES - width, 0) != 0;
        rest += vector_choose(repeated, vector_fill(0), vector_widen(values + width - LANES, dtype));
    }
    UNROLLED for (int c = CHAINS - 1; c > 0; c--) sums[(c - 1) / 2] += sums[c];
    return vector_sum(sums[0] + rest);
}

/* Of one row or four. */
SPECIALIZED vector sum_down(wk_dtype dtype, const uint16_t *values, int rows, int64_t stride, int64_t count) {
    vector x[4] = {{0}};
    UNROLLED for (int r = 0; r < rows; r++) x[r] = vector_widen_first(values + r * stride, dtype, count);
    return rows == 1 ? x[0] : (x[0] + x[1]) + (x[2] + x[3]);
}

SPECIALIZED void add_rows(wk_dtype dtype, float *totals, const uint16_t *values, int rows, int64_t stride,
                          int64_t width) {
    int64_t j = 0, left = width % LANES;
    for (; j + LANES <= width; j += LANES)
        vector_store(totals + j, vector_load(totals + j) + sum_down(dtype, values + j, rows, stride, LANES));
    if (left == 0) return;
    int64_t start = larger(width - LANES, 0); /* a whole vector, if there is one, loads faster */
    vector last = sum_down(dtype, values + start, rows, stride, width - start);
    ROLLED for (; j < width; j++) totals[j] += last[j - start];
}

SPECIALIZED void sum_columns(wk_dtype dtype, float *totals, const uint16_t *values, int64_t rows, int64_t stride,
                             int64_t width) {
    int64_t r = 0;
    for (; r + 4 <= rows; r += 4) add_rows(dtype, totals, values + r * stride, 4, stride, width);
    for (; r < rows; r++) add_rows(dtype, totals, values + r * stride, 1, stride, width);
}

static float of_row(wk_dtype dtype, const uint16_t *values, int64_t width) {
    return dtype == WK_BF16 ? sum_row(WK_BF16, values, width) : sum_row(WK_F16, values, width);
}

static void of_columns(wk_dtype dtype, float *totals, const uint16_t *values, int64_t rows, int64_t stride,
                       int64_t width) {
    if (dtype == WK_BF16) sum_columns(WK_BF16, totals, values, rows, stride, width);
    else sum_columns(WK_F16, totals, values, rows, stride, width);
}

const half_sum_kernels ISA_NAME(half_sums) = {of_row, of_columns};
