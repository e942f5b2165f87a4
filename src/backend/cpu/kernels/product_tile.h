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
#include "vector.h"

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
};

/* Fetches the next panel's source from memory behind the arithmetic: `pace` bytes at each step, since a burst would
 * stall it, and from `first_row` on, since the rows of `a` would push an earlier one out of the cache again. */
typedef struct {
    memory_runs runs;
    int64_t pace, steps_per_run, first_row;
    const char *wanted; /* in a run that has `steps_left` */
    int64_t steps_left;
} prefetcher;

static inline prefetcher start_prefetching(const panel_product *p) {
    if (p->prefetch.count == 0) return (prefetcher){0};
    int64_t bytes = p->prefetch.count * p->prefetch.bytes, steps = p->steps * divide_up(p->rows, TILE_ROWS);
    int64_t pace = CACHE_LINE;
    while (pace > CACHE_LINE / 4 && pace * steps > 3 * bytes) pace /= 2;
    int64_t steps_per_run = divide_up(p->prefetch.bytes, pace) + 1; /* a run need not start at a line */
    int64_t tiles = divide_up(p->prefetch.count * steps_per_run, p->steps) + 1;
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

/* Adds the addend to one row of a tile and stores it. Only the last vector can be partial. */
TILE_TARGET SPECIALIZED void finish_row(char *out, const char *addend, const words *sums, int vectors,
                                        int64_t last_bytes) {
    UNROLLED for (int v = 0; v < vectors; v++) {
        int64_t at = v * VECTOR_BYTES;
        words sum = sums[v];
        if (v < vectors - 1 || last_bytes == VECTOR_BYTES) {
            if (addend) sum += (words)vector_load(addend + at);
            vector_store(out + at, (vector)sum);
        } else {
            if (addend) sum += (words)vector_load_bytes(addend + at, last_bytes);
            vector_store_bytes(out + at, (vector)sum, last_bytes);
        }
    }
}

TILE_TARGET SPECIALIZED void multiply_step(words sums[TILE_ROWS][TILE_VECTORS], const char *a, int64_t a_stride,
                                           const char *b, int rows, int vectors) {
    words row[TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) row[v] = (words)vector_load(b + v * VECTOR_BYTES);
    UNROLLED for (int i = 0; i < rows; i++) {
        word factor;
        memcpy(&factor, a + i * a_stride, sizeof factor);
        UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = multiply_add(factor, row[v], sums[i][v]);
    }
}

TILE_TARGET SPECIALIZED void multiply_tile(const panel_product *p, prefetcher *ahead, int64_t first_row, int rows,
                                           int vectors) {
    const char *a = (const char *)p->a + first_row * p->a_row_stride, *b = p->b, *addend = p->addend, *wanted = b;
    int64_t addend_stride = p->addend_stride, left = p->steps;
    int64_t last_bytes = p->columns * (int64_t)sizeof(word) - (vectors - 1) * VECTOR_BYTES;
    do {
        words sums[TILE_ROWS][TILE_VECTORS];
        UNROLLED for (int i = 0; i < rows; i++) { UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = (words){0}; }
        for (int64_t chain = smaller(left, CHAIN_STEPS); chain > 0;) {
            int64_t pace, steps = next_stretch(ahead, first_row, chain, &wanted, &pace);
            chain -= steps, left -= steps;
            for (; steps > 0; steps--, a += p->a_step_stride, b += p->b_stride, wanted += pace) {
                __builtin_prefetch(wanted, 0, 2);
                multiply_step(sums, a, p->a_row_stride, b, rows, vectors);
            }
        }
        UNROLLED for (int i = 0; i < rows; i++) {
            finish_row((char *)p->out + (first_row + i) * p->out_stride,
                       addend ? addend + (first_row + i) * addend_stride : NULL, sums[i], vectors, last_bytes);
        }
        addend = p->out;
        addend_stride = p->out_stride;
    } while (left > 0);
}

TILE_TARGET SPECIALIZED void multiply_tiles(const panel_product *p, prefetcher *ahead, int vectors) {
    int64_t row = 0;
    for (; row + TILE_ROWS <= p->rows; row += TILE_ROWS) multiply_tile(p, ahead, row, TILE_ROWS, vectors);
    for (; row + 2 <= p->rows; row += 2) multiply_tile(p, ahead, row, 2, vectors);
    if (row < p->rows) multiply_tile(p, ahead, row, 1, vectors);
}

TILE_TARGET static void multiply_panel(const panel_product *product) {
    const panel_product p = *product; /* a copy, which no store can be taken to change */
    prefetcher ahead = start_prefetching(&p);
    int64_t vectors = divide_up(p.columns, WORD_LANES);
    if (vectors == 1) multiply_tiles(&p, &ahead, 1);
#if VECTOR_REGISTERS == 32
    else if (vectors == 2) multiply_tiles(&p, &ahead, 2);
    else if (vectors == 3) multiply_tiles(&p, &ahead, 3);
#endif
    else multiply_tiles(&p, &ahead, TILE_VECTORS);
}
