/* Elementary functions in f64, with no branches or tables, so that loops over them vectorize. Each is a Taylor series
 * after an exact reduction, and needs fused multiply-add. With `full` it has the terms for f64, and without, for a
 * result that is then rounded to f32. tests/backend/test_series.c holds their errors. */
#pragma once
#include "backend/cpu/scalar.h"
#include "vector.h"

/* The portable kernels keep to the math library. */
#if defined(__AVX2__) || defined(WICK_NEON)
#define HAS_SERIES 1
#else
#define HAS_SERIES 0
#endif

#define INTEGER_MAKER 0x1.8p52    /* a sum with it is rounded to an integer, which its low bits hold */
#define LN2_FIRST 0x1.62e42feep-1 /* its product with an exponent is exact */
#define LN2_REST 0x1.a39ef35793c76p-33

FORMULA_FUNCTION uint64_t bits_of_f64(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

FORMULA_FUNCTION double f64_of_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The sum of x^i / (first + i * step)! for i under `terms`. */
FORMULA_FUNCTION double factorial_series(double x, int first, int step, int terms) {
    static const double factorials[] = {
        1,      1,       2,        6,         24,         120,         720,           5040,           40320,
        362880, 3628800, 39916800, 479001600, 6227020800, 87178291200, 1307674368000, 20922789888000, 355687428096000};
    double sum = 1 / factorials[first + (terms - 1) * step];
    UNROLLED for (int i = terms - 2; i >= 0; i--) sum = fma(sum, x, 1 / factorials[first + i * step]);
    return sum;
}

/* The sum of x^i / (3 + 2 i). */
FORMULA_FUNCTION double odd_series(double x, int terms) {
    double sum = 1.0 / (2 * terms + 1);
    UNROLLED for (int i = terms - 2; i >= 0; i--) sum = fma(sum, x, 1.0 / (2 * i + 3));
    return sum;
}

/* ---- Exponentials ---- */

FORMULA_FUNCTION double nearest_integer(double x) { return (x + INTEGER_MAKER) - INTEGER_MAKER; }

/* For a whole n from -1022 to 1023. */
FORMULA_FUNCTION double two_to(double n) { return f64_of_bits(bits_of_f64(n + (INTEGER_MAKER + 1023)) << 52); }

/* For |r| <= ln 2 / 2. */
FORMULA_FUNCTION double small_expm1(double r, bool full) {
    return fma(full ? factorial_series(r, 2, 1, 12) : factorial_series(r, 2, 1, 7), r * r, r);
}

/* e^x = 2^n (1 + excess) */
FORMULA_FUNCTION double exponential_excess(double x, double n, bool full) {
    return small_expm1(fma(n, -LN2_REST, fma(n, -LN2_FIRST, x)), full);
}

/* The power of two is applied in halves, each of which is a normal number. */
FORMULA_FUNCTION double series_exp(double x) {
    bool vanishes = x < -746; /* kept from underflowing, which takes some processors a hundred cycles */
    x = vanishes ? 0 : x > 710 ? 710 : x;
    double n = nearest_integer(x * M_LOG2E), half = nearest_integer(n * 0.5), scale = two_to(half);
    return fma(exponential_excess(x, n, true), scale, scale) * (vanishes ? 0 : two_to(n - half));
}

/* For f32 only, whose range needs no halves. */
FORMULA_FUNCTION double series_exp2(double x) {
    x = x < -200 ? -200 : x > 200 ? 200 : x;
    double n = nearest_integer(x), scale = two_to(n);
    return fma(small_expm1((x - n) * M_LN2, false), scale, scale);
}

/* It works on half of the result, since 2^1024 is no f64. */
FORMULA_FUNCTION double series_expm1(double x) {
    double held = x < -40 ? -40 : x > 710 ? 710 : x, n = nearest_integer(held * M_LOG2E), scale = two_to(n - 1);
    return fabs(x) < 1e-17 ? x : 2 * fma(exponential_excess(held, n, true), scale, scale - 0.5);
}

FORMULA_FUNCTION double series_tanh(double x) {
    double t = series_expm1(fabs(x) > 20 ? 40 : 2 * fabs(x));
    return copysign(t / (t + 2), x);
}

/* ---- Logarithms ---- */

/* log(x) + small. With x = 2^n (1 + f), 1 + f within a factor sqrt(2) of 1, and s = f / (2 + f), it is n ln 2 +
 * 2 atanh(s), of which 2 s = f - s f. */
FORMULA_FUNCTION double series_log_plus(double x, double small, bool full) {
    const uint64_t root_of_half = 0x3fe6a09e667f3bcdU, one = 0x3ff0000000000000U, fraction = 0xfffffffffffffU;
    bool subnormal = full && x < 0x1p-1022;
    uint64_t bits = bits_of_f64(subnormal ? x * 0x1p52 : x) + (one - root_of_half);
    double n = f64_of_bits(bits >> 52 | bits_of_f64(0x1p52)) - (subnormal ? 0x1p52 + 1075 : 0x1p52 + 1023);
    double f = f64_of_bits((bits & fraction) + root_of_half) - 1, s = f / (2 + f), z = s * s;
    double rest = fma(full ? odd_series(z, 10) : odd_series(z, 5), z + z, -f);
    double result = fma(n, LN2_FIRST, f + fma(s, rest, fma(n, LN2_REST, small)));
    result = x < INFINITY ? result : x;
    result = x == 0 ? -INFINITY : result;
    return x < 0 ? NAN : result;
}

FORMULA_FUNCTION double series_log(double x) { return series_log_plus(x, 0, true); }

/* What the sum with 1 rounds away comes back as a first-order term. */
FORMULA_FUNCTION double series_log1p(double x) {
    double sum = 1 + x;
    return sum == 1 ? x : series_log_plus(sum, (x - (sum - 1)) / sum, true);
}

/* ---- Angles ---- */

typedef struct {
    double sin, cos;
} direction;

/* NaN for |x| of 2^30 or more. The angle past the nearest quarter turn is r + tail. */
FORMULA_FUNCTION direction series_direction(double x, bool full) {
    const double quarter[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
    double shifted = fma(x, M_2_PI, INTEGER_MAKER), n = shifted - INTEGER_MAKER;
    double coarse = fabs(x) < 0x1p30 ? fma(n, -quarter[0], x) : NAN, fine = n * quarter[1];
    double r = full ? coarse - fine : fma(n, -quarter[1], coarse), z = r * r;
    double tail = full ? (coarse - r - fine) - fma(n, quarter[2], fma(n, quarter[1], -fine)) : 0;
    double odd = full ? factorial_series(-z, 3, 2, 8) : factorial_series(-z, 3, 2, 5);
    double even = full ? factorial_series(-z, 4, 2, 7) : factorial_series(-z, 4, 2, 4);
    double sin = r + fma(odd, -z * r, tail), cos = 1 + fma(r, -0.5 * r, fma(even, z * z, -r * tail));
    uint64_t turns = bits_of_f64(shifted), swaps = 0 - (turns & 1),
             change = (bits_of_f64(sin) ^ bits_of_f64(cos)) & swaps;
    sin = f64_of_bits(bits_of_f64(sin) ^ change ^ (turns >> 1 << 63));
    cos = f64_of_bits(bits_of_f64(cos) ^ change ^ ((turns + 1) >> 1 << 63));
    return (direction){x == 0 ? x : sin, cos};
}

/* For f32 only. NaN where both are 0 or both infinite. The series sees the angle to the nearest eighth of a turn. */
FORMULA_FUNCTION double series_atan2(double y, double x) {
    bool steep = fabs(y) > fabs(x);
    double high = steep ? fabs(y) : fabs(x), low = steep ? fabs(x) : fabs(y);
    bool diagonal = low > (M_SQRT2 - 1) * high;
    double t = (diagonal ? low - high : low) / (diagonal ? low + high : high), z = t * t;
    double angle = fma(odd_series(-z, 10), -z * t, t) + (diagonal ? M_PI_4 : 0);
    angle = steep ? M_PI_2 - angle : angle;
    return copysign(copysign(1, x) < 0 ? M_PI - angle : angle, y);
}
