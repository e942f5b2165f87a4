/* Large products through cuBLAS. Sums are in f32 or f64 throughout: no TF32, and no narrow partial sums. */
#include "backend/gpu/cuda/toolkit.h"
#include "base/memory.h"
#include <pthread.h>

CUBLAS_TYPES(DECLARE_TYPE)
enum { CUBLAS_CONSTANTS(DECLARE_CONSTANT) };

static struct { CUBLAS_FUNCTIONS(DECLARE_FUNCTION) } api;

static bool load(int newest) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    const library_function functions[] = {CUBLAS_FUNCTIONS(LIST_FUNCTION)};
    pthread_mutex_lock(&lock);
    void *library = loaded ? NULL : toolkit_open("cublas", newest);
    if (library) loaded = !library_bind(library, functions, COUNT_OF(functions));
    bool usable = loaded;
    pthread_mutex_unlock(&lock);
    return usable;
}

void *blas_start(int newest, CUstream stream) {
    cublasHandle_t blas;
    if (!load(newest) || api.cublasCreate_v2(&blas) != CUBLAS_STATUS_SUCCESS) return NULL;
    if (api.cublasSetStream_v2(blas, stream) == CUBLAS_STATUS_SUCCESS &&
        api.cublasSetMathMode(blas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) == CUBLAS_STATUS_SUCCESS)
        return blas;
    api.cublasDestroy_v2(blas);
    return NULL;
}

static void *address_of(const gpu_matrices *x) {
    return (void *)(uintptr_t)(x->memory + (uint64_t)x->offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* To cuBLAS, whose columns are contiguous, a matrix with contiguous rows is its transpose. */
static cublasOperation_t turn_of(const gpu_matrices *x) { return x->column == 1 ? CUBLAS_OP_N : CUBLAS_OP_T; }
static int pitch_of(const gpu_matrices *x) { return (int)(x->column == 1 ? x->row : x->column); }

/* So it is asked for out^T = b^T @ a^T. */
status blas_multiply(void *blas, const library_product *p) {
    static const float singles[] = {0, 1};
    static const double doubles[] = {0, 1};
    bool wide = p->dtype == WK_F64;
    cudaDataType type = wide                 ? CUDA_R_64F
                        : p->dtype == WK_F32 ? CUDA_R_32F
                        : p->dtype == WK_F16 ? CUDA_R_16F
                                             : CUDA_R_16BF;
    const void *one = wide ? (const void *)&doubles[1] : &singles[1];
    const void *kept = wide ? (const void *)&doubles[p->accumulates] : &singles[p->accumulates];
    cublasStatus_t code = api.cublasGemmStridedBatchedEx(
        blas, turn_of(&p->b), turn_of(&p->a), (int)p->n, (int)p->m, (int)p->k, one, address_of(&p->b), type,
        pitch_of(&p->b), p->b.batch, address_of(&p->a), type, pitch_of(&p->a), p->a.batch, kept, address_of(&p->out),
        type, (int)p->n, p->out.batch, (int)p->count, wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
        CUBLAS_GEMM_DEFAULT);
    switch (code) {
    case CUBLAS_STATUS_SUCCESS: return STATUS_OK;
    case CUBLAS_STATUS_NOT_SUPPORTED: return STATUS_DECLINED;
    case CUBLAS_STATUS_ALLOC_FAILED: return STATUS_NO_MEMORY;
    default: return incident_note(WK_ERROR_DEVICE, NULL, "cuBLAS failed with code %u", code);
    }
}
