/* vector.h for AVX2 with FMA and F16C. */
#pragma once
#include <immintrin.h>

static inline vector vector_fill(float x) { return _mm256_set1_ps(x); }
static inline vector vector_fma(vector a, vector b, vector c) { return _mm256_fmadd_ps(a, b, c); }
static inline doubles doubles_fma(doubles a, doubles b, doubles c) { return _mm256_fmadd_pd(a, b, c); }
static inline vector vector_max(vector a, vector b) { return _mm256_max_ps(a, b); }

static inline float vector_sum(vector v) {
    four_floats half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    return (half[0] + half[2]) + (half[1] + half[3]);
}

static inline float vector_highest(vector v) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

static inline four_floats vector_sum_each(vector a, vector b, vector c, vector d) {
    vector all = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
    return _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1);
}

static inline vector vector_load_bf16(const void *from) {
    return (vector)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(from)), 16);
}

static inline vector vector_load_f16(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }

static inline __m256i first_words(int64_t bytes) {
    return (__m256i)((vector_mask){0, 4, 8, 12, 16, 20, 24, 28} < (int32_t)bytes);
}

static inline vector vector_load_bytes(const void *from, int64_t bytes) {
    if (bytes % 4 == 0) return _mm256_maskload_ps(from, first_words(bytes));
    vector v = {0};
    memcpy(&v, from, (size_t)bytes);
    return v;
}

static inline void vector_store_bytes(void *to, vector v, int64_t bytes) {
    _mm256_maskstore_ps(to, first_words(bytes), v);
}

/* First each 4 x 4 block within the 128-bit halves, then the blocks among themselves. */
SPECIALIZED void vector_transpose(vector rows[8]) {
    UNROLLED for (int i = 0; i < 8; i += 4) {
        vector a = _mm256_unpacklo_ps(rows[i], rows[i + 1]), b = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vector c = _mm256_unpackhi_ps(rows[i], rows[i + 1]), d = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        rows[i] = _mm256_shuffle_ps(a, b, 0x44);
        rows[i + 1] = _mm256_shuffle_ps(a, b, 0xee);
        rows[i + 2] = _mm256_shuffle_ps(c, d, 0x44);
        rows[i + 3] = _mm256_shuffle_ps(c, d, 0xee);
    }
    UNROLLED for (int i = 0; i < 4; i++) {
        vector low = _mm256_permute2f128_ps(rows[i], rows[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(rows[i], rows[i + 4], 0x31);
        rows[i] = low;
    }
}
