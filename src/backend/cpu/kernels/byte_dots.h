/* Dot products of bytes, for each instruction set. A lane holds four codes of one row of weights, and all lanes are
 * multiplied by the same word of four signed inputs, none of which is -128.
 *
 *   sums = integers_fill(start);  sums = dot_add(sums, codes, word, bits), up to 8 times;  dot_end(sums, bits)
 *
 * gives the products with the codes less their bias, exactly, where `start` comes from dot_start. Codes of fewer than 8
 * `bits` are not negative, and 6 bits take 4 steps at most. Those of 8 are signed, plus BYTE_BIAS. Every function that
 * uses these is marked DOT_TARGET. */
#pragma once
#include "vector.h"

typedef vector_mask integers;

static inline integers integers_fill(int32_t x) { return (integers){0} + x; }

#if defined(__AVX512F__)
#define DOT_TARGET __attribute__((target("avx512vnni")))
#define BYTE_BIAS 128

DOT_TARGET SPECIALIZED integers dot_add(integers sums, vector_bits codes, int32_t word, int bits) {
    (void)bits;
    return (integers)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)codes, _mm512_set1_epi32(word));
}

#elif defined(__AVX2__)
#define DOT_DEPENDS_ON_BITS 1

SPECIALIZED integers add_pairs(__m256i pairs) { return (integers)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)); }

/* The instruction adds two products in 16 bits, and saturates. Signed codes stay clear of that by handing their signs
 * to the inputs. Narrow ones are even summed in 16 bits: that may wrap on the way, but with the bias undone each half
 * of a lane ends within 16 * 16 * 127, or 8 * 32 * 127. */
SPECIALIZED integers dot_add(integers sums, vector_bits codes, int32_t word, int bits) {
    __m256i weights = (__m256i)codes, inputs = _mm256_set1_epi32(word);
    if (bits < 8) sums = (integers)_mm256_add_epi16((__m256i)sums, _mm256_maddubs_epi16(weights, inputs));
    else sums += add_pairs(_mm256_maddubs_epi16(_mm256_abs_epi8(weights), _mm256_sign_epi8(inputs, weights)));
    __asm__ volatile("" : "+x"(sums)); /* or else GCC does all the products first, and has no registers for them */
    return sums;
}

static inline integers dot_start(integers low, integers high) {
    return (integers)(((vector_bits)low & 0xffff) | (vector_bits)high << 16);
}

SPECIALIZED integers dot_end(integers sums, int bits) { return bits < 8 ? add_pairs((__m256i)sums) : sums; }

#elif defined(WICK_NEON) && defined(WITH_NEON_DOT)

/* In assembly, since compilers differ on how a function may ask for the intrinsic. */
SPECIALIZED integers dot_add(integers sums, vector_bits codes, int32_t word, int bits) {
    (void)bits;
#ifndef __ARM_FEATURE_DOTPROD
#define ALLOW_DOT ".arch armv8.2-a+dotprod\n"
#else
#define ALLOW_DOT
#endif
    __asm__(ALLOW_DOT "sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(codes), "w"(integers_fill(word)));
    return sums;
}

#elif defined(WICK_NEON)

SPECIALIZED integers dot_add(integers sums, vector_bits codes, int32_t word, int bits) {
    (void)bits;
    int8x16_t weights = (int8x16_t)codes, inputs = (int8x16_t)integers_fill(word);
    int16x8_t low = vmull_s8(vget_low_s8(weights), vget_low_s8(inputs)), high = vmull_high_s8(weights, inputs);
    return (integers)vpadalq_s16((int32x4_t)sums, vpaddq_s16(low, high));
}

#else
typedef int16_t shorts __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t unsigned_shorts __attribute__((vector_size(VECTOR_BYTES)));

static inline shorts even_bytes(shorts pairs) { return (shorts)((unsigned_shorts)pairs << 8) >> 8; }

SPECIALIZED integers dot_add(integers sums, vector_bits codes, int32_t word, int bits) {
    (void)bits;
    shorts weights = (shorts)codes, inputs = (shorts)integers_fill(word);
    shorts even = even_bytes(weights) * even_bytes(inputs), odd = (weights >> 8) * (inputs >> 8);
    vector_bits pairs = (vector_bits)((unsigned_shorts)even + (unsigned_shorts)odd);
    return sums + ((integers)(pairs << 16) >> 16) + ((integers)pairs >> 16);
}
#endif

#ifndef DOT_TARGET
#define DOT_TARGET
#define BYTE_BIAS 0
#endif

#ifndef DOT_DEPENDS_ON_BITS
#define DOT_DEPENDS_ON_BITS 0

/* From what undoes the bias for the two low bytes of all the words, and for the two high ones. */
static inline integers dot_start(integers low, integers high) { return low + high; }

SPECIALIZED integers dot_end(integers sums, int bits) {
    (void)bits;
    return sums;
}
#endif
