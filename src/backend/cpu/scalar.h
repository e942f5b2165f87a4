/* What scalar code on the CPU builds on: the bits of a float, and multiply-add. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

/* Inlined without fail, since a loop that holds a call is not vectorized. */
#define FORMULA_FUNCTION static inline __attribute__((always_inline, unused))

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define HAS_FUSED_MULTIPLY_ADD 1
#else
#define HAS_FUSED_MULTIPLY_ADD 0
#endif

FORMULA_FUNCTION uint32_t bits_of_f32(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

FORMULA_FUNCTION float f32_of_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* x * y + z, fused where the instruction set can. */
FORMULA_FUNCTION float multiply_add_f32(float x, float y, float z) {
    return HAS_FUSED_MULTIPLY_ADD ? fmaf(x, y, z) : x * y + z;
}

FORMULA_FUNCTION double multiply_add_f64(double x, double y, double z) {
    return HAS_FUSED_MULTIPLY_ADD ? fma(x, y, z) : x * y + z;
}
