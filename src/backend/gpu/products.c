/* Matrix products. */
#include "backend/gpu/gpu.h"

enum {
    LIBRARY_WORK = 1 << 22,  /* products with fewer terms do not repay loading the vendor's library */
    MOST_LIBRARY_CALLS = 64, /* for a batch that one stride does not cross */
    ENOUGH_GROUPS = 16,
};

typedef struct {
    const view *out, *a, *b, *bias;
    product_arguments arguments;
    int batch_rank;
    int64_t count; /* of matrices */
    bool in_runs;
} product;

static int64_t stride_from_end(const view *v, int back) { return v ? v->strides[v->rank - back] : 0; }

static void plan_product(product *p, const matmul_job *job) {
    int rank = job->out->rank;
    *p = (product){job->out,
                   job->a,
                   job->b,
                   job->bias,
                   {job->out->shape[rank - 2], job->out->shape[rank - 1], job->a->shape[rank - 1],
                    stride_from_end(job->out, 2), stride_from_end(job->out, 1), stride_from_end(job->a, 2),
                    stride_from_end(job->a, 1), stride_from_end(job->b, 2), stride_from_end(job->b, 1),
                    stride_from_end(job->bias, 2), stride_from_end(job->bias, 1)}};
    const view *views[] = {job->out, job->a, job->b, job->bias};
    p->batch_rank = make_loops(p->arguments.loops, views, LOOP_OPERANDS, 3u << (rank - 2), true);
    p->count = steps_of(p->arguments.loops, p->batch_rank);
    p->in_runs = lies_in_runs(job->a, rank - 1) && lies_in_runs(job->b, rank - 2);
}

static void swap(int64_t *x, int64_t *y) {
    int64_t first = *x;
    *x = *y;
    *y = first;
}

/* The same numbers as b^T @ a^T, so that few columns become few rows. */
static void transpose_product(product *p) {
    product_arguments *sizes = &p->arguments;
    const view *a = p->a;
    p->a = p->b;
    p->b = a;
    swap(&sizes->m, &sizes->n);
    swap(&sizes->out_row, &sizes->out_column);
    swap(&sizes->bias_row, &sizes->bias_column);
    swap(&sizes->a_row, &sizes->b_column);
    swap(&sizes->a_column, &sizes->b_row);
    for (int i = 0; i < p->batch_rank; i++) swap(&sizes->loops[i].strides[1], &sizes->loops[i].strides[2]);
}

static double terms_of(const product *p) {
    return (double)p->count * (double)p->arguments.m * (double)p->arguments.n * (double)p->arguments.k;
}

static status multiply_by_kernel(gpu *self, product *p) {
    const product_arguments *sizes = &p->arguments;
    if (sizes->m > FEW_ROWS && sizes->n <= FEW_ROWS && !dtype_is_block(p->b->dtype)) transpose_product(p);
    wk_dtype compute = p->out->dtype == WK_U64 ? WK_I64 : dtype_compute(p->out->dtype);
    launch what = {KERNEL_product_tiled,
                   compute,
                   {p->out, p->a, p->b, p->bias},
                   {[PRODUCT_RANK] = p->batch_rank, [PRODUCT_B_ALONG_K] = sizes->b_row <= sizes->b_column},
                   .work = terms_of(p) < 0x1p62 ? (int64_t)terms_of(p) : INT64_MAX};
    if (sizes->m <= FEW_ROWS) {
        what.kernel = KERNEL_product_few_rows;
        what.choices[PRODUCT_ROWS] = (int)sizes->m;
        what.choices[PRODUCT_IN_RUNS] = p->in_runs;
        what.groups = p->count * divide_up(sizes->n, FEW_ROWS_COLUMNS);
    } else {
        what.choices[PRODUCT_A_ALONG_K] = sizes->a_column <= sizes->a_row;
        what.groups = p->count * divide_up(sizes->m, TILE) * divide_up(sizes->n, TILE);
    }
    return gpu_launch(self, &what, sizes, sizeof *sizes);
}

