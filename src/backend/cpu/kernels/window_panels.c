/* Staging, and convolution with vectors across the features. */
#include "window_panel.h"

enum { TALL_TILE = 6, SHORT_TILE = 4 };

/* ---- Staging ---- */

/* The entries that a box covers along one axis: padding up to `inside`, the image's from `first` up to `outside`, and
 * padding up to `end`. */
typedef struct {
    int64_t first, inside, outside, end;
} coverage;

static coverage coverage_of(const window_axis *a, int64_t start, int64_t extent) {
    int64_t first = start * a->stride - a->before, end = (extent - 1) * a->stride + window_span(a);
    int64_t inside = smaller(larger(-first, 0), end);
    return (coverage){first, inside, larger(smaller(a->size - first, end), inside), end};
}

static inline bool is_inside(const coverage *c, int64_t i) { return i >= c->inside && i < c->outside; }

/* Whole vectors pass the end, onto what is staged next. */
static inline void fill_up(float *to, int64_t start, int64_t end, vector fill) {
    ROLLED for (; start < end; start += LANES) vector_store(to + start, fill);
}

/* `count` lines of `width` entries, each but the last with the padding up to the next. The processor foresees no jump
 * to the next channel, so its lines are asked for here, `ahead` entries on. */
static inline void stage_lines(float *to, int64_t pitch, const float *from, int64_t stride, int64_t count,
                               int64_t width, int64_t ahead, float fill) {
    const int64_t whole = (width - 1) / LANES * LANES, left = width - whole;
    const vector_mask kept = vector_keep_first(vector_fill(1), left, 0) != 0;
    const vector padding = vector_fill(fill);
    for (; count > 0; count--, to += pitch, from += stride) {
        ROLLED for (int64_t x = 0; x < whole; x += LANES) {
            __builtin_prefetch(from + x + ahead);
            vector_store(to + x, vector_load(from + x));
        }
        __builtin_prefetch(from + whole + ahead);
        vector_store(to + whole, vector_choose(kept, vector_load_first(from + whole, left), padding));
        if (count > 1) fill_up(to, whole + LANES, pitch, padding);
    }
}

static void stage(float *to, const planes *image, int64_t channels, const boxes *all, const box *b, float fill) {
    coverage c[BOX_AXES];
    for (int i = 0; i < BOX_AXES; i++) c[i] = coverage_of(&all->axes[i], b->start[i], b->extent[i]);
    const coverage lines = c[2], row = c[3];
    const int64_t pitch = all->pitch[2], count = lines.outside - lines.inside, width = row.outside - row.inside;
    const int64_t first = lines.inside * pitch + row.inside, end = (lines.end - 1) * pitch + row.end;
    const int64_t ahead = channels > 1 ? image->channel_stride : image->strides[0];
    for (int64_t channel = 0; channel < channels; channel++) {
        for (int64_t n = 0; n < c[0].end; n++) {
            for (int64_t z = 0; z < c[1].end; z++) {
                float *sheet = to + channel * all->plane + n * all->pitch[0] + z * all->pitch[1];
                bool has_entries = is_inside(&c[1], z) && count > 0 && width > 0;
                fill_up(sheet, 0, has_entries ? first : end, vector_fill(fill));
                if (!has_entries) continue;
                int64_t from = channel * image->channel_stride + (c[0].first + n) * image->strides[0] +
                               (c[1].first + z) * image->strides[1] + (lines.first + lines.inside) * image->strides[2] +
                               row.first + row.inside;
                stage_lines(sheet + first, pitch, image->data + from, image->strides[2], count, width, ahead, fill);
                fill_up(sheet, first + (count - 1) * pitch + width, end, vector_fill(fill));
            }
        }
    }
}

/* ---- Into and out of panels ---- */

static inline int64_t offset_at(const int64_t *offsets, int64_t i) { return offsets ? offsets[i] : i; }

static inline bool starts_run(const int64_t *offsets, int64_t i, int64_t count) {
    return i + LANES <= count && offset_at(offsets, i + LANES - 1) - offset_at(offsets, i) == LANES - 1;
}

/* Where a run starts at row i; or else, if one ends there or soon after, that run's start, which is an earlier row. */
static inline int64_t run_around(const int64_t *offsets, int64_t i, int64_t count) {
    if (starts_run(offsets, i, count)) return i;
    int64_t end = i + 1;
    while (end < count && offset_at(offsets, end) == offset_at(offsets, end - 1) + 1) end++;
    return end >= LANES && starts_run(offsets, end - LANES, count) ? end - LANES : -1;
}

static void gather(float *panel, const float *data, int64_t feature_stride, int64_t features, const int64_t *offsets,
                   int64_t count) {
    for (int64_t i = 0; i < count;) {
        int64_t run = run_around(offsets, i, count);
        if (run < 0) {
            float *row = panel + i * PANEL_WIDTH;
            const float *from = data + offset_at(offsets, i++);
            vector_store(row + (features - 1) / LANES * LANES, vector_fill(0));
            for (int64_t f = 0; f < features; f++) row[f] = from[f * feature_stride];
            continue;
        }
        const float *from = data + offset_at(offsets, run);
        ROLLED for (int first = 0; first < features; first += LANES) {
            vector square[LANES];
            UNROLLED for (int f = 0; f < LANES; f++) {
                square[f] = first + f < features ? vector_load(from + (first + f) * feature_stride) : vector_fill(0);
            }
            vector_transpose(square);
            UNROLLED for (int j = 0; j < LANES; j++) vector_store(panel + (run + j) * PANEL_WIDTH + first, square[j]);
        }
        i = run + LANES;
    }
}

