/* Turns each formula into a loop. The file that includes this one defines the compute type (`real` with REAL_BITS, or
 * `integer` with INTEGER_SIGNED), and TABLE as the name of its table of loops.
 *
 * With STORED, the loops are of that narrower integer type, and are only those of the commonest formulas. HELD(x) then
 * turns a value into what the dtype holds. */
#pragma once
#include "backend/cpu/map_kernels.h"
#include "backend/cpu/scalar.h"

#ifdef REAL_BITS
#include "series.h"
#include <tgmath.h>
#if REAL_BITS == 32
#define multiply_add multiply_add_f32
#else
#define multiply_add multiply_add_f64
#endif
#if REAL_BITS == 64 && HAS_SERIES
#undef exp
#undef expm1
#undef tanh
#undef log
#undef log1p
#define exp(x) series_exp(x)
#define expm1(x) series_expm1(x)
#define tanh(x) series_tanh(x)
#define log(x) series_log(x)
#define log1p(x) series_log1p(x)
#endif
#include "backend/formulas/real.h"
typedef real value;
#define PARAMETER(index) ((value)parameters[index].real)
#define FOR_REAL(...) __VA_ARGS__
#define FOR_INTEGER(...)
#else
#include "backend/formulas/integer.h"
typedef integer value;
#define PARAMETER(index) ((value)parameters[index].integer)
#define FOR_REAL(...)
#define FOR_INTEGER(...) __VA_ARGS__
#endif

#ifdef STORED
typedef STORED stored;
#define IN_RANGE(formula, first, last) ((formula) >= FORMULA_##first && (formula) <= FORMULA_##last)
#define IS_COMMON(f)                                                                                                   \
    ((f) == FORMULA_add || (f) == FORMULA_sub || (f) == FORMULA_mul || (f) == FORMULA_neg ||                           \
     IN_RANGE(f, maximum, clamp) || IN_RANGE(f, eq, ge) || IN_RANGE(f, logical_not, bitwise_xor))
/* The portable kernels do without, for the library's size. */
#if defined(__AVX2__) || defined(WICK_NEON)
#define IS_OFFERED IS_COMMON
#else
#define IS_OFFERED(formula) false
#endif
#else
typedef value stored;
#define HELD(x) (x)
#define IS_OFFERED(formula) true
#endif

static inline bool has_zero(const stored *values, int64_t count) {
    int found = 0;
    for (int64_t i = 0; i < count; i++) found |= values[i] == 0;
    return found;
}

/* clang-format off */
#define LOOP(function, arity, result_type, divides, expression)                                                        \
    __attribute__((unused))                                                                                            \
    static bool function(void *out, const void *const *inputs, const parameter *parameters, int64_t count) {           \
        const stored *first = inputs[0], *second = inputs[(arity) > 1], *third = inputs[(arity) - 1];                  \
        const value p = PARAMETER(0), q = PARAMETER(1), r = PARAMETER(2);                                              \
        if ((divides) && has_zero(second, count)) return false;                                                        \
        _Pragma("omp simd")                                                                                            \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            const value a = HELD(first[i]), b = HELD(second[i]), c = HELD(third[i]);                                   \
            (void)b, (void)c, (void)p, (void)q, (void)r;                                                               \
            ((result_type *)out)[i] = (result_type)HELD(expression);                                                   \
        }                                                                                                              \
        return true;                                                                                                   \
    }
/* clang-format on */

#define ANY(name, arity, expression) LOOP(loop_##name, arity, stored, false, expression)
#define PREDICATE(name, arity, expression) LOOP(loop_##name, arity, uint8_t, false, expression)
#define REAL(name, arity, expression) FOR_REAL(ANY(name, arity, expression))
#define INTEGER(name, arity, expression) FOR_INTEGER(ANY(name, arity, expression))
#define BOTH(name, arity, for_floats, for_integers) REAL(name, arity, for_floats) INTEGER(name, arity, for_integers)
#define DIVISION(name, arity, for_floats, for_integers)                                                                \
    REAL(name, arity, for_floats) FOR_INTEGER(LOOP(loop_##name, arity, stored, true, for_integers))
#include "backend/formulas/all.def"

const map_kernels ISA_NAME(TABLE) = {{
#define ANY(name, ...) [FORMULA_##name] = IS_OFFERED(FORMULA_##name) ? loop_##name : NULL,
#define REAL(name, ...) FOR_REAL(ANY(name, 0))
#define INTEGER(name, ...) FOR_INTEGER(ANY(name, 0))
#define BOTH ANY
#define DIVISION ANY
#define PREDICATE ANY
#include "backend/formulas/all.def" /* NOLINT(readability-duplicate-include): a list, read once for each use */
}};
