/* Products with weights of blocks: of one linear layer, or of several that share their input, with what follows them.
 *
 * The input is rounded to 8 bits, the weights' panels are laid end to end, and each task multiplies some rows by some
 * panels. No sum is ever split, so the split changes no result. */
#include "backend/cpu/block_dtypes.h"
#include "backend/cpu/block_kernels.h"
#include "backend/cpu/map_kernels.h"
#include "base/memory.h"
#include "base/parallel.h"
#include <string.h>
#include <wick/modes.h>

enum {
    GROUPS_ON_STACK = 256,
    GROUPS_PER_TASK = 1024, /* of rounding */
    MOST_ROWS = 192,        /* in a task: their groups stay in the second-level cache */
    ROWS_STEP = 12,         /* whole tiles, on every instruction set */
    LEAST_WORK = 32 << 10,  /* products in a task */
    MOST_WORK = 32 << 20,
    MOST_WEIGHTS = 2 << 20, /* in a task */
};

typedef struct {
    const uint8_t *panels; /* NULL if the weight is in GGUF's order, or is a view that cuts across panels */
    const view *blocks;
    rounded_group *in;
    const float *bias;
    float *out; /* NULL for what a gate multiplies */
    int64_t columns, panel_bytes;
    wk_dtype dtype;
} layer;

/* The threads read nothing but this and the operands, since each line of it must reach their cores. */
typedef struct {
    const block_product_kernel *kernel;
    int64_t rows, groups, panels, task_rows, parts; /* a task has one of the parts of the panels */
    map_kernel *activation, *gate;                  /* either may be NULL */
    const float *in, *residual;
    int64_t residual_stride;
    int count;
    layer layers[MOST_PROJECTIONS];
} plan;

static const block_product_kernel *best_kernel(void) {
#ifdef WICK_X86_KERNELS
    if (cpu_isa_in_use() == ISA_AVX512 && !cpu_has(EXTENSION_AVX512_VNNI)) return &block_products_avx2;
#elif defined(WICK_ARM_KERNELS)
    if (cpu_has(EXTENSION_NEON_DOT)) return &block_products_neon_dot;
#endif
    return ISA_PICK(block_products);
}

/* ---- Tasks ---- */

/* The rounded groups depend on the weights' dtype. */
static bool needs_own_input(const plan *self, int i) {
    return i == 0 || self->layers[i].dtype != self->layers[i - 1].dtype;
}

static void round_groups(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const plan *self = context;
    int64_t first = task * GROUPS_PER_TASK, count = smaller(GROUPS_PER_TASK, self->rows * self->groups - first);
    for (int i = 0; i < self->count; i++)
        if (needs_own_input(self, i))
            self->kernel->round(self->layers[i].in + first, self->in + first * GROUP_LENGTH, count,
                                self->layers[i].dtype);
}

typedef struct {
    const plan *whole;
    int64_t row, rows;
    uint8_t *scratch; /* bytes_for_rows, and then room for two panels if any must be packed */
    float *tiles[2];  /* (rows, PANEL_ROWS), for sums that cannot go straight to the result */
} worker;

/* A few rows need no scratch space, which would take a lock for each token's every product. */
static size_t bytes_for_rows(const plan *self) {
    return self->rows <= MOST_STREAMED_ROWS ? 0
                                            : EXPANDED_BYTES + 2 * (size_t)self->task_rows * PANEL_ROWS * sizeof(float);
}

static const uint8_t *packed_now(const layer *own, int64_t column, int64_t count, uint8_t *space) {
    int64_t pitch = own->panel_bytes / PANEL_ROWS, per_row = pitch / dtype_size(own->dtype);
    uint8_t *rows = space + own->panel_bytes;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = own->blocks->offset + (column + i) * own->blocks->strides[0];
        memmove(rows + i * pitch, blocks_at(own->blocks, at, per_row, rows + i * pitch), (size_t)pitch);
    }
    blocks_pack(space, rows, count, pitch, per_row, own->dtype);
    return space;
}

static float_rows rows_from(const float *data, int64_t stride, int64_t row, int64_t column) {
    return (float_rows){data ? data + row * stride + column : NULL, stride};
}

