/* Rounding groups of 32 floats, LANES groups at a time, so that what is worked out once for each is a vector too. */
#pragma once
#include "backend/cpu/block_kernels.h"
#include "backend/cpu/narrow.h"
#include "vector.h"

static inline vector_mask larger_integers(vector_mask a, vector_mask b) {
    return (vector_mask)vector_choose(a > b, (vector)a, (vector)b);
}

/* Lane g is the largest, as signed integers, of (the bits of group g & keep) ^ flip; it is 0 from `count` on. Floats
 * that are not negative have the order of their bits, in which a NaN is the largest. */
static inline vector_mask largest_bits(const float *from, int64_t count, uint32_t keep, uint32_t flip) {
    vector each[LANES];
    for (int64_t g = count; g < LANES; g++) each[g] = vector_fill(0);
    ROLLED for (int64_t g = 0; g < count; g++, from += GROUP_LENGTH) {
        vector_mask most = (vector_mask)(((vector_bits)vector_load(from) & keep) ^ flip);
        UNROLLED for (int i = LANES; i < GROUP_LENGTH; i += LANES) {
            most = larger_integers(most, (vector_mask)(((vector_bits)vector_load(from + i) & keep) ^ flip));
        }
        each[g] = (vector)most;
    }
    vector_transpose(each);
    vector_mask most = (vector_mask)each[0];
    UNROLLED for (int i = 1; i < LANES; i++) most = larger_integers(most, (vector_mask)each[i]);
    return most;
}

static inline vector largest_magnitudes(const float *from, int64_t count) {
    return (vector)largest_bits(from, count, ~F32_SIGN, 0);
}

/* Stores the lowest byte of each lane. Left to itself, GCC would move one at a time. */
static inline void store_low_bytes(void *to, vector_bits lanes) {
#if defined(__AVX512F__)
    __m512i fours = _mm512_shuffle_epi8((__m512i)lanes, _mm512_set1_epi32(0x0c080400));
    const vector_mask firsts = {0, 4, 8, 12};
    __m128i bytes = _mm512_castsi512_si128(_mm512_permutexvar_epi32((__m512i)firsts, fours));
#elif defined(__AVX2__)
    __m256i fours = _mm256_shuffle_epi8((__m256i)lanes, _mm256_set1_epi32(0x0c080400));
    __m128i bytes = _mm_unpacklo_epi32(_mm256_castsi256_si128(fours), _mm256_extracti128_si256(fours, 1));
#elif defined(WICK_NEON)
    uint8x8_t bytes = vqtbl1_u8((uint8x16_t)lanes, vcreate_u8(0x0c080400));
#else
    uint8_t bytes[] = {(uint8_t)lanes[0], (uint8_t)lanes[1], (uint8_t)lanes[2], (uint8_t)lanes[3]};
#endif
    memcpy(to, &bytes, LANES);
}
