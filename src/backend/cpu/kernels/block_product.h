/* Products of rounded inputs with a panel of blocks. For each output, and each group of 32 along the summed axis in
 * turn:
 *
 *     sum += (codes . inputs) * (the weights' scale * the inputs' scale);  sum += offset * the inputs' sum
 *
 * One template does that for every dtype and number of rows, so a row's result is the same in any batch. A few rows
 * each stream the panel as it lies. More share the work of unpacking: a stretch of the panel is first expanded. */
#pragma once
#include "groups.h"
#include "panel_fields.h"

#include "backend/block_formats.h"

enum {
    TILE_VECTORS = LANES == 4 && VECTOR_REGISTERS == 32 ? 4 : 2,
    TILE_ROWS = LANES == 16  ? 6
                : LANES == 8 ? 4
                             : 3,
    STREAM_VECTORS = LANES == 4 && VECTOR_REGISTERS == 16 ? 2 : PANEL_ROWS / LANES,
    MOST_SUMS = 12,
    GROUPS_AHEAD = 32, /* of the inputs, as they are rounded */
    EXPANDED_BLOCK = EXPANDED_BYTES / EXPANDED_GROUPS,
};

/* ---- Rounding the inputs ---- */

/* Adding this rounds a small float to a whole number, which is then in the sum's low bits. */
#define ROUNDER 0x1.8p23F

static inline integers times_whole(int factor, vector whole) {
    return (integers)((uint32_t)factor * ((vector_bits)(whole + ROUNDER) - bits_of_f32(ROUNDER)));
}

/* For LANES groups: the sums of the inputs in the two low bytes of a word, and in the two high ones. */
typedef struct {
    vector low, high;
} input_sums;

static input_sums sums_of_each(vector each[LANES]) {
    vector_transpose(each);
    input_sums sums = {each[0] + each[1], each[2] + each[3]};
    UNROLLED for (int i = 4; i < LANES; i += 4) {
        sums.low += each[i] + each[i + 1];
        sums.high += each[i + 2] + each[i + 3];
    }
    return sums;
}

static inline integers start_for(int bias, vector low, vector high) {
    return dot_start(times_whole(-bias, low), times_whole(-bias, high));
}

/* A group that holds a NaN or an infinity gets that as its scale. One too small for 127 / largest becomes zeros. */
static void round_inputs(rounded_group *to, const float *from, int64_t groups, wk_dtype weights) {
    for (; groups > 0; groups -= LANES, to += LANES, from += (int64_t)LANES * GROUP_LENGTH) {
        int64_t count = smaller(groups, LANES);
        vector largest = largest_magnitudes(from, count), wholes[LANES], seconds[LANES];
        for (int64_t g = count; g < LANES; g++) wholes[g] = seconds[g] = vector_fill(0);
        vector inverse = vector_choose(largest > 0x1p-120F, 127 / largest, vector_fill(0));
        ROLLED for (int64_t g = 0; g < count; g++) {
            vector halves[2] = {0};
            __builtin_prefetch(from + (g + GROUPS_AHEAD) * GROUP_LENGTH);
            __builtin_prefetch(from + (g + GROUPS_AHEAD) * GROUP_LENGTH + GROUP_LENGTH / 2);
            UNROLLED for (int i = 0; i < GROUP_LENGTH; i += LANES) {
                vector shifted = vector_load(from + g * GROUP_LENGTH + i) * inverse[g] + ROUNDER;
                store_low_bytes((char *)to[g].words + i, (vector_bits)shifted);
                halves[i / (GROUP_LENGTH / 2)] += shifted - ROUNDER;
            }
            wholes[g] = halves[0] + halves[1];
            seconds[g] = halves[1];
        }
        input_sums all = sums_of_each(wholes), second = {0};
        if (scales_halves(weights)) second = sums_of_each(seconds);
        integers starts[] = {start_for(code_bias(weights), all.low - second.low, all.high - second.high),
                             start_for(code_bias(weights), second.low, second.high)};
        vector scale = largest / 127, sum = scale * (all.low + all.high);
        ROLLED for (int64_t g = 0; g < count; g++) {
            to[g].starts[0] = starts[0][g];
            to[g].starts[1] = starts[1][g];
            to[g].scale = scale[g];
            to[g].sum = sum[g];
        }
    }
}

/* ---- The template ---- */

/* All but `offsets` are constants. */
typedef struct {
    wk_dtype layout; /* the dtype, or EXPANDED */
    int bits, rows, vectors;
    bool halves, offsets;
} tile_kind;

