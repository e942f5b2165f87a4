/* What the ways of computing attention on the CPU, and its gradient, share.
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

attention_shape attention_shape_of(const attention_job *job);

/* A group's keys or values: (keys, width). */
matrix group_matrix(const attention_shape *shape, const view *key_or_value, int64_t group);

/* How many keys, from the first on, the causal rule lets a row see. */
int64_t keys_in_sight(const attention_shape *shape, int64_t row);

/* These move a group's rows, from `first_row` on, to and from an f32 matrix: those of a view with the queries'
 * heads; the scaled queries, with no gaps between them; and what the mask adds to the scores from `first_key` on. */
void load_rows(const attention_shape *shape, const matrix *to, const view *from, int64_t group, int64_t first_row);
void store_rows(const attention_shape *shape, const view *to, const matrix *from, int64_t group, int64_t first_row);
void load_queries(const attention_shape *shape, const matrix *to, int64_t group, int64_t first_row);
void load_mask(const attention_shape *shape, const matrix *to, int64_t group, int64_t first_row, int64_t first_key);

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
    /* Sets to -infinity all but the first `in_sight[query]` of each query's scores. */
    void (*hide)(float *scores, int64_t keys, int64_t columns, const float *in_sight);

    /* Takes in `keys` more rows of scores and replaces them with their weights. */
    void (*weigh)(const running_softmax *state, float *scores, int64_t keys);

    /* Divides the sums by the totals. A query that saw nothing gets zeros. */
    void (*finish)(const running_softmax *state);

    /* Replaces all the scores with their softmax, and the gradient of that, in `slopes`, with that of the scores. */
    void (*differentiate)(float *scores, float *slopes, int64_t keys, int64_t columns);
} attention_kernels;

ISA_DECLARE(attention_kernels, attention_f32);
