/* The f32 functions that networks spend their time in, with no branches or tables, so that loops over them vectorize.
 *
 * Each is right at zeros, infinities, NaN and subnormals. tools/fit_f32_math.py fits the polynomials, and
 * tests/backend/test_f32_math.c holds each function to the error stated here, with and without fused multiply-add.
 * The back end first defines what real.h needs, and int32_t, uint32_t, bits_of_f32 and f32_of_bits. */
#pragma once

/* ln 2 in two parts. The first has few bits, so its product with an exponent is exact. */
#define LN2_HIGH 0.693145751953125f
#define LN2_LOW 1.42860682e-6f

/* The exponent is from -126 to 127. */
FORMULA_FUNCTION float power_of_two(int32_t exponent) { return f32_of_bits((uint32_t)(exponent + 127) << 23); }

/* exp(x) is 2^exponent (1 + excess). */
typedef struct {
    int32_t exponent;
    float excess;
} exponential;

/* For |x| < 150, or NaN. With x = n ln 2 + r and |r| <= ln 2 / 2, the excess is expm1(r). */
FORMULA_FUNCTION exponential split_exponential(float x) {
    const float rounder = 12582912.0f; /* 1.5 * 2^23: a sum with it is whole, and its low bits hold the other term */
    float shifted = multiply_add(x, 1.44269504f, rounder), n = shifted - rounder;
    float r = multiply_add(n, -LN2_LOW, multiply_add(n, -LN2_HIGH, x));
    float p = multiply_add(0.0013870888f, r, 0.008366452f);
    p = multiply_add(p, r, 0.041667435f);
    p = multiply_add(p, r, 0.16666545f);
    p = multiply_add(p, r, 0.49999997f);
    exponential parts = {(int32_t)(bits_of_f32(shifted) - bits_of_f32(rounder)), multiply_add(p, r * r, r)};
    return parts;
}

/* Within 1.5 ULP. The power of two is applied in halves, each of which is a normal number. */
FORMULA_FUNCTION float real_exp(float x) {
    bool vanishes = x < -104; /* kept from underflowing, which takes some processors a hundred cycles */
    exponential e = split_exponential(vanishes ? 0 : x > 89 ? 89 : x);
    int32_t part = e.exponent >> 1;
    float scale = power_of_two(part);
    return multiply_add(e.excess, scale, scale) * (vanishes ? 0 : power_of_two(e.exponent - part));
}

/* Within 2 ULP. It works on half of the result, since 2^128 is no f32. */
FORMULA_FUNCTION float real_expm1(float x) {
    exponential e = split_exponential(x < -18 ? -18 : x > 89 ? 89 : x);
    float scale = power_of_two(e.exponent - 1);
    return fabs(x) < 1e-8f ? x : 2 * multiply_add(e.excess, scale, scale - 0.5f);
}

/* Within 3 ULP. It is t / (t + 2) with t = expm1(2x), and past 10 it rounds to 1. */
FORMULA_FUNCTION float real_tanh(float x) {
    exponential e = split_exponential(fabs(x) > 10 ? 20 : 2 * fabs(x));
    float scale = power_of_two(e.exponent), t = multiply_add(e.excess, scale, scale - 1);
    return copysign(t / (t + 2), x);
}

/* log(x) + small. With x = 2^n (1 + f) and 1 + f within a factor sqrt(2) of 1, the logarithm is n ln 2 + log1p(f). */
FORMULA_FUNCTION float log_plus(float x, float small) {
    const uint32_t root_of_half = 0x3f3504f3u;
    bool subnormal = x < 1.17549435e-38f;
    uint32_t bits = bits_of_f32(subnormal ? x * 8388608.0f : x) - root_of_half;
    float n = (float)(((int32_t)bits >> 23) - (subnormal ? 23 : 0));
    float f = f32_of_bits((bits & 0x7fffffu) + root_of_half) - 1;
    float p = multiply_add(-0.0762317f, f, 0.12914729f);
    p = multiply_add(p, f, -0.132475f);
    p = multiply_add(p, f, 0.14180596f);
    p = multiply_add(p, f, -0.1660843f);
    p = multiply_add(p, f, 0.20002013f);
    p = multiply_add(p, f, -0.2500161f);
    p = multiply_add(p, f, 0.33333325f);
    p = multiply_add(p, f, -0.49999988f);
    float result = multiply_add(n, LN2_HIGH, f + multiply_add(p, f * f, multiply_add(n, LN2_LOW, small)));
    result = x < INFINITY ? result : x;
    result = x == 0 ? -INFINITY : result;
    return x < 0 ? NAN : result;
}

