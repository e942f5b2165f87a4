/* The kernels behind moments_job and affine_job. "Along" a run, all elements belong to one kept position; "across" a
 * row, each has its own entry of every table. */
#pragma once
#include "backend/cpu/isa.h"
#include <stdbool.h>
#include <stdint.h>

/* With dx = x - x_origin and dy likewise, the sums of dx, dy and dx dy. */
enum { SUM_X, SUM_Y, SUM_XY, MOMENT_SUMS };

/* As in affine_job. */
typedef struct {
    const float *center, *scale, *shift, *gain;
    bool rectified;
} affine_terms;

/* The moments are of `rows` rows that lie `pitch` apart. y may be x. */
typedef struct {
    void (*moments_along)(double sums[MOMENT_SUMS], const float *x, const float *y, int64_t rows, int64_t pitch,
                          int64_t count, float x_origin, float y_origin);

    double (*sum_of_squares)(const float *x, int64_t rows, int64_t pitch, int64_t count);

    /* `sums` is a row of `count` for each sum, and is added to. */
    void (*moments_across)(double *sums, const float *x, const float *y, int64_t rows, int64_t pitch, int64_t count,
                           const float *x_origins, const float *y_origins);

    /* Of `runs` runs of `count`, one after the other. */
    void (*affine_along)(float *out, const float *x, const float *y, int64_t runs, int64_t count, affine_terms terms);
    void (*affine_across)(float *out, const float *x, const float *y, int64_t count, affine_terms terms);
} statistics_kernels;

ISA_DECLARE(statistics_kernels, statistics_f32);
