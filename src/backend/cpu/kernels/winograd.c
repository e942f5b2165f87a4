/* The transforms of Winograd's F(2x2, 3x3). Along one axis, two responses to taps g and entries d are
 *
 *     m0 + m1 + m2  and  m1 - m2 - m3,  where
 *     m = (d0 - d2, d1 + d2, d2 - d1, d1 - d3) * (g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2)
 *
 * Each transform applies its part of that to the lines of a tile, and then to the columns. */
#include "window_panel.h"

enum { SIDE = 4 };

typedef enum { FROM_TAPS, TO_TAPS, FROM_IMAGE, TO_RESPONSE, FROM_RESPONSE } transform;

SPECIALIZED int side_before(transform kind) { return kind == FROM_TAPS ? 3 : kind == FROM_RESPONSE ? 2 : SIDE; }
SPECIALIZED int side_after(transform kind) { return kind == TO_TAPS ? 3 : kind == TO_RESPONSE ? 2 : SIDE; }

/* In place, on entries that lie `apart`. */
SPECIALIZED void transform_line(transform kind, vector *x, int apart) {
    vector a = x[0], b = x[apart], c = x[2 * apart], d = x[3 * apart];
    switch (kind) {
    case FROM_TAPS: x[apart] = (a + c + b) * 0.5F, x[2 * apart] = (a + c - b) * 0.5F, x[3 * apart] = c; break;
    case TO_TAPS: x[0] = a + (b + c) * 0.5F, x[apart] = (b - c) * 0.5F, x[2 * apart] = d + (b + c) * 0.5F; break;
    case FROM_IMAGE: x[0] = a - c, x[apart] = b + c, x[2 * apart] = c - b, x[3 * apart] = b - d; break;
    case TO_RESPONSE: x[0] = a + b + c, x[apart] = b - c - d; break;
    case FROM_RESPONSE: x[apart] = a + b, x[2 * apart] = a - b, x[3 * apart] = -b; break;
    }
}

SPECIALIZED void transform_tile(transform kind, vector tile[WINOGRAD_TERMS]) {
    UNROLLED for (int i = 0; i < side_before(kind); i++) transform_line(kind, tile + i * SIDE, 1);
    UNROLLED for (int j = 0; j < side_after(kind); j++) transform_line(kind, tile + j, SIDE);
}

SPECIALIZED void load_terms(vector *tile, const float *terms, int64_t stride) {
    UNROLLED for (int i = 0; i < WINOGRAD_TERMS; i++) tile[i] = vector_load(terms + i * stride);
}

SPECIALIZED void store_terms(float *terms, int64_t stride, const vector *tile) {
    UNROLLED for (int i = 0; i < WINOGRAD_TERMS; i++) vector_store(terms + i * stride, tile[i]);
}

/* A sum of values times 0 is NaN unless all are finite. */
static inline vector watched(vector watch, vector value) { return vector_fma(value, vector_fill(0), watch); }

static void from_taps(float *terms, int64_t term_stride, const float *taps, int64_t channels, bool flipped,
                      int64_t width) {
    int64_t apart = flipped ? -PANEL_WIDTH : PANEL_WIDTH;
    for (int64_t c = 0; c < channels; c++) {
        const float *first = taps + (c * WINOGRAD_TAPS + (flipped ? WINOGRAD_TAPS - 1 : 0)) * PANEL_WIDTH;
        ROLLED for (int v = 0; v < width; v += LANES) {
            vector tile[WINOGRAD_TERMS] = {{0}};
            UNROLLED for (int t = 0; t < WINOGRAD_TAPS; t++) tile[t / 3 * SIDE + t % 3] =
                vector_load(first + t * apart + v);
            transform_tile(FROM_TAPS, tile);
            store_terms(terms + c * PANEL_WIDTH + v, term_stride, tile);
        }
    }
}

static bool to_taps(float *taps, const float *terms, int64_t term_stride, int64_t channels, int64_t width) {
    vector watch = {0};
    for (int64_t c = 0; c < channels; c++) {
        ROLLED for (int v = 0; v < width; v += LANES) {
            vector tile[WINOGRAD_TERMS];
            load_terms(tile, terms + c * PANEL_WIDTH + v, term_stride);
            transform_tile(TO_TAPS, tile);
            UNROLLED for (int t = 0; t < WINOGRAD_TAPS; t++) {
                watch = watched(watch, tile[t / 3 * SIDE + t % 3]);
                vector_store(taps + (c * WINOGRAD_TAPS + t) * PANEL_WIDTH + v, tile[t / 3 * SIDE + t % 3]);
            }
        }
    }
    return vector_sum(watch) == 0;
}

static void from_image(float *terms, int64_t term_stride, int64_t tile_stride, const float *panel,
                       const int64_t *corners, int64_t tiles, int64_t pitch, int64_t width) {
    for (int64_t t = 0; t < tiles; t++) {
        ROLLED for (int v = 0; v < width; v += LANES) {
            const float *corner = panel + corners[t] * PANEL_WIDTH + v;
            vector tile[WINOGRAD_TERMS];
            UNROLLED for (int i = 0; i < WINOGRAD_TERMS; i++) {
                tile[i] = vector_load(corner + (i / SIDE * pitch + i % SIDE) * PANEL_WIDTH);
            }
            transform_tile(FROM_IMAGE, tile);
            store_terms(terms + t * tile_stride + v, term_stride, tile);
        }
    }
}

static bool to_response(float *panel, const int64_t *places, const float *terms, int64_t term_stride, int64_t tiles,
                        const float *bias, int64_t width) {
    vector watch = {0};
    for (int64_t t = 0; t < tiles; t++) {
        ROLLED for (int v = 0; v < width; v += LANES) {
            vector tile[WINOGRAD_TERMS];
            load_terms(tile, terms + t * PANEL_WIDTH + v, term_stride);
            transform_tile(TO_RESPONSE, tile);
            watch = watched(watch, (tile[0] + tile[1]) + (tile[SIDE] + tile[SIDE + 1]));
            UNROLLED for (int i = 0; i < 4; i++) {
                vector_store(panel + places[4 * t + i] * PANEL_WIDTH + v,
                             tile[i / 2 * SIDE + i % 2] + vector_load(bias + v));
            }
        }
    }
    return vector_sum(watch) == 0;
}

static void from_response(float *terms, int64_t term_stride, const float *panel, const int64_t *places, int64_t tiles,
                          int64_t width) {
    for (int64_t t = 0; t < tiles; t++) {
        ROLLED for (int v = 0; v < width; v += LANES) {
            vector tile[WINOGRAD_TERMS] = {{0}};
            UNROLLED for (int i = 0; i < 4; i++) {
                tile[i / 2 * SIDE + i % 2] = vector_load(panel + places[4 * t + i] * PANEL_WIDTH + v);
            }
            transform_tile(FROM_RESPONSE, tile);
            store_terms(terms + t * PANEL_WIDTH + v, term_stride, tile);
        }
    }
}

const winograd_kernels ISA_NAME(winograd_f32) = {from_taps, to_taps, from_image, to_response, from_response};
