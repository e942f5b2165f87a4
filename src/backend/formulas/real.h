/* The functions that formulas call in a float compute type.
 *
 * The back end first defines the type `real`, REAL_BITS as 32 or 64, FORMULA_FUNCTION, and multiply_add, and makes the
 * math library's unsuffixed names take a `real`. */
#pragma once

#if REAL_BITS == 32
#include "f32_angles.h"
#include "f32_math.h"
#else
#define real_exp exp
#define real_expm1 expm1
#define real_log log
#define real_log1p log1p
#define real_tanh tanh
#define real_erf erf
#define real_sin sin
#define real_cos cos
FORMULA_FUNCTION real real_normal_cdf(real x) { return erfc(x * (real)-0.70710678118654752440) / 2; }
#endif

FORMULA_FUNCTION bool is_nan(real x) { return x != x; }
FORMULA_FUNCTION bool is_infinite(real x) { return fabs(x) == (real)INFINITY; }

FORMULA_FUNCTION bool is_close(real x, real y, real relative, real absolute) {
    real distance = fabs(x - y);
    return x == y || (distance < (real)INFINITY && distance <= absolute + fabs(relative * y));
}

/* Unlike fmax and fmin, these give NaN if either operand is NaN. */
FORMULA_FUNCTION real maximum(real x, real y) {
    real most = y > x ? y : x;
    return is_nan(y) ? y : most;
}

FORMULA_FUNCTION real minimum(real x, real y) {
    real least = y < x ? y : x;
    return is_nan(y) ? y : least;
}

/* The remainder with the divisor's sign. */
FORMULA_FUNCTION real floored_remainder(real x, real y) {
    real rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* floor(x / y) is wrong where the division rounds up to a whole number, so the exact remainder is taken off first. */
FORMULA_FUNCTION real floored_quotient(real x, real y) {
    if (y == 0) return x / y;
    real rest = fmod(x, y), quotient = (x - rest) / y;
    if (rest != 0 && (rest < 0) != (y < 0)) quotient -= 1;
    if (quotient == 0) return copysign((real)0, x / y);
    real whole = floor(quotient);
    return quotient - whole > (real)0.5 ? whole + 1 : whole;
}

FORMULA_FUNCTION real sigmoid(real x) { return 1 / (1 + real_exp(-x)); }
FORMULA_FUNCTION real silu(real x) { return x / (1 + real_exp(-x)); }

FORMULA_FUNCTION real silu_slope(real x) {
    real s = sigmoid(x);
    return s * multiply_add(x, 1 - s, 1);
}

/* The normal distribution's cumulative function, plus x times its density. */
FORMULA_FUNCTION real gelu_slope(real x) {
    return multiply_add(x * (real)0.39894228040143267794, real_exp(x * x * (real)-0.5), real_normal_cdf(x));
}

/* The tanh form of gelu is x (1 + tanh u) / 2 with u = sqrt(2 / pi) (x + 0.044715 x^3), which is x sigmoid(2u). This is
 * 2u. */
FORMULA_FUNCTION real gelu_logit(real x) {
    return x * multiply_add(x * x, (real)0.07135481627260024878, (real)1.59576912160573071176);
}

FORMULA_FUNCTION real gelu_tanh_slope(real x) {
    real s = sigmoid(gelu_logit(x));
    real logit_slope = multiply_add(x * x, (real)0.21406444881780074634, (real)1.59576912160573071176);
    return multiply_add(x * s * (1 - s), logit_slope, s);
}

/* tanh(log(1 + e)) is n / (n + 2) with n = e (e + 2). Past 20 it rounds to 1. */
FORMULA_FUNCTION real tanh_of_softplus(real x) {
    real e = real_exp(x > 20 ? 20 : x), n = e * (e + 2);
    return n / (n + 2);
}