/* False if the matrices do not lie as a library wants them. The stride of an axis of one entry is free. */
static bool as_matrices(const view *v, int64_t batch_stride, gpu_matrices *out) {
    int64_t rows = v->shape[v->rank - 2], columns = v->shape[v->rank - 1];
    int64_t row = stride_from_end(v, 2), column = stride_from_end(v, 1);
    if (rows == 1) row = column == 1 || columns == 1 ? columns : 1;
    if (columns == 1) column = row == 1 ? rows : 1;
    const gpu_block *block = v->storage->data;
    *out = (gpu_matrices){block->memory, v->offset * dtype_size(v->dtype), row, column, batch_stride};
    return larger(larger(rows, columns), larger(row, column)) <= INT32_MAX &&
           (column == 1 ? row >= columns : row == 1 && column >= rows);
}

/* The kernel for few rows reads weights as fast as anything does, if there are enough of them to fill the device. */
static bool suits_library(const product *p) {
    const product_arguments *sizes = &p->arguments;
    wk_dtype dtype = p->out->dtype;
    bool streams = smaller(sizes->m, sizes->n) <= FEW_ROWS && p->in_runs &&
                   p->count * larger(sizes->m, sizes->n) >= ENOUGH_GROUPS * FEW_ROWS_COLUMNS;
    return terms_of(p) >= LIBRARY_WORK && !streams && dtype >= WK_F16 && p->a->dtype == dtype && p->b->dtype == dtype &&
           p->a->storage->device == p->b->storage->device && p->a->storage->device == p->out->storage->device &&
           p->batch_rank <= 2 && sizes->loops[0].size <= INT32_MAX &&
           p->count / sizes->loops[0].size <= MOST_LIBRARY_CALLS;
}

static status multiply_by_library(gpu *self, const product *p) {
    const product_arguments *sizes = &p->arguments;
    const loop *inner = &sizes->loops[0], *outer = &sizes->loops[1];
    library_product call = {p->out->dtype, sizes->m, sizes->n, sizes->k, inner->size, .accumulates = p->bias};
    if (!as_matrices(p->out, inner->strides[0], &call.out) || !as_matrices(p->a, inner->strides[1], &call.a) ||
        !as_matrices(p->b, inner->strides[2], &call.b))
        return STATUS_DECLINED;
    TRY(gpu_enter(self));
    TRY(gpu_leave(self, self->driver->can_multiply(self->state, call.dtype) ? STATUS_OK : STATUS_DECLINED));
    if (p->bias) TRY(gpu_copy(self, p->out, p->bias));
    for (int64_t done = 0; done < p->count; done += inner->size) {
        TRY(gpu_enter(self));
        TRY(gpu_leave(self, self->driver->multiply(self->state, &call)));
        self->counts.library_products++;
        gpu_matrices *each[] = {&call.out, &call.a, &call.b};
        for (int v = 0; v < 3; v++) each[v]->offset += outer->strides[v] * dtype_size(call.dtype);
    }
    return STATUS_OK;
}

status gpu_matmul(device *base, const matmul_job *job) {
    gpu *self = gpu_of(base);
    if (NEEDS_HOST(self, job->out->dtype, job->bias)) return host_matmul(self, job);
    product p;
    plan_product(&p, job);
    status result = self->driver->multiply && suits_library(&p) ? multiply_by_library(self, &p) : STATUS_DECLINED;
    return result == STATUS_DECLINED ? multiply_by_kernel(self, &p) : result;
}

status gpu_block_linear(device *base, const block_linear_job *job) {
    view weights = *job->blocks, bias;
    view_transpose(&weights, 0, 1);
    if (job->bias) {
        wk_dims shape = view_shape(job->out);
        bias = *job->bias;
        view_broadcast(&bias, &shape);
    }
    product p;
    plan_product(&p, &(matmul_job){job->out, job->in, &weights, job->bias ? &bias : NULL});
    p.arguments.b_column = larger(p.arguments.b_column, 1); /* so that a single row, too, is read along k */
    return multiply_by_kernel(gpu_of(base), &p);
}
