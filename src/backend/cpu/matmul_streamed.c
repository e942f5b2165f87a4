/* Matrix products of a few rows, such as a language model's for one token: `b` is read once, where it lies. */
#include "backend/cpu/matmul.h"
#include "base/integers.h"

enum {
    MOST_DEPTH = 4096,
    BLOCK_BYTES = 64 * 1024, /* of b, where its columns are contiguous */
    RUN_BYTES = 512,         /* of each row of b, where those are */
};

/* The scratch space holds the sums, and then the converted part of `a`. */
static void compute_block(const product_method *self, const product *block, void *scratch) {
    matrix sums = matrix_at(scratch, WK_F32, block->out.rows, block->out.columns, self->columns);
    if (block->bias.data) matrix_convert(&sums, &block->bias);
    else matrix_clear(&sums);
    for (int64_t first = 0; first < block->b.rows; first += self->depth) {
        int64_t depth = smaller(self->depth, block->b.rows - first);
        matrix a = matrix_columns(block->a, first, depth), b = matrix_rows(block->b, first, depth);
        if (a.dtype != WK_F32 || a.column_stride != 1) {
            matrix converted = matrix_at((float *)scratch + self->rows * self->columns, WK_F32, a.rows, depth, depth);
            matrix_convert(&converted, &a);
            a = converted;
        }
        ISA_PICK(stream_f32)->accumulate(&sums, &a, &b);
    }
    matrix_convert(&block->out, &sums);
}

product_method streamed_method(const product *whole) {
    const matrix *b = &whole->b;
    int64_t size = dtype_size(b->dtype), rows = whole->a.rows, depth = smaller(b->rows, MOST_DEPTH);
    int64_t columns = b->row_stride == 1 ? divide_up(BLOCK_BYTES, depth * size) : RUN_BYTES / size;
    columns = round_up(smaller(columns, b->columns), 16);
    return (product_method){
        .compute = compute_block,
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .cost = 200 + smaller(columns, b->columns) * b->rows * (rows + 4) / 32,
        .scratch_bytes = (size_t)(rows * (columns + depth)) * sizeof(float),
    };
}
