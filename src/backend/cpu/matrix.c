/* Copying and clearing strided matrices. */
#include "backend/cpu/matrix.h"
#include "backend/cpu/convert.h"
#include <string.h>

static bool is_one_run(const matrix *m) { return m->row_stride == m->columns * m->column_stride; }

static void convert_by_rows(matrix to, matrix from) {
    if (is_one_run(&to) && is_one_run(&from)) {
        to.columns *= to.rows;
        to.rows = 1;
    }
    bool plain = to.dtype == from.dtype && to.column_stride == 1 && from.column_stride == 1;
    for (int64_t i = 0; i < to.rows; i++) {
        void *target = matrix_rows(to, i, 1).data, *source = matrix_rows(from, i, 1).data;
        if (plain) memcpy(target, source, (size_t)(to.columns * dtype_size(to.dtype)));
        else cpu_convert(target, to.dtype, to.column_stride, source, from.dtype, from.column_stride, to.columns);
    }
}

void matrix_convert(const matrix *to, const matrix *from) {
    enum { SHORT_RUN = 8 };
    bool either_is_short = to->rows < SHORT_RUN || to->columns < SHORT_RUN;
    bool by_columns = either_is_short ? to->rows > to->columns : from->row_stride == 1 && from->column_stride != 1;
    if (by_columns) convert_by_rows(matrix_transposed(*to), matrix_transposed(*from));
    else convert_by_rows(*to, *from);
}

void matrix_clear(const matrix *m) {
    size_t row_bytes = (size_t)(m->columns * dtype_size(m->dtype));
    if (is_one_run(m)) memset(m->data, 0, row_bytes * (size_t)m->rows);
    else
        for (int64_t i = 0; i < m->rows; i++) memset(matrix_rows(*m, i, 1).data, 0, row_bytes);
}
