/* Vector loops for formulas that call the math library, divide integers or multiply bytes. One for floats gives NaN for
 * the rare arguments that it cannot take, and the formula's own loop then computes those elements. */
#include "backend/cpu/map_kernels.h"
#include "series.h"

/* No instruction multiplies bytes. Their even and odd ones go in 16 bits with no shuffle, whatever their sign. */
static bool multiply_bytes(void *out, const void *const *inputs, const parameter *parameters, int64_t count) {
    typedef uint16_t pairs __attribute__((vector_size(VECTOR_BYTES)));
    (void)parameters;
    const uint8_t *first = inputs[0], *second = inputs[1];
    int64_t i = 0;
    _Pragma("GCC unroll 4") for (; i + VECTOR_BYTES <= count; i += VECTOR_BYTES) {
        pairs a = (pairs)vector_load(first + i), b = (pairs)vector_load(second + i);
        vector_store((uint8_t *)out + i, (vector)((a * b & 0xff) | (a >> 8) * (b & 0xff00)));
    }
    ROLLED for (; i < count; i++)((uint8_t *)out)[i] = (uint8_t)(first[i] * second[i]);
    return true;
}

const map_kernels ISA_NAME(map_quick_bytes) = {{[FORMULA_mul] = multiply_bytes}};

#if HAS_SERIES
#include "quick_functions.h"

/* Exact, for quotients under `limit`: the rounded quotient is at most 1 too large, and what it leaves is a float. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type */
#define DIVISIONS(real, limit)                                                                                         \
    FORMULA_FUNCTION real excess_##real(real x, real y) {                                                              \
        real quotient = trunc(fabs(x) / fabs(y));                                                                      \
        return quotient < (limit) ? fma(-quotient, fabs(y), fabs(x)) : NAN;                                            \
    }                                                                                                                  \
    FORMULA_FUNCTION real fmod_##real(real x, real y) {                                                                \
        real rest = excess_##real(x, y);                                                                               \
        return copysign(rest < 0 ? rest + fabs(y) : rest, x);                                                          \
    }                                                                                                                  \
    FORMULA_FUNCTION real remainder_##real(real x, real y) {                                                           \
        real rest = fmod_##real(x, y);                                                                                 \
        return rest * copysign((real)1, y) < 0 ? rest + y : rest;                                                      \
    }                                                                                                                  \
    FORMULA_FUNCTION real floor_divide_##real(real x, real y) {                                                        \
        real rest = excess_##real(x, y), quotient = trunc(x / y), sign = copysign((real)1, quotient);                  \
        return rest * sign < 0 ? quotient - 1 : rest == rest ? quotient : rest;                                        \
    }
DIVISIONS(float, 0x1p22F)
DIVISIONS(double, 0x1p51)

enum { CHUNK = 1024 };

/* `results` are the loop's for the elements from `first`. */
static void mend(map_kernel *own, void *results, const void *const *inputs, int arity, int64_t first, int64_t count,
                 int64_t size) {
    const parameter none[MAP_PARAMETERS] = {{0}};
    for (int64_t i = 0; i < count; i++) {
        const void *at[] = {(const char *)inputs[0] + (first + i) * size,
                            (const char *)inputs[arity - 1] + (first + i) * size};
        if (size == 4 ? isnan(((float *)results)[i]) : isnan(((double *)results)[i]))
            own((char *)results + i * size, at, none, 1);
    }
}