static void multiply(const worker *self, const layer *own, int64_t column, float *out, int64_t out_stride) {
    static const float zeros[PANEL_ROWS];
    const plan *whole = self->whole;
    int64_t count = smaller(PANEL_ROWS, own->columns - column);
    const float *bias = own->bias ? own->bias + column : zeros;
    float padded[PANEL_ROWS];
    if (count < PANEL_ROWS) bias = memcpy(memset(padded, 0, sizeof padded), bias, (size_t)count * sizeof(float));
    whole->kernel->multiply(&(block_product){
        .dtype = own->dtype,
        .rows = self->rows,
        .groups = whole->groups,
        .out_stride = out_stride,
        .in = own->in + self->row * whole->groups,
        .panel = own->panels ? own->panels + column / PANEL_ROWS * own->panel_bytes
                             : packed_now(own, column, count, self->scratch + bytes_for_rows(whole)),
        .addend = bias,
        .out = out,
        .wanted = {rows_from(own->out, own->columns, self->row, column),
                   rows_from(whole->residual, whole->residual_stride, self->row, column)},
        .space = self->scratch,
    });
}

static inline void put_row(float *restrict out, const float *restrict sums, const float *restrict residual,
                           int64_t count) {
    if (!residual) memcpy(out, sums, (size_t)count * sizeof(float));
    else
        for (int64_t i = 0; i < count; i++) out[i] = residual[i] + sums[i];
}

static void compute_panel(const worker *self, const layer *own, int64_t column) {
    static const parameter none[MAP_PARAMETERS];
    const plan *whole = self->whole;
    int64_t count = smaller(PANEL_ROWS, own->columns - column), all = self->rows * PANEL_ROWS;
    float *out = own->out + self->row * own->columns + column, *sums = self->tiles[0];
    if (count == PANEL_ROWS && !whole->activation && !whole->gate && !whole->residual) {
        multiply(self, own, column, out, own->columns);
        return;
    }
    const void *operands[MAP_INPUTS] = {sums, self->tiles[1]};
    multiply(self, own, column, sums, PANEL_ROWS);
    if (whole->activation) whole->activation(sums, operands, none, all);
    if (whole->gate) {
        multiply(self, own + 1, column, self->tiles[1], PANEL_ROWS);
        whole->gate(sums, operands, none, all);
    }
    for (int64_t row = self->row; row < self->row + self->rows; row++, out += own->columns, sums += PANEL_ROWS) {
        const float *residual = whole->residual ? whole->residual + row * whole->residual_stride + column : NULL;
        if (count == PANEL_ROWS) put_row(out, sums, residual, PANEL_ROWS); /* which the compiler unrolls */
        else put_row(out, sums, residual, count);
    }
}

/* The kernel prefetches all but the start. */
static void start_stream(const layer *own, int64_t panel) {
    for (int i = 0; own->panels && i < PANEL_BYTES_AHEAD; i += 64)
        __builtin_prefetch(own->panels + panel * own->panel_bytes + i);
}

static void compute_panels(void *context, int64_t task, void *scratch) {
    const plan *whole = context;
    _Alignas(BLOCK_ALIGNMENT) float few[2 * MOST_STREAMED_ROWS * PANEL_ROWS];
    float *tiles = whole->rows <= MOST_STREAMED_ROWS ? few : (float *)((char *)scratch + EXPANDED_BYTES);
    int64_t row = task / whole->parts * whole->task_rows, part = task % whole->parts;
    int64_t rows = smaller(whole->task_rows, whole->rows - row);
    const worker self = {whole, row, rows, scratch, {tiles, tiles + rows * PANEL_ROWS}};
    int64_t first = whole->panels * part / whole->parts, end = whole->panels * (part + 1) / whole->parts;
    for (const layer *own = whole->layers; end > 0; own++) {
        int64_t panels = divide_up(own->columns, PANEL_ROWS);
        int64_t from = larger(first, 0), to = smaller(end, panels);
        for (int i = 0; from < to && i < (whole->gate ? 2 : 1); i++) start_stream(own + i, from);
        for (int64_t i = from; i < to; i++) compute_panel(&self, own, i * PANEL_ROWS);
        first -= panels;
        end -= panels;
    }
}

/* ---- Planning ---- */