/* Within 1.5 ULP. */
FORMULA_FUNCTION float real_log(float x) { return log_plus(x, 0); }

/* Within 1.5 ULP. What the sum with 1 rounds away comes back as a first-order term. */
FORMULA_FUNCTION float real_log1p(float x) {
    float sum = 1 + x;
    return sum == 1 ? x : log_plus(sum, (x - (sum - 1)) / sum);
}

/* Within 1.5 ULP. Under 1 it is an odd polynomial. From there it is 1 - exp of a polynomial, and past 4 it is 1. */
FORMULA_FUNCTION float real_erf(float x) {
    float z = fabs(x) > 4 ? 4 : fabs(x), square = z * z;
    float p = multiply_add(7.806903e-05f, square, -0.0007997853f);
    p = multiply_add(p, square, 0.005187162f);
    p = multiply_add(p, square, -0.026853347f);
    p = multiply_add(p, square, 0.11283579f);
    p = multiply_add(p, square, -0.37612626f);
    p = multiply_add(p, square, 0.12837917f);
    float q = multiply_add(-1.3958597e-05f, z, 0.0003505552f);
    q = multiply_add(q, z, -0.0037573334f);
    q = multiply_add(q, z, 0.02400978f);
    q = multiply_add(q, z, -0.10653055f);
    q = multiply_add(q, z, -0.6349697f);
    q = multiply_add(q, z, -1.1286943f);
    exponential e = split_exponential(q * z);
    float scale = power_of_two(e.exponent);
    return copysign(z < 1 ? multiply_add(p, z, z) : multiply_add(e.excess, -scale, 1 - scale), x);
}

/* 2^64 exp(-w / 2), a normal number for w up to 208: split_exponential's steps, with those factors in the constants. */
FORMULA_FUNCTION float large_bell(float w) {
    const float rounder = 12582912.0f + 64;
    float shifted = multiply_add(w, 1.44269504f / -2, rounder), n = shifted - rounder;
    float r = multiply_add(n, 2 * LN2_LOW, multiply_add(n, 2 * LN2_HIGH, w));
    float p = multiply_add(0.0013870888f / 64, r, 0.008366452f / -32);
    p = multiply_add(p, r, 0.041667435f / 16);
    p = multiply_add(p, r, 0.16666545f / -8);
    p = multiply_add(p, r, 0.49999997f / 4);
    p = multiply_add(multiply_add(p, r, -0.5f), r, 1.0f);
    return f32_of_bits(bits_of_f32(p) + (bits_of_f32(shifted) << 23));
}

/* The standard normal distribution's cumulative function: within 9 ULP, and x^2 / 2 more for a negative x. Its tail is
 * exp(-z^2 / 2) times a polynomial in t = 1 / (1 + z / 4), which keeps the digits that (1 + erf) / 2 would cancel. */
FORMULA_FUNCTION float real_normal_cdf(float x) {
    float z = fabs(x), t = 4 / (4 + z), u = t - 0.5f;
    const float tiny = 5.42101086e-20f; /* 2^-64 */
    float p = multiply_add(0.024957264f * tiny, u, -0.048631746f * tiny);
    p = multiply_add(p, u, -0.059055865f * tiny);
    p = multiply_add(p, u, 0.060262833f * tiny);
    p = multiply_add(p, u, 0.24181429f * tiny);
    p = multiply_add(p, u, 0.37304077f * tiny);
    p = multiply_add(p, u, 0.38713226f * tiny);
    p = multiply_add(p, u, 0.30394834f * tiny);
    p = multiply_add(p, u, 0.1888213f * tiny);
    float tail = (z > 14.42f ? 0 : large_bell(z * z)) * (p * t);
    return x > 0 ? 1 - tail : tail;
}
