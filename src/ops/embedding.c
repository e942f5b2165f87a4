/* Looking rows up in a table. */
#include "ops/block_dtypes.h"
#include <inttypes.h>

typedef struct {
    int64_t padding_row; /* or -1 */
    bool by_frequency;
} lookup;

static void embedding_gradient(const backward *b) {
    const lookup *how = b->attributes;
    wk_dims table = input_shape(b, 1);
    wk_device *where = wk_device_of(b->grad);
    wk_tensor *ids = wk_cast(wk_flatten(saved_input(b, 0), 0, -1), WK_I64);
    wk_tensor *rows = wk_reshape(b->grad, WK_DIMS(wk_numel(ids), table.at[1]));
    if (how->padding_row >= 0) rows = wk_where(wk_unsqueeze(wk_eq(ids, wk_int(how->padding_row)), 1), wk_int(0), rows);
    if (how->by_frequency) {
        wk_tensor *uses =
            wk_index_add(wk_zeros(WK_DIMS(table.at[0]), WK_I64, where), 0, ids, wk_ones_like(ids, WK_AUTO, NULL));
        rows = wk_div(rows, wk_unsqueeze(wk_index_select(uses, 0, ids), 1));
    }
    wk_tensor *sums = is_failure(ids) ? ids : wk_zeros(table, wk_dtype_of(b->grad), where);
    wk_error *error = wk_index_add_(sums, 0, ids, rows);
    b->grads[1] = error ? (wk_tensor *)error : sums;
}

/* Scales each named row down to `max_norm`, in place. */
static void limit_norms(op_call *call, wk_tensor *weight, const wk_tensor *ids, double max_norm, double norm_type) {
    wk_tensor *table = wk_detach(weight), *rows = widened(wk_index_select(table, 0, ids), dtype_of(weight));
    wk_tensor *norms = wk_vector_norm(rows, norm_type, WK_DIMS(1), true, WK_AUTO);
    wk_tensor *scaled = wk_mul(rows, wk_div(wk_float(max_norm), wk_add(norms, wk_float(1e-7))));
    rows = wk_cast(wk_where(wk_gt(norms, wk_float(max_norm)), scaled, rows), dtype_of(weight));
    op_ok(call, wk_index_put_(table, WK_LIST(wk_cast(ids, WK_I64)), rows, false));
}

wk_tensor *wk_embedding_with(const wk_tensor *input, wk_tensor *weight, int64_t padding_idx, double max_norm,
                             double norm_type, bool scale_grad_by_freq) {
    op_call call;
    if (!OP_BEGIN(&call, "embedding", {"input", input}, {"weight", weight, .blocks = isnan(max_norm)}))
        return op_end(&call, NULL);
    if (!dtype_is_integer(dtype_of(input)))
        return op_refuse(&call, WK_ERROR_DTYPE, "the input must hold integers; cast it: wk_cast(x, WK_I64)");
    if (rank_of(weight) != 2) return op_refuse(&call, WK_ERROR_SHAPE, "the weight must be (count, width)");
    int64_t count = size_of(weight, 0);
    if (padding_idx != WK_NONE && (padding_idx < -count || padding_idx >= count))
        return op_refuse(&call, WK_ERROR_INDEX, "padding_idx %" PRId64 " is out of range for %" PRId64 " rows",
                         padding_idx, count);
    if (!isnan(max_norm) && !dtype_is_float(dtype_of(weight)))
        return op_refuse(&call, WK_ERROR_DTYPE, "max_norm cannot scale rows of %s; cast the weight: wk_cast(x, WK_F32)",
                         dtype_name(dtype_of(weight)));
    if (!op_rank_fits(&call, rank_of(input) + 1)) return op_end(&call, NULL);

    op_pause_recording(&call);
    wk_tensor *ids = wk_flatten(input, 0, -1);
    if (!isnan(max_norm)) limit_norms(&call, weight, ids, max_norm, norm_type);
    wk_dims shape = wk_shape_of(input);
    shape.at[shape.count++] = size_of(weight, 1);
    if (dtype_is_block(dtype_of(weight))) return op_end(&call, wk_reshape(op_decoded_rows(&call, weight, ids), shape));
    lookup how = {padding_idx == WK_NONE ? -1
                  : padding_idx < 0      ? padding_idx + count
                                         : padding_idx,
                  scale_grad_by_freq};
    return op_end(&call, op_record(&call, wk_reshape(wk_index_select(weight, 0, ids), shape),
                                   &(gradient_rule){embedding_gradient, SAVE_INPUT(0), ATTRIBUTES(how)}));
}

wk_tensor *wk_embedding(const wk_tensor *input, const wk_tensor *weight, int64_t padding_idx) {
    return wk_embedding_with(input, (wk_tensor *)weight, padding_idx, NAN, 2, false);
}
