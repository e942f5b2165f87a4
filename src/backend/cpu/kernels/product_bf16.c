/* Products of two bf16 operands with AVX512-BF16, whose one instruction multiplies two pairs and adds both to an f32
 * sum. It takes subnormal numbers as zero. */
#include "product_pack.h"

#ifdef __AVX512F__
#define TILE_TARGET __attribute__((target("avx512bf16")))
#define CHAIN_STEPS 512 /* the operands have 16 bits fewer than the sums */

typedef int32_t word;
typedef vector words;

TILE_TARGET static inline words multiply_add(word a, words b, words sums) {
    return _mm512_dpbf16_ps(sums, (__m512bh)b, (__m512bh)_mm512_set1_epi32(a));
}

#include "product_tile.h"

/* Up to LANES elements of a row, each in the high half of its lane. */
static inline vector_bits load_high_halves(const uint16_t *row, int64_t stride, int64_t count) {
    if (stride == 1) return (vector_bits)vector_widen_first(row, WK_BF16, count);
    vector_bits lanes = {0};
    for (int64_t j = 0; j < smaller(count, LANES); j++) lanes[j] = (uint32_t)row[j * stride] << 16;
    return lanes;
}

/* Two whole vectors of pairs, from two rows with a column stride of 1. */
static inline void interleave(float *to, const uint16_t *even, const uint16_t *odd) {
    const __m512i quarters = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7); /* unpacking works within each 128 bits */
    __m512i a = _mm512_permutexvar_epi64(quarters, _mm512_loadu_si512(even));
    __m512i b = _mm512_permutexvar_epi64(quarters, _mm512_loadu_si512(odd));
    _mm512_storeu_si512(to, _mm512_unpacklo_epi16(a, b));
    _mm512_storeu_si512(to + LANES, _mm512_unpackhi_epi16(a, b));
}

static void pack_by_interleaving(float *to, int64_t stride, matrix from) {
    for (int64_t i = 0; i < from.rows; i += 2) {
        const uint16_t *row = (const uint16_t *)from.data + i * from.row_stride;
        int64_t j = 0, whole = from.column_stride == 1 && i + 1 < from.rows ? from.columns - 2 * LANES : -1;
        for (; j <= whole; j += 2 * LANES) interleave(to + i / 2 * stride + j, row + j, row + from.row_stride + j);
        for (; j < from.columns; j += LANES) {
            const uint16_t *even = row + j * from.column_stride;
            vector_bits pairs = load_high_halves(even, from.column_stride, from.columns - j) >> 16;
            if (i + 1 < from.rows)
                pairs |= load_high_halves(even + from.row_stride, from.column_stride, from.columns - j);
            vector_store(to + i / 2 * stride + j, (vector)pairs);
        }
    }
}

static void pack(void *to, int64_t stride, const matrix *from) {
    if (from->row_stride == 1) pack_by_transposing(to, stride, *from, PACK_BF16_PAIRS);
    else pack_by_interleaving(to, stride, *from);
}

const product_kernel product_bf16_avx512 = {WK_BF16,       WK_F32,    2,    WORD_LANES,
                                            PANEL_COLUMNS, TILE_ROWS, pack, multiply_panels};
#endif
