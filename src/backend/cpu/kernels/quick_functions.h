/* Functions that only the loops of map_quick.c use. Where one gives NaN, the formula's own loop takes over. Those of
 * f32 are summed in f64 and rounded once, but keep to f32, where a vector holds more, for the steps that are exact. */
#pragma once
#include "series.h"
#include <tgmath.h>

/* The sum of terms[i] x^i, with the even and the odd terms apart: a loop over one long chain would mostly wait. */
FORMULA_FUNCTION double polynomial(double x, const double *terms, int count) {
    double sums[2] = {terms[count - 2], terms[count - 1]};
    UNROLLED for (int i = count - 3; i >= 0; i--) sums[(count - i) % 2] = fma(sums[(count - i) % 2], x * x, terms[i]);
    return fma(sums[(count + 1) % 2], x, sums[count % 2]);
}

#define POLYNOMIAL(x, ...)                                                                                             \
    polynomial(x, (const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

/* ---- Exponentials and logarithms ---- */

/* 2^x for |x| < 1000: the Taylor series of e^r, where r is ln 2 times what is left past the nearest integer. */
FORMULA_FUNCTION double modest_exp2(double x) {
    double shifted = x + INTEGER_MAKER, r = (x - (shifted - INTEGER_MAKER)) * M_LN2;
    double series = POLYNOMIAL(r, 1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320);
    return f64_of_bits(bits_of_f64(series) + (bits_of_f64(shifted) << 52));
}

FORMULA_FUNCTION float at_most(float x, float limit) { return limit < x ? limit : x; }

/* A Chebyshev interpolant of what is left past the nearest integer. It keeps to f32 by recovering what its last two
 * steps round away. NaN at the edges of the range. */
FORMULA_FUNCTION float quick_exp2(float x) {
    const float first[] = {0.693147182F, -1.90465421e-09F}, second[] = {0.240226507F, 2.03599804e-09F};
    float shifted = x + 0x1.8p23F, r = x - (shifted - 0x1.8p23F);
    float later = fma(fma(1.52973244e-05F, r, 0.000154614449F), r, 0.0013333502F);
    later = fma(fma(fma(later, r, 0.00961805694F), r, 0.0555041097F), r, second[1]);
    float slope = fma(r, second[0], first[0]), head = fma(r, slope, 1.0F);
    later = fma(later, r, fma(r, second[0], first[0] - slope) + first[1]);
    float sum = head + fma(later, r, fma(r, slope, 1 - head));
    float result = f32_of_bits(bits_of_f32(sum) + (bits_of_f32(shifted) << 23));
    return x < -150 ? 0 : fabs(x) < 126 ? result : NAN;
}

FORMULA_FUNCTION double half_exp(float x) { return modest_exp2(fma((double)at_most(fabs(x), 100), M_LOG2E, -1)); }

FORMULA_FUNCTION float quick_cosh(float x) { return (float)(half_exp(x) + 0.25 / half_exp(x)); }

/* Near 0 the difference would cancel. */
FORMULA_FUNCTION float quick_sinh(float x) {
    double z = fabs(x), small = z * POLYNOMIAL(z * z, 1, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880);
    return copysign(fabs(x) < 0.5F ? (float)small : (float)(half_exp(x) - 0.25 / half_exp(x)), x);
}

/* factor * log2(x), by the way of series_log_plus. NaN unless x is 0, or positive and normal. */
FORMULA_FUNCTION float quick_log(float x, double factor) {
    const uint32_t root_of_half = 0x3f3504f3U;
    uint32_t bits = bits_of_f32(x) - root_of_half;
    double f = f32_of_bits((bits & 0x7fffffU) + root_of_half) - 1, s = f / (2 + f);
    double result = fma(fma(odd_series(s * s, 5), s * s, 1), s * (2 * M_LOG2E), (int32_t)bits >> 23) * factor;
    float other = x == 0 ? -INFINITY : NAN, rounded = (float)result;
    return bits_of_f32(x) - 0x00800000U < 0x7f000000U ? rounded : other;
}

FORMULA_FUNCTION double quick_pow(double base, double exponent) {
    double size = series_exp2(exponent * (series_log_plus(fabs(base), 0, false) * M_LOG2E));
    double of_negative = trunc(exponent * 0.5) == exponent * 0.5 ? size : trunc(exponent) == exponent ? -size : NAN;
    return copysign(1.0, base) < 0 ? of_negative : size;
}

/* ---- Angles ---- */

/* sin(x + half_turns pi), from the Taylor series around the nearest whole half turn. NaN for |x| of 2^30 or more. */
FORMULA_FUNCTION float quick_sine(float x, double half_turns) {
    double shifted = half_turns == 0 ? fma(x, M_1_PI, INTEGER_MAKER) : fma(x, M_1_PI, half_turns) + INTEGER_MAKER;
    double n = shifted - INTEGER_MAKER - half_turns, r = fma(n, -0x1.1a62633145c07p-53, fma(n, -M_PI, x));
    double sine =
        r * POLYNOMIAL(-r * r, 1, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880, 1.0 / 39916800, 1.0 / 6227020800);
    float result = (float)f64_of_bits(bits_of_f64(sine) ^ bits_of_f64(shifted) << 63);
    return fabs(x) < 0x1p30F ? result : NAN;
}

FORMULA_FUNCTION double quick_tan(double x) {
    direction d = series_direction(x, false);
    return d.sin / d.cos;
}

/* asin(|x|) up to a half, and from there acos(|x|) / 2, which is asin(sqrt((1 - |x|) / 2)): a Taylor series. */
FORMULA_FUNCTION double small_arc(float x) {
    double z = fabs(x), square = z <= 0.5 ? z * z : fma(z, -0.5, 0.5);
    return sqrt(square) * POLYNOMIAL(square, 1, 1.0 / 6, 3.0 / 40, 5.0 / 112, 35.0 / 1152, 63.0 / 2816, 231.0 / 13312,
                                     143.0 / 10240, 6435.0 / 557056, 12155.0 / 1245184, 46189.0 / 5505024,
                                     88179.0 / 12058624);
}

FORMULA_FUNCTION float quick_asin(float x) {
    double arc = small_arc(x);
    return copysign((float)(fabs((double)x) <= 0.5 ? arc : fma(arc, -2, M_PI_2)), x);
}

FORMULA_FUNCTION double quick_acos(double x) {
    double arc = copysign(small_arc((float)x), x);
    return fabs(x) <= 0.5 ? M_PI_2 - arc : fma(arc, 2, x < 0 ? M_PI : 0);
}

/* ---- The error function. For z = |x| and t = 3 / (3 + z), erfc(z) is exp(-z^2) times a smooth function of t. The
 * terms are those of Chebyshev interpolants. ---- */

/* Past 10.1 the result is 0 in f32. */
FORMULA_FUNCTION float quick_erfc(float x) {
    double z = at_most(fabs(x), 11), t = 3 / (3 + z);
    double tail = modest_exp2(z * z * -M_LOG2E) * t *
                  POLYNOMIAL(t - 0.5, 0.358002302365, 0.588929635554, 0.78697114298, 0.827912653575, 0.637481307228,
                             0.286160957001, -0.0258633063947, -0.129574643912, -0.046683226679, 0.0488675608265,
                             0.0335197201984, -0.0276589836031);
    return (float)((double)x < 0 ? 2 - tail : tail);
}

/* Under 1 it is an odd polynomial, and past 6 it rounds to 1. */
FORMULA_FUNCTION double quick_erf(double x) {
    double z = fabs(x) > 6 ? 6 : fabs(x), square = z * z, u = fma(z, -0.75, 0.75) / (3 + z); /* t - 3/4 */
    double near =
        POLYNOMIAL(square, -0.3761263890318375, 0.11283791670954879, -0.026866170645076792, 0.0052239776248180145,
                   -0.000854832698083379, 0.0001205533111164271, -1.4925595266831182e-05, 1.6461000484121368e-06,
                   -1.6350312701054695e-07, 1.4659775274047436e-08, -1.1372848856791674e-09, 5.957176147748911e-11);
    double far = POLYNOMIAL(u, 1.4571307455141367, 2.4481723072285666, 2.900110477134908, 2.287934207675284,
                            0.9437102289231505, -0.125695839551848, -0.31942194166929655, -0.021522103925301576,
                            0.11323812647358088, 0.010594782602847169, -0.0336094135920368, 0.032615966622334784,
                            0.05683386306094782, 0.020974634373878025);
    double n = nearest_integer(square * -M_LOG2E), scale = two_to(n);
    double bell = fma(exponential_excess(-square, n, true), scale, scale);
    near = fma(fma(near, square, 0.1283791670955126), z, z);
    return copysign(z < 1 ? near : fma(fma(far, u, 0.427583576155807), -bell, 1), x);
}
