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
    enum { AHEAD = 256 };
    int64_t size = how == PACK_F32 ? 4 : 2;
    vector square[LANES];
    UNROLLED for (int j = 0; j < LANES; j++) {
        square[j] = vector_fill(0);
        if (j >= columns) continue;
        const char *column = from + j * pitch;
        __builtin_prefetch(column + AHEAD);
        if (how == PACK_F16) square[j] = vector_widen_first(column, WK_F16, depth);
        else square[j] = depth * size == VECTOR_BYTES ? vector_load(column) : vector_load_bytes(column, depth * size);
    }
    vector_transpose(square);
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i * packed_per_lane(how) >= depth) continue;
        if (how != PACK_BF16) {
            vector_store(to + i * stride, square[i]);
            continue;
        }
        vector_store(to + 2 * i * stride, (vector)((vector_bits)square[i] << 16));
        if (2 * i + 1 < depth) vector_store(to + (2 * i + 1) * stride, (vector)((vector_bits)square[i] & 0xffff0000));
    }
}

/* For a row stride of 1, which is how a weight (out, in) arrives. */
SPECIALIZED void pack_by_transposing(float *to, int64_t stride, matrix from, packing how) {
    int64_t size = how == PACK_F32 ? 4 : 2, pitch = from.column_stride * size, full = LANES * packed_per_lane(how);
    for (int64_t j = 0; j < from.columns; j += LANES) {
        for (int64_t i = 0; i < from.rows; i += full) {
            float *target = to + (how == PACK_BF16_PAIRS ? i / 2 : i) * stride + j;
            const char *source = (const char *)from.data + j * pitch + i * size;
            int64_t columns = from.columns - j, depth = from.rows - i;
            if (columns >= LANES && depth >= full) pack_square(target, stride, source, pitch, LANES, full, how);
            else pack_square(target, stride, source, pitch, columns, smaller(depth, full), how);
        }
    }
}
