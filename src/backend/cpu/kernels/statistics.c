/* Moments, which are summed in f64, and the affine map that standardizes. */
#include "backend/cpu/scalar.h"
#include "backend/cpu/statistics_kernels.h"
#include "vector.h"
#include <math.h>

enum { HALF = LANES / 2 };

/* Compilers make one instruction of this, and several of __builtin_convertvector. */
static inline doubles load_as_doubles(const float *from) {
    doubles wide = {0};
    UNROLLED for (int i = 0; i < HALF; i++) wide[i] = from[i];
    return wide;
}

SPECIALIZED void add_moments(doubles sums[MOMENT_SUMS][2], const float *x, const float *y, double x_origin,
                             double y_origin, bool same) {
    UNROLLED for (int h = 0; h < 2; h++) {
        doubles dx = load_as_doubles(x + h * HALF) - x_origin,
                dy = same ? dx : load_as_doubles(y + h * HALF) - y_origin;
        sums[SUM_X][h] += dx;
        if (!same) sums[SUM_Y][h] += dy;
        sums[SUM_XY][h] = doubles_fma(dx, dy, sums[SUM_XY][h]);
    }
}

SPECIALIZED void sum_along(double *totals, const float *x, const float *y, int64_t rows, int64_t pitch, int64_t count,
                           float x_origin, float y_origin, bool same) {
    doubles sums[MOMENT_SUMS][2] = {{{0}}}, others[MOMENT_SUMS][2] = {{{0}}};
    for (int64_t start = 0; start < rows * pitch; start += pitch) {
        int64_t i = start, end = start + count;
        for (; same && i + 2 * LANES <= end; i += 2 * LANES) {
            add_moments(sums, x + i, y + i, x_origin, y_origin, same);
            add_moments(others, x + i + LANES, y + i + LANES, x_origin, y_origin, same);
        }
        for (; i + LANES <= end; i += LANES) add_moments(sums, x + i, y + i, x_origin, y_origin, same);
        if (i == end) continue;
        float xs[LANES], ys[LANES];
        vector_store(xs, vector_keep_first(vector_load_first(x + i, end - i), end - i, x_origin));
        vector_store(ys, vector_keep_first(vector_load_first(y + i, end - i), end - i, y_origin));
        add_moments(sums, xs, ys, x_origin, y_origin, same);
    }
    UNROLLED for (int s = 0; s < MOMENT_SUMS; s++) {
        int of = same && s == SUM_Y ? SUM_X : s;
        doubles both = (sums[of][0] + sums[of][1]) + (others[of][0] + others[of][1]);
        double total = 0;
        UNROLLED for (int i = 0; i < HALF; i++) total += both[i];
        totals[s] = total;
    }
}

static void moments_along(double sums[MOMENT_SUMS], const float *x, const float *y, int64_t rows, int64_t pitch,
                          int64_t count, float x_origin, float y_origin) {
    if (x == y) sum_along(sums, x, x, rows, pitch, count, x_origin, x_origin, true);
    else sum_along(sums, x, y, rows, pitch, count, x_origin, y_origin, false);
}

/* In f32 four at a time, unless `exactly`, and from there in f64. */
SPECIALIZED double add_squares(const float *x, int64_t rows, int64_t pitch, int64_t count, bool exactly) {
    doubles sums[2] = {{0}};
    double total = 0;
    for (int64_t r = 0; r < rows; r++) {
        const float *row = x + r * pitch;
        int64_t i = 0;
        for (; !exactly && i + 4 * LANES <= count; i += 4 * LANES) {
            vector v[4];
            UNROLLED for (int j = 0; j < 4; j++) v[j] = vector_load(row + i + j * LANES);
            vector four = vector_fma(v[0], v[0], v[1] * v[1]) + vector_fma(v[2], v[2], v[3] * v[3]);
            float lanes[LANES];
            vector_store(lanes, four);
            UNROLLED for (int h = 0; h < 2; h++) sums[h] += load_as_doubles(lanes + h * HALF);
        }
        for (; i + HALF <= count; i += HALF) sums[0] += load_as_doubles(row + i) * load_as_doubles(row + i);
        ROLLED for (; i < count; i++) total += (double)row[i] * row[i];
    }
    UNROLLED for (int i = 0; i < HALF; i++) total += sums[0][i] + sums[1][i];
    return total;
}

