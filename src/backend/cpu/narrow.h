/* The narrow floats, to and from f32, one value at a time and with no branches. Narrowing rounds to nearest even. */
#pragma once
#include "backend/cpu/scalar.h"

#define F32_SIGN 0x80000000u
#define F32_INFINITY 0x7f800000u

FORMULA_FUNCTION uint32_t shift_to_nearest_even(uint32_t bits, int dropped) {
    return (bits + (1u << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped;
}

/* The code of |x| in a format with this many fraction bits and this exponent bias, if its exponent had no top. */
FORMULA_FUNCTION uint32_t narrow_code(float x, int fraction, uint32_t bias) {
    uint32_t bits = bits_of_f32(x) & ~F32_SIGN;
    uint32_t normal = shift_to_nearest_even(bits - ((127 - bias) << 23), 23 - fraction);
    /* The last bit of this f32 is worth the format's smallest subnormal, so adding it does the rounding. */
    uint32_t anchor = (151 - bias - fraction) << 23;
    uint32_t subnormal = bits_of_f32(f32_of_bits(bits) + f32_of_bits(anchor)) - anchor;
    return bits < (128 - bias) << 23 ? subnormal : normal;
}

/* The bits of the f32 for a finite code without its sign. */
FORMULA_FUNCTION uint32_t widened_code(uint32_t code, int fraction, uint32_t bias) {
    uint32_t normal = (code << (23 - fraction)) + ((127 - bias) << 23);
    uint32_t subnormal = bits_of_f32((float)(int32_t)code * f32_of_bits((128 - bias - fraction) << 23));
    return code >> fraction ? normal : subnormal;
}

FORMULA_FUNCTION float f32_of_bf16(uint16_t x) { return f32_of_bits((uint32_t)x << 16); }

FORMULA_FUNCTION uint16_t bf16_of_f32(float x) {
    return (uint16_t)(x != x ? 0x7fc0 : shift_to_nearest_even(bits_of_f32(x), 16));
}

FORMULA_FUNCTION float f32_of_f16(uint16_t x) {
    uint32_t code = x & 0x7fffu, sign = (uint32_t)(x & 0x8000u) << 16;
    return f32_of_bits(sign | (code >= 0x7c00 ? F32_INFINITY | code << 13 : widened_code(code, 10, 15)));
}

FORMULA_FUNCTION uint16_t f16_of_f32(float x) {
    uint32_t code = narrow_code(x, 10, 15), sign = (bits_of_f32(x) & F32_SIGN) >> 16;
    return (uint16_t)(sign | (x != x ? 0x7e00 : code < 0x7c00 ? code : 0x7c00));
}

FORMULA_FUNCTION float f32_of_f8e5m2(uint8_t x) { return f32_of_f16((uint16_t)(x << 8)); }

FORMULA_FUNCTION uint8_t f8e5m2_of_f32(float x) {
    uint32_t code = narrow_code(x, 2, 15), sign = (bits_of_f32(x) & F32_SIGN) >> 24;
    return (uint8_t)(sign | (x != x ? 0x7f : code < 0x7c ? code : 0x7c));
}

FORMULA_FUNCTION float f32_of_f8e4m3(uint8_t x) {
    uint32_t code = x & 0x7fu, sign = (uint32_t)(x & 0x80u) << 24;
    return f32_of_bits(sign | (code == 0x7f ? 0x7fc00000u : widened_code(code, 3, 7)));
}

/* The format has no infinity: whatever is too large becomes its largest value, 448. */
FORMULA_FUNCTION uint8_t f8e4m3_of_f32(float x) {
    uint32_t code = narrow_code(x, 3, 7), sign = (bits_of_f32(x) & F32_SIGN) >> 24;
    return (uint8_t)(sign | (x != x ? 0x7f : code < 0x7e ? code : 0x7e));
}
