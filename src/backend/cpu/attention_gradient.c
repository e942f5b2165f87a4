/* The gradient of attention, from its operands alone. With Q the scaled queries and G the result's gradient:
 *
 *     P = softmax(Q K^T + mask)    dP = G V^T    dS = P (dP - sum(P dP))
 *     dV = P^T G                   dK = dS^T Q   dQ = scale dS K
 *
 * P and dS exist for one panel of queries at a time, so memory grows with the keys and not with their square.
 *
 * Every panel adds to dK and dV. A task therefore takes all the panels of a group, or where there are few groups, a
 * part of them with sums of its own; the parts are added in their order at the end. */
#include "backend/cpu/attention_panel.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/row_kernels.h"
#include "base/memory.h"
#include "base/parallel.h"

enum { PANEL_ROWS = 64, LINE_FLOATS = 16, ENOUGH_TASKS = 16, FEWEST_PANELS = 4, KEYS_PER_MERGE = 128 };

typedef struct {
    const attention_gradient_job *job;
    attention_shape shape;
    int64_t panels, parts;          /* of a group */
    int64_t key_floats, sum_floats; /* of a task's dK, and of that with its dV */
    float *sums;                    /* (groups, parts, sum_floats); NULL with one part, which uses scratch space */
} gradient_plan;

typedef struct {
    matrix keys, values;
} key_sums;

static key_sums sums_at(const gradient_plan *plan, float *data) {
    const attention_shape *s = &plan->shape;
    return (key_sums){matrix_at(data, WK_F32, s->keys, s->width, s->width),
                      matrix_at(data + plan->key_floats, WK_F32, s->keys, s->value_width, s->value_width)};
}

/* What a panel needs beside its own space. */
typedef struct {
    matrix queries, grad;           /* (rows, width) and (rows, value width) */
    matrix grad_across, query_sums; /* (value width, columns) and (width, columns) */
    matrix weights, slopes;         /* (keys, columns): P; and dP, then dS */
} workspace;

static int64_t workspace_floats(const attention_shape *s) {
    return 2 * PANEL_ROWS * (round_up(s->width, LINE_FLOATS) + round_up(s->value_width, LINE_FLOATS) + s->keys);
}

static matrix take(const panel *p, float **space, int64_t rows, int64_t columns) {
    matrix m = panel_padded(p, *space, rows, columns);
    *space += rows * m.row_stride;
    return m;
}

static workspace prepare(const gradient_plan *plan, const panel *p, float *space) {
    int64_t width = plan->shape.width, value_width = plan->shape.value_width;
    workspace w;
    w.queries = take(p, &space, p->rows, width);
    w.grad = take(p, &space, p->rows, value_width);
    w.grad_across = take(p, &space, value_width, p->columns);
    w.query_sums = take(p, &space, width, p->columns);
    w.weights = take(p, &space, p->keys, p->columns);
    w.slopes = take(p, &space, p->keys, p->columns);

    panel_pack(p, w.queries, matrix_at(p->staging, WK_F32, p->rows, width, width));
    matrix grad = matrix_at(p->staging, WK_F32, p->rows, value_width, value_width);
    load_rows(p->shape, &grad, plan->job->grad, p->group, p->first_row);
    panel_pack(p, w.grad, grad);
    panel_pack(p, w.grad_across, matrix_transposed(grad));
    matrix_clear(&w.query_sums);
    return w;
}

static void add_panel(const gradient_plan *plan, const panel *p, const key_sums *sums, float *space) {
    const attention_job *operands = &plan->job->forward;
    workspace w = prepare(plan, p, space);
    for (int64_t first = 0; first < p->keys; first += BLOCK_KEYS) {
        panel_score(p, matrix_rows(w.weights, first, 1).data, first);
        matrix values = panel_block(p, operands->value, first);
        panel_multiply(p, matrix_rows(w.slopes, first, values.rows), values, w.grad_across, false);
    }
    ISA_PICK(attention_f32)->differentiate(w.weights.data, w.slopes.data, p->keys, p->columns);
    for (int64_t first = 0; first < p->keys; first += BLOCK_KEYS) {
        matrix keys = panel_block(p, operands->key, first);
        matrix weights = matrix_rows(w.weights, first, keys.rows), slopes = matrix_rows(w.slopes, first, keys.rows);
        panel_multiply(p, w.query_sums, matrix_transposed(keys), slopes, true);
        panel_multiply(p, matrix_rows(sums->keys, first, keys.rows), matrix_columns(slopes, 0, p->rows), w.queries,
                       true);
        panel_multiply(p, matrix_rows(sums->values, first, keys.rows), matrix_columns(weights, 0, p->rows), w.grad,
                       true);
    }
    ISA_PICK(rows_f32)->scale(w.query_sums.data, w.query_sums.rows * p->columns, (float)operands->scale);
    panel_store(p, plan->job->query_grad, w.query_sums.data);
}

