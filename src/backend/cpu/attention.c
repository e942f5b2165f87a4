/* Attention on the CPU: finding a group's operands, and choosing between the two ways to compute it. */
#include "backend/cpu/attention.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/row_kernels.h"
#include "base/integers.h"

enum { HEAD_AXIS = 1, POSITION_AXIS = 2, WIDTH_AXIS = 3 };

/* With more rows in a group, they fill enough of a vector for the blocked way to win. */
enum { STREAMED_ROWS = 8 };

matrix group_matrix(const attention_shape *shape, const view *key_or_value, int64_t group) {
    int64_t heads = shape->job->key->shape[HEAD_AXIS];
    const int64_t *strides = key_or_value->strides;
    return matrix_shifted(matrix_of(key_or_value), group / heads * strides[0] + group % heads * strides[HEAD_AXIS]);
}

/* One head's share of a stack of rows: where it lies in the stack, and in the query, the mask or the result. */
typedef struct {
    matrix stacked, own;
} head_share;

/* Of the head to which row `index` of the stack belongs; that is the head's first row in it. */
static head_share share_of(const attention_shape *shape, const view *v, const matrix *stack, int64_t group,
                           int64_t first_row, int64_t index) {
    int64_t key_heads = shape->job->key->shape[HEAD_AXIS], heads = shape->heads_per_group, row = first_row + index;
    int64_t head = group % key_heads * heads + row % heads, count = divide_up(stack->rows - index, heads);
    matrix all = matrix_shifted(matrix_of(v), group / key_heads * v->strides[0] + head * v->strides[HEAD_AXIS]);
    head_share share = {matrix_rows(*stack, index, count), matrix_rows(all, row / heads, count)};
    share.stacked.row_stride *= heads;
    return share;
}

int64_t keys_in_sight(const attention_shape *shape, int64_t row) {
    const attention_job *job = shape->job;
    if (job->causal == WK_CAUSAL_NONE) return shape->keys;
    int64_t earlier = job->causal == WK_CAUSAL_BOTTOM_RIGHT ? shape->keys - job->query->shape[POSITION_AXIS] : 0;
    return larger(0, smaller(shape->keys, earlier + row / shape->heads_per_group + 1));
}

void load_rows(const attention_shape *shape, const matrix *to, const view *from, int64_t group, int64_t first_row) {
    for (int64_t i = 0; i < smaller(to->rows, shape->heads_per_group); i++) {
        head_share share = share_of(shape, from, to, group, first_row, i);
        matrix_convert(&share.stacked, &share.own);
    }
}

void load_queries(const attention_shape *shape, const matrix *to, int64_t group, int64_t first_row) {
    load_rows(shape, to, shape->job->query, group, first_row);
    ISA_PICK(rows_f32)->scale(to->data, to->rows * to->columns, (float)shape->job->scale);
}

void load_mask(const attention_shape *shape, const matrix *to, int64_t group, int64_t first_row, int64_t first_key) {
    for (int64_t i = 0; i < smaller(to->rows, shape->heads_per_group); i++) {
        head_share share = share_of(shape, shape->job->mask, to, group, first_row, i);
        share.own = matrix_columns(share.own, first_key, to->columns);
        matrix_convert(&share.stacked, &share.own);
    }
    if (shape->job->mask->dtype != WK_BOOL) return;
    const row_kernels *kernels = ISA_PICK(rows_f32);
    for (int64_t i = 0; i < to->rows; i++) kernels->log_of_flags(matrix_rows(*to, i, 1).data, to->columns);
}

void store_rows(const attention_shape *shape, const view *to, const matrix *from, int64_t group, int64_t first_row) {
    for (int64_t i = 0; i < smaller(from->rows, shape->heads_per_group); i++) {
        head_share share = share_of(shape, to, from, group, first_row, i);
        matrix_convert(&share.own, &share.stacked);
    }
}

attention_shape attention_shape_of(const attention_job *job) {
    const int64_t *query = job->query->shape, *key = job->key->shape;
    attention_shape shape = {.job = job,
                             .groups = key[0] * key[HEAD_AXIS],
                             .heads_per_group = query[HEAD_AXIS] / key[HEAD_AXIS],
                             .keys = key[POSITION_AXIS],
                             .width = key[WIDTH_AXIS],
                             .value_width = job->value->shape[WIDTH_AXIS]};
    shape.rows = shape.heads_per_group * query[POSITION_AXIS];
    return shape;
}

status cpu_attention(device *self, const attention_job *job) {
    (void)self;
    if (job->out->dtype == WK_F64) return STATUS_DECLINED;
    attention_shape shape = attention_shape_of(job);
    matrix keys = matrix_of(job->key), values = matrix_of(job->value);
    bool streamed = shape.rows <= STREAMED_ROWS && can_stream(&keys) && can_stream(&values);
    return streamed ? attend_streamed(&shape) : attend_blocked(&shape);
}