DOT_TARGET SPECIALIZED void add_steps(vector sums[MOST_SUMS], tile_kind kind, strip at, const rounded_group *in,
                                      int64_t in_stride, int half) {
    const int rows = kind.rows, vectors = kind.vectors, steps = kind.halves ? GROUP_STEPS / 2 : GROUP_STEPS;
    integers dots[MOST_SUMS];
    UNROLLED for (int i = 0; i < rows * vectors; i++) dots[i] = integers_fill(in[i / vectors * in_stride].starts[half]);
    UNROLLED for (int step = half * steps; step < (half + 1) * steps; step++) {
        vector_bits codes[MOST_SUMS];
        UNROLLED for (int v = 0; v < vectors; v++) {
            codes[v] = codes_of(kind.layout, (strip){at.block, at.lane + v * LANES, at.group}, step);
        }
        UNROLLED for (int i = 0; i < rows * vectors; i++) {
            dots[i] = dot_add(dots[i], codes[i % vectors], in[i / vectors * in_stride].words[step], kind.bits);
        }
    }
    UNROLLED for (int i = 0; i < rows * vectors; i++) {
        const rounded_group *own = &in[i / vectors * in_stride];
        vector scale = scale_of(kind.layout, (strip){at.block, at.lane + i % vectors * LANES, at.group}, half);
        sums[i] = vector_fma(floats_of(dot_end(dots[i], kind.bits)), scale * own->scale, sums[i]);
    }
}

DOT_TARGET SPECIALIZED void add_group(vector sums[MOST_SUMS], tile_kind kind, strip at, const rounded_group *in,
                                      int64_t in_stride) {
    add_steps(sums, kind, at, in, in_stride, 0);
    if (kind.halves) add_steps(sums, kind, at, in, in_stride, 1);
    if (!kind.offsets) return;
    UNROLLED for (int i = 0; i < kind.rows * kind.vectors; i++) {
        vector offset = offset_of(kind.layout, (strip){at.block, at.lane + i % kind.vectors * LANES, at.group});
        sums[i] = vector_fma(offset, vector_fill(in[i / kind.vectors * in_stride].sum), sums[i]);
    }
}

/* ---- One row. Memory is the limit. ---- */

DOT_TARGET SPECIALIZED void stream_panel(const block_product *p, int64_t row, wk_dtype dtype, int groups_per_block,
                                         int64_t bytes) {
    const tile_kind kind = {dtype, code_bits(dtype), 1, STREAM_VECTORS, scales_halves(dtype), has_offsets(dtype)};
    const int64_t lines = divide_up(PANEL_ROWS * bytes / groups_per_block, CACHE_LINE);
    ROLLED for (int lane = 0; lane < PANEL_ROWS; lane += STREAM_VECTORS * LANES) {
        vector sums[MOST_SUMS];
        UNROLLED for (int64_t v = 0; v < STREAM_VECTORS; v++) sums[v] = vector_load(p->addend + lane + v * LANES);
        const uint8_t *block = p->panel;
        const rounded_group *in = p->in + row * p->groups, *end = in + p->groups;
        ROLLED for (; in < end; block += PANEL_ROWS * bytes) {
            ROLLED for (int group = 0; group < groups_per_block; group++, in++) {
                const uint8_t *ahead = block + group * (PANEL_ROWS * bytes / groups_per_block) + PANEL_BYTES_AHEAD;
                _Pragma("GCC unroll 17") for (int64_t i = 0; i < lines; i++) __builtin_prefetch(ahead + i * CACHE_LINE);
                add_group(sums, kind, (strip){block, lane, group}, in, 0);
            }
        }
        UNROLLED for (int64_t v = 0; v < STREAM_VECTORS; v++) {
            vector_store(p->out + row * p->out_stride + lane + v * LANES, sums[v]);
        }
    }
}

/* ---- Several rows ---- */

SPECIALIZED void expand(uint8_t *to, const uint8_t *block, int64_t groups, wk_dtype dtype, int groups_per_block,
                        int64_t bytes) {
    ROLLED for (; groups > 0; groups -= groups_per_block, block += PANEL_ROWS * bytes) {
        ROLLED for (int group = 0; group < groups_per_block; group++, to += EXPANDED_BLOCK) {
            ROLLED for (int lane = 0; lane < PANEL_ROWS; lane += LANES) {
                const strip at = {block, lane, group};
                float(*words)[PANEL_ROWS] = (float(*)[PANEL_ROWS])to;
                UNROLLED for (int step = 0; step < GROUP_STEPS; step++) {
                    vector_store(&words[step][lane], (vector)codes_of(dtype, at, step));
                }
                vector_store(&words[GROUP_STEPS][lane], scale_of(dtype, at, 0));
                if (scales_halves(dtype)) vector_store(&words[GROUP_STEPS + 1][lane], scale_of(dtype, at, 1));
                if (has_offsets(dtype)) vector_store(&words[GROUP_STEPS + 1][lane], offset_of(dtype, at));
            }
        }
    }
}

/* Some rows of a product, and a stretch of its summed axis whose weights are expanded. */
typedef struct {
    const rounded_group *in;
    const float *addend;
    float *out;
    int64_t groups, addend_stride;
    const uint8_t *ahead; /* the weights to prefetch, `ahead_step` bytes with each group */
    int64_t ahead_step;
} tile;

