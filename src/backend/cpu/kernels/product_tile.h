/* The micro-kernel of a matrix product, for any arithmetic. The file that includes this first defines:
 *
 *   word, words                  an operand's element, and a vector of sums
 *   multiply_add(a, b, sums)     sums + a * b, for a word `a` and a vector `b`
 *   TILE_TARGET                  (optional) the attribute that multiply_add needs
 *   CHAIN_STEPS                  (optional) see below
 *
 * A tile of the result stays in registers while the whole depth passes: each step loads one row of b's panel and
 * multiplies it by one element from each of the tile's rows of a. So `a` needs no packing, and may have any strides. */
#pragma once
#include "backend/cpu/product_kernels.h"
#include "product_pack.h"

#ifndef TILE_TARGET
#define TILE_TARGET
#endif

/* Steps that are summed in one chain. Each rounds at the size of the sum so far, so a long chain loses digits. */
#ifndef CHAIN_STEPS
#define CHAIN_STEPS 128
#endif

enum {
    WORD_LANES = VECTOR_BYTES / sizeof(word),
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    PANEL_COLUMNS = TILE_VECTORS * WORD_LANES,
    PANEL_BYTES = TILE_VECTORS * VECTOR_BYTES,
    SHORT_STEPS = VECTOR_BYTES == 32, /* so that counting and prefetching would be a sixth of the instructions */
};

/* Fetches the next panels' source from memory behind the arithmetic: `pace` bytes at each step, since a burst would
 * stall it, and from `first_row` on, since the rows of `a` would push an earlier one out of the cache again. */
typedef struct {
    memory_runs runs;
    int64_t pace, steps_per_run, first_row;
    const char *wanted; /* in a run that has `steps_left` */
    int64_t steps_left;
} prefetcher;

static inline prefetcher start_prefetching(const panel_product *p) {
    if (p->prefetch.count == 0) return (prefetcher){0};
    int64_t steps_per_tile = p->steps * divide_up(p->columns, PANEL_COLUMNS);
    int64_t bytes = p->prefetch.count * p->prefetch.bytes, steps = steps_per_tile * divide_up(p->rows, TILE_ROWS);
    int64_t pace = CACHE_LINE;
    while (pace > CACHE_LINE / 4 && pace * steps > 3 * bytes) pace /= 2;
    int64_t steps_per_run = divide_up(p->prefetch.bytes, pace) + 1; /* a run need not start at a line */
    int64_t tiles = divide_up(p->prefetch.count * steps_per_run, steps_per_tile) + 1;
    return (prefetcher){p->prefetch, pace, steps_per_run, p->rows - tiles * TILE_ROWS};
}

/* How many of `steps` to take with the pace that this sets. With nothing to fetch that is 0, so one line is asked for
 * again and again, which costs nothing. */
static inline int64_t next_stretch(prefetcher *ahead, int64_t row, int64_t steps, const char **wanted, int64_t *pace) {
    *pace = 0;
    if (ahead->steps_left == 0) {
        if (ahead->runs.count == 0 || row < ahead->first_row) return steps;
        ahead->wanted = ahead->runs.first;
        ahead->steps_left = ahead->steps_per_run;
        if (--ahead->runs.count > 0) ahead->runs.first += ahead->runs.pitch;
    }
    steps = smaller(steps, ahead->steps_left);
    *wanted = ahead->wanted;
    *pace = ahead->pace;
    ahead->wanted += steps * ahead->pace;
    ahead->steps_left -= steps;
    return steps;
}

/* All but the tile's place are constants where they can be. */
typedef struct {
    int64_t row, panel;
    int rows, vectors;
    int64_t last_bytes; /* of the last vector, which alone can be partial */
    int64_t a_step_stride, b_stride;
    bool unrolls;
} tile;

typedef words tile_sums[TILE_ROWS][TILE_VECTORS];

TILE_TARGET SPECIALIZED void add_addend(tile_sums sums, tile t, const char *addend, int64_t stride) {
    UNROLLED for (int i = 0; i < t.rows; i++) {
        UNROLLED for (int v = 0; v < t.vectors; v++) {
            const char *from = addend + v * VECTOR_BYTES;
            bool is_whole = v < t.vectors - 1 || t.last_bytes == VECTOR_BYTES;
            sums[i][v] += (words)(is_whole ? vector_load(from) : vector_load_bytes(from, t.last_bytes));
        }
        addend = opaque(addend + stride);
    }
}

TILE_TARGET SPECIALIZED void store_sums(tile_sums sums, tile t, char *out, int64_t stride) {
    UNROLLED for (int i = 0; i < t.rows; i++) {
        UNROLLED for (int v = 0; v < t.vectors; v++) {
            char *to = out + v * VECTOR_BYTES;
            if (v < t.vectors - 1 || t.last_bytes == VECTOR_BYTES) vector_store(to, (vector)sums[i][v]);
            else vector_store_bytes(to, (vector)sums[i][v], t.last_bytes);
        }
        out = opaque(out + stride);
    }
}

TILE_TARGET SPECIALIZED void multiply_step(tile_sums sums, tile t, const char *a, int64_t a_stride, const char *b) {
    words row[TILE_VECTORS];
    UNROLLED for (int v = 0; v < t.vectors; v++) row[v] = (words)vector_load(b + v * VECTOR_BYTES);
    UNROLLED for (int i = 0; i < t.rows; i++) {
        word factor;
        memcpy(&factor, a + i * a_stride, sizeof factor);
        UNROLLED for (int v = 0; v < t.vectors; v++) sums[i][v] = multiply_add(factor, row[v], sums[i][v]);
    }
}

