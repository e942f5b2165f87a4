/* Matrix products in general. For each stretch of the summed axis, a block packs one sheet of `b` after another into
 * its own scratch space, converting as it goes, and runs all its rows of `a` past it. So threads share nothing and
 * never wait for each other, and no operand is ever converted whole.
 *
 * A sheet is one of the kernel's panels, or several narrow ones: `a` comes from a far cache, once for each sheet. */
#include "backend/cpu/matmul.h"
#include "base/integers.h"
#include <math.h>

enum {
    SHEET_BYTES = 256,       /* of a row of a sheet */
    MOST_DEPTH_BYTES = 3072, /* of a column of it: a sheet then fills 192 KB of the second-level cache */
    MOST_ROWS = 528,
    MOST_COLUMNS = 512,
    COLUMN_MULTIPLE = 64,    /* of every kernel's sheet */
    SMALL_PRODUCT = 1 << 18, /* multiplications that are not worth sharing */
};

static bool reads_a_in_place(const product_kernel *kernel, const matrix *a) {
    enum { CACHED_ELEMENTS = 4096 };
    if (a->dtype != kernel->operand) return false;
    if (kernel->depth_per_step > 1) return a->column_stride == 1 && a->columns % kernel->depth_per_step == 0;
    return a->column_stride == 1 || a->columns * a->column_stride <= CACHED_ELEMENTS;
}

/* An odd number of cache lines, in words, so that a walk across the rows meets every set of the cache. */
static int64_t spread_stride(int64_t words, int64_t word_size) {
    return (divide_up(words * word_size, 64) | 1) * 64 / word_size;
}

/* Points the product at `a`, which is copied to `space`, along its contiguous axis, unless it can be read in place. */
static void set_a(panel_product *p, const product_kernel *kernel, const matrix *a, void *space) {
    int64_t size = dtype_size(kernel->operand), word = dtype_size(kernel->sum);
    p->a = space;
    if (space == NULL) {
        p->a = a->data;
        p->a_row_stride = a->row_stride * size;
        p->a_step_stride = a->column_stride * word;
    } else if (a->column_stride == 1) {
        p->a_row_stride = spread_stride(p->steps, word) * word;
        p->a_step_stride = word;
        matrix copy = matrix_at(space, kernel->operand, a->rows, a->columns, p->a_row_stride / size);
        matrix_convert(&copy, a);
        matrix padding = matrix_columns(copy, a->columns, p->steps * kernel->depth_per_step - a->columns);
        if (padding.columns > 0) matrix_clear(&padding);
    } else {
        matrix transposed = matrix_transposed(*a);
        p->a_row_stride = word;
        p->a_step_stride = spread_stride(a->rows, word) * word;
        kernel->pack(space, p->a_step_stride / word, &transposed);
    }
}

static int64_t sheet_columns(const product_kernel *kernel) {
    return dtype_size(kernel->sum) == 4 ? SHEET_BYTES / 4 : SHEET_BYTES / 8;
}

/* Points the product at one sheet of `b`, which is packed into `space` unless it is compact already or used once. */
static void set_b(panel_product *p, const product_kernel *kernel, const matrix *b, char *space) {
    int64_t word = dtype_size(kernel->sum), padded = (b->columns + kernel->lanes - 1) & -(int64_t)kernel->lanes;
    int64_t most = kernel->panel_columns;
    bool usable = b->dtype == kernel->sum && b->column_stride == 1 && b->columns == padded;
    if (usable && (b->row_stride <= most || p->rows <= kernel->tile_rows)) {
        p->b = b->data;
        p->b_stride = b->row_stride * word;
        p->b_panel_stride = most * word;
        return;
    }
    int64_t stride = smaller(padded, most);
    p->b = space;
    p->b_stride = stride * word;
    p->b_panel_stride = p->steps * p->b_stride;
    for (int64_t column = 0; column < b->columns; column += most, space += p->b_panel_stride) {
        matrix panel = matrix_columns(*b, column, smaller(most, b->columns - column));
        kernel->pack(space, stride, &panel);
    }
}