DOT_TARGET SPECIALIZED void multiply_tile(const block_product *p, tile *t, int rows, int bits, bool halves) {
    const tile_kind kind = {EXPANDED, bits, rows, TILE_VECTORS, halves, !halves && has_offsets(p->dtype)};
    ROLLED for (int lane = 0; lane < PANEL_ROWS; lane += TILE_VECTORS * LANES) {
        vector sums[MOST_SUMS];
        UNROLLED for (int64_t i = 0; i < (int64_t)rows * TILE_VECTORS; i++) {
            sums[i] = vector_load(t->addend + i / TILE_VECTORS * t->addend_stride + lane + i % TILE_VECTORS * LANES);
        }
        const uint8_t *block = p->space, *ahead = t->ahead;
        ROLLED for (const rounded_group *in = t->in; in < t->in + t->groups; in++, block += EXPANDED_BLOCK) {
            for (int64_t i = 0; i < t->ahead_step; i += CACHE_LINE, ahead += CACHE_LINE)
                __builtin_prefetch(ahead, 0, 2);
            add_group(sums, kind, (strip){block, lane}, in, p->groups);
        }
        t->ahead = ahead;
        UNROLLED for (int64_t i = 0; i < (int64_t)rows * TILE_VECTORS; i++) {
            vector_store(t->out + i / TILE_VECTORS * p->out_stride + lane + i % TILE_VECTORS * LANES, sums[i]);
        }
    }
    t->in += rows * p->groups;
    t->addend += rows * t->addend_stride;
    t->out += rows * p->out_stride;
}

SPECIALIZED void prefetch_wanted(const block_product *p, int64_t first, int64_t count) {
    for (const float_rows *wanted = p->wanted; wanted < p->wanted + 2; wanted++) {
        if (!wanted->first) continue;
        ROLLED for (int64_t row = first; row < first + count; row++) {
            __builtin_prefetch(wanted->first + row * wanted->stride, 0, 2);
            __builtin_prefetch(wanted->first + row * wanted->stride + PANEL_ROWS - 1, 0, 2);
        }
    }
}

DOT_TARGET SPECIALIZED void multiply_tiles(const block_product *p, tile t, int bits, bool halves) {
    for (int64_t left = p->rows, rows; left > 0; left -= rows) {
        rows = left >= TILE_ROWS ? TILE_ROWS : left >= 4 ? 4 : smaller(left, 2);
        prefetch_wanted(p, p->rows - left, rows);
        if (rows == TILE_ROWS) multiply_tile(p, &t, TILE_ROWS, bits, halves);
        else if (TILE_ROWS > 4 && rows == 4) multiply_tile(p, &t, TILE_ROWS > 4 ? 4 : 1, bits, halves);
        else if (rows == 2) multiply_tile(p, &t, 2, bits, halves);
        else multiply_tile(p, &t, 1, bits, halves);
    }
}

#define EXPAND_CASE(name, dtype, length, bytes)                                                                        \
    case dtype: expand(p->space, from, t.groups, dtype, (length) / GROUP_LENGTH, bytes); break;

DOT_TARGET static void multiply_rows(const block_product *p) {
    const int64_t group_bytes = dtype_bytes(p->dtype, (int64_t)PANEL_ROWS * GROUP_LENGTH);
    const int64_t passes = divide_up(p->rows, TILE_ROWS) * (PANEL_ROWS / (TILE_VECTORS * LANES));
    for (int64_t first = 0; first < p->groups; first += EXPANDED_GROUPS) {
        const uint8_t *from = p->panel + first * group_bytes;
        tile t = {p->in + first, first ? p->out : p->addend, p->out, smaller(EXPANDED_GROUPS, p->groups - first),
                  first ? p->out_stride : 0};
        t.ahead = from + t.groups * group_bytes;
        t.ahead_step = divide_up(group_bytes, passes);
        switch (p->dtype) {
            BLOCK_FORMATS(EXPAND_CASE)
        default: break;
        }
        if (scales_halves(p->dtype)) multiply_tiles(p, t, 6, true);
        else if (!DOT_DEPENDS_ON_BITS || code_bits(p->dtype) == 8) multiply_tiles(p, t, 8, false);
        else multiply_tiles(p, t, 5, false); /* or 4 bits, which go the same way */
    }
}

#define STREAM_CASE(name, dtype, length, bytes)                                                                        \
    case dtype: stream_panel(p, row, dtype, (length) / GROUP_LENGTH, bytes); break;

DOT_TARGET static void multiply(const block_product *p) {
    if (p->rows > MOST_STREAMED_ROWS) {
        multiply_rows(p);
        return;
    }
    ROLLED for (int64_t row = 0; row < p->rows; row++) {
        switch (p->dtype) {
            BLOCK_FORMATS(STREAM_CASE)
        default: break;
        }
    }
}
