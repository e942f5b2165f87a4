/* A strided matrix in the CPU's memory: the form in which products and attention pass their operands around. */
#pragma once
#include "tensor/view.h"

/* Strides are in elements. */
typedef struct {
    void *data;
    wk_dtype dtype;
    int64_t rows, columns, row_stride, column_stride;
} matrix;

/* Rows of adjacent elements, `stride` apart. */
static inline matrix matrix_at(void *data, wk_dtype dtype, int64_t rows, int64_t columns, int64_t stride) {
    return (matrix){data, dtype, rows, columns, stride, 1};
}

/* The last two axes of a view, at the first index of the others. An axis of size 1 gets stride 1. */
static inline matrix matrix_of(const view *v) {
    int64_t rows = v->shape[v->rank - 2], columns = v->shape[v->rank - 1];
    return (matrix){view_data(v),
                    v->dtype,
                    rows,
                    columns,
                    rows == 1 ? 1 : v->strides[v->rank - 2],
                    columns == 1 ? 1 : v->strides[v->rank - 1]};
}

static inline matrix matrix_transposed(matrix m) {
    return (matrix){m.data, m.dtype, m.columns, m.rows, m.column_stride, m.row_stride};
}

static inline matrix matrix_shifted(matrix m, int64_t elements) {
    m.data = (char *)m.data + elements * dtype_size(m.dtype);
    return m;
}

static inline matrix matrix_rows(matrix m, int64_t first, int64_t count) {
    m.rows = count;
    return matrix_shifted(m, first * m.row_stride);
}

static inline matrix matrix_columns(matrix m, int64_t first, int64_t count) {
    m.columns = count;
    return matrix_shifted(m, first * m.column_stride);
}

/* Converts between matrices of one shape that do not overlap. */
void matrix_convert(const matrix *to, const matrix *from);

/* Fills a matrix whose column stride is 1 with zeros. */
void matrix_clear(const matrix *m);
