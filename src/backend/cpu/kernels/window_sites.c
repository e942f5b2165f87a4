/* Convolution of few features, pooling and resampling, with vectors along the last axis. */
#include "backend/cpu/window_kernels.h"
#include "vector.h"
#include <math.h>

enum { SITES = 4, TAPS = 5, CHAIN_TAPS = 128, ANY_STRIDE = 0 };

#if VECTOR_BYTES == 64
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#elif VECTOR_BYTES == 32
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#else
#define EVEN_LANES 0, 2, 4, 6
#endif

/* `known` is the stride as a constant, or ANY_STRIDE. */
SPECIALIZED vector load_spaced(const float *from, int known, int64_t stride) {
    if (known == 1) return vector_load(from);
    if (known == 2) return __builtin_shufflevector(vector_load(from), vector_load(from + LANES), EVEN_LANES);
    vector v = {0};
    UNROLLED for (int i = 0; i < LANES; i++) v[i] = from[i * stride];
    return v;
}

static inline void store_site(float *out, const site *at, int64_t stride, vector v) {
    float *to = out + at->target, lanes[LANES];
    if (stride == 1) {
        vector_store_first(to, v, at->count);
        return;
    }
    vector_store(lanes, v);
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i < at->count) to[i * stride] = lanes[i];
    }
}

SPECIALIZED void weigh_sites(float *out, site_windows w, const float *weights, float bias, int known) {
    for (const site *at = w.sites; at < w.sites + w.site_count; at += SITES) {
        const float *from[SITES];
        vector totals[SITES];
        UNROLLED for (int i = 0; i < SITES; i++) from[i] = w.staged + at[i].staged, totals[i] = vector_fill(bias);
        for (int64_t t = 0; t < w.tap_count;) {
            vector sums[SITES] = {{0}};
            ROLLED for (int64_t end = smaller(t + CHAIN_TAPS, w.tap_count); t < end; t++) {
                UNROLLED for (int i = 0; i < SITES; i++) {
                    vector x = load_spaced(from[i] + w.taps[t], known, w.stride);
                    sums[i] = vector_fma(x, vector_fill(weights[t]), sums[i]);
                }
            }
            UNROLLED for (int i = 0; i < SITES; i++) totals[i] += sums[i];
        }
        UNROLLED for (int i = 0; i < SITES; i++) store_site(out, at + i, w.target_stride, totals[i]);
    }
}

static void weigh(float *out, const site_windows *w, const float *weights, float bias) {
    if (w->stride == 1) weigh_sites(out, *w, weights, bias, 1);
    else if (w->stride == 2) weigh_sites(out, *w, weights, bias, 2);
    else weigh_sites(out, *w, weights, bias, ANY_STRIDE);
}

SPECIALIZED void correlate_sites(float *sums, site_windows w, const float *response, int known) {
    for (int64_t first = 0; first < w.tap_count; first += TAPS) {
        const float *from[TAPS];
        vector totals[TAPS] = {{0}};
        UNROLLED for (int t = 0; t < TAPS; t++) from[t] = w.staged + w.taps[first + t];
        for (const site *at = w.sites; at < w.sites + w.site_count; at++) {
            vector factor = vector_load_first(response + at->target, at->count);
            /* A lane past the row's end may hold an infinity, which a factor of 0 would not silence. */
            vector_mask kept = vector_keep_first(vector_fill(1), at->count, 0) != 0;
            UNROLLED for (int t = 0; t < TAPS; t++) {
                vector x = load_spaced(from[t] + at->staged, known, w.stride);
                totals[t] = vector_fma((vector)((vector_mask)x & kept), factor, totals[t]);
            }
        }
        UNROLLED for (int t = 0; t < TAPS; t++) {
            if (first + t < w.tap_count) sums[first + t] += vector_sum(totals[t]);
        }
    }
}

static void correlate(float *sums, const site_windows *w, const float *response) {
    if (w->stride == 1) correlate_sites(sums, *w, response, 1);
    else if (w->stride == 2) correlate_sites(sums, *w, response, 2);
    else correlate_sites(sums, *w, response, ANY_STRIDE);
}

static inline void store_indices(int64_t *to, int64_t count, vector_mask positions) {
    typedef int64_t wide __attribute__((vector_size(VECTOR_BYTES)));
    UNROLLED for (int first = 0; first < LANES; first += LANES / 2) {
        wide half = {0};
        UNROLLED for (int i = 0; i < LANES / 2; i++) half[i] = positions[first + i];
        if (first < count) vector_store_first((float *)(to + first), (vector)half, 2 * (count - first));
    }
}

