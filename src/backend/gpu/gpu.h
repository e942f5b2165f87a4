/* A GPU, and what the parts of its back end share.
 *
 * Work goes into one queue and runs in order, so a block may be reused as soon as the host has freed it. */
#pragma once
#include "backend/gpu/driver.h"
#include "backend/gpu/sources.h"
#include "base/integers.h"
#include "base/memory.h"
#include <pthread.h>

/* A storage's `data`; NULL for no bytes. */
typedef struct gpu_block {
    gpu_memory memory;
    size_t bytes;
    struct gpu_block *next; /* in the pool */
} gpu_block;

enum { POOL_CLASSES = 64 * 8, VARIANT_BUCKETS = 1024 };

typedef enum { SPECIALIZE_WHEN_BUSY, SPECIALIZE_NEVER, SPECIALIZE_ALWAYS } specializing;

/* For tests. */
typedef struct {
    _Atomic uint64_t launches, waits, allocations, compiled, loaded, specialized, library_products, host_jobs;
} gpu_counts;

typedef struct gpu {
    device device;
    const gpu_driver *driver;
    int number;
    gpu_facts facts;
    void *state; /* the driver's */
    bool started;
    gpu_counts counts;

    pthread_mutex_t lock; /* guards the driver, and all below */
    gpu_block *pool[POOL_CLASSES];
    uint64_t held, pooled; /* bytes taken from the driver, and those of them that are free */

    specializing specializing;
    void *general[KERNEL_COUNT][DTYPE_COUNT];
    struct variant *variants[VARIANT_BUCKETS];

    gpu_memory fault; /* a fault_record */
    bool may_have_fault;
} gpu;

static inline gpu *gpu_of(device *base) { return (gpu *)base; }

/* ---- device.c ---- */

/* `name` lasts as long as the process. The device is not yet started. */
status gpu_make(const gpu_driver *driver, int number, const char *name, gpu **made);
status gpu_start(gpu *self);
bool is_gpu(const device *base);

/* Once the first is called, the second fails in the child of a fork, where no driver works. */
void gpu_watch_for_fork(void);
status gpu_refuse_after_fork(void);

/* Takes the lock, but not after a fork. */
status gpu_enter(gpu *self);

/* Gives the lock back, and returns `result`. */
status gpu_leave(gpu *self, status result);

/* ---- pool.c ---- */

status gpu_allocate(device *base, size_t bytes, void **data);
void gpu_free(device *base, void *data, size_t bytes);
void gpu_trim(device *base);

/* A tensor that lives for one job. Start from {0}; it must not be moved. */
typedef struct {
    storage storage;
    view view;
} scratch;

/* A contiguous one, on a GPU or the CPU. */
status scratch_make(scratch *made, device *where, wk_dtype dtype, wk_dims shape);
void scratch_free(scratch *made);

/* ---- transfer.c ---- */

status gpu_transfer(device *base, const view *to, const view *from);
status gpu_synchronize(device *base);

/* A view with the same strides over a copy of all that `from` spans, made on the other one of the CPU and this GPU. */
status gpu_mirror(gpu *self, scratch *made, const view *from);

/* Waits, and says whether this division was the latest to meet a divisor of 0. */
status gpu_check_division(gpu *self, uint64_t call);

/* ---- launch.c ---- */

typedef struct {
    kernel_name kernel;
    wk_dtype compute;
    const view *operands[OPERANDS]; /* of which only the storage, offset and dtype count; NULL where absent */
    int choices[CHOICES];
    int64_t groups;
    int64_t work;     /* about how many elements it reads or computes */
    bool takes_index; /* and so may report a bad one */
} launch;

status gpu_launch(gpu *self, const launch *what, const void *arguments, size_t bytes);

/* Of the user's call that is running. */
origin current_origin(void);

/* A number's bits in a compute type. */
uint64_t value_bits(parameter value, wk_dtype compute);

/* ---- variants.c ---- */

/* The compiled kernel for this launch. The caller holds the lock. */
status gpu_find_kernel(gpu *self, const kernel_key *key, int64_t work, void **kernel);

/* ---- loops.c ---- */

/* Fills the loops over the shape of views[0], but for the axes in the mask `skipped`, and returns their number. The
 * other views broadcast to it, or are NULL. The loops follow the first view's memory, or with `row_major` its axes. */
int make_loops(loop *loops, const view *const *views, int count, unsigned skipped, bool row_major);

int64_t steps_of(const loop *loops, int rank);

/* Whether every line along `axis` starts a run (kernels/runs.h), and is made of whole ones. */
bool lies_in_runs(const view *v, int axis);

/* ---- host.c: what a device without f64 leaves to the CPU ---- */

/* Whether any of the views, which may be NULL, is f64. */
bool any_f64(const view *const *views, size_t count);
#define ANY_F64(...) any_f64((const view *[]){__VA_ARGS__}, COUNT_OF(((const view *[]){__VA_ARGS__})))

/* Whether a job in this dtype, on these views, needs the f64 that the device lacks. */
#define NEEDS_HOST(self, dtype, ...) (!(self)->facts.has_f64 && ((dtype) == WK_F64 || ANY_F64(__VA_ARGS__)))

status host_map(gpu *self, const map_job *job);
status host_reduce(gpu *self, const reduce_job *job);
status host_scan(gpu *self, const scan_job *job);
status host_matmul(gpu *self, const matmul_job *job);
status host_scatter(gpu *self, const index_job *job);
status host_random(gpu *self, const random_job *job);

/* ---- The jobs; tensor/backend.h says what each does. Fused kernels decline f64. ---- */

status gpu_map(device *base, const map_job *job);
status gpu_random(device *base, const random_job *job);
status gpu_rotary(device *base, const rotary_job *job);
status gpu_update(device *base, const update_job *job);

/* Converts and broadcasts, between views on the device. */
status gpu_copy(gpu *self, const view *out, const view *in);

status gpu_reduce(device *base, const reduce_job *job);
status gpu_scan(device *base, const scan_job *job);
status gpu_softmax(device *base, const softmax_job *job);
status gpu_norm(device *base, const norm_job *job);

status gpu_sort(device *base, const sort_job *job);
status gpu_gather(device *base, const index_job *job);
status gpu_scatter(device *base, const index_job *job);
status gpu_decode(device *base, const decode_job *job);

status gpu_matmul(device *base, const matmul_job *job);
status gpu_block_linear(device *base, const block_linear_job *job);
status gpu_attention(device *base, const attention_job *job);
