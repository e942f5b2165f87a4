/* Conversions of contiguous runs between dtypes. */
#include "backend/cpu/map_kernels.h"
#include "halves.h"
#include <math.h>

/* clang-format off */
#define CONVERSION(name, from_type, to_type, expression)                                                               \
    static void name(void *to, const void *from, int64_t count) {                                                      \
        _Pragma("omp simd")                                                                                            \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            const from_type x = ((const from_type *)from)[i];                                                          \
            ((to_type *)to)[i] = (to_type)(expression);                                                                \
        }                                                                                                              \
    }

/* Only a value in range reaches C's cast. As a float, the highest integer is exact or rounds up to a power of two. */
#define SATURATED(float_type, type, lowest, highest)                                                                   \
    (x >= (float_type)(highest) ? (type)(highest) : x > (float_type)(lowest) ? (type)x : x == x ? (type)(lowest) : 0)

#define INTEGERS(X)                                                                                                    \
    X(U8, uint8_t, 0, UINT8_MAX) X(U16, uint16_t, 0, UINT16_MAX) X(U32, uint32_t, 0, UINT32_MAX)                       \
    X(U64, uint64_t, 0, UINT64_MAX) X(I8, int8_t, INT8_MIN, INT8_MAX) X(I16, int16_t, INT16_MIN, INT16_MAX)            \
    X(I32, int32_t, INT32_MIN, INT32_MAX) X(I64, int64_t, INT64_MIN, INT64_MAX)

#define INTEGER_CONVERSIONS(dtype, type, lowest, highest)                                                              \
    CONVERSION(dtype##_to_F32, type, float, x)                                                                         \
    CONVERSION(dtype##_to_I64, type, int64_t, x)                                                                       \
    CONVERSION(any_F32_to_##dtype, float, type, SATURATED(float, type, lowest, highest))                                   \
    CONVERSION(F64_to_##dtype, double, type, SATURATED(double, type, lowest, highest))
INTEGERS(INTEGER_CONVERSIONS)

CONVERSION(I64_to_U8, int64_t, uint8_t, x)
CONVERSION(I64_to_U16, int64_t, uint16_t, x)
CONVERSION(I64_to_U32, int64_t, uint32_t, x)
CONVERSION(I64_to_F64, int64_t, double, x)
CONVERSION(U64_to_F64, uint64_t, double, x)
CONVERSION(F32_to_F64, float, double, x)
CONVERSION(F64_to_F32, double, float, x)

CONVERSION(BOOL_to_F32, uint8_t, float, x != 0)
CONVERSION(BOOL_to_I64, uint8_t, int64_t, x != 0)
CONVERSION(any_F32_to_BOOL, float, uint8_t, x != 0)
CONVERSION(F64_to_BOOL, double, uint8_t, x != 0)
CONVERSION(I64_to_BOOL, int64_t, uint8_t, x != 0)

CONVERSION(BF16_to_F32, uint16_t, float, f32_of_bf16(x))
CONVERSION(F32_to_BF16, float, uint16_t, bf16_of_f32(x))
CONVERSION(F8E4M3_to_F32, uint8_t, float, f32_of_f8e4m3(x))
CONVERSION(F32_to_F8E4M3, float, uint8_t, f8e4m3_of_f32(x))
CONVERSION(F8E5M2_to_F32, uint8_t, float, f32_of_f8e5m2(x))
CONVERSION(F32_to_F8E5M2, float, uint8_t, f8e5m2_of_f32(x))
/* clang-format on */

/* AVX2 converts no vector to 64 bits, but most values need only 32. */
static void F32_to_I64(void *to, const void *from, int64_t count) {
    enum { BLOCK = 256 };
    for (int64_t start = 0; start < count; start += BLOCK) {
        const float *in = (const float *)from + start;
        int64_t *out = (int64_t *)to + start, length = smaller(BLOCK, count - start);
        int small = 1;
        for (int64_t i = 0; i < length; i++) small &= fabsf(in[i]) < 0x1p31F;
        if (small)
            for (int64_t i = 0; i < length; i++) out[i] = (int32_t)in[i];
        else any_F32_to_I64(out, in, length);
    }
}

/* x86 gives the lowest integer for whatever it cannot convert, and only then is there anything to saturate. */
static void F32_to_I32(void *to, const void *from, int64_t count) {
    int64_t done = 0;
#ifdef __AVX2__
    __m256i least = _mm256_setzero_si256();
    _Pragma("GCC unroll 4") for (; done + 8 <= count; done += 8) {
        __m256i whole = _mm256_cvttps_epi32(_mm256_loadu_ps((const float *)from + done));
        _mm256_storeu_si256((__m256i *)((int32_t *)to + done), whole);
        least = _mm256_min_epi32(least, whole);
    }
    if (_mm256_movemask_epi8(_mm256_cmpeq_epi32(least, _mm256_set1_epi32(INT32_MIN)))) done = 0;
#endif
    any_F32_to_I32((int32_t *)to + done, (const float *)from + done, count - done);
}

#ifdef __F16C__
static void F16_to_F32(void *to, const void *from, int64_t count) {
    const uint16_t *in = from;
    float *out = to;
    int64_t i = 0;
    _Pragma("GCC unroll 4") for (; i + LANES <= count; i += LANES) vector_store(out + i, vector_load_f16(in + i));
    for (; i < count; i++) out[i] = _cvtsh_ss(in[i]);
}

static void F32_to_F16(void *to, const void *from, int64_t count) {
    const float *in = from;
    uint16_t *out = to;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) vector_narrow(out + i, WK_F16, vector_load(in + i));
    for (; i < count; i++)
        out[i] = (uint16_t)_mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set_ss(in[i]), _MM_FROUND_TO_NEAREST_INT));
}
#else
CONVERSION(F16_to_F32, uint16_t, float, f32_of_f16(x))
CONVERSION(F32_to_F16, float, uint16_t, f16_of_f32(x))
#endif

/* clang-format off */
#define PAIR(from, to) [WK_##from][WK_##to] = from##_to_##to,
#define BOTH_WAYS(first, second) PAIR(first, second) PAIR(second, first)
#define INTEGER_PAIRS(dtype, ...)                                                                                      \
    [WK_F32][WK_##dtype] = WK_##dtype == WK_I64 ? F32_to_I64 : WK_##dtype == WK_I32 ? F32_to_I32 : any_F32_to_##dtype, \
    PAIR(dtype, F32) PAIR(dtype, I64) PAIR(F64, dtype)

const convert_kernels ISA_NAME(conversions) = {{
    INTEGERS(INTEGER_PAIRS)
    INTEGER_PAIRS(BOOL, 0)
    PAIR(I64, BOOL) PAIR(I64, U8) PAIR(I64, U16) PAIR(I64, U32) PAIR(I64, F64) PAIR(U64, F64)
    BOTH_WAYS(F32, F64) BOTH_WAYS(F32, BF16) BOTH_WAYS(F32, F16) BOTH_WAYS(F32, F8E4M3) BOTH_WAYS(F32, F8E5M2)
    /* Wrapping keeps the same bits whatever the sign. */
    [WK_I64][WK_I8] = I64_to_U8,
    [WK_I64][WK_I16] = I64_to_U16,
    [WK_I64][WK_I32] = I64_to_U32,
    [WK_I64][WK_U64] = I64_to_I64,
}};
/* clang-format on */
