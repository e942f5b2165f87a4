/* Grids of coordinates, and one-hot codes. */
#include "ops/op.h"
#include <inttypes.h>

static int grid_axis(int vector, int count, wk_grid_indexing indexing) {
    return indexing == WK_GRID_XY && count > 1 && vector < 2 ? 1 - vector : vector;
}

wk_list *wk_meshgrid(const wk_list *tensors, wk_grid_indexing indexing) {
    op_call call;
    if (!op_begin(&call, "meshgrid", NULL, 0) || !op_add_list(&call, tensors)) return op_end(&call, NULL);
    size_t count = wk_list_count(tensors);
    if (count < 1 || count > WK_MAX_RANK)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "a grid takes 1 to %d vectors, not %zu", WK_MAX_RANK, count);
    if ((unsigned)indexing > WK_GRID_XY)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "unknown indexing %d; it is ij or xy", indexing);
    wk_dims shape = {(int)count};
    const wk_tensor *grids[WK_MAX_RANK];
    for (int i = 0; i < shape.count; i++) {
        grids[i] = wk_list_get(tensors, i);
        if (!op_ok(&call, grids[i])) return op_end(&call, NULL);
        if (rank_of(grids[i]) > 1) return op_refuse(&call, WK_ERROR_SHAPE, "tensor %d is not a vector", i);
        if (dtype_of(grids[i]) != dtype_of(grids[0]))
            return op_refuse(&call, WK_ERROR_DTYPE, "tensor 0 is %s but tensor %d is %s",
                             dtype_name(dtype_of(grids[0])), i, dtype_name(dtype_of(grids[i])));
        shape.at[grid_axis(i, shape.count, indexing)] = count_of(grids[i]);
    }
    for (int i = 0; i < shape.count; i++) {
        wk_dims line = shape;
        for (int axis = 0; axis < shape.count; axis++)
            if (axis != grid_axis(i, shape.count, indexing)) line.at[axis] = 1;
        grids[i] = wk_expand(wk_view(grids[i], line), shape);
    }
    return op_end(&call, wk_list_of(grids, count));
}

wk_tensor *wk_one_hot(const wk_tensor *input, int64_t num_classes) {
    op_call call;
    if (!OP_BEGIN(&call, "one_hot", {"input", input})) return op_end(&call, NULL);
    if (!dtype_is_integer(dtype_of(input))) return op_refuse(&call, WK_ERROR_DTYPE, "the classes must be integers");
    if (num_classes == -1) {
        if (count_of(input) == 0 || !device_has_data(call.device))
            return op_refuse(&call, WK_ERROR_ARGUMENT, "there is no data to count the classes in; give num_classes");
        if (!op_ok(&call, wk_read(wk_max_all(input), &num_classes, 1, WK_I64))) return op_end(&call, NULL);
        num_classes = larger(smaller(num_classes, INT64_MAX - 1), 0) + 1;
    }
    if (num_classes < 1)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "num_classes must be positive, not %" PRId64, num_classes);
    wk_tensor *index = wk_unsqueeze(input, -1);
    if (!op_ok(&call, index)) return op_end(&call, NULL);
    wk_dims shape = view_shape(view_of(index));
    shape.at[shape.count - 1] = num_classes;
    wk_tensor *codes = wk_zeros(shape, WK_I64, device_handle(call.device));
    op_ok(&call, wk_scatter_(codes, -1, index, wk_int(1)));
    return op_end(&call, codes);
}
