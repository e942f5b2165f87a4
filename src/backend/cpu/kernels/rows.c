/* Softmax, norms and rotary embedding of one row, and the steps that attention takes on one. */
#include "backend/cpu/row_kernels.h"
#include "vector_exp.h"
#include <math.h>

/* Sums run in f32 over this many elements, and in f64 from there on. */
enum { SUM_BLOCK = 64 * LANES };

static void scale(float *row, int64_t count, float factor) {
    for (int64_t i = 0; i < count; i += LANES)
        vector_store_first(row + i, vector_load_first(row + i, count - i) * factor, count - i);
}

static void log_of_flags(float *row, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        vector_mask hidden = vector_load_first(row + i, count - i) == 0;
        vector_store_first(row + i, vector_choose(hidden, vector_fill(-INFINITY), vector_fill(0)), count - i);
    }
}

/* NaN is passed over. */
static float highest_of(const float *in, int64_t count) {
    vector even = vector_fill(-INFINITY), odd = even;
    int64_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        even = vector_max(vector_load(in + i), even);
        odd = vector_max(vector_load(in + i + LANES), odd);
    }
    for (; i < count; i += LANES)
        even = vector_max(vector_keep_first(vector_load_first(in + i, count - i), count - i, -INFINITY), even);
    return vector_highest(vector_max(even, odd));
}

/* The sum of e^(in - shift), whose terms are stored unless `out` is NULL. */
static double sum_exponentials(float *out, const float *in, int64_t count, float shift, float floor) {
    double total = 0;
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {
        vector sum = vector_fill(0);
        int64_t i = first, end = smaller(count, first + SUM_BLOCK);
        for (; i + EXP_VECTORS * LANES <= end; i += EXP_VECTORS * LANES) {
            vector terms[EXP_VECTORS];
            UNROLLED for (int v = 0; v < EXP_VECTORS; v++) terms[v] = vector_load(in + i + v * LANES) - shift;
            vectors_exp(terms, EXP_VECTORS, floor);
            UNROLLED for (int v = 0; v < EXP_VECTORS; v++) {
                if (out) vector_store(out + i + v * LANES, terms[v]);
                sum += terms[v];
            }
        }
        for (; i < end; i += LANES) {
            vector x = vector_load_first(in + i, count - i) - shift;
            if (count - i < LANES) x = vector_keep_first(x, count - i, -INFINITY);
            vector term = vector_exp(x, floor);
            if (out) vector_store_first(out + i, term, count - i);
            sum += term;
        }
        total += vector_sum(sum);
    }
    return total;
}

static float exponentiate(float *out, const float *in, int64_t count, float *highest) {
    *highest = highest_of(in, count);
    return (float)sum_exponentials(out, in, count, *highest == -INFINITY ? 0 : *highest, EXP_SUBNORMAL_BELOW);
}

/* A row with NaN or +infinity, or with nothing but -infinity, gets a sum of NaN, and so becomes all NaN. */
static void softmax(float *out, const float *in, int64_t count, bool logarithm) {
    float highest = highest_of(in, count);
    double sum = sum_exponentials(logarithm ? NULL : out, in, count, highest, EXP_ZERO_BELOW);
    if (logarithm) {
        float log_sum = (float)log(sum);
        for (int64_t i = 0; i < count; i += LANES)
            vector_store_first(out + i, vector_load_first(in + i, count - i) - highest - log_sum, count - i);
    } else {
        scale(out, count, (float)(1 / sum));
    }
}

typedef struct {
    double mean, mean_square;
} moments;

/* Of in - shift. */
SPECIALIZED moments moments_about(const float *in, int64_t count, float shift) {
    double sum = 0, squares = 0;
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {
        int64_t i = first, end = smaller(count, first + SUM_BLOCK);
        vector sums[2] = {{0}}, square_sums[2] = {{0}};
        for (; i + 2 * LANES <= end; i += 2 * LANES) {
            UNROLLED for (int v = 0; v < 2; v++) {
                vector x = vector_load(in + i + v * LANES) - shift;
                sums[v] += x;
                square_sums[v] = vector_fma(x, x, square_sums[v]);
            }
        }
        for (; i < end; i += LANES) {
            vector x = vector_keep_first(vector_load_first(in + i, end - i) - shift, end - i, 0);
            sums[0] += x;
            square_sums[0] = vector_fma(x, x, square_sums[0]);
        }
        sum += vector_sum(sums[0] + sums[1]);
        squares += vector_sum(square_sums[0] + square_sums[1]);
    }
    double share = 1 / (double)count;
    return (moments){sum * share, squares * share};
}

/* The mean is found in two parts, the second from what the first leaves, so that a large one costs no accuracy. */
typedef struct {
    float coarse, fine, factor;
} standard;

