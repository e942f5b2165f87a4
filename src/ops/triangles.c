/* The lower and upper triangles of matrices. */
#include "ops/indexed.h"
#include "tensor/layer_jobs.h"

static wk_tensor *triangle(op_call *call, const char *name, const wk_tensor *input, int64_t diagonal, bool lower) {
    if (!OP_BEGIN(call, name, {"input", input})) return NULL;
    if (rank_of(input) < 2) {
        op_fail(call, WK_ERROR_SHAPE, "the input must have at least two axes");
        return NULL;
    }
    if (count_of(input) == 0) return wk_clone(input);
    int64_t rows = size_of(input, -2), columns = size_of(input, -1);
    diagonal = larger(-rows, smaller(diagonal, columns));
    if (op_fusion_enabled && call->device->backend->triangle && !call->tracked && view_is_contiguous(view_of(input))) {
        wk_dims shape = wk_shape_of(input);
        wk_tensor *out = op_empty(call, dtype_of(input), &shape);
        if (!op_should_run(call, out)) return out;
        triangle_job job = {lower, diagonal, view_of(out), view_of(input)};
        if (op_status(call, call->device->backend->triangle(call->device, &job)) || call->failure) return out;
    }
    wk_tensor *edge = wk_unsqueeze(wk_add(positions(call, rows), wk_int(diagonal)), 1);
    return wk_where((lower ? wk_le : wk_ge)(positions(call, columns), edge), input, zero_for(input));
}

wk_tensor *wk_tril(const wk_tensor *input, int64_t diagonal) {
    op_call call;
    return op_end(&call, triangle(&call, "tril", input, diagonal, true));
}

wk_tensor *wk_triu(const wk_tensor *input, int64_t diagonal) {
    op_call call;
    return op_end(&call, triangle(&call, "triu", input, diagonal, false));
}

static wk_error *triangle_in_place(const char *name, wk_tensor *input, int64_t diagonal, bool lower) {
    op_call call;
    wk_tensor *result = triangle(&call, name, input, diagonal, lower);
    if (op_ok(&call, result)) op_assign(&call, input, result);
    return op_end_error(&call, NULL);
}

wk_error *wk_tril_(wk_tensor *input, int64_t diagonal) { return triangle_in_place("tril_", input, diagonal, true); }
wk_error *wk_triu_(wk_tensor *input, int64_t diagonal) { return triangle_in_place("triu_", input, diagonal, false); }