/* Where the first sheet of the first stretch of `b` lies; nowhere, if it has no columns or no contiguous axis. */
static memory_runs first_sheet(const product_method *self, const matrix *b) {
    if (b->columns == 0) return (memory_runs){0};
    int64_t size = dtype_size(b->dtype), depth = smaller(self->depth, b->rows);
    int64_t columns = smaller(sheet_columns(self->kernel), b->columns);
    if (b->row_stride == 1) return (memory_runs){b->data, columns, depth * size, b->column_stride * size};
    if (b->column_stride == 1) return (memory_runs){b->data, depth, columns * size, b->row_stride * size};
    return (memory_runs){0};
}

/* sums = a @ b + addend, for one stretch of the summed axis. `upcoming` is the part of b that follows. */
static void multiply_stretch(const product_method *self, const matrix *sums, const matrix *a, const matrix *b,
                             const matrix *addend, const matrix *upcoming, char *scratch) {
    const product_kernel *kernel = self->kernel;
    int64_t word = dtype_size(kernel->sum);
    panel_product p; /* every field is set below, and a tiny product would notice a clearing */
    p.rows = a->rows;
    p.steps = kernel->depth_per_step == 1 ? a->columns : divide_up(a->columns, kernel->depth_per_step);
    p.addend_stride = addend->row_stride * word;
    p.out_stride = sums->row_stride * word;
    set_a(&p, kernel, a, self->a_offset ? scratch + self->a_offset : NULL);
    for (int64_t column = 0; column < b->columns; column += sheet_columns(kernel)) {
        p.columns = smaller(sheet_columns(kernel), b->columns - column);
        int64_t next = column + p.columns;
        matrix sheet = matrix_columns(*b, column, p.columns);
        matrix rest = next < b->columns ? matrix_columns(*b, next, b->columns - next) : *upcoming;
        set_b(&p, kernel, &sheet, scratch);
        p.prefetch = first_sheet(self, &rest);
        p.out = (char *)sums->data + column * word;
        p.addend = addend->data ? (char *)addend->data + column * word : NULL;
        kernel->multiply(&p);
    }
}

/* The bias in the dtype of the sums and with column stride 1: itself, one converted row, or a copy in `sums`. */
static matrix usable_bias(const matrix *bias, const matrix *sums, void *row_space) {
    if (!bias->data || (bias->dtype == sums->dtype && bias->column_stride == 1)) return *bias;
    if (bias->row_stride != 0) {
        matrix_convert(sums, bias);
        return *sums;
    }
    matrix row = matrix_at(row_space, sums->dtype, 1, sums->columns, 0), first = matrix_rows(*bias, 0, 1);
    matrix_convert(&row, &first);
    return row;
}

/* The scratch space holds a sheet of b; then a's copy, if one is needed; then a row of the bias; and then the sums,
 * unless `out` can hold them. */
static void compute_block(const product_method *self, const product *block, void *scratch) {
    wk_dtype dtype = self->kernel->sum;
    matrix bias_row = matrix_at((char *)scratch + self->sums_offset, dtype, 1, block->out.columns, self->columns);
    matrix sums = block->out.dtype == dtype ? block->out : matrix_rows(bias_row, 1, block->out.rows);
    matrix addend = usable_bias(&block->bias, &sums, bias_row.data);
    for (int64_t first = 0; first < block->b.rows; first += self->depth) {
        int64_t depth = smaller(self->depth, block->b.rows - first);
        matrix a = matrix_columns(block->a, first, depth), b = matrix_rows(block->b, first, depth);
        int64_t left = block->b.rows - first - depth;
        matrix upcoming = left > 0 ? matrix_rows(block->b, first + depth, left) : block->upcoming;
        multiply_stretch(self, &sums, &a, &b, first == 0 ? &addend : &sums, &upcoming, scratch);
    }
    if (block->out.dtype != dtype) matrix_convert(&block->out, &sums);
}

