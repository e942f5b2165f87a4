/* Sine and cosine in f32, within 2 ULP for an angle of any size, and with no branches. f32_math.h says what the back
 * end first defines; this file also needs uint64_t. */
#pragma once

/* Choices vectorize better than a table does. */
FORMULA_FUNCTION uint32_t one_of_five(uint32_t index, uint32_t first, uint32_t second, uint32_t third, uint32_t fourth,
                                      uint32_t fifth) {
    uint32_t word = index == 0 ? first : second;
    word = index == 2 ? third : word;
    word = index == 3 ? fourth : word;
    return index == 4 ? fifth : word;
}

/* The 32 bits that begin `shift` bits, 0 to 31, into two words. */
FORMULA_FUNCTION uint32_t bits_across(uint32_t high, uint32_t low, uint32_t shift) {
    return high << shift | low >> 1 >> (31 - shift);
}

/* |x| / (pi / 2) modulo 4, with 62 bits after the point, for |x| >= 1/2 (Payne and Hanek's reduction).
 * x is a 24-bit integer times a power of two. That power picks the 96 bits of 2 / pi that matter: earlier ones add only
 * whole turns. */
FORMULA_FUNCTION uint64_t quarter_turns(float x) {
    /* The bits of 2 / pi after the point. */
    const uint32_t t1 = 0xa2f9836eu, t2 = 0x4e441529u, t3 = 0xfc2757d1u, t4 = 0xf534ddc0u, t5 = 0xdb629599u,
                   t6 = 0x3c439041u, t7 = 0xfe5163abu;
    uint32_t bits = bits_of_f32(x), digits = (bits & 0x7fffffu) | 0x800000u;
    uint32_t skipped = (bits >> 23 & 0xffu) - 120, index = skipped >> 5, shift = skipped & 31;
    uint32_t w0 = one_of_five(index, 0, t1, t2, t3, t4), w1 = one_of_five(index, t1, t2, t3, t4, t5);
    uint32_t w2 = one_of_five(index, t2, t3, t4, t5, t6), w3 = one_of_five(index, t3, t4, t5, t6, t7);
    return ((uint64_t)(digits * bits_across(w0, w1, shift)) << 32) + (uint64_t)digits * bits_across(w1, w2, shift) +
           ((uint64_t)digits * bits_across(w2, w3, shift) >> 32);
}

/* The tail is what rounding left out of the head. */
typedef struct {
    float head, tail;
} split_angle;

/* A signed fraction of a quarter turn, with 64 bits after the point, in radians. pi / 2 is taken as 2 - 0.429..., so
 * that the larger product is exact even with no fused multiply-add. */
FORMULA_FUNCTION split_angle radians_of(uint32_t high, uint32_t low) {
    float first = (float)((int32_t)high >> 8) * 0x1p-24f;
    float second = (float)(int32_t)((high & 0xffu) << 16 | low >> 16) * 0x1p-48f;
    float third = (float)(int32_t)(low & 0xffffu) * 0x1p-64f;
    float sum = first + second, lost = first - sum + second + third;
    float rest = multiply_add(sum, -0.42920367f, multiply_add(sum, -1.3909e-8f, lost * 1.5707964f)),
          head = 2 * sum + rest;
    split_angle angle = {head, 2 * sum - head + rest};
    return angle;
}

/* sin(|x| + quarters * pi / 2), from polynomials around the nearest quarter turn. */
FORMULA_FUNCTION float turned_sine(float x, uint32_t quarters) {
    uint64_t turns = quarter_turns(x);
    uint32_t high = (uint32_t)(turns >> 32), low = (uint32_t)turns;
    bool small = fabs(x) < 0.78539816f;
    quarters += small ? 0 : (high + 0x20000000u) >> 30;
    split_angle angle = radians_of(bits_across(high, low, 2), low << 2);
    float r = small ? fabs(x) : angle.head, tail = small ? 0 : angle.tail, square = r * r;
    float s = multiply_add(-0.00019518292f, square, 0.008332189f);
    s = multiply_add(s, square, -0.16666655f);
    float c = multiply_add(2.4432327e-05f, square, -0.001388731f);
    c = multiply_add(c, square, 0.041666646f);
    c = multiply_add(c, square, -0.5f);
    float value = quarters & 1 ? multiply_add(c, square, 1) : r + multiply_add(s, square * r, tail);
    return fabs(x) < INFINITY ? f32_of_bits(bits_of_f32(value) ^ (quarters & 2) << 30) : NAN;
}

FORMULA_FUNCTION float real_sin(float x) { return turned_sine(x, bits_of_f32(x) >> 31 << 1); }
FORMULA_FUNCTION float real_cos(float x) { return turned_sine(x, 1); }
