/* A panel of a group's rows, as attention for many queries and its gradient both hold it.
 *
 * Everything is transposed, with the queries across the lanes: scores = keys @ queries^T. The keys and values are thus
 * the operand that the product kernel reads in place, and only the queries are packed, once. */
#pragma once
#include "backend/cpu/attention.h"

enum { BLOCK_KEYS = 96 };

typedef struct {
    const attention_shape *shape;
    const product_kernel *kernel;
    int64_t group, first_row, rows;
    int64_t columns; /* `rows`, rounded up to whole vectors: the length of a transposed row */
    int64_t keys;    /* that any of the rows sees */
    float *queries;  /* (width, columns), scaled */
    float *in_sight; /* (columns) */
    float *staging;  /* for whatever is being converted or transposed */
} panel;

/* How much of the scratch space a panel of at most `most_rows` rows takes: whole cache lines. */
int64_t panel_floats(const attention_shape *shape, int64_t most_rows);

/* Sets up the panel of this index in its group. It leaves the scaled queries at `staging` too, untransposed. */
panel panel_open(const attention_shape *shape, int64_t group, int64_t index, int64_t most_rows, float *scratch);

/* (rows, columns) of f32 with each row padded to whole vectors, as the right side of a product needs. */
matrix panel_padded(const panel *p, float *data, int64_t rows, int64_t columns);

/* Copies `from` to `to`, which is padded. */
void panel_pack(const panel *p, matrix to, matrix from);

/* The block of keys or values from `first` on, as f32: itself, or a copy in the staging space. */
matrix panel_block(const panel *p, const view *key_or_value, int64_t first);

/* out = a @ b, plus `out` if `add`. `b` is padded. */
void panel_multiply(const panel *p, matrix out, matrix a, matrix b, bool add);

/* Writes the scores of the block of keys from `first` on, with the mask and the causal rule applied. */
void panel_score(const panel *p, float *scores, int64_t first);

/* Writes the panel's rows of `to` from their transposed form. */
void panel_store(const panel *p, const view *to, float *transposed);
