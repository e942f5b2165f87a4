/* The way back from vector_widen. */
#pragma once
#include "backend/cpu/narrow.h"
#include "vector.h"

/* The upper half of each lane is its value rounded to bf16. */
static inline vector_bits bf16_on_top(vector v) {
    vector_bits bits = (vector_bits)v, nan = (vector_bits)(v != v); /* NOLINT(misc-redundant-expression) */
    return (nan & 0x7fc00000) | (~nan & (bits + 0x7fff + (bits >> 16 & 1)));
}

/* Rounds a vector to LANES elements of bf16 or f16. */
SPECIALIZED void vector_narrow(uint16_t *to, wk_dtype dtype, vector v) {
    if (dtype == WK_BF16) {
        typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));
        halves rounded = __builtin_convertvector(bf16_on_top(v) >> 16, halves);
        memcpy(to, &rounded, sizeof rounded);
        return;
    }
#if defined(__AVX512F__)
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__)
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
#else
    for (int i = 0; i < LANES; i++) to[i] = f16_of_f32(v[i]);
#endif
}
