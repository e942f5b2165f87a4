/* The kernels of convolution and pooling. Their vectors run either across features, in panels, or along the last axis,
 * in sites. A panel is rows of `panel_width` floats, one for each of a few features. Only the vectors that hold a
 * feature are read or written. */
#pragma once
#include "backend/cpu/boxes.h"
#include "backend/cpu/isa.h"

/* The most steps that are summed in one chain: a longer one loses digits, and its panel the cache. */
enum { CHAIN_STEPS = 160 };

/* sums[i][f] = start[i][f] + the sum over s of a[rows[i] + steps[s]] * panel[s][f]. `sums` has spare rows, as `rows`
 * has. `start` is NULL, or `sums`, or else one row for all. */
typedef struct {
    float *sums;
    const float *start, *a, *panel;
    const int64_t *rows, *steps;
    int64_t row_count, step_count, features;

    /* If set, `step_count` floats for each feature, `upcoming_stride` apart, come into the cache meanwhile. */
    const float *upcoming;
    int64_t upcoming_stride;
} gathered_product;

typedef struct {
    int lanes, panel_width;

    /* Stages a box of the first `channels` channels, with `fill` as the padding. */
    void (*stage)(float *to, const planes *image, int64_t channels, const boxes *all, const box *b, float fill);

    /* Row i of the panel is data[f * feature_stride + offsets[i]] for each feature f, and zeros to a vector's end. The
     * offsets rise; NULL stands for 0, 1, 2... */
    void (*gather)(float *panel, const float *data, int64_t feature_stride, int64_t features, const int64_t *offsets,
                   int64_t count);
    void (*scatter)(const float *panel, float *data, int64_t feature_stride, int64_t features, const int64_t *offsets,
                    int64_t count);
    void (*multiply)(const gathered_product *product);
} panel_kernels;

/* The windows at some sites of a staged box. Neighbouring places are `stride` apart there, and `target_stride` in what
 * the sites' targets count in. */
typedef struct {
    const float *staged;
    const site *sites;
    const int64_t *taps;
    int64_t site_count, tap_count, stride, target_stride;
} site_windows;

/* The tables of a resample_job, which takes `from` rows to `to`. */
typedef struct {
    const int64_t *entries;
    const float *weights;
    int64_t taps, from, to;
} weighted_rows;

typedef struct {
    /* out = bias + the sum of weights[t] * tap t */
    void (*weigh)(float *out, const site_windows *w, const float *weights, float bias);

    /* sums[t] += the sum over the sites, which do not overlap, of response * tap t */
    void (*correlate)(float *sums, const site_windows *w, const float *response);

    /* With `indices`, each gets its site's entry of `origins`, plus its lane times the stride, plus the winning tap's
     * entry of `shifts`. Returns whether some maximum is -infinity, if there are indices. */
    bool (*maxima)(float *out, int64_t *indices, const site_windows *w, const site *origins, const int64_t *shifts);

    /* A resample_job and its transpose, on the first `width` columns of rows that lie `pitch` apart. */
    void (*weigh_rows)(float *out, const float *in, int64_t pitch, int64_t width, const weighted_rows *table);
    void (*spread_rows)(float *in, const float *out, int64_t pitch, int64_t width, const weighted_rows *table);
} site_kernels;

/* Winograd's F(2x2, 3x3). A transformed tile is 16 terms, which lie `term_stride` floats apart. Each
 * transform works on the first `width` features of a panel. */
enum { WINOGRAD_TERMS = 16, WINOGRAD_TAPS = 9 };

typedef struct {
    /* Between a panel with 9 rows for each channel, and a panel for each term with one. The way back is the transpose,
     * and returns whether all is finite. */
    void (*from_taps)(float *terms, int64_t term_stride, const float *taps, int64_t channels, bool flipped,
                      int64_t width);
    bool (*to_taps)(float *taps, const float *terms, int64_t term_stride, int64_t channels, int64_t width);

    /* From the 4 x 4 tiles that start at rows `corners` of a panel, in which the next line of a tile is `pitch` rows
     * on. In a term, tiles lie `tile_stride` floats apart. */
    void (*from_image)(float *terms, int64_t term_stride, int64_t tile_stride, const float *panel,
                       const int64_t *corners, int64_t tiles, int64_t pitch, int64_t width);

    /* Between a panel for each term, and 2 x 2 tiles. `places` has the four rows of each tile in `panel`. */
    bool (*to_response)(float *panel, const int64_t *places, const float *terms, int64_t term_stride, int64_t tiles,
                        const float *bias, int64_t width);
    void (*from_response)(float *terms, int64_t term_stride, const float *panel, const int64_t *places, int64_t tiles,
                          int64_t width);
} winograd_kernels;

ISA_DECLARE(panel_kernels, window_panels);
ISA_DECLARE(site_kernels, window_sites);
ISA_DECLARE(winograd_kernels, winograd_f32);
