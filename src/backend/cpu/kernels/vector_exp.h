/* The exponential that a softmax needs: of arguments that are not positive. */
#pragma once
#include "vector.h"

/* Below these, e^x rounds to zero, and is subnormal. */
#define EXP_ZERO_BELOW (-104.0F)
#define EXP_SUBNORMAL_BELOW (-87.0F)

/* e^x for x <= 0, within 1.5 ULP; NaN for NaN; and exactly 0 below `floor`, which is at least EXP_ZERO_BELOW.
 * With x = n ln 2 + r and |r| <= ln 2 / 2, it is 2^n times the Taylor series of e^r up to r^7. */
static inline vector vector_exp(vector x, float floor) {
    vector_mask vanishes = x < floor;
    x = vector_choose(vanishes, vector_fill(0), x); /* an underflow takes many processors a hundred cycles */

    const float integer_maker = 0x1.8p23F; /* a sum with it is rounded to an integer, which its low bits hold */
    vector shifted = vector_fma(x, vector_fill(1.44269504F), vector_fill(integer_maker));
    vector n = shifted - integer_maker;
    vector r = vector_fma(n, vector_fill(-0x1.62e4p-1F), x); /* ln 2 in two parts; n times the first is exact */
    r = vector_fma(n, vector_fill(-0x1.7f7d1cp-20F), r);

    /* The series times 2^-64, and 2^(n + 64): both are normal, so a subnormal result is rounded once. */
    static const float terms[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
    vector series = vector_fill(terms[0] * 0x1p-64F);
    UNROLLED for (int i = 1; i < 8; i++) series = vector_fma(series, r, vector_fill(terms[i] * 0x1p-64F));
    vector power = (vector)(((vector_bits)shifted + (127 + 64)) << 23);
    return vector_choose(vanishes, vector_fill(0), series * power);
}
