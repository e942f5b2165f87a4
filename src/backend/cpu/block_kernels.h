/* The kernels for block dtypes. */
#pragma once
#include "backend/cpu/block_panels.h"
#include "backend/cpu/isa.h"

/* Between `count` blocks in GGUF's layout and their values. */
typedef void block_decoder(float *to, const uint8_t *from, int64_t count);
typedef void block_encoder(uint8_t *to, const float *from, int64_t count);

typedef struct {
    block_decoder *decode[DTYPE_ROWS];
    block_encoder *encode[DTYPE_ROWS]; /* NULL where wick only reads the dtype */
} block_codec_kernels;

ISA_DECLARE(block_codec_kernels, block_codecs);

/* ---- Products in 8-bit integers ---- */

enum { GROUP_LENGTH = 32, GROUP_STEPS = GROUP_LENGTH / 4 };

/* 32 inputs as whole steps of `scale`, of which the largest magnitude is 127. */
typedef struct {
    int32_t words[GROUP_STEPS]; /* four signed bytes in each */
    int32_t starts[2]; /* of the integer sums: they undo the bias of the weights' codes. Q6_K has one for each half. */
    float scale, sum;
} rounded_group;

typedef struct {
    const float *first;
    int64_t stride;
} float_rows;

/* out (rows, PANEL_ROWS) = addend + in (rows, groups) @ panel transposed. */
typedef struct {
    wk_dtype dtype;
    int64_t rows, groups, out_stride;
    const rounded_group *in;
    const uint8_t *panel;
    const float *addend; /* one row, for all */
    float *out;
    float_rows
        wanted[2]; /* NULL, or rows like those of `out` that the caller needs next, which are prefetched meanwhile */
    void *space;   /* EXPANDED_BYTES, if there are more than MOST_STREAMED_ROWS */
} block_product;

/* A product of so few rows streams the panel, and prefetches this far ahead, into the next panel too. */
enum { MOST_STREAMED_ROWS = 3, PANEL_BYTES_AHEAD = 6144 };

enum { EXPANDED_GROUPS = 24, EXPANDED_BYTES = EXPANDED_GROUPS * PANEL_ROWS * (GROUP_LENGTH + 8) };

typedef struct {
    void (*round)(rounded_group *to, const float *from, int64_t groups, wk_dtype weights);
    void (*multiply)(const block_product *product);
} block_product_kernel;

ISA_DECLARE(block_product_kernel, block_products); /* the one for AVX-512 needs VNNI as well */
#ifdef WICK_ARM_KERNELS
extern const block_product_kernel block_products_neon_dot;
#endif