bool multiplies_bf16(const product *p) {
    return p->a.dtype == WK_BF16 && p->b.dtype == WK_BF16 && cpu_has(EXTENSION_AVX512_BF16);
}

static const product_kernel *kernel_for(const product *p) {
    if (!dtype_is_float(p->out.dtype)) return ISA_PICK(product_integer);
    if (p->out.dtype == WK_F64) return ISA_PICK(product_f64);
#ifdef WICK_X86_KERNELS
    if (multiplies_bf16(p)) return &product_bf16_avx512;
#endif
    return ISA_PICK(product_f32);
}

/* The size of the pieces when `length` is cut evenly into as few as `most` allows, rounded up to a multiple. */
static int64_t even_piece(int64_t length, int64_t most, int64_t multiple) {
    return round_up(length <= most ? length : divide_up(length, divide_up(length, most)), multiple);
}

/* How long the threads would take over blocks of this size, in no unit. Packing a panel costs about as much as running
 * PACK_ROWS rows past it, and copying `a` as much as COPY_COLUMNS columns. Threads never run quite evenly, so a part of
 * a block is added for the wait at the end. */
static double time_taken(const matrix *out, int64_t batch, int threads, int64_t rows, int64_t columns, bool copies_a) {
    enum { PACK_ROWS = 6, COPY_COLUMNS = 12, READ_COLUMNS = 1 };
    int64_t blocks = batch * divide_up(out->rows, rows) * divide_up(out->columns, columns);
    double rounds = (double)divide_up(blocks, threads) + (threads > 1 ? 0.25 : 0);
    return rounds * (double)((rows + PACK_ROWS) * (columns + (copies_a ? COPY_COLUMNS : READ_COLUMNS)));
}

static void choose_block(product_method *m, const product *whole, int64_t batch, int threads, bool copies_a) {
    const matrix *out = &whole->out;
    int64_t tile_rows = m->kernel->tile_rows, panel = m->kernel->panel_columns;
    int64_t most_rows = m->rows = even_piece(out->rows, MOST_ROWS, tile_rows);
    int64_t most_columns = m->columns = even_piece(out->columns, MOST_COLUMNS, panel);
    if ((double)out->rows * (double)out->columns * (double)whole->b.rows <= SMALL_PRODUCT) return;
    double least = INFINITY;
    for (int64_t row_cuts = 1; row_cuts == 1 || most_rows / row_cuts >= 2 * tile_rows; row_cuts *= 2) {
        int64_t rows = round_up(divide_up(most_rows, row_cuts), tile_rows);
        for (int64_t columns = most_columns; columns > 0; columns = (columns - 1) / COLUMN_MULTIPLE * COLUMN_MULTIPLE) {
            double time = time_taken(out, batch, threads, rows, columns, copies_a);
            if (time >= least) continue;
            least = time;
            m->rows = rows;
            m->columns = columns;
        }
    }
}

product_method packed_method(const product *whole, int64_t batch, int threads) {
    const product_kernel *kernel = kernel_for(whole);
    bool copies_a = !reads_a_in_place(kernel, &whole->a);
    product_method m = {.compute = compute_block, .kernel = kernel};
    choose_block(&m, whole, batch, threads, copies_a);
    m.depth = even_piece(whole->b.rows, MOST_DEPTH_BYTES / dtype_size(kernel->operand), 32);

    int64_t word = dtype_size(kernel->sum), steps = m.depth / kernel->depth_per_step;
    int64_t vectors = divide_up(smaller(m.columns, whole->out.columns), kernel->lanes);
    m.cost = 100 + (m.rows + 4) * vectors * (whole->b.rows + 4) / 2;
    m.sums_offset = (size_t)(steps * SHEET_BYTES);
    if (copies_a) {
        m.a_offset = m.sums_offset;
        m.sums_offset += (size_t)(spread_stride(m.rows, word) * spread_stride(steps, word) * word);
    }
    int64_t sum_rows = whole->out.dtype == kernel->sum ? 1 : 1 + m.rows;
    m.scratch_bytes = m.sums_offset + (size_t)(sum_rows * m.columns * word);
    return m;
}