static standard standard_of(const float *in, int64_t count, bool centered, double eps) {
    float coarse = centered ? (float)moments_about(in, count, 0).mean : 0;
    moments rest = moments_about(in, count, coarse);
    double variance = centered ? rest.mean_square - rest.mean * rest.mean : rest.mean_square;
    return (standard){coarse, centered ? (float)rest.mean : 0, (float)(1 / sqrt((variance < 0 ? 0 : variance) + eps))};
}

static inline vector standardized(const float *in, int64_t count, standard s) {
    return (vector_load_first(in, count) - s.coarse - s.fine) * s.factor;
}

static void norm(float *out, const float *in, const float *weight, const float *bias, int64_t count, bool centered,
                 double eps) {
    const standard s = standard_of(in, count, centered, eps);
    for (int64_t i = 0; i < count; i += LANES) {
        vector x = standardized(in + i, count - i, s);
        if (weight) x *= vector_load_first(weight + i, count - i);
        if (bias) x += vector_load_first(bias + i, count - i);
        vector_store_first(out + i, x, count - i);
    }
}

static void rotate(float *restrict out, const float *in, const float *cos, const float *sin, int64_t pairs,
                   bool interleaved) {
    if (interleaved) {
        for (int64_t i = 0; i < pairs; i++) {
            out[2 * i] = in[2 * i] * cos[i] + in[2 * i + 1] * -sin[i];
            out[2 * i + 1] = in[2 * i + 1] * cos[i] + in[2 * i] * sin[i];
        }
        return;
    }
    for (int64_t i = 0; i < pairs; i += LANES) {
        int64_t left = pairs - i;
        vector x = vector_load_first(in + i, left), y = vector_load_first(in + pairs + i, left);
        vector c = vector_load_first(cos + i, left), s = vector_load_first(sin + i, left);
        vector_store_first(out + i, x * c - y * s, left);
        vector_store_first(out + pairs + i, y * c + x * s, left);
    }
}

/* Of a * b, or of a alone if b is NULL. */
SPECIALIZED double sum_of_products(const float *a, const float *b, int64_t count) {
    double total = 0;
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {
        vector sum = {0};
        for (int64_t i = first, end = smaller(count, first + SUM_BLOCK); i < end; i += LANES) {
            vector x = vector_load_first(a + i, count - i);
            sum += b ? x * vector_load_first(b + i, count - i) : x;
        }
        total += vector_sum(sum);
    }
    return total;
}

/* With y the result: y (grad - sum(grad y)), or for the logarithm grad - e^y sum(grad). */
static void softmax_gradient(float *out, const float *grad, const float *result, int64_t count, bool logarithm) {
    float total = (float)(logarithm ? sum_of_products(grad, NULL, count) : sum_of_products(grad, result, count));
    for (int64_t i = 0; i < count; i += LANES) {
        vector g = vector_load_first(grad + i, count - i), y = vector_load_first(result + i, count - i);
        vector_store_first(out + i, logarithm ? g - vector_exp(y, EXP_ZERO_BELOW) * total : y * (g - total), count - i);
    }
}

/* With y the standardized input and g = grad * weight: (g - mean(g) - y mean(g y)) * factor. */
static void norm_gradient(float *out, float *sums, const float *grad, const float *in, const float *weight,
                          int64_t count, bool centered, double eps) {
    const standard s = standard_of(in, count, centered, eps);
    double plain = 0, weighted = 0;
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {
        vector of_g = {0}, of_gy = {0};
        for (int64_t i = first, end = smaller(count, first + SUM_BLOCK); i < end; i += LANES) {
            int64_t left = count - i;
            vector g = vector_load_first(grad + i, left), y = standardized(in + i, left, s);
            if (left < LANES) y = vector_keep_first(y, left, 0);
            if (sums) {
                vector_store_first(sums + i, vector_fma(g, y, vector_load_first(sums + i, left)), left);
                vector_store_first(sums + count + i, g + vector_load_first(sums + count + i, left), left);
            }
            if (weight) g *= vector_load_first(weight + i, left);
            of_g += g;
            of_gy = vector_fma(g, y, of_gy);
        }
        plain += vector_sum(of_g);
        weighted += vector_sum(of_gy);
    }
    float mean_g = centered ? (float)(plain / (double)count) : 0, mean_gy = (float)(weighted / (double)count);
    for (int64_t i = 0; i < count; i += LANES) {
        vector g = vector_load_first(grad + i, count - i);
        if (weight) g *= vector_load_first(weight + i, count - i);
        vector_store_first(out + i, (g - standardized(in + i, count - i, s) * mean_gy - mean_g) * s.factor, count - i);
    }
}

const row_kernels ISA_NAME(rows_f32) = {scale, log_of_flags, exponentiate,     softmax,
                                        norm,  rotate,       softmax_gradient, norm_gradient};
