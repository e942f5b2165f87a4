/* The ways to pack an operand that the product kernels share; see product_kernel.pack. */
#pragma once
#include "backend/cpu/matrix.h"
#include "vector.h"

/* For any dtype and strides, where a word is one element of `dtype`. */
static inline void pack_by_converting(void *to, int64_t stride, const matrix *from, wk_dtype dtype) {
    matrix padded = matrix_at(to, dtype, from->rows, round_up(from->columns, VECTOR_BYTES / dtype_size(dtype)), stride);
    if (padded.columns > from->columns) matrix_clear(&padded);
    padded.columns = from->columns;
    matrix_convert(&padded, from);
}

/* Hides where a pointer came from. Otherwise the compiler keeps one for each row, and spills them all. */
static inline void *opaque(const void *pointer) {
    __asm__("" : "+r"(pointer));
    return (void *)pointer;
}

/* What becomes of the elements of a column. */
typedef enum {
    PACK_F32,
    PACK_F16,        /* widened as they are loaded */
    PACK_BF16,       /* transposed in pairs, which halves the shuffles, and then widened */
    PACK_BF16_PAIRS, /* transposed in pairs, and left so */
} packing;

SPECIALIZED int64_t packed_per_lane(packing how) { return how == PACK_BF16 || how == PACK_BF16_PAIRS ? 2 : 1; }

/* Transposes up to LANES columns, `pitch` bytes apart, of up to one vector's depth. */
SPECIALIZED void pack_square(float *to, int64_t stride, const char *from, int64_t pitch, int64_t columns, int64_t depth,
                             packing how) {
    int64_t bytes = depth * (how == PACK_F32 ? 4 : 2);
    vector square[LANES];
    UNROLLED for (int j = 0; j < LANES; j++) {
        square[j] = vector_fill(0);
        if (j >= columns) continue;
        if (how == PACK_F16) square[j] = vector_widen_first(from, WK_F16, depth);
        else square[j] = bytes == VECTOR_BYTES ? vector_load(from) : vector_load_bytes(from, bytes);
        from = opaque(from + pitch);
    }
    vector_transpose(square);
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i * packed_per_lane(how) >= depth) continue;
        vector_store(to, how == PACK_BF16 ? (vector)((vector_bits)square[i] << 16) : square[i]);
        to = opaque(to + stride);
        if (how != PACK_BF16 || 2 * i + 1 >= depth) continue;
        vector_store(to, (vector)((vector_bits)square[i] & 0xffff0000));
        to = opaque(to + stride);
    }
}

/* For a row stride of 1, which is how a weight (out, in) arrives. */
SPECIALIZED void pack_by_transposing(float *to, int64_t stride, matrix from, packing how) {
    int64_t size = how == PACK_F32 ? 4 : 2, pitch = from.column_stride * size, full = LANES * packed_per_lane(how);
    for (int64_t j = 0; j < from.columns; j += LANES) {
        /* Memory is much faster in the order of its addresses than in the order of the squares. */
        for (int64_t column = j; column < smaller(j + LANES, from.columns); column++)
            for (int64_t at = 0; at < from.rows * size; at += CACHE_LINE)
                __builtin_prefetch((const char *)from.data + column * pitch + at);
        for (int64_t i = 0; i < from.rows; i += full) {
            float *target = to + (how == PACK_BF16_PAIRS ? i / 2 : i) * stride + j;
            const char *source = (const char *)from.data + j * pitch + i * size;
            int64_t columns = from.columns - j, depth = from.rows - i;
            if (columns >= LANES && depth >= full) pack_square(target, stride, source, pitch, LANES, full, how);
            else pack_square(target, stride, source, pitch, columns, smaller(depth, full), how);
        }
    }
}
