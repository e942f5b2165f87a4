/* wk_linear with a weight of a block dtype. */
#include "ops/block_dtypes.h"
#include "ops/fused.h"

/* How much of the weight is decoded at a time: it stays in the cache for the product that reads it. */
enum { PART_ELEMENTS = 1 << 20 };

static bool f32_holds(const wk_tensor *t) { return wk_dtype_is_float(wk_dtype_of(t)) && dtype_of(t) != WK_F64; }

bool suits_block_linear(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias) {
    if (!handle_is(weight, &tensor_class) || !dtype_is_block(dtype_of(weight))) return false;
    if (rank_of(weight) != 2 || count_of(weight) == 0 || !f32_holds(input)) return false;
    return wk_size(input, -1) == size_of(weight, 1) &&
           (!bias || (f32_holds(bias) && rank_of(bias) == 1 && size_of(bias, 0) == size_of(weight, 0)));
}

static int64_t rows_per_part(const wk_tensor *weight) {
    return part_length(weight, divide_up(PART_ELEMENTS, larger(wk_size(weight, 1), 1)));
}

wk_tensor *times_weight(const wk_tensor *grad, const wk_tensor *weight) {
    if (!dtype_is_block(wk_dtype_of(weight)) || count_of(weight) == 0) return wk_matmul(grad, weight);
    wk_tensor *sum = NULL;
    for (int64_t start = 0, rows = size_of(weight, 0), each = rows_per_part(weight); start < rows; start += each) {
        int64_t count = smaller(each, rows - start);
        wk_scope scope = wk_scope_begin();
        wk_tensor *part = wk_matmul(wk_narrow(grad, -1, start, count), wk_narrow(weight, 0, start, count));
        wk_tensor *more = wk_scope_return(scope, sum ? wk_add(sum, part) : part);
        wk_release(sum);
        sum = more;
    }
    return sum;
}

/* It is that of the product with the weight's values: the rounding of the input counts for nothing. */
static void block_linear_gradient(const backward *b) {
    if (b->needs[0]) b->grads[0] = times_weight(b->grad, saved_input(b, 1));
    b->grads[2] = (wk_tensor *)b->grad;
}

static void multiply_in_parts(op_call *call, wk_tensor *out, const wk_tensor *in, const wk_tensor *weight,
                              const wk_tensor *bias) {
    int64_t rows = size_of(weight, 0), each = rows_per_part(weight);
    for (int64_t start = 0; start < rows && !call->failure; start += each) {
        int64_t count = smaller(each, rows - start);
        wk_scope scope = wk_scope_begin();
        wk_tensor *values = wk_cast(wk_narrow(weight, 0, start, count), WK_F32);
        wk_tensor *part = wk_linear(in, values, bias ? wk_narrow(bias, 0, start, count) : NULL);
        op_ok(call, scope_return_error(scope, wk_copy_(wk_narrow(out, 1, start, count), part)));
    }
}

wk_tensor *block_linear(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias) {
    op_call call;
    wk_dtype dtype;
    if (!OP_BEGIN(&call, "linear", {"input", input}, {"weight", weight, .blocks = true}, {"bias", bias, OPTIONAL}) ||
        !op_product_dtype(&call, 1u << 1, &dtype))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    int64_t width = size_of(weight, 1), rows = count_of(input) / width;
    wk_tensor *out = op_empty(&call, WK_F32, &WK_DIMS(rows, size_of(weight, 0)));
    const wk_tensor *in = dense_f32(input), *added = dense_f32(bias);
    if (!op_ok(&call, in) || !op_ok(&call, added)) return op_end(&call, NULL);

    if (op_should_run(&call, out)) {
        view matrix = *view_of(in);
        view_set_contiguous(&matrix, &WK_DIMS(rows, width));
        const backend *kernels = call.device->backend;
        block_linear_job job = {view_of(out), &matrix, view_of(weight), added ? view_of(added) : NULL};
        if (!op_fusion_enabled || !kernels->block_linear || !op_status(&call, kernels->block_linear(call.device, &job)))
            multiply_in_parts(&call, out, op_alias(&call, &matrix), weight, added);
    }
    wk_dims shape = wk_shape_of(input);
    shape.at[shape.count - 1] = size_of(weight, 0);
    view_set_contiguous(&tensor_of(out)->view, &shape);
    if (dtype != WK_F32) out = wk_cast(out, dtype);
    return op_end(&call, op_record(&call, out, &(gradient_rule){block_linear_gradient, SAVE_INPUT(1)}));
}