SPECIALIZED bool site_maxima(float *out, int64_t *indices, site_windows w, const site *origins, const int64_t *shifts,
                             int known) {
    vector_mask apart, lowest = {0};
    for (int i = 0; i < LANES; i++) apart[i] = (int32_t)(i * w.stride);
    for (int64_t s = 0; s < w.site_count; s++) {
        const site *at = &w.sites[s];
        const float *from = w.staged + at->staged;
        vector best = load_spaced(from, known, w.stride);
        vector_mask winner = {0};
        ROLLED for (int64_t t = 1; t < w.tap_count; t++) {
            vector x = load_spaced(from + w.taps[t], known, w.stride);
            vector_mask holds = (x <= best) | (best != best); /* NOLINT(misc-redundant-expression): NaN */
            best = vector_choose(holds, best, x);
            winner = (holds & winner) | (~holds & (int32_t)shifts[t]);
        }
        store_site(out, at, 1, best);
        if (!indices) continue;
        store_indices(indices + at->target, at->count, winner + apart + (int32_t)origins[s].target);
        lowest |= vector_keep_first(best, at->count, 0) == -INFINITY;
    }
    return vector_sum(vector_choose(lowest, vector_fill(1), vector_fill(0))) != 0;
}

static bool maxima(float *out, int64_t *indices, const site_windows *w, const site *origins, const int64_t *shifts) {
    if (w->stride == 1) return site_maxima(out, indices, *w, origins, shifts, 1);
    if (w->stride == 2) return site_maxima(out, indices, *w, origins, shifts, 2);
    return site_maxima(out, indices, *w, origins, shifts, ANY_STRIDE);
}

/* Of `vectors` vectors of columns, the last of which has `left` or is whole. The sum starts from -0, which adding
 * leaves no trace of. */
SPECIALIZED void weigh_columns(float *out, const float *in, int64_t pitch, weighted_rows table, int vectors,
                               int64_t left) {
    for (int64_t i = 0; i < table.to; i++, out += pitch) {
        vector sums[SITES];
        UNROLLED for (int v = 0; v < vectors; v++) sums[v] = vector_fill(-0.0F);
        ROLLED for (int64_t t = i; t < table.taps * table.to; t += table.to) {
            if (table.entries[t] >= table.from) continue;
            const float *row = in + table.entries[t] * pitch;
            UNROLLED for (int v = 0; v < vectors; v++) {
                vector x = vector_load_first(row + v * LANES, v < vectors - 1 ? LANES : left);
                sums[v] = vector_fma(x, vector_fill(table.weights[t]), sums[v]);
            }
        }
        UNROLLED for (int v = 0; v < vectors; v++) {
            vector_store_first(out + v * LANES, sums[v], v < vectors - 1 ? LANES : left);
        }
    }
}

static void weigh_rows(float *out, const float *in, int64_t pitch, int64_t width, const weighted_rows *table) {
    for (int64_t x = 0, left; (left = width - x) > 0;) {
        int vectors = left > 3 * LANES ? SITES : left > LANES ? 2 : 1;
        if (vectors == SITES) weigh_columns(out + x, in + x, pitch, *table, SITES, left - 3 * LANES);
        else if (vectors == 2) weigh_columns(out + x, in + x, pitch, *table, 2, left - LANES);
        else weigh_columns(out + x, in + x, pitch, *table, 1, left);
        x += vectors * LANES;
    }
}

static void spread_rows(float *in, const float *out, int64_t pitch, int64_t width, const weighted_rows *rows) {
    const weighted_rows table = *rows;
    if (pitch == width) memset(in, 0, (size_t)(table.from * width) * sizeof(float));
    for (int64_t i = 0; i < table.from && pitch != width; i++) memset(in + i * pitch, 0, (size_t)width * sizeof(float));
    for (int64_t t = 0; t < table.taps * table.to; t += table.to) {
        for (int64_t i = 0; i < table.to; i++) {
            if (table.entries[t + i] >= table.from) continue;
            float *sums = in + table.entries[t + i] * pitch;
            vector weight = vector_fill(table.weights[t + i]);
            ROLLED for (int64_t x = 0; x < width; x += LANES) {
                vector term = vector_load_first(out + i * pitch + x, width - x);
                vector_store_first(sums + x, vector_fma(term, weight, vector_load_first(sums + x, width - x)),
                                   width - x);
            }
        }
    }
}

const site_kernels ISA_NAME(window_sites) = {weigh, correlate, maxima, weigh_rows, spread_rows};