static void add_layer(plan *self, const view *out, const view *blocks, const view *bias) {
    int64_t width = blocks->shape[1];
    bool in_panels = blocks->storage->panel_width == width && blocks->strides[0] == width &&
                     blocks->offset % (PANEL_ROWS * width) == 0;
    self->layers[self->count++] = (layer){.panels = in_panels ? view_bytes(blocks) : NULL,
                                          .blocks = blocks,
                                          .bias = bias ? view_data(bias) : NULL,
                                          .out = out ? view_data(out) : NULL,
                                          .columns = blocks->shape[0],
                                          .panel_bytes = dtype_bytes(blocks->dtype, PANEL_ROWS * width),
                                          .dtype = blocks->dtype};
    if (out) self->panels += divide_up(blocks->shape[0], PANEL_ROWS);
}

/* Every task starts its stream of weights cold, so there are few, and as many for each thread. */
static int64_t split(plan *self) {
    int64_t row_parts = divide_up(self->rows, MOST_ROWS);
    self->task_rows = smaller(self->rows, round_up(divide_up(self->rows, row_parts), ROWS_STEP));
    row_parts = divide_up(self->rows, self->task_rows);
    int64_t weights = self->panels * (self->gate ? 2 : 1) * PANEL_ROWS * self->groups * GROUP_LENGTH;
    int64_t parts = larger(divide_up(self->task_rows * weights, MOST_WORK), divide_up(weights, MOST_WEIGHTS));
    parts = divide_up(round_up(parts * row_parts, wk_get_threads()), row_parts);
    self->parts = smaller(smaller(parts, self->panels), divide_up(self->task_rows * weights, LEAST_WORK));
    return row_parts * self->parts;
}

static status run(plan *self, const view *in) {
    self->kernel = best_kernel();
    self->in = view_data(in);
    self->rows = in->shape[0];
    self->groups = in->shape[1] / GROUP_LENGTH;
    int64_t tasks = split(self), groups = self->rows * self->groups, rounded = 0, packing = 0;
    for (int i = 0; i < self->count; i++) {
        if (needs_own_input(self, i)) rounded += groups;
        if (!self->layers[i].panels) packing = larger(packing, 2 * self->layers[i].panel_bytes);
    }
    _Alignas(BLOCK_ALIGNMENT) rounded_group few[GROUPS_ON_STACK];
    size_t bytes = (size_t)rounded * sizeof(rounded_group);
    rounded_group *space = rounded <= GROUPS_ON_STACK ? few : block_allocate(bytes);
    if (!space) return STATUS_NO_MEMORY;
    self->layers[0].in = space;
    for (int i = 1; i < self->count; i++)
        self->layers[i].in = self->layers[i - 1].in + (needs_own_input(self, i) ? groups : 0);

    parallel_run(divide_up(groups, GROUPS_PER_TASK), 0, round_groups, self);
    bool done = parallel_run(tasks, bytes_for_rows(self) + (size_t)packing, compute_panels, self);
    if (space != few) block_free(space, bytes);
    return done ? STATUS_OK : STATUS_NO_MEMORY;
}

status cpu_block_linear(device *self, const block_linear_job *job) {
    (void)self;
    plan whole = {0};
    add_layer(&whole, job->out, job->blocks, job->bias);
    return run(&whole, job->in);
}

static bool has_f32_rows(const view *matrix) { return !matrix || (matrix->dtype == WK_F32 && matrix->strides[1] == 1); }

status cpu_project_blocks(device *self, const projection_job *job) {
    (void)self;
    const view *in = job->products[0].a;
    if (!has_f32_rows(in) || !view_is_contiguous(in) || !has_f32_rows(job->residual)) return STATUS_DECLINED;
    plan whole = {0};
    for (int i = 0; i < job->count; i++) {
        if (!has_f32_rows(job->products[i].bias)) return STATUS_DECLINED;
        add_layer(&whole, job->products[i].out, job->products[i].b, job->products[i].bias);
    }
    map_kernel *const *formulas = ISA_PICK(map_f32)->formulas;
    bool is_swiglu = job->gated && job->activation == FORMULA_silu;
    if (job->gated) whole.gate = formulas[is_swiglu ? FORMULA_swiglu : FORMULA_mul];
    if (job->activation != FORMULA_copy && !is_swiglu) whole.activation = formulas[job->activation];
    if (job->residual) {
        whole.residual = view_data(job->residual);
        whole.residual_stride = job->residual->strides[0];
    }
    return run(&whole, in);
}
