/* GGUF's block formats, in the C subset of formulas/, so that every back end decodes with the same text.
 *
 * A block is cut into runs of 16 elements. For a dtype NAME, element `i` of run number `run` of the block at `b` is
 *
 *     NAME_scale(b, run) * NAME_code(b, run, i) - NAME_floor(b, run)
 *
 * Each product is exact in f32, so it does not matter whether the last step is fused. The includer first defines
 * uint8_t, uint16_t, FORMULA_FUNCTION, f32_of_f16 (from the 16 bits) and, where pointers need an address space,
 * BLOCK_SPACE. */
#pragma once

#ifndef BLOCK_SPACE
#define BLOCK_SPACE
#endif
#define BLOCK_BYTES const BLOCK_SPACE uint8_t *
#define BLOCK_RUN 16

#define BLOCK_VALUE(name, b, run, i) (name##_scale(b, run) * (float)name##_code(b, run, i) - name##_floor(b, run))

/* Each format's name, dtype, elements and bytes. */
#define BLOCK_FORMATS(X)                                                                                               \
    X(q8_0, WK_Q8_0, 32, 34)                                                                                           \
    X(q4_0, WK_Q4_0, 32, 18)                                                                                           \
    X(q4_1, WK_Q4_1, 32, 20)                                                                                           \
    X(q5_0, WK_Q5_0, 32, 22)                                                                                           \
    X(q5_1, WK_Q5_1, 32, 24)                                                                                           \
    X(q4_k, WK_Q4_K, 256, 144)                                                                                         \
    X(q5_k, WK_Q5_K, 256, 176)                                                                                         \
    X(q6_k, WK_Q6_K, 256, 210)

FORMULA_FUNCTION float block_half(BLOCK_BYTES at) { return f32_of_f16((uint16_t)(at[0] | at[1] << 8)); }
FORMULA_FUNCTION int block_signed(int byte) { return (byte ^ 128) - 128; }
FORMULA_FUNCTION int block_nibble(int byte, int upper) { return byte >> 4 * upper & 15; }

/* ---- Blocks of 32 start with an f16 scale. Those named _1 then have an f16 that is added. ---- */

#define BLOCK_SMALL_SCALES(name, added)                                                                                \
    FORMULA_FUNCTION float name##_scale(BLOCK_BYTES b, int run) {                                                      \
        (void)run;                                                                                                     \
        return block_half(b);                                                                                          \
    }                                                                                                                  \
    FORMULA_FUNCTION float name##_floor(BLOCK_BYTES b, int run) {                                                      \
        (void)run;                                                                                                     \
        return (added) ? -block_half(b + 2) : 0.0f;                                                                    \
    }

BLOCK_SMALL_SCALES(q8_0, 0)
BLOCK_SMALL_SCALES(q4_0, 0)
BLOCK_SMALL_SCALES(q4_1, 1)
BLOCK_SMALL_SCALES(q5_0, 0)
BLOCK_SMALL_SCALES(q5_1, 1)

/* 32 signed bytes. */
FORMULA_FUNCTION int q8_0_code(BLOCK_BYTES b, int run, int i) { return block_signed(b[2 + 16 * run + i]); }

/* 16 bytes, with the first run in their low halves. */
FORMULA_FUNCTION int q4_0_code(BLOCK_BYTES b, int run, int i) { return block_nibble(b[2 + i], run) - 8; }
FORMULA_FUNCTION int q4_1_code(BLOCK_BYTES b, int run, int i) { return block_nibble(b[4 + i], run); }

/* The fifth bits of the 32 elements, lowest first, and then the same 16 bytes. */
FORMULA_FUNCTION int block_five_bits(BLOCK_BYTES at, int run, int i) {
    return block_nibble(at[4 + i], run) | ((at[2 * run] | at[2 * run + 1] << 8) >> i & 1) << 4;
}
FORMULA_FUNCTION int q5_0_code(BLOCK_BYTES b, int run, int i) { return block_five_bits(b + 2, run, i) - 16; }
FORMULA_FUNCTION int q5_1_code(BLOCK_BYTES b, int run, int i) { return block_five_bits(b + 4, run, i); }

/* ---- Q4_K and Q5_K: an f16 scale, an f16 floor, and 12 bytes with a 6-bit factor for each of the two in each of
 * eight groups of 32. ---- */

/* Groups 0 to 3 have theirs in the low bits of bytes 0 to 3 (scale) and 4 to 7 (floor). Groups 4 to 7 have the top two
 * bits of those bytes, over a half of bytes 8 to 11. */
FORMULA_FUNCTION int block_factor(BLOCK_BYTES b, int group, int of_floor) {
    int own = b[4 + 4 * of_floor + group % 4];
    return group < 4 ? own & 63 : (own >> 6) << 4 | block_nibble(b[8 + group], of_floor);
}

/* Each 32 bytes hold two groups, the first in their low halves. */
FORMULA_FUNCTION int block_group_nibble(BLOCK_BYTES at, int run, int i) {
    return block_nibble(at[run / 4 * 32 + run % 2 * 16 + i], run / 2 % 2);
}

FORMULA_FUNCTION float q4_k_scale(BLOCK_BYTES b, int run) { return block_half(b) * (float)block_factor(b, run / 2, 0); }
FORMULA_FUNCTION float q4_k_floor(BLOCK_BYTES b, int run) {
    return block_half(b + 2) * (float)block_factor(b, run / 2, 1);
}
FORMULA_FUNCTION int q4_k_code(BLOCK_BYTES b, int run, int i) { return block_group_nibble(b + 16, run, i); }

/* The fifth bits come first, in 32 bytes, of which each group has one bit. */
FORMULA_FUNCTION float q5_k_scale(BLOCK_BYTES b, int run) { return q4_k_scale(b, run); }
FORMULA_FUNCTION float q5_k_floor(BLOCK_BYTES b, int run) { return q4_k_floor(b, run); }
FORMULA_FUNCTION int q5_k_code(BLOCK_BYTES b, int run, int i) {
    return block_group_nibble(b + 48, run, i) | (b[16 + run % 2 * 16 + i] >> run / 2 & 1) << 4;
}

/* ---- Q6_K: 128 bytes of low nibbles, 64 of top bit pairs, a signed factor for each run, and an f16 scale. Each half
 * of the block has its half of the first two. ---- */

FORMULA_FUNCTION float q6_k_scale(BLOCK_BYTES b, int run) {
    return block_half(b + 208) * (float)block_signed(b[192 + run]);
}
FORMULA_FUNCTION float q6_k_floor(BLOCK_BYTES b, int run) {
    (void)b;
    (void)run;
    return 0.0f;
}
FORMULA_FUNCTION int q6_k_code(BLOCK_BYTES b, int run, int i) {
    int low = block_nibble(b[run / 8 * 64 + run % 4 * 16 + i], run / 4 % 2);
    int top = b[128 + run / 8 * 32 + run % 2 * 16 + i] >> run / 2 % 4 * 2 & 3;
    return (low | top << 4) - 32;
}
