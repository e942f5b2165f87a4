/* AVX-512 in terms of AVX2, read before each kernel file: SIMDe, and the intrinsics that its 0.7.4 lacks.
 * A kernel that uses another one fails to compile here, with "target specific option mismatch"; add it below. */
#pragma once
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#include <simde/x86/avx512.h>
#include <string.h>

/* From here on the kernels must take this for the real thing, but none may ask the compiler for its instructions. */
#define __AVX512F__ 1
#define target(extensions) target("avx2")

#define SUPPLIED __attribute__((noinline, unused)) static

/* Each of the first `count` elements of `from_type`, converted as C does. */
#define SUPPLY_CONVERSION(name, result, to_type, argument, from_type, count)                                           \
    SUPPLIED result name(argument from) {                                                                              \
        from_type in[count];                                                                                           \
        to_type out[count];                                                                                            \
        result to;                                                                                                     \
        memcpy(in, &from, sizeof in);                                                                                  \
        for (int i = 0; i < (count); i++) out[i] = (to_type)in[i];                                                     \
        memcpy(&to, out, sizeof to);                                                                                   \
        return to;                                                                                                     \
    }
SUPPLY_CONVERSION(supplied_cvtepu16_epi32, __m512i, int32_t, __m256i, uint16_t, 16)
SUPPLY_CONVERSION(supplied_cvtepi16_epi32, __m512i, int32_t, __m256i, int16_t, 16)
SUPPLY_CONVERSION(supplied_cvtepu8_epi32, __m512i, int32_t, __m128i, uint8_t, 16)
SUPPLY_CONVERSION(supplied_cvtepi8_epi32, __m512i, int32_t, __m128i, int8_t, 16)
SUPPLY_CONVERSION(supplied_cvtepi32_ps, __m512, float, __m512i, int32_t, 16)

SUPPLIED __m256 half_of(__m512 v, int which) {
    __m256 half;
    memcpy(&half, (char *)&v + which * sizeof half, sizeof half);
    return half;
}

SUPPLIED __m512 supplied_cvtph_ps(__m256i from) {
    __m256 halves[] = {_mm256_cvtph_ps(_mm256_castsi256_si128(from)),
                       _mm256_cvtph_ps(_mm256_extracti128_si256(from, 1))};
    return simde_mm512_loadu_ps(halves);
}

SUPPLIED __m256i to_nearest_halves(__m512 from) {
    return _mm256_set_m128i(_mm256_cvtps_ph(half_of(from, 1), _MM_FROUND_TO_NEAREST_INT),
                            _mm256_cvtps_ph(half_of(from, 0), _MM_FROUND_TO_NEAREST_INT));
}

/* Both fold the upper half onto the lower, again and again, as the compilers' own do. */
SUPPLIED float supplied_reduce_add_ps(__m512 v) {
    for (int width = 8; width; width /= 2)
        for (int i = 0; i < width; i++) v[i] += v[i + width];
    return v[0];
}

SUPPLIED float supplied_reduce_max_ps(__m512 v) {
    for (int width = 8; width; width /= 2)
        for (int i = 0; i < width; i++) v[i] = v[i + width] > v[i] ? v[i + width] : v[i];
    return v[0];
}

/* Like the instructions, these two touch no memory where the mask is clear. */
SUPPLIED void copy_masked(void *to, const void *from, uint64_t mask, int size) {
    for (int i = 0; i < 64; i++)
        if (mask >> i / size & 1) ((char *)to)[i] = ((const char *)from)[i];
}

SUPPLIED __m512i load_masked(const void *from, uint64_t mask, int size) {
    __m512i v = {0};
    copy_masked(&v, from, mask, size);
    return v;
}

#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepi16_epi32
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepi32_ps
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_extractf32x8_ps
#undef _mm512_reduce_add_ps
#undef _mm512_reduce_max_ps
#undef _mm512_maskz_loadu_epi8
#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_epi8
#undef _mm512_mask_storeu_ps
#undef _mm512_shuffle_f32x4
#define _mm512_cvtepu16_epi32 supplied_cvtepu16_epi32
#define _mm512_cvtepi16_epi32 supplied_cvtepi16_epi32
#define _mm512_cvtepu8_epi32 supplied_cvtepu8_epi32
#define _mm512_cvtepi8_epi32 supplied_cvtepi8_epi32
#define _mm512_cvtepi32_ps supplied_cvtepi32_ps
#define _mm512_cvtph_ps supplied_cvtph_ps
#define _mm512_cvtps_ph(v, rounding) to_nearest_halves(v)
#define _mm512_extractf32x8_ps half_of
#define _mm512_reduce_add_ps supplied_reduce_add_ps
#define _mm512_reduce_max_ps supplied_reduce_max_ps
#define _mm512_maskz_loadu_epi8(mask, from) load_masked(from, mask, 1)
#define _mm512_maskz_loadu_ps(mask, from) (__m512) load_masked(from, mask, 4)
#define _mm512_mask_storeu_epi8(to, mask, v) copy_masked(to, (__m512i[]){v}, mask, 1)
#define _mm512_mask_storeu_ps(to, mask, v) copy_masked(to, (__m512[]){v}, mask, 4)
#define _mm512_shuffle_f32x4 simde_mm512_shuffle_f32x4
