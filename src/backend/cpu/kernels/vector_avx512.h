/* vector.h for AVX-512 (F, BW, DQ and VL). */
#pragma once
#include <immintrin.h>

static inline vector vector_fill(float x) { return _mm512_set1_ps(x); }
static inline vector vector_fma(vector a, vector b, vector c) { return _mm512_fmadd_ps(a, b, c); }
static inline doubles doubles_fma(doubles a, doubles b, doubles c) { return _mm512_fmadd_pd(a, b, c); }
static inline vector vector_max(vector a, vector b) { return _mm512_max_ps(a, b); }
static inline float vector_sum(vector v) { return _mm512_reduce_add_ps(v); }
static inline float vector_highest(vector v) { return _mm512_reduce_max_ps(v); }

static inline four_floats vector_sum_each(vector a, vector b, vector c, vector d) {
    vector ab = _mm512_unpacklo_ps(a, b) + _mm512_unpackhi_ps(a, b);
    vector cd = _mm512_unpacklo_ps(c, d) + _mm512_unpackhi_ps(c, d);
    vector all = _mm512_shuffle_ps(ab, cd, 0x44) + _mm512_shuffle_ps(ab, cd, 0xee);
    __m256 half = _mm512_castps512_ps256(all) + _mm512_extractf32x8_ps(all, 1);
    return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
}

static inline vector vector_load_bf16(const void *from) {
    return (vector)_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from)), 16);
}

static inline vector vector_load_f16(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }

static inline vector vector_load_bytes(const void *from, int64_t bytes) {
    return (vector)_mm512_maskz_loadu_epi8(UINT64_MAX >> (64 - bytes), from);
}

static inline void vector_store_bytes(void *to, vector v, int64_t bytes) {
    _mm512_mask_storeu_epi8(to, UINT64_MAX >> (64 - bytes), (__m512i)v);
}

/* First each 4 x 4 block within the 128-bit quarters, then the blocks among themselves. */
SPECIALIZED void vector_transpose(vector rows[16]) {
    UNROLLED for (int i = 0; i < 16; i += 4) {
        vector a = _mm512_unpacklo_ps(rows[i], rows[i + 1]), b = _mm512_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vector c = _mm512_unpackhi_ps(rows[i], rows[i + 1]), d = _mm512_unpackhi_ps(rows[i + 2], rows[i + 3]);
        rows[i] = _mm512_shuffle_ps(a, b, 0x44);
        rows[i + 1] = _mm512_shuffle_ps(a, b, 0xee);
        rows[i + 2] = _mm512_shuffle_ps(c, d, 0x44);
        rows[i + 3] = _mm512_shuffle_ps(c, d, 0xee);
    }
    UNROLLED for (int i = 0; i < 4; i++) {
        vector a = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0x44);
        vector b = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0x44);
        vector c = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0xee);
        vector d = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0xee);
        rows[i] = _mm512_shuffle_f32x4(a, b, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(a, b, 0xdd);
        rows[i + 8] = _mm512_shuffle_f32x4(c, d, 0x88);
        rows[i + 12] = _mm512_shuffle_f32x4(c, d, 0xdd);
    }
}