TILE_TARGET SPECIALIZED void multiply_tile(const panel_product *p, prefetcher *ahead, tile t) {
    const char *a = (const char *)p->a + t.row * p->a_row_stride, *b = (const char *)p->b + t.panel * p->b_panel_stride;
    char *out = (char *)p->out + t.row * p->out_stride + t.panel * PANEL_BYTES;
    const char *addend = p->addend, *wanted = b;
    if (addend) addend += t.row * p->addend_stride + t.panel * PANEL_BYTES;
    int64_t addend_stride = p->addend_stride, left = p->steps;
    do {
        tile_sums sums;
        UNROLLED for (int i = 0; i < t.rows; i++) {
            UNROLLED for (int v = 0; v < t.vectors; v++) sums[i][v] = (words){0};
        }
        for (int64_t chain = smaller(left, CHAIN_STEPS); chain > 0;) {
            int64_t pace, steps = next_stretch(ahead, t.row, chain, &wanted, &pace);
            chain -= steps, left -= steps;
            if (t.unrolls && pace == 0) {
                _Pragma("GCC unroll 4") for (; steps > 0; steps--, a += t.a_step_stride, b += t.b_stride) {
                    multiply_step(sums, t, a, p->a_row_stride, b);
                }
            }
            for (; steps > 0; steps--, a += t.a_step_stride, b += t.b_stride, wanted += pace) {
                __builtin_prefetch(wanted, 0, 2);
                multiply_step(sums, t, a, p->a_row_stride, b);
            }
        }
        if (addend) add_addend(sums, t, addend, addend_stride);
        store_sums(sums, t, out, p->out_stride);
        addend = out;
        addend_stride = p->out_stride;
    } while (left > 0);
}

/* The rows of `a` meet all the panels while they are in the cache. */
TILE_TARGET SPECIALIZED void multiply_whole_tiles(const panel_product *p, prefetcher *ahead, int64_t a_step_stride,
                                                  int64_t b_stride) {
    ROLLED for (int64_t row = 0; row + TILE_ROWS <= p->rows; row += TILE_ROWS) {
        ROLLED for (int64_t panel = 0; (panel + 1) * PANEL_COLUMNS <= p->columns; panel++) {
            multiply_tile(
                p, ahead,
                (tile){row, panel, TILE_ROWS, TILE_VECTORS, VECTOR_BYTES, a_step_stride, b_stride, SHORT_STEPS});
        }
    }
}

/* One panel, from `row` on. */
TILE_TARGET SPECIALIZED void multiply_edge(const panel_product *p, prefetcher *ahead, int64_t row, int64_t panel,
                                           int vectors, int64_t bytes) {
    tile t = {row, panel, 0, vectors, bytes - (vectors - 1) * VECTOR_BYTES, p->a_step_stride, p->b_stride};
    for (t.rows = TILE_ROWS; t.row + t.rows <= p->rows; t.row += t.rows) multiply_tile(p, ahead, t);
    if (TILE_VECTORS == 2 && t.row + 4 <= p->rows) { /* two rows have too few sums to hide the latency */
        t.rows = 4;
        multiply_tile(p, ahead, t);
        t.row += 4;
    }
    for (t.rows = 2; t.row + t.rows <= p->rows; t.row += t.rows) multiply_tile(p, ahead, t);
    t.rows = 1;
    if (t.row < p->rows) multiply_tile(p, ahead, t);
}

TILE_TARGET __attribute__((noinline)) static void multiply_edges(const panel_product *product, prefetcher *ahead) {
    const panel_product p = *product;
    ROLLED for (int64_t panel = 0; panel * PANEL_COLUMNS < p.columns; panel++) {
        int64_t bytes = smaller(PANEL_BYTES, p.columns * (int64_t)sizeof(word) - panel * PANEL_BYTES);
        int64_t row = bytes == PANEL_BYTES ? p.rows / TILE_ROWS * TILE_ROWS : 0;
        if (bytes <= VECTOR_BYTES) multiply_edge(&p, ahead, row, panel, 1, bytes);
#if VECTOR_REGISTERS == 32
        else if (bytes <= 2 * (int64_t)VECTOR_BYTES) multiply_edge(&p, ahead, row, panel, 2, bytes);
        else if (bytes <= 3 * (int64_t)VECTOR_BYTES) multiply_edge(&p, ahead, row, panel, 3, bytes);
#endif
        else multiply_edge(&p, ahead, row, panel, TILE_VECTORS, bytes);
    }
}

TILE_TARGET __attribute__((noinline)) static void multiply_middle(const panel_product *product, prefetcher *ahead) {
    const panel_product p = *product; /* a copy, which no store can be taken to change */
    if (!SHORT_STEPS || p.b_stride != PANEL_BYTES) multiply_whole_tiles(&p, ahead, p.a_step_stride, p.b_stride);
    else if (p.a_step_stride != sizeof(word)) multiply_whole_tiles(&p, ahead, p.a_step_stride, PANEL_BYTES);
    else multiply_whole_tiles(&p, ahead, sizeof(word), PANEL_BYTES);
}

static void multiply_panels(const panel_product *p) {
    prefetcher ahead = start_prefetching(p);
    if (p->rows >= TILE_ROWS && p->columns >= PANEL_COLUMNS) multiply_middle(p, &ahead);
    if (p->rows % TILE_ROWS || p->columns % PANEL_COLUMNS) multiply_edges(p, &ahead);
}