static void scatter(const float *panel, float *data, int64_t feature_stride, int64_t features, const int64_t *offsets,
                    int64_t count) {
    for (int64_t i = 0; i < count;) {
        int64_t run = run_around(offsets, i, count);
        if (run < 0) {
            const float *row = panel + i * PANEL_WIDTH;
            float *to = data + offset_at(offsets, i++);
            for (int64_t f = 0; f < features; f++) to[f * feature_stride] = row[f];
            continue;
        }
        float *to = data + offset_at(offsets, run);
        ROLLED for (int first = 0; first < features; first += LANES) {
            vector square[LANES];
            UNROLLED for (int j = 0; j < LANES; j++) square[j] = vector_load(panel + (run + j) * PANEL_WIDTH + first);
            vector_transpose(square);
            UNROLLED for (int f = 0; f < LANES; f++) {
                if (first + f >= features) continue;
                __builtin_prefetch(to + (first + f) * feature_stride + 2 * LANES, 1);
                vector_store(to + (first + f) * feature_stride, square[f]);
            }
        }
        i = run + LANES;
    }
}

/* ---- The product ---- */

SPECIALIZED void multiply_tile(const gathered_product *p, int64_t first_row, int rows, int vectors) {
    const float *a[TALL_TILE], *panel = p->panel;
    vector sums[TALL_TILE][PANEL_VECTORS];
    UNROLLED for (int i = 0; i < rows; i++) {
        a[i] = p->a + p->rows[first_row + i];
        __asm__("" : "+r"(a[i])); /* a register for each row, so that a step adds nothing to an address */
        UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = vector_fill(0);
    }
    const int64_t *step = p->steps, *end = step + p->step_count;
    do {
        vector row[PANEL_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) row[v] = vector_load(panel + v * LANES);
        UNROLLED for (int i = 0; i < rows; i++) {
            vector factor = vector_fill(a[i][*step]);
            UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = vector_fma(factor, row[v], sums[i][v]);
        }
        panel += PANEL_WIDTH;
    } while (++step < end);

    float *out = p->sums + first_row * PANEL_WIDTH;
    if (p->start) {
        const float *start = p->start == p->sums ? out : p->start;
        int64_t stride = p->start == p->sums ? PANEL_WIDTH : 0;
        UNROLLED for (int i = 0; i < rows; i++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] += vector_load(start + i * stride + v * LANES);
        }
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) vector_store(out + i * PANEL_WIDTH + v * LANES, sums[i][v]);
    }
}

/* Each tall tile asks for the next few features, since more at once would stall it. */
static inline void prefetch_upcoming(const gathered_product *p, int64_t *feature) {
    int64_t end =
        smaller(*feature + divide_up(p->features * TALL_TILE, larger(p->row_count - 2 * SHORT_TILE, 1)), p->features);
    for (; *feature < end; ++*feature) {
        ROLLED for (int64_t i = 0; i < p->step_count; i += CACHE_LINE / 4)
            __builtin_prefetch(p->upcoming + *feature * p->upcoming_stride + i, 0, 2);
    }
}

SPECIALIZED void multiply_tiles(const gathered_product *p, int vectors) {
    int64_t row = 0, short_tiles = (int[]){0, 2, 2, 1, 1, 0}[p->row_count % TALL_TILE];
    for (int64_t feature = 0; row + short_tiles * SHORT_TILE < p->row_count; row += TALL_TILE) {
        if (p->upcoming) prefetch_upcoming(p, &feature);
        multiply_tile(p, row, TALL_TILE, vectors);
    }
    for (; row < p->row_count; row += SHORT_TILE) multiply_tile(p, row, SHORT_TILE, vectors);
}

static void multiply(const gathered_product *product) {
    gathered_product p = *product;
    int64_t chain =
        p.step_count <= CHAIN_STEPS ? CHAIN_STEPS : divide_up(p.step_count, divide_up(p.step_count, CHAIN_STEPS));
    for (int64_t left = p.step_count; left > 0; left -= p.step_count) {
        p.step_count = smaller(chain, left);
        if (p.features <= LANES) multiply_tiles(&p, 1);
        else if (PANEL_VECTORS > 2 && p.features <= 2 * LANES) multiply_tiles(&p, 2);
        else if (PANEL_VECTORS > 2 && p.features <= 3 * LANES) multiply_tiles(&p, PANEL_VECTORS - 1);
        else multiply_tiles(&p, PANEL_VECTORS);
        p.start = p.sums;
        p.steps += p.step_count;
        p.panel += p.step_count * PANEL_WIDTH;
    }
}

const panel_kernels ISA_NAME(window_panels) = {LANES, PANEL_WIDTH, stage, gather, scatter, multiply};
