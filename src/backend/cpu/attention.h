/* What the two ways of computing attention on the CPU share.
 *
 * The query heads that use one key head are stacked, position by position, into one list of rows, so that each key and
 * value is read once for all of them. A key head of one batch entry, with its rows, is a group. */
#pragma once
#include "backend/cpu/product_kernels.h"
#include "tensor/backend.h"

typedef struct {
    const attention_job *job;
    int64_t groups, heads_per_group, rows; /* rows in a group */
    int64_t keys, width, value_width;
} attention_shape;

/* A group's keys or values: (keys, width). */
matrix group_matrix(const attention_shape *shape, const view *key_or_value, int64_t group);

/* How many keys, from the first on, the causal rule lets a row see. */
int64_t keys_in_sight(const attention_shape *shape, int64_t row);

/* These move a group's rows, from `first_row` on, to and from an f32 matrix: the scaled queries, with no gaps between
 * them; what the mask adds to the scores of the keys from `first_key` on; and the results. */
void load_queries(const attention_shape *shape, const matrix *to, int64_t group, int64_t first_row);
void load_mask(const attention_shape *shape, const matrix *to, int64_t group, int64_t first_row, int64_t first_key);
void store_results(const attention_shape *shape, const matrix *from, int64_t group, int64_t first_row);

status attend_blocked(const attention_shape *shape);
status attend_streamed(const attention_shape *shape); /* needs can_stream of the keys and values */

/* The running softmax of a panel of queries, which lie side by side in the lanes of vectors. Each array has rows of
 * `columns` floats, a whole number of vectors. */
typedef struct {
    int64_t columns, value_width;
    float *highest, *total; /* one row each: the highest score so far, and the sum of e^(score - highest) */
    float *sums;            /* value_width rows: the values, weighted by the same */
} running_softmax;

typedef struct {
    /* Takes in `keys` more rows of scores and replaces them with their weights. Unless `in_sight` is NULL, it says for
     * each query how many of these keys count. */
    void (*weigh)(const running_softmax *state, float *scores, int64_t keys, const float *in_sight);

    /* Divides the sums by the totals. A query that saw nothing gets zeros. */
    void (*finish)(const running_softmax *state);
} attention_kernels;

ISA_DECLARE(attention_kernels, attention_f32);
