/* Products through CBLAS. Each is one call on the caller's thread: the library spreads it as it sees fit, and its
 * settings belong to the host, which may use it too. So no result depends on the number of wick's threads. */
#include "backend/cpu/provider.h"

#ifdef WICK_HAVE_CBLAS
#include "backend/cpu/matrix.h"
#include "backend/cpu/odometer.h"
#include <limits.h>

#ifdef __APPLE__
#define ACCELERATE_NEW_LAPACK
#include <Accelerate/Accelerate.h>
const char *provider_name(void) { return "Accelerate"; }
#else
#include <cblas.h>
const char *provider_name(void) { return "CBLAS"; }
#endif

enum {
    LEAST_SIZE = 8,           /* a thinner product waits for memory, which the streaming kernels are made for */
    LEAST_IN_BATCH = 1 << 21, /* multiplications: a batch of smaller products is better spread over wick's threads */
};

/* How CBLAS is told of a matrix: by rows or transposed, and the distance between its lines. */
typedef struct {
    enum CBLAS_TRANSPOSE order;
    int stride;
} lines;

static bool find_lines(const matrix *m, lines *out) {
    bool by_rows = m->column_stride == 1;
    int64_t stride = by_rows ? m->row_stride : m->column_stride, length = by_rows ? m->columns : m->rows;
    if ((!by_rows && m->row_stride != 1) || stride < length || stride > INT_MAX) return false;
    *out = (lines){by_rows ? CblasNoTrans : CblasTrans, (int)stride};
    return true;
}

static bool is_fair_size(int64_t size) { return size >= LEAST_SIZE && size <= INT_MAX; }

bool provider_matmul(const matmul_job *job) {
    wk_dtype dtype = job->out->dtype;
    if ((dtype != WK_F32 && dtype != WK_F64) || job->a->dtype != dtype || job->b->dtype != dtype) return false;
    int batch_rank = job->out->rank - 2;
    int64_t m = job->out->shape[batch_rank], n = job->out->shape[batch_rank + 1], k = job->a->shape[batch_rank + 1];
    if (!is_fair_size(m) || !is_fair_size(n) || !is_fair_size(k)) return false;

    matrix out = matrix_of(job->out), a = matrix_of(job->a), b = matrix_of(job->b);
    lines of_a, of_b;
    odometer batch;
    odometer_init(&batch, batch_rank, (const view *[]){job->out, job->a, job->b, job->bias});
    if (!find_lines(&a, &of_a) || !find_lines(&b, &of_b)) return false;
    if (batch.count > 1 && (double)m * (double)n * (double)k < LEAST_IN_BATCH) return false;

    odometer_reading at;
    odometer_seek(&batch, &at, 0);
    for (int64_t i = 0; i < batch.count; i++, odometer_advance(&batch, &at)) {
        matrix sums = matrix_shifted(out, at.offsets[0]);
        const void *x = matrix_shifted(a, at.offsets[1]).data, *y = matrix_shifted(b, at.offsets[2]).data;
        if (job->bias) {
            matrix bias = matrix_shifted(matrix_of(job->bias), at.offsets[3]);
            matrix_convert(&sums, &bias);
        }
        if (dtype == WK_F32)
            cblas_sgemm(CblasRowMajor, of_a.order, of_b.order, (int)m, (int)n, (int)k, 1, x, of_a.stride, y,
                        of_b.stride, job->bias != NULL, sums.data, (int)n);
        else
            cblas_dgemm(CblasRowMajor, of_a.order, of_b.order, (int)m, (int)n, (int)k, 1, x, of_a.stride, y,
                        of_b.stride, job->bias != NULL, sums.data, (int)n);
    }
    return true;
}
#else
const char *provider_name(void) { return NULL; }

bool provider_matmul(const matmul_job *job) {
    (void)job;
    return false;
}
#endif
