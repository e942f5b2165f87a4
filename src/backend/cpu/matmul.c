/* The CPU's matrix product: choosing a method, and spreading the blocks of the result over the threads. */
#include "backend/cpu/matmul.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/odometer.h"
#include "backend/cpu/provider.h"
#include "base/parallel.h"
#include <wick/modes.h>

enum {
    STREAMED_ROWS = 20,   /* with more, packing pays */
    FEW_ROWS = 16,        /* the same where the packed kernel is twice as fast, or would run along the longer side */
    STREAMED_LENGTH = 16, /* the least length of b's contiguous runs */
    CYCLES_PER_TASK = 8192,
};

typedef struct {
    product whole;
    odometer batch; /* over out, a, b and bias */
    bool transposed;
    int threads;
    product_method method;
    int64_t row_blocks, column_blocks, blocks, blocks_per_task;
} matmul_plan;

static void find_block(product *block, const matmul_plan *plan, const int64_t *offsets, int64_t row, int64_t column) {
    const product *whole = &plan->whole;
    int64_t rows = smaller(plan->method.rows, whole->out.rows - row);
    int64_t columns = smaller(plan->method.columns, whole->out.columns - column);
    block->out = matrix_columns(matrix_rows(matrix_shifted(whole->out, offsets[0]), row, rows), column, columns);
    block->a = matrix_rows(matrix_shifted(whole->a, offsets[plan->transposed ? 2 : 1]), row, rows);
    block->b = matrix_columns(matrix_shifted(whole->b, offsets[plan->transposed ? 1 : 2]), column, columns);
    if (whole->bias.data)
        block->bias = matrix_columns(matrix_rows(matrix_shifted(whole->bias, offsets[3]), row, rows), column, columns);

    /* Threads that keep pace take tasks in turn. */
    int64_t next = column + (plan->blocks_per_task > 1 ? 1 : plan->threads) * plan->method.columns;
    if (next >= whole->b.columns) block->upcoming.columns = 0;
    else block->upcoming = matrix_columns(block->b, next - column, smaller(columns, whole->b.columns - next));
}

/* Columns vary fastest, so that a thread's rows of `a` stay in its cache. */
static void compute_blocks(void *context, int64_t task, void *scratch) {
    const matmul_plan *plan = context;
    int64_t first = task * plan->blocks_per_task, count = smaller(plan->blocks_per_task, plan->blocks - first);
    int64_t column = first % plan->column_blocks, row = first / plan->column_blocks % plan->row_blocks;
    product block = plan->whole;
    odometer_reading at;
    odometer_seek(&plan->batch, &at, first / plan->column_blocks / plan->row_blocks);
    for (int64_t i = 0; i < count; i++) {
        find_block(&block, plan, at.offsets, row * plan->method.rows, column * plan->method.columns);
        plan->method.compute(&plan->method, &block, scratch);
        if (++column < plan->column_blocks) continue;
        column = 0;
        if (++row < plan->row_blocks) continue;
        row = 0;
        odometer_advance(&plan->batch, &at);
    }
}

bool should_stream(const product *p) {
    int64_t run = p->b.row_stride == 1 ? p->b.rows : p->b.columns;
    return p->a.rows <= (multiplies_bf16(p) ? FEW_ROWS : STREAMED_ROWS) && can_stream(&p->b) && run >= STREAMED_LENGTH;
}

static product transposed(const product *p) {
    return (product){matrix_transposed(p->out), matrix_transposed(p->b), matrix_transposed(p->a),
                     matrix_transposed(p->bias)};
}

bool should_transpose(const product *p) {
    if (p->out.columns >= p->out.rows || p->out.columns > FEW_ROWS) return false;
    product other = transposed(p);
    return should_stream(&other);
}

static void choose_method(matmul_plan *plan) {
    const product *p = &plan->whole;
    plan->transposed = should_transpose(p);
    if (plan->transposed) plan->whole = transposed(p);
    plan->method = (should_stream(p) ? streamed_method : packed_method)(p, plan->batch.count, plan->threads);
}

/* A sum of nothing leaves the bias, or zeros. */
static void compute_empty_sum(const product_method *self, const product *block, void *scratch) {
    (void)self;
    (void)scratch;
    if (block->bias.data) matrix_convert(&block->out, &block->bias);
    else matrix_clear(&block->out);
}

static void plan_empty_sum(matmul_plan *plan) {
    product *p = &plan->whole;
    p->a = p->b = p->out; /* the empty operands may have no memory to point into */
    plan->transposed = false;
    plan->method =
        (product_method){compute_empty_sum, p->out.rows, p->out.columns, .cost = p->out.rows * p->out.columns};
}

status cpu_matmul(device *self, const matmul_job *job) {
    (void)self;
    if (provider_matmul(job)) return STATUS_OK;
    int batch_rank = job->out->rank - 2;
    bool empty = job->a->shape[batch_rank + 1] == 0;
    matmul_plan plan;
    plan.threads = wk_get_threads();
    plan.whole = (product){.out = matrix_of(job->out)};
    if (job->bias) plan.whole.bias = matrix_of(job->bias);
    odometer_init(&plan.batch, batch_rank,
                  (const view *[]){job->out, empty ? NULL : job->a, empty ? NULL : job->b, job->bias});
    if (empty) {
        plan_empty_sum(&plan);
    } else {
        plan.whole.a = matrix_of(job->a);
        plan.whole.b = matrix_of(job->b);
        choose_method(&plan);
    }
    plan.row_blocks = divide_up(plan.whole.out.rows, plan.method.rows);
    plan.column_blocks = divide_up(plan.whole.out.columns, plan.method.columns);
    plan.blocks = plan.batch.count * plan.row_blocks * plan.column_blocks;
    plan.blocks_per_task = divide_up(CYCLES_PER_TASK, plan.method.cost);
    int64_t tasks = divide_up(plan.blocks, plan.blocks_per_task);
    return parallel_run(tasks, plan.method.scratch_bytes, compute_blocks, &plan) ? STATUS_OK : STATUS_NO_MEMORY;
}
