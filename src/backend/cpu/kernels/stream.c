/* Products of a few rows with a matrix that is read once, where it lies: sums += a @ b.
 *
 * Memory is the limit, and one core fills the bus only with many reads in flight. So both kernels follow several
 * streams through `b` at once, and prefetch each. */
#include "backend/cpu/product_kernels.h"
#include "vector.h"

enum {
    MOST_ROWS = VECTOR_REGISTERS == 32 ? 4 : 2, /* that are served by one pass over a part of b */
    DOT_ROWS = 4,
    DOT_STREAMS = 4,
    MOST_SUMS = DOT_ROWS * DOT_STREAMS,
    BYTES_AHEAD = 2048,
    SWEEP_VECTORS = 4,
    SWEEP_BYTES_AHEAD = 512,
};

/* ---- Where b's columns are contiguous, as in a weight (out, in): dot products. ---- */

SPECIALIZED vector load_weights(const void *from, wk_dtype dtype, int64_t count) {
#if VECTOR_BYTES == 32
    /* The load fills both halves for free, and then one shuffle does what widening and shifting would. */
    const vector_bits places = (vector_bits){0, 1, 2, 3, 4, 5, 6, 7} * 0x02020000 + 0x01008080;
    if (dtype == WK_BF16 && count >= LANES)
        return (vector)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(from)), (__m256i)places);
#endif
    return vector_widen_first(from, dtype, count);
}

/* All are constants. */
typedef struct {
    int rows, streams;
    wk_dtype dtype;
} dot_tile;

/* Registers hold the shorter side of the tile, and the longer passes through. */
SPECIALIZED void dot_step(vector sums[MOST_SUMS], const float *a, int64_t a_stride, const char *const *columns,
                          int64_t at, int64_t count, dot_tile t) {
    vector factors[DOT_ROWS], weights[DOT_STREAMS];
    UNROLLED for (int k = 0; k < t.rows * t.streams; k++) {
        int i = t.rows > t.streams ? k / t.streams : k % t.rows, s = t.rows > t.streams ? k % t.streams : k / t.rows;
        if (s == 0) factors[i] = vector_load_first(a + i * a_stride + at, count);
        if (i == 0) weights[s] = load_weights(columns[s] + at * widened_size(t.dtype), t.dtype, count);
        sums[i * t.streams + s] = vector_fma(factors[i], weights[s], sums[i * t.streams + s]);
    }
}

/* Columns first, first + gap, first + 2 gap, ... of the rows from `row` on. */
SPECIALIZED void dot_columns(const matrix *out, const matrix *a, const matrix *b, int64_t row, int64_t first,
                             int64_t gap, dot_tile t) {
    const int64_t size = widened_size(t.dtype), depth = b->rows;
    const float *factors = (const float *)a->data + row * a->row_stride;
    const char *columns[DOT_STREAMS];
    vector sums[MOST_SUMS];
    UNROLLED for (int k = 0; k < MOST_SUMS; k++) sums[k] = vector_fill(0);
    UNROLLED for (int s = 0; s < t.streams; s++) {
        columns[s] = (const char *)b->data + smaller(first + s * gap, b->columns - 1) * b->column_stride * size;
    }
    const int64_t stride = smaller(CACHE_LINE / size, 2 * LANES); /* between prefetches */
    int64_t at = 0;
    if (t.rows > MOST_ROWS) { /* GCC keeps the sums in place only if it unrolls this by itself */
        _Pragma("GCC unroll 4") for (; at + LANES <= depth; at += LANES) {
            UNROLLED for (int s = 0; s < t.streams; s++) __builtin_prefetch(columns[s] + at * size + BYTES_AHEAD);
            dot_step(sums, factors, a->row_stride, columns, at, LANES, t);
        }
    }
    ROLLED for (; at + stride <= depth; at += stride) {
        UNROLLED for (int s = 0; s < t.streams; s++) __builtin_prefetch(columns[s] + at * size + BYTES_AHEAD);
        UNROLLED for (int v = 0; v < stride; v += LANES)
            dot_step(sums, factors, a->row_stride, columns, at + v, LANES, t);
    }
    ROLLED for (; at < depth; at += LANES) dot_step(sums, factors, a->row_stride, columns, at, depth - at, t);
    UNROLLED for (int k = 0; k < t.rows * t.streams; k += 4) {
        four_floats totals = vector_sum_each(sums[k], sums[k + 1], sums[k + 2], sums[k + 3]);
        UNROLLED for (int j = 0; j < 4; j++) {
            int64_t i = (k + j) / t.streams, column = first + (k + j) % t.streams * gap;
            if (i < t.rows && column < b->columns)
                ((float *)out->data)[(row + i) * out->row_stride + column] += totals[j];
        }
    }
}

