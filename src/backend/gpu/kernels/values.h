/* Elements as values: loading any dtype into the compute type and storing it again, as the CPU converts. */
#pragma once
#include "backend/cpu/narrow.h"
#include "bits.h"

/* These two take f32 and the narrower floats. */
FORMULA_FUNCTION float widened(uint64_t bits, int dtype) {
    switch (dtype) {
    case WK_F8E4M3: return f32_of_f8e4m3((uint8_t)bits);
    case WK_F8E5M2: return widen_f16((uint16_t)(bits << 8));
    case WK_F16: return widen_f16((uint16_t)bits);
    case WK_BF16: return f32_of_bf16((uint16_t)bits);
    default: return f32_of_bits((uint32_t)bits);
    }
}

FORMULA_FUNCTION uint32_t narrowed(float x, int dtype) {
    switch (dtype) {
    case WK_F8E4M3: return f8e4m3_of_f32(x);
    case WK_F8E5M2: return f8e5m2_of_f32(x);
    case WK_F16: return f16_of_f32(x);
    case WK_BF16: return bf16_of_f32(x);
    default: return bits_of_f32(x);
    }
}

/* A float as an integer or bool dtype. Only a value in range reaches a cast. */
#define DEFINE_SATURATION(name, type)                                                                                  \
    FORMULA_FUNCTION uint64_t name(type x, int dtype) {                                                                \
        uint64_t highest = ~(uint64_t)0 >> (64 - 8 * size_of(dtype) + is_signed(dtype));                               \
        int64_t lowest = is_signed(dtype) ? (int64_t)~highest : 0;                                                     \
        if (dtype == WK_BOOL) return x != 0;                                                                           \
        if (x >= (type)highest) return highest;                                                                        \
        if (x > (type)lowest) return x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x;                                       \
        return x == x ? (uint64_t)lowest : 0;                                                                          \
    }
DEFINE_SATURATION(saturated_f32, float)
#if HAS_F64
DEFINE_SATURATION(saturated_f64, double)
#endif

/* The element, converted to `through`, which is a dtype of this compute type. */
#ifdef REAL_BITS
FORMULA_FUNCTION value read_value(operand from, int64_t index) {
    uint64_t bits = load_bits(from, index);
#if HAS_F64
    if (from.dtype == WK_F64) return (value)f64_of_bits(bits);
#endif
    if (is_float(from.dtype)) return widened(bits, from.dtype);
    return from.dtype == WK_U64 ? (value)bits : (value)(int64_t)wrapped(bits, from.dtype);
}

STEERED_FUNCTION value load_through(operand from, int64_t index, int through) {
    value x = read_value(from, index);
    return through == COMPUTE || through == from.dtype ? x : widened(narrowed((float)x, through), through);
}
#else
STEERED_FUNCTION value load_through(operand from, int64_t index, int through) {
    uint64_t bits = load_bits(from, index);
#if HAS_F64
    if (from.dtype == WK_F64) return (value)saturated_f64(f64_of_bits(bits), through);
#endif
    if (is_float(from.dtype)) return (value)saturated_f32(widened(bits, from.dtype), through);
    return (value)wrapped(wrapped(bits, from.dtype), through);
}
#endif

FORMULA_FUNCTION value load(operand from, int64_t index) { return load_through(from, index, COMPUTE); }

FORMULA_FUNCTION uint64_t encoded(value x, int dtype) {
#if HAS_F64
    if (dtype == WK_F64) return bits_of_f64((double)x);
#endif
    if (is_float(dtype)) return narrowed((float)x, dtype);
#if COMPUTE == WK_F32
    return saturated_f32(x, dtype);
#elif COMPUTE == WK_F64
    return saturated_f64(x, dtype);
#else
    return dtype == WK_BOOL ? (uint64_t)(x != 0) : (uint64_t)x;
#endif
}

STEERED_FUNCTION void store(operand to, int64_t index, value x) { store_bits(to, index, encoded(x, to.dtype)); }
