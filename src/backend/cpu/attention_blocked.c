/* Attention for many queries. A task takes one panel of a group's rows through the keys, a block at a time, and keeps a
 * running softmax (Milakov and Gimelshein's online normalizer), so no full matrix of scores exists.
 *
 * Everything is computed transposed, with the queries across the lanes: scores = keys @ queries^T, and then
 * sums += values^T @ weights. The keys and values are thus the operand that the product kernel reads in place, and only
 * the queries are packed, once. */
#include "backend/cpu/attention.h"
#include "base/parallel.h"

enum { BLOCK_KEYS = 96, PRODUCTS_PER_TASK = 1 << 17 };

typedef struct {
    const attention_shape *shape;
    const product_kernel *kernel;
    int64_t panels, panels_per_task; /* of a group; and over all groups */
} blocked_plan;

/* One panel's work, in a task's scratch space. */
typedef struct {
    const attention_shape *shape;
    const product_kernel *kernel;
    int64_t group, first_row, rows;
    running_softmax state;
    float *queries;  /* (width, columns) */
    float *scores;   /* (BLOCK_KEYS, columns) */
    float *in_sight; /* (columns) */
    float *staging;  /* for whatever is being converted or transposed */
} panel;

static int64_t staging_floats(const attention_shape *shape, int64_t columns) {
    return larger(columns, BLOCK_KEYS) * larger(BLOCK_KEYS, round_up(larger(shape->width, shape->value_width), 16));
}

static size_t scratch_bytes(const attention_shape *shape, int64_t columns) {
    int64_t rows = shape->width + shape->value_width + BLOCK_KEYS + 3;
    return (size_t)(rows * columns + staging_floats(shape, columns)) * sizeof(float);
}

static void lay_out(panel *p, float *scratch) {
    int64_t columns = round_up(p->rows, p->kernel->lanes);
    p->state = (running_softmax){columns, p->shape->value_width, scratch, scratch + columns, scratch + 2 * columns};
    p->queries = p->state.sums + p->shape->value_width * columns;
    p->scores = p->queries + p->shape->width * columns;
    p->in_sight = p->scores + BLOCK_KEYS * columns;
    p->staging = p->in_sight + columns;
}

static void pack_transposed(const panel *p, float *to, int64_t stride, matrix from) {
    from = matrix_transposed(from);
    p->kernel->pack(to, stride, &from);
}

/* Keys or values as f32: themselves, or a copy in the staging space. */
static matrix widened(const panel *p, matrix m) {
    if (m.dtype == WK_F32) return m;
    matrix copy = matrix_at(p->staging, WK_F32, m.rows, m.columns, round_up(m.columns, p->kernel->lanes));
    p->kernel->pack(copy.data, copy.row_stride, &m);
    return copy;
}

/* out = a @ b, plus `out` if `add`. `b` and `out` have the panel's columns. */
static void multiply(const panel *p, float *out, matrix a, const float *b, bool add) {
    int64_t size = sizeof(float), stride = p->state.columns * size;
    p->kernel->multiply(&(panel_product){a.rows, p->state.columns, a.columns, a.data, b, add ? out : NULL, out,
                                         a.row_stride * size, a.column_stride * size, stride, stride, stride});
}

static void attend_to_block(const panel *p, matrix keys, matrix values, int64_t first_key) {
    const attention_shape *shape = p->shape;
    if (shape->job->mask) {
        matrix mask = matrix_at(p->staging, WK_F32, p->rows, keys.rows, BLOCK_KEYS);
        load_mask(shape, &mask, p->group, p->first_row, first_key);
        pack_transposed(p, p->scores, p->state.columns, mask);
    }
    multiply(p, p->scores, widened(p, keys), p->queries, shape->job->mask != NULL);

    bool on_diagonal = keys_in_sight(shape, p->first_row) < first_key + keys.rows;
    for (int64_t j = 0; on_diagonal && j < p->state.columns; j++)
        p->in_sight[j] = (float)(keys_in_sight(shape, p->first_row + j) - first_key);
    ISA_PICK(attention_f32)->weigh(&p->state, p->scores, keys.rows, on_diagonal ? p->in_sight : NULL);
    multiply(p, p->state.sums, matrix_transposed(widened(p, values)), p->scores, true);
}

static void finish_panel(const panel *p) {
    int64_t width = p->shape->value_width;
    ISA_PICK(attention_f32)->finish(&p->state);
    matrix results = matrix_at(p->staging, WK_F32, p->rows, width, round_up(width, p->kernel->lanes));
    pack_transposed(p, results.data, results.row_stride,
                    matrix_at(p->state.sums, WK_F32, width, p->rows, p->state.columns));
    store_results(p->shape, &results, p->group, p->first_row);
}

static void attend_panel(const panel *p) {
    const attention_shape *shape = p->shape;
    matrix queries = matrix_at(p->staging, WK_F32, p->rows, shape->width, shape->width);
    load_queries(shape, &queries, p->group, p->first_row);
    pack_transposed(p, p->queries, p->state.columns, queries);
    for (int64_t j = 0; j < p->state.columns; j++) {
        p->state.highest[j] = -INFINITY;
        p->state.total[j] = 0;
    }
    matrix sums = matrix_at(p->state.sums, WK_F32, shape->value_width, p->state.columns, p->state.columns);
    matrix_clear(&sums);

    matrix keys = group_matrix(shape, shape->job->key, p->group);
    matrix values = group_matrix(shape, shape->job->value, p->group);
    int64_t end = keys_in_sight(shape, p->first_row + p->rows - 1);
    for (int64_t first = 0; first < end; first += BLOCK_KEYS) {
        int64_t count = smaller(BLOCK_KEYS, end - first);
        attend_to_block(p, matrix_rows(keys, first, count), matrix_rows(values, first, count), first);
    }
    finish_panel(p);
}

/* A group's last panels see the most keys, so they go first, and short tasks are left for the end. */
static void attend_panels(void *context, int64_t task, void *scratch) {
    const blocked_plan *plan = context;
    int64_t first = task * plan->panels_per_task, columns = plan->kernel->panel_columns;
    for (int64_t i = first; i < smaller(first + plan->panels_per_task, plan->shape->groups * plan->panels); i++) {
        panel p = {plan->shape, plan->kernel, i / plan->panels, (plan->panels - 1 - i % plan->panels) * columns};
        p.rows = smaller(columns, plan->shape->rows - p.first_row);
        lay_out(&p, scratch);
        attend_panel(&p);
    }
}

status attend_blocked(const attention_shape *shape) {
    blocked_plan plan = {shape, ISA_PICK(product_f32)};
    int64_t columns = plan.kernel->panel_columns;
    plan.panels = divide_up(shape->rows, columns);
    plan.panels_per_task = divide_up(PRODUCTS_PER_TASK, columns * shape->keys * (shape->width + shape->value_width));
    int64_t tasks = divide_up(shape->groups * plan.panels, plan.panels_per_task);
    return parallel_run(tasks, scratch_bytes(shape, columns), attend_panels, &plan) ? STATUS_OK : STATUS_NO_MEMORY;
}
