/* Products that share their left side, with what follows them, as one job for the threads.
 *
 * The products' columns are laid end to end and cut into blocks, as those of one product would be. A block is computed
 * in strips, and each strip gets its activation, gate or residual while it is still in the cache. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/map_kernels.h"
#include "backend/cpu/matmul.h"
#include "backend/cpu/provider.h"
#include "backend/formula.h"
#include "base/parallel.h"
#include <stdatomic.h>
#include <wick/modes.h>

enum { STRIP_ELEMENTS = 1 << 15 };

/* The threads read nothing but this and the operands, and it is dense, since each line of it must reach their cores. */
typedef struct {
    product_method method;
    int activation, threads;
    bool gated;
    _Atomic bool failed;
    int64_t columns, column_blocks, strip_columns;
    matrix a, residual;
    struct {
        matrix out, b, bias;
    } parts[MOST_PROJECTIONS];
} joined_plan;

/* A part of the result. */
typedef struct {
    int64_t row, rows, column, columns;
} area;

static matrix within(matrix m, area at) {
    return m.data ? matrix_columns(matrix_rows(m, at.row, at.rows), at.column, at.columns) : m;
}

static matrix b_of(const joined_plan *plan, int part, int64_t column, int64_t columns) {
    return matrix_columns(plan->parts[part].b, column, columns);
}

static void multiply(const joined_plan *plan, int part, area at, matrix out, matrix upcoming, void *scratch) {
    product block = {out, matrix_rows(plan->a, at.row, at.rows), b_of(plan, part, at.column, at.columns),
                     within(plan->parts[part].bias, at), upcoming};
    plan->method.compute(&plan->method, &block, scratch);
}

/* A strip's rows are short and far apart, which the processor does not foresee. */
static void apply_to_rows(int formula, const matrix *out, const matrix *other) {
    enum { LINE_FLOATS = 16, ROWS_AHEAD = 8 };
    static const parameter none[MAP_PARAMETERS];
    map_kernel *kernel = ISA_PICK(map_f32)->formulas[formula];
    for (int64_t i = 0; i < out->rows; i++) {
        float *row = (float *)out->data + i * out->row_stride;
        const float *operand = (const float *)other->data + i * other->row_stride;
        for (int64_t j = 0; i + ROWS_AHEAD < out->rows && j < out->columns; j += LINE_FLOATS)
            __builtin_prefetch(operand + ROWS_AHEAD * other->row_stride + j);
        kernel(row, (const void *[]){row, operand}, none, out->columns);
    }
}

/* out = formula(out, other), where `other` may be NULL. */
static void apply(joined_plan *plan, int formula, const matrix *out, const matrix *other) {
    if (out->dtype == WK_F32 && (!other || other->column_stride == 1)) {
        apply_to_rows(formula, out, other ? other : out);
        return;
    }
    storage memory[2];
    view views[2];
    for (int i = 0; i < (other ? 2 : 1); i++) {
        const matrix *m = i ? other : out;
        memory[i] = (storage){.data = m->data};
        views[i] = (view){&memory[i], 0, m->dtype, 2, {m->rows, m->columns}, {m->row_stride, m->column_stride}};
    }
    map_job job = {formula, out->dtype, &views[0], {&views[0], other ? &views[1] : NULL}};
    if (cpu_map(NULL, &job) != STATUS_OK) plan->failed = true;
}

/* The scratch space holds the method's own, and then a strip of the product that the gate multiplies. */
static void compute_strip(joined_plan *plan, int part, area at, matrix upcoming, char *scratch) {
    matrix out = within(plan->parts[part].out, at);
    multiply(plan, part, at, out, plan->gated ? b_of(plan, 1, at.column, at.columns) : upcoming, scratch);
    bool is_swiglu = plan->gated && plan->activation == FORMULA_silu; /* which rounds once */
    if (plan->activation != FORMULA_copy && !is_swiglu) apply(plan, plan->activation, &out, NULL);
    if (plan->gated) {
        matrix up = matrix_at(scratch + plan->method.scratch_bytes, out.dtype, at.rows, at.columns, at.columns);
        multiply(plan, 1, at, up, upcoming, scratch);
        apply(plan, is_swiglu ? FORMULA_swiglu : FORMULA_mul, &out, &up);
    }
    if (!plan->residual.data) return;
    matrix residual = within(plan->residual, at);
    apply(plan, FORMULA_add, &out, &residual);
}

