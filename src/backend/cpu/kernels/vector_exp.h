/* The exponential that a softmax needs: of arguments that are not positive. */
#pragma once
#include "vector.h"

/* Below these, e^x rounds to zero, and is subnormal. */
#define EXP_ZERO_BELOW (-104.0F)
#define EXP_SUBNORMAL_BELOW (-87.0F)

/* How many vectors to take at once, so that their long chains of dependent steps overlap. */
enum { EXP_VECTORS = VECTOR_REGISTERS / 8 };

/* In place, for up to EXP_VECTORS vectors:
 * e^x for x <= 0, within 1.5 ULP; NaN for NaN; and exactly 0 below `floor`, which is at least EXP_ZERO_BELOW.
 * With x = n ln 2 + r and |r| <= ln 2 / 2, it is 2^n times the Taylor series of e^r up to r^7. */
SPECIALIZED void vectors_exp(vector *x, int count, float floor) {
    const float integer_maker = 0x1.8p23F; /* a sum with it is rounded to an integer, which its low bits hold */
    static const float terms[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
    vector r[EXP_VECTORS], power[EXP_VECTORS], series[EXP_VECTORS];
    UNROLLED for (int i = 0; i < count; i++) {
        /* Vanishing lanes are kept out of the arithmetic: an underflow takes many processors a hundred cycles. */
        vector_mask vanishes = x[i] < floor;
        r[i] = vector_choose(vanishes, vector_fill(0), x[i]);
        vector shifted = vector_fma(r[i], vector_fill(1.44269504F), vector_fill(integer_maker));
        vector n = shifted - integer_maker;
        r[i] = vector_fma(n, vector_fill(-0x1.62e4p-1F), r[i]); /* ln 2 in two parts; n times the first is exact */
        r[i] = vector_fma(n, vector_fill(-0x1.7f7d1cp-20F), r[i]);

        /* 2^(n + 64), and the series times 2^-64: both are normal, so a subnormal result is rounded once. */
        power[i] = vector_choose(vanishes, vector_fill(0), (vector)(((vector_bits)shifted + (127 + 64)) << 23));
        series[i] = vector_fill(terms[0] * 0x1p-64F);
    }
    UNROLLED for (int term = 1; term < 8; term++) {
        UNROLLED for (int i = 0; i < count; i++) {
            series[i] = vector_fma(series[i], r[i], vector_fill(terms[term] * 0x1p-64F));
        }
    }
    UNROLLED for (int i = 0; i < count; i++) x[i] = series[i] * power[i];
}

static inline vector vector_exp(vector x, float floor) {
    vectors_exp(&x, 1, floor);
    return x;
}
