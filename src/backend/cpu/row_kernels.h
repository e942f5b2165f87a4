/* The kernels that work on one contiguous row of f32 at a time. */
#pragma once
#include "backend/cpu/isa.h"
#include <stdint.h>

typedef struct {
    /* In place: times a factor; and 1 to 0, 0 to -infinity. */
    void (*scale)(float *row, int64_t count, float factor);
    void (*log_of_flags)(float *row, int64_t count);

    /* Sets out to e^(in - highest) and returns its sum; zeros, if `highest` is -infinity. `out` may be `in`. Subnormal
     * results become zeros, since they would slow down the product that follows. */
    float (*exponentiate)(float *out, const float *in, int64_t count, float *highest);

    /* `out` may be `in`. `weight` and `bias` may be NULL. */
    void (*softmax)(float *out, const float *in, int64_t count, bool log);
    void (*norm)(float *out, const float *in, const float *weight, const float *bias, int64_t count, bool centered,
                 double eps);

    /* `out` overlaps nothing. */
    void (*rotate)(float *out, const float *in, const float *cos, const float *sin, int64_t pairs, bool interleaved);
    void (*softmax_gradient)(float *out, const float *grad, const float *result, int64_t count, bool log);

    /* Adds the row's terms of the weight's and the bias's gradients to the two rows of `sums`, unless that is NULL. */
    void (*norm_gradient)(float *out, float *sums, const float *grad, const float *in, const float *weight,
                          int64_t count, bool centered, double eps);
} row_kernels;

ISA_DECLARE(row_kernels, rows_f32);
