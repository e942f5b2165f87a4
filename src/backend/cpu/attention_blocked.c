/* Attention for many queries. A task takes one panel of a group's rows through the keys, a block at a time, and keeps a
 * running softmax (Milakov and Gimelshein's online normalizer), so no full matrix of scores exists. */
#include "backend/cpu/attention_panel.h"
#include "base/parallel.h"

enum {
    PRODUCTS_PER_TASK = 1 << 17,
    CONVERTING_ROWS = 32, /* at least, in a panel that must convert each key and value for itself */
};

typedef struct {
    const attention_shape *shape;
    int64_t panel_rows, panels, panels_per_task; /* of a group; and over all groups */
} blocked_plan;

/* `space` holds the running softmax, and a block of scores. */
static void attend_panel(const panel *p, float *space) {
    const attention_kernels *kernels = ISA_PICK(attention_f32);
    running_softmax state = {p->columns, p->shape->value_width, space, space + p->columns, space + 2 * p->columns};
    for (int64_t j = 0; j < p->columns; j++) {
        state.highest[j] = -INFINITY;
        state.total[j] = 0;
    }
    matrix sums = panel_padded(p, state.sums, state.value_width, p->columns);
    matrix_clear(&sums);

    float *scores = state.sums + state.value_width * p->columns;
    for (int64_t first = 0; first < p->keys; first += BLOCK_KEYS) {
        panel_score(p, scores, first);
        matrix values = panel_block(p, p->shape->job->value, first);
        kernels->weigh(&state, scores, values.rows);
        panel_multiply(p, sums, matrix_transposed(values), panel_padded(p, scores, values.rows, p->columns), true);
    }
    kernels->finish(&state);
    panel_store(p, p->shape->job->out, state.sums);
}

/* A group's last panels see the most keys, so they go first, and short tasks are left for the end. */
static void attend_panels(void *context, int64_t task, void *scratch) {
    const blocked_plan *plan = context;
    int64_t first = task * plan->panels_per_task;
    for (int64_t i = first; i < smaller(first + plan->panels_per_task, plan->shape->groups * plan->panels); i++) {
        panel p =
            panel_open(plan->shape, i / plan->panels, plan->panels - 1 - i % plan->panels, plan->panel_rows, scratch);
        attend_panel(&p, (float *)scratch + panel_floats(plan->shape, plan->panel_rows));
    }
}

status attend_blocked(const attention_shape *shape) {
    int64_t rows = ISA_PICK(product_f32)->panel_columns;
    if (shape->job->key->dtype != WK_F32) rows = larger(rows, CONVERTING_ROWS);
    blocked_plan plan = {shape, rows, divide_up(shape->rows, rows)};
    plan.panels_per_task = divide_up(PRODUCTS_PER_TASK, rows * shape->keys * (shape->width + shape->value_width));
    int64_t tasks = divide_up(shape->groups * plan.panels, plan.panels_per_task);
    int64_t floats = panel_floats(shape, rows) + (2 + shape->value_width + BLOCK_KEYS) * rows;
    return parallel_run(tasks, (size_t)floats * sizeof(float), attend_panels, &plan) ? STATUS_OK : STATUS_NO_MEMORY;
}
