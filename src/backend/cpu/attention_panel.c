/* The steps that attention for many queries and its gradient both take on a panel. */
#include "backend/cpu/attention_panel.h"
#include "base/integers.h"

enum { LINE_FLOATS = 16 };

int64_t panel_floats(const attention_shape *shape, int64_t most_rows) {
    int64_t widest = round_up(larger(shape->width, shape->value_width), LINE_FLOATS);
    int64_t staging = larger(most_rows, BLOCK_KEYS) * larger(BLOCK_KEYS, widest);
    return round_up((shape->width + 1) * most_rows + staging, LINE_FLOATS);
}

matrix panel_padded(const panel *p, float *data, int64_t rows, int64_t columns) {
    return matrix_at(data, WK_F32, rows, columns, (columns + p->kernel->lanes - 1) & -(int64_t)p->kernel->lanes);
}

void panel_pack(const panel *p, matrix to, matrix from) { p->kernel->pack(to.data, to.row_stride, &from); }

panel panel_open(const attention_shape *shape, int64_t group, int64_t index, int64_t most_rows, float *scratch) {
    panel p = {shape, ISA_PICK(product_f32), group, index * most_rows};
    p.rows = smaller(most_rows, shape->rows - p.first_row);
    p.columns = round_up(p.rows, p.kernel->lanes);
    p.keys = keys_in_sight(shape, p.first_row + p.rows - 1);
    p.queries = scratch;
    p.in_sight = p.queries + shape->width * p.columns;
    p.staging = p.in_sight + p.columns;

    matrix queries = matrix_at(p.staging, WK_F32, p.rows, shape->width, shape->width);
    load_queries(shape, &queries, group, p.first_row);
    panel_pack(&p, panel_padded(&p, p.queries, shape->width, p.rows), matrix_transposed(queries));
    return p;
}

matrix panel_block(const panel *p, const view *key_or_value, int64_t first) {
    matrix block =
        matrix_rows(group_matrix(p->shape, key_or_value, p->group), first, smaller(BLOCK_KEYS, p->keys - first));
    if (block.dtype == WK_F32) return block;
    matrix copy = panel_padded(p, p->staging, block.rows, block.columns);
    panel_pack(p, copy, block);
    return copy;
}

void panel_multiply(const panel *p, matrix out, matrix a, matrix b, bool add) {
    int64_t size = sizeof(float);
    p->kernel->multiply(&(panel_product){a.rows, out.columns, a.columns, a.data, b.data, add ? out.data : NULL,
                                         out.data, a.row_stride * size, a.column_stride * size, b.row_stride * size,
                                         out.row_stride * size, out.row_stride * size,
                                         p->kernel->panel_columns * size});
}

void panel_score(const panel *p, float *scores, int64_t first) {
    const attention_shape *shape = p->shape;
    int64_t count = smaller(BLOCK_KEYS, p->keys - first);
    matrix out = panel_padded(p, scores, count, p->columns);
    if (shape->job->mask) {
        matrix mask = matrix_at(p->staging, WK_F32, p->rows, count, BLOCK_KEYS);
        load_mask(shape, &mask, p->group, p->first_row, first);
        panel_pack(p, out, matrix_transposed(mask));
    }
    panel_multiply(p, out, panel_block(p, shape->job->key, first),
                   panel_padded(p, p->queries, shape->width, p->columns), shape->job->mask != NULL);

    int64_t plain = larger(keys_in_sight(shape, p->first_row), first), end = first + count; /* all rows see these */
    if (plain >= end) return;
    for (int64_t j = 0; j < p->columns; j++) p->in_sight[j] = (float)(keys_in_sight(shape, p->first_row + j) - plain);
    ISA_PICK(attention_f32)->hide(scores + (plain - first) * p->columns, end - plain, p->columns, p->in_sight);
}

void panel_store(const panel *p, const view *to, float *transposed) {
    int64_t width = to->shape[to->rank - 1];
    matrix rows = panel_padded(p, p->staging, p->rows, width);
    panel_pack(p, rows, matrix_transposed(panel_padded(p, transposed, width, p->rows)));
    store_rows(p->shape, to, &rows, p->group, p->first_row);
}