static void store_keys(const gradient_plan *plan, const view *to, int64_t group, int64_t first, matrix sums) {
    matrix target = matrix_rows(group_matrix(&plan->shape, to, group), first, sums.rows);
    matrix_convert(&target, &sums);
}

/* The parts take a group's panels in turn, which shares out the long ones of a causal rule. */
static void add_part(void *context, int64_t task, void *scratch) {
    const gradient_plan *plan = context;
    int64_t group = task / plan->parts;
    float *space = (float *)scratch + panel_floats(&plan->shape, PANEL_ROWS);
    key_sums sums =
        sums_at(plan, plan->sums ? plan->sums + task * plan->sum_floats : space + workspace_floats(&plan->shape));
    matrix_clear(&sums.keys);
    matrix_clear(&sums.values);
    for (int64_t index = task % plan->parts; index < plan->panels; index += plan->parts) {
        panel p = panel_open(&plan->shape, group, index, PANEL_ROWS, scratch);
        add_panel(plan, &p, &sums, space);
    }
    if (plan->sums) return;
    store_keys(plan, plan->job->key_grad, group, 0, sums.keys);
    store_keys(plan, plan->job->value_grad, group, 0, sums.values);
}

/* `sums` belongs to the group's first part. */
static void merge_keys(const gradient_plan *plan, const view *to, int64_t group, int64_t first, matrix sums,
                       float *scratch) {
    sums = matrix_rows(sums, first, smaller(KEYS_PER_MERGE, sums.rows - first));
    int64_t count = sums.rows * sums.columns;
    matrix total = matrix_at(scratch, WK_F32, 1, count, count);
    matrix ones = matrix_at(scratch + count, WK_F32, 1, plan->parts, 0);
    matrix parts = matrix_at(sums.data, WK_F32, plan->parts, count, plan->sum_floats);
    for (int64_t i = 0; i < plan->parts; i++) scratch[count + i] = 1;
    matrix_clear(&total);
    ISA_PICK(stream_f32)->accumulate(&total, &ones, &parts);
    sums.data = scratch;
    store_keys(plan, to, group, first, sums);
}

static void merge_parts(void *context, int64_t task, void *scratch) {
    const gradient_plan *plan = context;
    int64_t spans = divide_up(plan->shape.keys, KEYS_PER_MERGE);
    int64_t group = task / spans, first = task % spans * KEYS_PER_MERGE;
    key_sums sums = sums_at(plan, plan->sums + group * plan->parts * plan->sum_floats);
    merge_keys(plan, plan->job->key_grad, group, first, sums.keys, scratch);
    merge_keys(plan, plan->job->value_grad, group, first, sums.values, scratch);
}

status cpu_attention_gradient(device *self, const attention_gradient_job *job) {
    (void)self;
    if (job->grad->dtype == WK_F64) return STATUS_DECLINED;
    gradient_plan plan = {job, attention_shape_of(&job->forward)};
    const attention_shape *s = &plan.shape;
    plan.panels = divide_up(s->rows, PANEL_ROWS);
    plan.parts = larger(1, smaller(divide_up(ENOUGH_TASKS, s->groups), plan.panels / FEWEST_PANELS));
    plan.key_floats = round_up(s->keys * s->width, LINE_FLOATS);
    plan.sum_floats = plan.key_floats + round_up(s->keys * s->value_width, LINE_FLOATS);
    size_t scratch = (size_t)(panel_floats(s, PANEL_ROWS) + workspace_floats(s)) * sizeof(float);
    size_t sum_bytes = (size_t)plan.sum_floats * sizeof(float);
    if (plan.parts == 1)
        return parallel_run(s->groups, scratch + sum_bytes, add_part, &plan) ? STATUS_OK : STATUS_NO_MEMORY;

    size_t bytes = (size_t)(s->groups * plan.parts) * sum_bytes;
    size_t merge_scratch = (size_t)(KEYS_PER_MERGE * larger(s->width, s->value_width) + plan.parts) * sizeof(float);
    plan.sums = block_allocate(bytes);
    bool done = plan.sums && parallel_run(s->groups * plan.parts, scratch, add_part, &plan) &&
                parallel_run(s->groups * divide_up(s->keys, KEYS_PER_MERGE), merge_scratch, merge_parts, &plan);
    block_free(plan.sums, bytes);
    return done ? STATUS_OK : STATUS_NO_MEMORY;
}
