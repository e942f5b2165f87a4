/* Reading a panel (block_panels.h), LANES rows at a time. This is all that products know of each dtype; the fields are
 * those that backend/block_formats.h describes.
 *
 * Element 4 * step + i of a group of 32 is  scale * (byte i of the step's codes - code_bias) + offset. */
#pragma once
#include "backend/cpu/block_kernels.h"
#include "byte_dots.h"

/* In place of a dtype: blocks of one group, with a byte for each code and then two floats, the scale and either the
 * offset or the second half's scale. Any dtype can be expanded to that. */
#define EXPANDED WK_AUTO

/* The rows from `lane` on, in one group of a panel's block. */
typedef struct {
    const uint8_t *block;
    int lane, group;
} strip;

SPECIALIZED bool has_offsets(wk_dtype dtype) {
    return dtype == WK_Q4_1 || dtype == WK_Q5_1 || dtype == WK_Q4_K || dtype == WK_Q5_K;
}

SPECIALIZED bool scales_halves(wk_dtype dtype) { return dtype == WK_Q6_K; }

SPECIALIZED int code_bits(wk_dtype dtype) {
    return dtype == WK_Q8_0                                           ? 8
           : dtype == WK_Q6_K                                         ? 6
           : dtype == WK_Q5_0 || dtype == WK_Q5_1 || dtype == WK_Q5_K ? 5
                                                                      : 4;
}

/* Q5_1 and Q5_K have none of their own. They get one, which their offsets make up for, to keep their sums small. */
SPECIALIZED int code_bias(wk_dtype dtype) {
    return dtype == WK_Q8_0 ? BYTE_BIAS : dtype == WK_Q4_1 || dtype == WK_Q4_K ? 0 : 1 << (code_bits(dtype) - 1);
}

SPECIALIZED vector_bits word_at(strip s, int64_t byte) {
    return (vector_bits)vector_load(s.block + PANEL_ROWS * byte + 4 * (int64_t)s.lane);
}

SPECIALIZED vector half_at(strip s, int64_t byte) {
    return vector_load_f16(s.block + PANEL_ROWS * byte + 2 * (int64_t)s.lane);
}

SPECIALIZED vector floats_of(integers x) { return __builtin_convertvector(x, vector); }

/* ---- Codes ---- */

SPECIALIZED vector_bits nibbles(vector_bits word, int upper) { return word >> 4 * upper & 0x0f0f0f0f; }

/* Moves `count` bits of each byte from bit `first` to bit 4. */
SPECIALIZED vector_bits top_bits(vector_bits word, int first, int count) {
    vector_bits moved =
        __builtin_constant_p(first) ? (first < 4 ? word << (4 - first) : word >> (first - 4)) : word >> first << 4;
    return moved & 0x10101010U * ((1U << count) - 1);
}

SPECIALIZED vector_bits five_bit_codes(strip s, int byte, int step) {
    return nibbles(word_at(s, byte + 4 + step % 4 * 4), step / 4) | top_bits(word_at(s, byte), step, 1);
}

SPECIALIZED vector_bits group_nibbles(strip s, int byte, int step) {
    return nibbles(word_at(s, byte + (s.group >> 1) * 32 + 4 * step), s.group & 1);
}

SPECIALIZED vector_bits codes_of(wk_dtype dtype, strip s, int step) {
    switch (dtype) {
    case WK_Q8_0: return word_at(s, 2 + 4 * step) ^ 0x01010101U * BYTE_BIAS;
    case WK_Q4_0: return nibbles(word_at(s, 2 + step % 4 * 4), step / 4);
    case WK_Q4_1: return nibbles(word_at(s, 4 + step % 4 * 4), step / 4);
    case WK_Q5_0: return five_bit_codes(s, 2, step);
    case WK_Q5_1: return five_bit_codes(s, 4, step);
    case WK_Q4_K: return group_nibbles(s, 16, step);
    case WK_Q5_K: return group_nibbles(s, 48, step) | top_bits(word_at(s, 16 + 4 * step), s.group, 1);
    case WK_Q6_K:
        return nibbles(word_at(s, (s.group >> 2) * 64 + (s.group & 1) * 32 + 4 * step), s.group >> 1 & 1) |
               top_bits(word_at(s, 128 + (s.group >> 2) * 32 + 4 * step), (s.group & 3) * 2, 2);
    default: return word_at(s, 4 * (int64_t)step);
    }
}

/* ---- Scales and offsets ---- */

SPECIALIZED vector six_bit_factor(strip s, int of_offset) {
    vector_bits own = word_at(s, 4 + 4 * of_offset) >> (s.group & 3) * 8;
    if (s.group < 4) return floats_of((integers)(own & 63));
    return floats_of((integers)((own >> 2 & 0x30) | (word_at(s, 12) >> ((s.group & 3) * 8 + 4 * of_offset) & 15)));
}

SPECIALIZED vector scale_of(wk_dtype dtype, strip s, int half) {
    if (dtype == EXPANDED) return (vector)word_at(s, GROUP_LENGTH + 4 * half);
    if (dtype == WK_Q4_K || dtype == WK_Q5_K) return half_at(s, 0) * six_bit_factor(s, 0);
    if (dtype != WK_Q6_K) return half_at(s, 0);
    vector_bits factors = word_at(s, 192 + (s.group >> 1) * 4);
    return half_at(s, 208) * floats_of((integers)(factors << (24 - (s.group & 1) * 16 - 8 * half)) >> 24);
}

SPECIALIZED vector offset_of(wk_dtype dtype, strip s) {
    if (dtype == EXPANDED) return (vector)word_at(s, GROUP_LENGTH + 4);
    vector own = dtype == WK_Q4_K || dtype == WK_Q5_K ? -half_at(s, 2) * six_bit_factor(s, 1) : half_at(s, 2);
    return code_bias(dtype) ? own + scale_of(dtype, s, 0) * (float)code_bias(dtype) : own;
}
