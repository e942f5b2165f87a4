/* A device's memory. Asking the driver is slow and may wait for the device, so freed blocks are kept for reuse. */
#include "backend/gpu/gpu.h"

enum {
    SMALLEST_BLOCK = 256,
    LARGEST_STEP = 2 << 20,       /* between sizes, so that large weights waste little */
    MOST_POOLED_ON_HOST = 1 << 28 /* where the device's memory is the machine's own */
};

/* Eight for each power of two. */
static int step_bits(size_t bytes) { return 60 - __builtin_clzll(bytes - 1); }
static int class_of(size_t bytes) { return 8 * step_bits(bytes) + (int)((bytes - 1) >> step_bits(bytes) & 7); }

static size_t block_size(size_t bytes) {
    if (bytes <= SMALLEST_BLOCK) return SMALLEST_BLOCK;
    return (size_t)round_up((int64_t)bytes, smaller((int64_t)1 << step_bits(bytes), LARGEST_STEP));
}

static void give_back(gpu *self, gpu_block *block) {
    self->driver->free(self->state, block->memory);
    self->held -= block->bytes;
    memory_free(block);
}

static void empty_pool(gpu *self) {
    for (int i = 0; i < POOL_CLASSES; i++) {
        for (gpu_block *block; (block = self->pool[i]);) {
            self->pool[i] = block->next;
            give_back(self, block);
        }
    }
    self->pooled = 0;
}

static gpu_block *take_pooled(gpu *self, size_t bytes) {
    gpu_block **link = &self->pool[class_of(bytes)];
    while (*link && (*link)->bytes < bytes) link = &(*link)->next;
    gpu_block *block = *link;
    if (!block) return NULL;
    *link = block->next;
    self->pooled -= block->bytes;
    return block;
}

/* An OpenCL driver may promise memory that it lacks, so the total is checked here. */
static status take_new(gpu *self, gpu_block *block) {
    if (self->held + block->bytes > self->facts.memory) return STATUS_NO_MEMORY;
    TRY(self->driver->allocate(self->state, block->bytes, &block->memory));
    self->held += block->bytes;
    self->counts.allocations++;
    return STATUS_OK;
}

static status take(gpu *self, size_t bytes, void **data) {
    if ((*data = take_pooled(self, bytes))) return STATUS_OK;
    gpu_block *block = memory_allocate(sizeof *block);
    if (!block) return STATUS_NO_MEMORY;
    block->bytes = bytes;
    uint64_t most_pooled = self->facts.is_cpu ? MOST_POOLED_ON_HOST : self->facts.memory / 2;
    if (self->pooled > most_pooled) empty_pool(self);
    status result = take_new(self, block);
    if (result == STATUS_NO_MEMORY && self->pooled) {
        empty_pool(self);
        result = take_new(self, block);
    }
    if (result == STATUS_OK) *data = block;
    else memory_free(block);
    return result;
}

status gpu_allocate(device *base, size_t bytes, void **data) {
    gpu *self = gpu_of(base);
    *data = NULL;
    if (bytes == 0) return STATUS_OK;
    if (bytes > self->facts.largest_block) return STATUS_NO_MEMORY;
    TRY(gpu_enter(self));
    return gpu_leave(self,
                     take(self, (size_t)smaller((int64_t)block_size(bytes), (int64_t)self->facts.largest_block), data));
}

void gpu_free(device *base, void *data, size_t bytes) {
    (void)bytes;
    gpu *self = gpu_of(base);
    gpu_block *block = data;
    if (!block || gpu_enter(self) != STATUS_OK) return;
    gpu_block **list = &self->pool[class_of(block->bytes)];
    block->next = *list;
    *list = block;
    self->pooled += block->bytes;
    gpu_leave(self, STATUS_OK);
}

void gpu_trim(device *base) {
    gpu *self = gpu_of(base);
    if (gpu_enter(self) != STATUS_OK) return;
    empty_pool(self);
    gpu_leave(self, STATUS_OK);
}

status scratch_make(scratch *made, device *where, wk_dtype dtype, wk_dims shape) {
    size_t bytes = (size_t)dtype_size(dtype);
    for (int i = 0; i < shape.count; i++)
        if (__builtin_mul_overflow(bytes, shape.at[i], &bytes)) return STATUS_NO_MEMORY;
    TRY(where->backend->allocate(where, bytes, &made->storage.data));
    made->storage.device = where;
    made->storage.bytes = bytes;
    made->view.storage = &made->storage;
    made->view.dtype = dtype;
    view_set_contiguous(&made->view, &shape);
    return STATUS_OK;
}

void scratch_free(scratch *made) {
    device *where = made->storage.device;
    if (where) where->backend->free(where, made->storage.data, made->storage.bytes);
    made->storage.device = NULL;
}