/* With 16 registers, DOT_ROWS rows take half of the streams at a time, so a weight is still widened once for all. */
SPECIALIZED void dot_all(matrix out, matrix a, matrix b, wk_dtype dtype) {
    const dot_tile tall = {DOT_ROWS, MOST_ROWS * DOT_STREAMS / DOT_ROWS, dtype};
    int64_t gap = divide_up(b.columns, DOT_STREAMS), tall_rows = a.rows / DOT_ROWS * DOT_ROWS;
    for (int64_t first = 0; first < gap; first++) {
        ROLLED for (int64_t row = 0; row < tall_rows; row += DOT_ROWS) {
            ROLLED for (int s = 0; s < DOT_STREAMS; s += tall.streams)
                dot_columns(&out, &a, &b, row, first + s * gap, gap, tall);
        }
        if (a.rows & 2) dot_columns(&out, &a, &b, tall_rows, first, gap, (dot_tile){2, DOT_STREAMS, dtype});
        if (a.rows & 1) dot_columns(&out, &a, &b, a.rows - 1, first, gap, (dot_tile){1, DOT_STREAMS, dtype});
    }
}

/* ---- Where b's rows are contiguous, as in a weight (in, out): sweeps along a band of rows. ---- */

/* `vectors` vectors of columns from `column` on, of which the last has `count` elements. */
SPECIALIZED void sweep_columns(const matrix *out, const matrix *a, const matrix *band, int64_t row, int64_t column,
                               int64_t count, int vectors, int rows, wk_dtype dtype) {
    const int64_t size = widened_size(dtype), pitch = band->row_stride * size;
    const float *factors = (const float *)a->data + row * a->row_stride;
    const int64_t run = band->columns * size, lead = smaller(run, SWEEP_BYTES_AHEAD);
    const int64_t ahead = column * size + lead < run ? lead : lead - run + band->rows * pitch; /* in the next band */
    vector sums[MOST_ROWS][SWEEP_VECTORS];
    UNROLLED for (int i = 0; i < rows; i++) { UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = vector_fill(0); }
    ROLLED for (int64_t step = 0; step < band->rows; step++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            const char *source = (const char *)band->data + step * pitch + (column + v * LANES) * size;
            if (v * LANES * size % CACHE_LINE == 0) __builtin_prefetch(source + ahead, 0, 2);
            vector weights = vector_widen_first(source, dtype, count);
            UNROLLED for (int i = 0; i < rows; i++) {
                sums[i][v] = vector_fma(vector_fill(factors[i * a->row_stride + step]), weights, sums[i][v]);
            }
        }
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            float *target = (float *)out->data + (row + i) * out->row_stride + column + v * LANES;
            vector_store_first(target, vector_load_first(target, count) + sums[i][v], count);
        }
    }
}

SPECIALIZED void sweep_band(const matrix *out, const matrix *a, const matrix *band, int64_t row, int rows,
                            wk_dtype dtype) {
    int64_t column = 0;
    for (; column + SWEEP_VECTORS * LANES <= band->columns; column += SWEEP_VECTORS * LANES)
        sweep_columns(out, a, band, row, column, LANES, SWEEP_VECTORS, rows, dtype);
    for (; column < band->columns; column += LANES)
        sweep_columns(out, a, band, row, column, band->columns - column, 1, rows, dtype);
}

SPECIALIZED void sweep_all(matrix out, matrix a, matrix b, wk_dtype dtype) {
    /* Far rows may lie a power of two apart, and then they all fall into one set of the cache. */
    const int64_t most = b.row_stride * widened_size(dtype) <= SWEEP_BYTES_AHEAD ? 16 : 8;
    for (int64_t first = 0; first < b.rows; first += most) {
        int64_t depth = smaller(most, b.rows - first);
        matrix factors = matrix_columns(a, first, depth), band = matrix_rows(b, first, depth);
        int64_t row = 0;
        for (; row + MOST_ROWS <= a.rows; row += MOST_ROWS) sweep_band(&out, &factors, &band, row, MOST_ROWS, dtype);
        if (MOST_ROWS > 2 && (a.rows & 2)) sweep_band(&out, &factors, &band, row, 2, dtype);
        if (a.rows & 1) sweep_band(&out, &factors, &band, a.rows - 1, 1, dtype);
    }
}

static void accumulate(const matrix *sums, const matrix *a, const matrix *b) {
    if (b->row_stride == 1 && (b->rows > 1 || b->column_stride != 1)) {
        if (b->dtype == WK_F32) dot_all(*sums, *a, *b, WK_F32);
        else if (b->dtype == WK_BF16) dot_all(*sums, *a, *b, WK_BF16);
        else dot_all(*sums, *a, *b, WK_F16);
    } else {
        if (b->dtype == WK_F32) sweep_all(*sums, *a, *b, WK_F32);
        else if (b->dtype == WK_BF16) sweep_all(*sums, *a, *b, WK_BF16);
        else sweep_all(*sums, *a, *b, WK_F16);
    }
}

const stream_kernel ISA_NAME(stream_f32) = {accumulate};