/* The strip that starts at a column of all the products, and ends by `end`. */
static int find_strip(const joined_plan *plan, int64_t column, int64_t end, area *at) {
    int part = 0;
    for (at->column = column; at->column >= plan->parts[part].b.columns; part++)
        at->column -= plan->parts[part].b.columns;
    at->columns = smaller(smaller(plan->strip_columns, end - column), plan->parts[part].b.columns - at->column);
    return part;
}

static void compute_block(void *context, int64_t task, void *scratch) {
    joined_plan *plan = context;
    int64_t column = task % plan->column_blocks * plan->method.columns;
    int64_t end = smaller(column + plan->method.columns, plan->columns);
    area at = {task / plan->column_blocks * plan->method.rows}, next;
    at.rows = smaller(plan->method.rows, plan->a.rows - at.row);
    while (column < end) {
        int part = find_strip(plan, column, end, &at);
        column += at.columns;
        /* Threads that keep pace take tasks in turn. */
        int64_t later = column < end ? column : (task + plan->threads) % plan->column_blocks * plan->method.columns;
        int next_part = find_strip(plan, later, plan->columns, &next);
        compute_strip(plan, part, at, b_of(plan, next_part, next.column, next.columns), scratch);
    }
}

/* One method must serve all, and be the one that each would get alone, so that the values are the same. */
static bool shares_method(const product *p, const product *first) {
    return p->b.dtype == first->b.dtype && (p->b.row_stride == 1) == (first->b.row_stride == 1) &&
           should_stream(p) == should_stream(first) && !should_transpose(p);
}

status cpu_project(device *self, const projection_job *job) {
    (void)self;
    joined_plan plan = {
        .activation = job->activation, wk_get_threads(), job->gated, .a = matrix_of(job->products[0].a)};
    if (job->residual) plan.residual = matrix_of(job->residual);
    product whole = {matrix_of(job->products[0].out), plan.a, matrix_of(job->products[0].b)};
    for (int i = 0; i < job->count; i++) {
        const matmul_job *each = &job->products[i];
        product p = {each->out ? matrix_of(each->out) : whole.out, plan.a, matrix_of(each->b)};
        if (!shares_method(&p, &whole) || (provider_name() && p.b.dtype == p.out.dtype)) return STATUS_DECLINED;
        plan.parts[i].out = p.out;
        plan.parts[i].b = p.b;
        if (each->bias) plan.parts[i].bias = matrix_of(each->bias);
        if (each->out) plan.columns += p.b.columns;
    }
    bool streams = should_stream(&whole);
    whole.out.columns = whole.b.columns = plan.columns;
    product_method *m = &plan.method;
    *m = (streams ? streamed_method : packed_method)(&whole, 1, plan.threads);
    m->scratch_bytes = (size_t)round_up((int64_t)m->scratch_bytes, 64);
    plan.column_blocks = divide_up(plan.columns, m->columns);

    /* A method that copies `a` would do so for each strip. */
    bool has_more = plan.activation != FORMULA_copy || job->residual;
    plan.strip_columns =
        has_more && !m->a_offset ? smaller(m->columns, round_up(divide_up(STRIP_ELEMENTS, m->rows), 64)) : m->columns;
    size_t strip_bytes = job->gated ? (size_t)(m->rows * plan.strip_columns * dtype_size(whole.out.dtype)) : 0;
    int64_t tasks = divide_up(plan.a.rows, m->rows) * plan.column_blocks;
    return parallel_run(tasks, m->scratch_bytes + strip_bytes, compute_block, &plan) && !plan.failed ? STATUS_OK
                                                                                                     : STATUS_NO_MEMORY;
}
