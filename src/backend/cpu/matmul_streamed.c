/* Matrix products of a few rows, such as a language model's for one token: `b` is read once, where it lies. */
#include "backend/cpu/matmul.h"
#include "base/integers.h"

enum {
    MOST_DEPTH = 4096,
    MOST_COLUMNS = 2048,
    FEWEST_BYTES = 32 * 1024, /* of b in a block */
    MOST_BYTES = 1024 * 1024, /* the same, where b's columns are contiguous */
    SHORTEST_RUN = 256,       /* bytes of each row of b in a block, where its rows are contiguous */
    LONGEST_RUN = 8192,
};

/* sums += a @ b for the stretch of the summed axis that starts at `first`. `space` has room for that part of `a`. */
static void add_stretch(const product_method *self, const matrix *sums, const product *block, int64_t first,
                        float *space) {
    int64_t depth = smaller(self->depth, block->b.rows - first);
    matrix a = matrix_columns(block->a, first, depth), b = matrix_rows(block->b, first, depth);
    if (a.dtype != WK_F32 || a.column_stride != 1) {
        matrix converted = matrix_at(space, WK_F32, a.rows, depth, depth);
        matrix_convert(&converted, &a);
        a = converted;
    }
    ISA_PICK(stream_f32)->accumulate(sums, &a, &b);
}

/* The scratch space holds the sums; then those of a later stretch, which start from zero so that a long sum keeps its
 * small terms; and then the converted part of `a`. */
static void compute_block(const product_method *self, const product *block, void *scratch) {
    int64_t count = block->out.rows * block->out.columns;
    float *total = scratch, *part = total + count;
    matrix sums = matrix_at(total, WK_F32, block->out.rows, block->out.columns, block->out.columns);
    if (block->bias.data) matrix_convert(&sums, &block->bias);
    else matrix_clear(&sums);
    add_stretch(self, &sums, block, 0, part + count);
    for (int64_t first = self->depth; first < block->b.rows; first += self->depth) {
        matrix later = matrix_shifted(sums, count);
        matrix_clear(&later);
        add_stretch(self, &later, block, first, part + count);
        for (int64_t i = 0; i < count; i++) total[i] += part[i];
    }
    matrix_convert(&block->out, &sums);
}

/* Every block starts its streams cold, so there are few, and as many for each thread. */
static int64_t block_columns(const matrix *b, int64_t batch, int threads) {
    int64_t size = dtype_size(b->dtype), fewest = FEWEST_BYTES / (b->rows * size),
            most = smaller(MOST_COLUMNS, LONGEST_RUN / size);
    if (b->row_stride == 1) most = smaller(MOST_COLUMNS, divide_up(MOST_BYTES, b->rows * size));
    else fewest = larger(fewest, SHORTEST_RUN / size);
    int64_t blocks = round_up(divide_up(b->columns, most), divide_up(threads, batch));
    return round_up(smaller(b->columns, larger(fewest, divide_up(b->columns, blocks))), b->row_stride == 1 ? 4 : 64);
}

product_method streamed_method(const product *whole, int64_t batch, int threads) {
    const matrix *b = &whole->b;
    int64_t rows = whole->a.rows, depth = smaller(b->rows, MOST_DEPTH), columns = block_columns(b, batch, threads);
    return (product_method){
        .compute = compute_block,
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .cost = 200 + smaller(columns, b->columns) * b->rows * (rows + 4) / 16,
        .scratch_bytes = (size_t)(rows * (2 * columns + depth)) * sizeof(float),
    };
}
