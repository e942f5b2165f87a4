/* Products of f64. */
#include "product_pack.h"

typedef double word;
typedef doubles words;

/* Subtracting zero spreads a number over the lanes and changes nothing, not even -0. */
static inline words multiply_add(word a, words b, words sums) { return doubles_fma(a - (words){0}, b, sums); }

#include "product_tile.h"

static void pack(void *to, int64_t stride, const matrix *from) {
    const matrix m = *from;
    for (int64_t i = 0; i < m.rows; i++) {
        const double *source = (const double *)m.data + i * m.row_stride;
        double *target = (double *)to + i * stride;
        int64_t j = 0;
        if (m.column_stride == 1)
            for (; j + WORD_LANES <= m.columns; j += WORD_LANES) vector_store(target + j, vector_load(source + j));
        if (m.columns % WORD_LANES) vector_store(target + m.columns / WORD_LANES * WORD_LANES, vector_fill(0));
        for (; j < m.columns; j++) target[j] = source[j * m.column_stride];
    }
}

const product_kernel ISA_NAME(product_f64) = {WK_F64,        WK_F64,    1,    WORD_LANES,
                                              PANEL_COLUMNS, TILE_ROWS, pack, multiply_panels};
