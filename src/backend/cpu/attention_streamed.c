/* Attention for a few queries, as in decoding, where reading the keys and values is the whole cost.
 *
 * There are often fewer groups than threads, so a task takes one span of a group's keys and leaves a partial softmax
 * for each row. The parts are then merged in the order of their keys. */
#include "backend/cpu/attention.h"
#include "backend/cpu/row_kernels.h"
#include "base/memory.h"
#include "base/parallel.h"

enum { SHORTEST_SPAN = 128, LONGEST_SPAN = 512, ENOUGH_SPANS = 12, FLOATS_PER_MERGE = 16384 };

/* A part is these two numbers, then the values weighted by e^(score - highest). */
enum { HIGHEST, TOTAL, PART_HEAD };

typedef struct {
    const attention_shape *shape;
    int64_t keys; /* that any row sees */
    int64_t span, spans, groups_per_merge;
    float *parts; /* (groups, spans, rows, PART_HEAD + value_width); NULL with one span, which needs no merging */
} streamed_plan;

static matrix parts_of(const streamed_plan *plan, int64_t group, int64_t span) {
    int64_t rows = plan->shape->rows, length = PART_HEAD + plan->shape->value_width;
    return matrix_at(plan->parts + (group * plan->spans + span) * rows * length, WK_F32, rows, length, length);
}

/* Divides each row's values by its total, and stores them. */
static void finish_rows(const attention_shape *shape, matrix parts, int64_t group, int64_t first_row) {
    matrix results = matrix_columns(parts, PART_HEAD, shape->value_width);
    for (int64_t i = 0; i < parts.rows; i++) {
        matrix row = matrix_rows(results, i, 1);
        float total = ((const float *)parts.data)[i * parts.row_stride + TOTAL];
        if (total == 0) matrix_clear(&row);
        else ISA_PICK(rows_f32)->scale(row.data, row.columns, 1 / total);
    }
    store_rows(shape, shape->job->out, &results, group, first_row);
}

static void attend_to_span(void *context, int64_t task, void *scratch) {
    const streamed_plan *plan = context;
    const attention_shape *shape = plan->shape;
    int64_t group = task / plan->spans, first = task % plan->spans * plan->span;
    int64_t count = smaller(plan->span, plan->keys - first);
    matrix scores = matrix_at(scratch, WK_F32, shape->rows, count, plan->span);
    matrix queries =
        matrix_at((float *)scratch + shape->rows * plan->span, WK_F32, shape->rows, shape->width, shape->width);
    load_queries(shape, &queries, group, 0);
    if (shape->job->mask) load_mask(shape, &scores, group, 0, first);
    else matrix_clear(&scores);
    matrix keys = matrix_transposed(matrix_rows(group_matrix(shape, shape->job->key, group), first, count));
    ISA_PICK(stream_f32)->accumulate(&scores, &queries, &keys);

    int64_t length = PART_HEAD + shape->value_width;
    matrix parts = plan->parts ? parts_of(plan, group, task % plan->spans)
                               : matrix_at((float *)queries.data + shape->rows * shape->width, WK_F32, shape->rows,
                                           length, length);
    matrix_clear(&parts);
    for (int64_t i = 0; i < shape->rows; i++) {
        float *row = matrix_rows(scores, i, 1).data, *part = matrix_rows(parts, i, 1).data;
        for (int64_t key = larger(0, keys_in_sight(shape, i) - first); key < count; key++) row[key] = -INFINITY;
        part[TOTAL] = ISA_PICK(rows_f32)->exponentiate(row, row, count, &part[HIGHEST]);
    }
    matrix sums = matrix_columns(parts, PART_HEAD, shape->value_width);
    matrix values = matrix_rows(group_matrix(shape, shape->job->value, group), first, count);
    ISA_PICK(stream_f32)->accumulate(&sums, &scores, &values);
    if (!plan->parts) finish_rows(shape, parts, group, 0);
}

/* The parts of one row are themselves a softmax's values, with their highest scores as the scores. */
static void merge_row(const streamed_plan *plan, int64_t group, int64_t row, float *scratch) {
    const attention_shape *shape = plan->shape;
    matrix parts = matrix_rows(parts_of(plan, group, 0), row, plan->spans);
    parts.row_stride *= shape->rows;
    float *weights = scratch + PART_HEAD + shape->value_width, highest;
    for (int64_t i = 0; i < plan->spans; i++) weights[i] = ((const float *)parts.data)[i * parts.row_stride + HIGHEST];
    ISA_PICK(rows_f32)->exponentiate(weights, weights, plan->spans, &highest);

    matrix merged = matrix_at(scratch + TOTAL, WK_F32, 1, 1 + shape->value_width, 0);
    matrix factors = matrix_at(weights, WK_F32, 1, plan->spans, 0),
           terms = matrix_columns(parts, TOTAL, merged.columns);
    matrix_clear(&merged);
    ISA_PICK(stream_f32)->accumulate(&merged, &factors, &terms);
    finish_rows(shape, matrix_at(scratch, WK_F32, 1, PART_HEAD + shape->value_width, 0), group, row);
}

static void merge_groups(void *context, int64_t task, void *scratch) {
    const streamed_plan *plan = context;
    int64_t first = task * plan->groups_per_merge;
    for (int64_t group = first; group < smaller(first + plan->groups_per_merge, plan->shape->groups); group++)
        for (int64_t row = 0; row < plan->shape->rows; row++) merge_row(plan, group, row, scratch);
}

status attend_streamed(const attention_shape *shape) {
    streamed_plan plan = {shape, keys_in_sight(shape, shape->rows - 1)};
    int64_t span = divide_up(plan.keys, divide_up(ENOUGH_SPANS, shape->groups));
    plan.span = round_up(smaller(LONGEST_SPAN, larger(SHORTEST_SPAN, span)), 16);
    plan.spans = divide_up(plan.keys, plan.span);
    size_t span_scratch =
        (size_t)(shape->rows * (plan.span + shape->width + PART_HEAD + shape->value_width)) * sizeof(float);
    if (plan.spans == 1)
        return parallel_run(shape->groups, span_scratch, attend_to_span, &plan) ? STATUS_OK : STATUS_NO_MEMORY;

    int64_t group_floats = plan.spans * shape->rows * (PART_HEAD + shape->value_width);
    plan.groups_per_merge = divide_up(FLOATS_PER_MERGE, group_floats);

    size_t bytes = (size_t)(shape->groups * group_floats) * sizeof(float);
    size_t merge_scratch = (size_t)(PART_HEAD + shape->value_width + plan.spans) * sizeof(float);
    plan.parts = block_allocate(bytes);
    bool done = plan.parts && parallel_run(shape->groups * plan.spans, span_scratch, attend_to_span, &plan) &&
                parallel_run(divide_up(shape->groups, plan.groups_per_merge), merge_scratch, merge_groups, &plan);
    block_free(plan.parts, bytes);
    return done ? STATUS_OK : STATUS_NO_MEMORY;
}
