/* A linear layer's product with a weight of blocks: the input is rounded to 8 bits, and each task multiplies some of
 * its rows by some panels. No sum is ever split, so the split changes no result. */
#include "backend/cpu/block_dtypes.h"
#include "backend/cpu/block_kernels.h"
#include "base/memory.h"
#include "base/parallel.h"
#include <string.h>
#include <wick/modes.h>

enum {
    GROUPS_ON_STACK = 256,
    GROUPS_PER_TASK = 1024, /* of rounding */
    MOST_ROWS = 192,        /* in a task: their groups stay in the second-level cache */
    ROWS_STEP = 6,          /* whole tiles, on every instruction set */
    LEAST_WORK = 32 << 10,  /* products in a task */
    MOST_WORK = 16 << 20,
    MOST_BYTES = 1 << 20, /* of panels in a task */
};

typedef struct {
    const block_linear_job *job;
    const block_product_kernel *kernel;
    rounded_group *rounded;
    int64_t rows, columns, groups, panels, panel_bytes;
    int64_t task_rows, parts; /* a task has one of the parts of the panels */
    bool in_panels;

    /* Where a task's scratch space has the sums of a last panel that is not full, and a panel that it packs itself. */
    size_t edge_at, packed_at, scratch_bytes;
} plan;

static const block_product_kernel *best_kernel(void) {
#ifdef WICK_X86_KERNELS
    if (cpu_isa_in_use() == ISA_AVX512 && !cpu_has(EXTENSION_AVX512_VNNI)) return &block_products_avx2;
#elif defined(WICK_ARM_KERNELS)
    if (cpu_has(EXTENSION_NEON_DOT)) return &block_products_neon_dot;
#endif
    return ISA_PICK(block_products);
}

static void round_groups(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const plan *self = context;
    int64_t first = task * GROUPS_PER_TASK;
    self->kernel->round(self->rounded + first, (const float *)view_data(self->job->in) + first * GROUP_LENGTH,
                        smaller(GROUPS_PER_TASK, self->rows * self->groups - first), self->job->blocks->dtype);
}

/* For a weight in GGUF's order, or a view that cuts across its panels. `space` has room for two. */
static const uint8_t *packed_now(const plan *self, int64_t column, int64_t count, uint8_t *space) {
    const view *blocks = self->job->blocks;
    int64_t pitch = self->panel_bytes / PANEL_ROWS, per_row = pitch / dtype_size(blocks->dtype);
    uint8_t *rows = space + self->panel_bytes;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = blocks->offset + (column + i) * blocks->strides[0];
        memmove(rows + i * pitch, blocks_at(blocks, at, per_row, rows + i * pitch), (size_t)pitch);
    }
    blocks_pack(space, rows, count, pitch, per_row, blocks->dtype);
    return space;
}

static void multiply_panels(void *context, int64_t task, void *scratch) {
    static const float zeros[PANEL_ROWS];
    const plan *self = context;
    const block_linear_job *job = self->job;
    const float *bias = job->bias ? view_data(job->bias) : NULL;
    const uint8_t *panels = view_bytes(job->blocks);
    int64_t row = task / self->parts * self->task_rows, part = task % self->parts;
    block_product product = {.dtype = job->blocks->dtype,
                             .rows = smaller(self->task_rows, self->rows - row),
                             .groups = self->groups,
                             .in = self->rounded + row * self->groups,
                             .space = scratch};
    for (int64_t i = self->panels * part / self->parts, end = self->panels * (part + 1) / self->parts; i < end; i++) {
        int64_t column = i * PANEL_ROWS, count = smaller(PANEL_ROWS, self->columns - column);
        float *out = (float *)view_data(job->out) + row * self->columns + column;
        product.panel = self->in_panels ? panels + i * self->panel_bytes
                                        : packed_now(self, column, count, (uint8_t *)scratch + self->packed_at);
        product.addend = bias ? bias + column : zeros;
        product.out = out;
        product.out_stride = self->columns;
        if (count == PANEL_ROWS) {
            self->kernel->multiply(&product);
            continue;
        }
        float last_bias[PANEL_ROWS] = {0};
        product.addend = memcpy(last_bias, product.addend, (size_t)count * sizeof(float));
        product.out = (float *)((char *)scratch + self->edge_at);
        product.out_stride = PANEL_ROWS;
        self->kernel->multiply(&product);
        for (int64_t j = 0; j < product.rows; j++)
            memcpy(out + j * self->columns, product.out + j * PANEL_ROWS, (size_t)count * sizeof(float));
    }
}

static bool lies_in_panels(const view *blocks) {
    int64_t width = blocks->shape[1];
    return blocks->storage->panel_width == width && blocks->strides[0] == width &&
           blocks->offset % (PANEL_ROWS * width) == 0;
}

/* Every task starts its stream of weights cold, so there are few, and as many for each thread. */
static int64_t split(plan *self) {
    int64_t row_parts = divide_up(self->rows, MOST_ROWS), threads = wk_get_threads();
    self->task_rows = smaller(self->rows, round_up(divide_up(self->rows, row_parts), ROWS_STEP));
    row_parts = divide_up(self->rows, self->task_rows);
    int64_t work = self->task_rows * self->panels * PANEL_ROWS * self->groups * GROUP_LENGTH;
    int64_t parts = larger(divide_up(work, MOST_WORK), divide_up(self->panels * self->panel_bytes, MOST_BYTES));
    parts = divide_up(round_up(parts * row_parts, threads), row_parts);
    self->parts = smaller(smaller(parts, self->panels), divide_up(work, LEAST_WORK));

    self->edge_at = self->rows > 1 ? EXPANDED_BYTES : 0;
    self->packed_at =
        self->edge_at + (self->columns % PANEL_ROWS ? (size_t)self->task_rows * PANEL_ROWS * sizeof(float) : 0);
    self->scratch_bytes = self->packed_at + (self->in_panels ? 0 : 2 * (size_t)self->panel_bytes);
    return row_parts * self->parts;
}

status cpu_block_linear(device *self, const block_linear_job *job) {
    (void)self;
    const view *blocks = job->blocks;
    plan whole = {.job = job,
                  .kernel = best_kernel(),
                  .rows = job->in->shape[0],
                  .columns = blocks->shape[0],
                  .groups = blocks->shape[1] / GROUP_LENGTH,
                  .panels = divide_up(blocks->shape[0], PANEL_ROWS),
                  .panel_bytes = dtype_bytes(blocks->dtype, PANEL_ROWS * blocks->shape[1]),
                  .in_panels = lies_in_panels(blocks)};
    _Alignas(BLOCK_ALIGNMENT) rounded_group few[GROUPS_ON_STACK];
    int64_t groups = whole.rows * whole.groups, tasks = split(&whole);
    size_t bytes = (size_t)groups * sizeof(rounded_group);
    whole.rounded = groups <= GROUPS_ON_STACK ? few : block_allocate(bytes);
    if (!whole.rounded) return STATUS_NO_MEMORY;
    parallel_run(divide_up(groups, GROUPS_PER_TASK), 0, round_groups, &whole);
    bool done = parallel_run(tasks, whole.scratch_bytes, multiply_panels, &whole);
    if (whole.rounded != few) block_free(whole.rounded, bytes);
    return done ? STATUS_OK : STATUS_NO_MEMORY;
}
