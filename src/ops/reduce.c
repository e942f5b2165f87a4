/* The steps that the operations along axes share. */
#include "ops/reduce.h"

static bool is_reduced(reduced_axes axes, int axis) { return axes.mask >> axis & 1; }

bool op_reduced_axes(op_call *call, const wk_tensor *input, const wk_dims *dim, bool keepdim, reduced_axes *axes) {
    unsigned all = (1u << rank_of(input)) - 1, mask = all;
    if (dim->count != 0 && !op_axes(call, dim, rank_of(input), &mask)) return false;
    *axes = (reduced_axes){mask & all, keepdim};
    return true;
}

bool op_reduced_axis(op_call *call, const wk_tensor *input, int dim, bool keepdim, reduced_axes *axes) {
    return op_reduced_axes(call, input, &WK_DIMS(dim), keepdim, axes);
}

bool op_reduces_something(op_call *call, const wk_tensor *input, reduced_axes axes) {
    for (int i = 0; i < rank_of(input); i++)
        if (is_reduced(axes, i) && size_of(input, i) == 0)
            return op_fail(call, WK_ERROR_SHAPE, "axis %d is empty, so there is no element to choose", i);
    return true;
}

bool op_total_dtype(op_call *call, const wk_tensor *input, wk_dtype *dtype) {
    return op_dtype(call, dtype, dtype_is_float(dtype_of(input)) ? dtype_of(input) : WK_I64);
}

int64_t reduced_count(const wk_dims *shape, reduced_axes axes) {
    uint64_t count = 1; /* beside an empty axis, the others may multiply to anything */
    for (int i = 0; i < shape->count; i++)
        if (is_reduced(axes, i)) count *= (uint64_t)shape->at[i];
    return (int64_t)count;
}

wk_dims reduced_dims(reduced_axes axes) {
    wk_dims dims = WK_NO_DIMS;
    for (int i = 0; i < WK_MAX_RANK; i++)
        if (is_reduced(axes, i)) dims.at[dims.count++] = i;
    return dims;
}

wk_tensor *with_reduced_axes(const backward *b, reduced_axes axes, const wk_tensor *t) {
    wk_dims shape = input_shape(b, 0);
    for (int i = 0; i < shape.count; i++)
        if (is_reduced(axes, i)) shape.at[i] = 1;
    return wk_reshape(t, shape);
}

wk_tensor *op_empty_reduced(op_call *call, const wk_tensor *input, reduced_axes axes, wk_dtype dtype) {
    wk_dims shape = WK_NO_DIMS;
    for (int i = 0; i < rank_of(input); i++) {
        if (!is_reduced(axes, i)) shape.at[shape.count++] = size_of(input, i);
        else if (axes.keepdim) shape.at[shape.count++] = 1;
    }
    return op_empty(call, dtype, &shape);
}

/* A back end wants its results with the input's rank. Returns `full`, or NULL for no result. */
static const view *with_full_rank(view *full, const wk_tensor *result, reduced_axes axes) {
    if (!result) return NULL;
    *full = *view_of(result);
    for (int i = 0; !axes.keepdim && axes.mask >> i; i++)
        if (is_reduced(axes, i)) view_insert_axis(full, i, 1, 1);
    return full;
}

void op_reduce_into(op_call *call, wk_ranked results, const wk_tensor *input, reduced_axes axes, combiner combine,
                    wk_dtype dtype) {
    if (!op_should_run(call, results.values ? results.values : results.indices)) return;
    view values, indices;
    reduce_job job = {combine, dtype, with_full_rank(&values, results.values, axes),
                      with_full_rank(&indices, results.indices, axes), view_of(input)};
    op_status(call, call->device->backend->reduce(call->device, &job));
}

wk_tensor *op_reduce(op_call *call, const wk_tensor *input, reduced_axes axes, combiner combine, wk_dtype dtype,
                     wk_dtype result) {
    wk_tensor *out = op_empty_reduced(call, input, axes, result);
    op_reduce_into(call, (wk_ranked){out, NULL}, input, axes, combine, dtype);
    return out;
}

static void ranked_gradient(const backward *b) {
    int axis = *(const int *)b->attributes;
    wk_dims shape = input_shape(b, 0);
    const wk_tensor *grad = b->grad, *indices = saved_extra(b, 0);
    if (wk_dim(grad) < shape.count) {
        grad = wk_unsqueeze(grad, axis);
        indices = wk_unsqueeze(indices, axis);
    }
    wk_tensor *zeros = wk_broadcast_to(wk_zeros(WK_NO_DIMS, wk_dtype_of(b->grad), wk_device_of(b->grad)), shape);
    b->grads[0] = wk_scatter_add(zeros, axis, indices, grad);
}

wk_ranked op_end_ranked(op_call *call, int axis, wk_tensor *values, wk_tensor *indices) {
    wk_ranked results = {values, indices};
    if (op_ok(call, values) && op_ok(call, indices))
        results.values = op_record(call, values, &(gradient_rule){ranked_gradient, 0, ATTRIBUTES(axis), {indices}});
    op_end_pair(call, &results.values, &results.indices);
    return results;
}

static void shared_gradient(const backward *b) {
    wk_tensor *input = saved_input(b, 0), *result = saved_result(b);
    wk_tensor *chosen = wk_logical_or(wk_eq(input, result), wk_logical_and(wk_isnan(input), wk_isnan(result)));
    wk_tensor *share = wk_div(as_working_float(b->grad), wk_sum(chosen, WK_ALL_DIMS, false));
    b->grads[0] = wk_where(chosen, share, wk_float(0));
}

wk_tensor *op_record_shared(op_call *call, wk_tensor *result) {
    return op_record(call, result, &(gradient_rule){shared_gradient, SAVE_INPUT(0) | SAVE_RESULT});
}