/* clang-format off */
#define QUICK(real, table, name, arity, expression)                                                                    \
    static bool table##_##name(void *out, const void *const *inputs, const parameter *parameters, int64_t count) {     \
        (void)parameters;                                                                                              \
        const real *first = inputs[0], *second = inputs[(arity) - 1];                                                  \
        for (int64_t start = 0; start < count; start += CHUNK) {                                                       \
            _Alignas(64) real spare[CHUNK]; /* an operand must outlast the mending */                                  \
            real *results = out == first || out == second ? spare : (real *)out + start;                               \
            int64_t length = smaller(CHUNK, count - start);                                                            \
            _Pragma("omp simd")                                                                                        \
            for (int64_t i = 0; i < length; i++) {                                                                     \
                const real a = first[start + i], b = second[start + i];                                                \
                (void)b;                                                                                               \
                results[i] = (real)(expression);                                                                       \
            }                                                                                                          \
            int doubtful = 0;                                                                                          \
            for (int64_t i = 0; i < length; i++) doubtful |= results[i] != results[i];                                 \
            map_kernel *own = ISA_NAME(table).formulas[FORMULA_##name];                                                \
            if (doubtful) mend(own, results, inputs, arity, start, length, sizeof(real));                              \
            if (results == spare) memcpy((real *)out + start, spare, (size_t)length * sizeof(real));                   \
        }                                                                                                              \
        return true;                                                                                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define IN_F32(X)                                                                                                      \
    X(float, map_f32, exp2, 1, quick_exp2(a))                                                                          \
    X(float, map_f32, sinh, 1, quick_sinh(a))                                                                          \
    X(float, map_f32, cosh, 1, quick_cosh(a))                                                                          \
    X(float, map_f32, log2, 1, quick_log(a, 1))                                                                        \
    X(float, map_f32, log10, 1, quick_log(a, M_LN2 * M_LOG10E))                                                        \
    X(float, map_f32, pow, 2, quick_pow(a, b))                                                                         \
    X(float, map_f32, hypot, 2, sqrt(fma((double)a, a, (double)b * b)))                                                \
    X(float, map_f32, erfc, 1, quick_erfc(a))                                                                          \
    X(float, map_f32, sin, 1, quick_sine(a, 0))                                                                        \
    X(float, map_f32, cos, 1, quick_sine(a, 0.5))                                                                      \
    X(float, map_f32, tan, 1, quick_tan(a))                                                                            \
    X(float, map_f32, asin, 1, quick_asin(a))                                                                          \
    X(float, map_f32, acos, 1, quick_acos(a))                                                                          \
    X(float, map_f32, atan, 1, series_atan2(a, 1))                                                                     \
    X(float, map_f32, atan2, 2, series_atan2(a, b))                                                                    \
    X(float, map_f32, fmod, 2, fmod_float(a, b))                                                                       \
    X(float, map_f32, remainder, 2, remainder_float(a, b))                                                             \
    X(float, map_f32, floor_divide, 2, floor_divide_float(a, b))

#define IN_F64(X)                                                                                                      \
    X(double, map_f64, erf, 1, quick_erf(a))                                                                           \
    X(double, map_f64, sin, 1, series_direction(a, true).sin)                                                          \
    X(double, map_f64, cos, 1, series_direction(a, true).cos)                                                          \
    X(double, map_f64, fmod, 2, fmod_double(a, b))                                                                     \
    X(double, map_f64, remainder, 2, remainder_double(a, b))                                                           \
    X(double, map_f64, floor_divide, 2, floor_divide_double(a, b))

/* A quotient of 32-bit integers is exact enough in f64, where it vectorizes. Only the lowest over -1 leaves the range,
 * and wraps. */
#define DIVISION_I32(name, rounded, gives_rest)                                                                        \
    static bool i32_##name(void *out, const void *const *inputs, const parameter *parameters, int64_t count) {         \
        (void)parameters;                                                                                              \
        const int32_t *first = inputs[0], *second = inputs[1];                                                         \
        int zeros = 0;                                                                                                 \
        for (int64_t i = 0; i < count; i++) zeros |= second[i] == 0;                                                   \
        if (zeros) return false;                                                                                       \
        _Pragma("omp simd")                                                                                            \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            double a = first[i], b = second[i], whole = rounded(a / b);                                                \
            ((int32_t *)out)[i] = (int32_t)((gives_rest) ? fma(-whole, b, a) : whole < 0x1p31 ? whole : -whole);       \
        }                                                                                                              \
        return true;                                                                                                   \
    }

#define IN_I32(X) X(trunc_divide, trunc, false) X(floor_divide, floor, false) X(fmod, trunc, true) X(remainder, floor, true)

IN_I32(DIVISION_I32)
IN_F32(QUICK)
IN_F64(QUICK)

#define ENTRY(real, table, name, ...) [FORMULA_##name] = table##_##name,
const map_kernels ISA_NAME(map_quick_f32) = {{IN_F32(ENTRY)}}, ISA_NAME(map_quick_f64) = {{IN_F64(ENTRY)}};
#define I32_ENTRY(name, ...) [FORMULA_##name] = i32_##name,
const map_kernels ISA_NAME(map_quick_i32) = {{IN_I32(I32_ENTRY)}};
/* clang-format on */
#else
const map_kernels ISA_NAME(map_quick_i32) = {{NULL}};
const map_kernels ISA_NAME(map_quick_f32) = {{NULL}}, ISA_NAME(map_quick_f64) = {{NULL}};
#endif