/* A second pass mends what overflowed or vanished. */
static double sum_of_squares(const float *x, int64_t rows, int64_t pitch, int64_t count) {
    double total = add_squares(x, rows, pitch, count, false);
    return total > 0x1p-80 && total < 0x1p200 ? total : add_squares(x, rows, pitch, count, true);
}

SPECIALIZED void add_rows(double *sums, const float *x, const float *y, int rows, int64_t pitch, int64_t count,
                          const float *x_origins, const float *y_origins, bool same) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        double of_x = sums[SUM_X * count + i], of_y = sums[SUM_Y * count + i], of_xy = sums[SUM_XY * count + i];
        UNROLLED for (int row = 0; row < rows; row++) {
            double dx = (double)x[row * pitch + i] - x_origins[i];
            double dy = same ? dx : (double)y[row * pitch + i] - y_origins[i];
            of_x += dx, of_y += dy, of_xy = multiply_add_f64(dx, dy, of_xy);
        }
        sums[SUM_X * count + i] = of_x, sums[SUM_XY * count + i] = of_xy;
        if (!same) sums[SUM_Y * count + i] = of_y;
    }
}

SPECIALIZED void sum_across(double *sums, const float *x, const float *y, int64_t rows, int64_t pitch, int64_t count,
                            const float *x_origins, const float *y_origins, bool same) {
    int64_t at = 0;
    for (; rows >= 4; rows -= 4, at += 4 * pitch)
        add_rows(sums, x + at, y + at, 4, pitch, count, x_origins, y_origins, same);
    for (; rows > 0; rows--, at += pitch) add_rows(sums, x + at, y + at, 1, pitch, count, x_origins, y_origins, same);
    if (same) memcpy(sums + SUM_Y * count, sums + SUM_X * count, (size_t)count * sizeof *sums);
}

static void moments_across(double *sums, const float *x, const float *y, int64_t rows, int64_t pitch, int64_t count,
                           const float *x_origins, const float *y_origins) {
    if (x == y) sum_across(sums, x, x, rows, pitch, count, x_origins, x_origins, true);
    else sum_across(sums, x, y, rows, pitch, count, x_origins, y_origins, false);
}

/* A value is raised to this, and a NaN stays. */
static inline vector least_of(affine_terms terms) { return vector_fill(terms.rectified ? 0 : -INFINITY); }

static void affine_along(float *out, const float *x, const float *y, int64_t runs, int64_t count, affine_terms terms) {
    for (int64_t run = 0, end = count; run < runs; run++, end += count) {
        vector center = vector_fill(terms.center[run]), scale = vector_fill(terms.scale[run]);
        vector shift = vector_fill(terms.shift[run]), gain = vector_fill(y ? terms.gain[run] : 0);
        for (int64_t i = end - count; i < end; i += LANES) {
            vector value = vector_fma(vector_load_first(x + i, end - i) - center, scale, shift);
            if (y) value = vector_fma(vector_load_first(y + i, end - i), gain, value);
            vector_store_first(out + i, vector_max(least_of(terms), value), end - i);
        }
    }
}

static void affine_across(float *out, const float *x, const float *y, int64_t count, affine_terms terms) {
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t left = count - i;
        vector distance = vector_load_first(x + i, left) - vector_load_first(terms.center + i, left);
        vector value =
            vector_fma(distance, vector_load_first(terms.scale + i, left), vector_load_first(terms.shift + i, left));
        if (y) value = vector_fma(vector_load_first(y + i, left), vector_load_first(terms.gain + i, left), value);
        vector_store_first(out + i, vector_max(least_of(terms), value), left);
    }
}

const statistics_kernels ISA_NAME(statistics_f32) = {moments_along, sum_of_squares, moments_across, affine_along,
                                                     affine_across};
