/* Products summed in f32, of f32 or any narrower float. */
#include "product_pack.h"

typedef float word;
typedef vector words;

static inline words multiply_add(word a, words b, words sums) { return vector_fma(vector_fill(a), b, sums); }

#include "product_tile.h"

/* For a column stride of 1. */
SPECIALIZED void pack_rows(float *to, int64_t stride, matrix from, wk_dtype dtype) {
    enum { ROWS_AHEAD = 8 };
    int64_t size = widened_size(dtype), pitch = from.row_stride * size;
    for (int64_t i = 0; i < from.rows; i++) {
        const char *row = (const char *)from.data + i * pitch;
        for (int64_t j = 0; j < from.columns; j += LANES) {
            __builtin_prefetch(row + j * size + ROWS_AHEAD * pitch);
            vector_store(to + i * stride + j, vector_widen_first(row + j * size, dtype, from.columns - j));
        }
    }
}

static void pack(void *to, int64_t stride, const matrix *from) {
    if (!can_stream(from)) {
        pack_by_converting(to, stride, from, WK_F32);
    } else if (from->column_stride == 1) {
        if (from->dtype == WK_F32) pack_rows(to, stride, *from, WK_F32);
        else if (from->dtype == WK_BF16) pack_rows(to, stride, *from, WK_BF16);
        else pack_rows(to, stride, *from, WK_F16);
    } else {
        if (from->dtype == WK_F32) pack_by_transposing(to, stride, *from, PACK_F32);
        else if (from->dtype == WK_BF16) pack_by_transposing(to, stride, *from, PACK_BF16);
        else pack_by_transposing(to, stride, *from, PACK_F16);
    }
}

const product_kernel ISA_NAME(product_f32) = {WK_F32,        WK_F32,    1,    WORD_LANES,
                                              PANEL_COLUMNS, TILE_ROWS, pack, multiply_panels};
