/* Arithmetic on bf16 and f16, which is so cheap that it shows unless they are converted in registers. */
#include "backend/cpu/map_kernels.h"
#include "halves.h"

SPECIALIZED vector apply(int formula, vector a, vector b, float p) {
    vector_mask is_nan = b != b; /* NOLINT(misc-redundant-expression) */
    if (formula == FORMULA_maximum) return vector_choose(is_nan, b, vector_max(b, a));
    if (formula == FORMULA_minimum) return vector_choose(is_nan | (b < a), b, a);
    return formula == FORMULA_add   ? a + b
           : formula == FORMULA_sub ? a - b
           : formula == FORMULA_mul ? a * b
           : formula == FORMULA_div ? a / b
                                    : a * p;
}

SPECIALIZED bool sweep(int formula, wk_dtype dtype, uint16_t *out, const void *const *inputs, float p, int64_t count) {
    const uint16_t *a = inputs[0], *b = inputs[formula != FORMULA_scale];
    int64_t i = 0;
    /* The even and the odd elements of bf16 each make a vector with no shuffle. */
    for (; dtype == WK_BF16 && i + 2 * LANES <= count; i += 2 * LANES) {
        vector_bits x = (vector_bits)vector_load(a + i), y = (vector_bits)vector_load(b + i);
        vector low = apply(formula, (vector)(x << 16), (vector)(y << 16), p);
        vector high = apply(formula, (vector)(x & 0xffff0000), (vector)(y & 0xffff0000), p);
        vector_store(out + i, (vector)(bf16_on_top(low) >> 16 | (bf16_on_top(high) & 0xffff0000)));
    }
    for (; i + LANES <= count; i += LANES)
        vector_narrow(out + i, dtype, apply(formula, vector_widen(a + i, dtype), vector_widen(b + i, dtype), p));
    if (i == count) return true;
    uint16_t last[LANES];
    vector x = vector_widen_first(a + i, dtype, count - i), y = vector_widen_first(b + i, dtype, count - i);
    vector_narrow(last, dtype, apply(formula, x, y, p));
    memcpy(out + i, last, (size_t)(count - i) * sizeof *out);
    return true;
}

#define FORMULAS(X, dtype)                                                                                             \
    X(dtype, add) X(dtype, sub) X(dtype, mul) X(dtype, div) X(dtype, scale) X(dtype, maximum) X(dtype, minimum)
#define ENTRY(dtype, name) [FORMULA_##name] = name##_##dtype,
#define LOOP(dtype, name)                                                                                              \
    static bool name##_##dtype(void *out, const void *const *inputs, const parameter *parameters, int64_t count) {     \
        return sweep(FORMULA_##name, WK_##dtype, out, inputs, (float)parameters[0].real, count);                       \
    }

FORMULAS(LOOP, BF16)
FORMULAS(LOOP, F16)

const map_kernels ISA_NAME(map_bf16) = {{FORMULAS(ENTRY, BF16)}}, ISA_NAME(map_f16) = {{FORMULAS(ENTRY, F16)}};
