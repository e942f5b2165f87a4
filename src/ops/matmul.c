/* Matrix products: matmul, its strict forms, addmm and linear. */
#include "ops/block_dtypes.h"
#include <inttypes.h>

/* ---- Running the primitive ---- */

/* Views of a (..., m, k) and b (..., k, n), and of a bias that broadcasts to the result. */
typedef struct {
    view a, b;
    const wk_tensor *bias;
} factors;

static void broadcast_batch(view *v, const view *out) {
    wk_dims shape = view_shape(out);
    shape.at[shape.count - 2] = v->shape[v->rank - 2];
    shape.at[shape.count - 1] = v->shape[v->rank - 1];
    view_broadcast(v, &shape);
}

/* With one b for the whole batch, the batch is just more rows of a. */
static void fold_batch(op_call *call, view *out, factors *f, view *bias) {
    for (int i = 0; i < out->rank - 2; i++)
        if (out->shape[i] > 1 && f->b.strides[i] != 0) return;
    int64_t columns = out->shape[out->rank - 1], rows = view_count(out) / columns;
    wk_dims a_shape = WK_DIMS(rows, f->a.shape[out->rank - 1]), out_shape = WK_DIMS(rows, columns);
    view flat_bias;
    if (f->bias) {
        flat_bias = *bias;
        if (!view_reshape(&flat_bias, &out_shape)) return;
    }
    if (!view_reshape(&f->a, &a_shape)) {
        wk_tensor *dense = wk_contiguous(op_alias(call, &f->a));
        if (!op_ok(call, dense)) return;
        f->a = *view_of(dense);
        view_reshape(&f->a, &a_shape);
    }
    if (f->bias) *bias = flat_bias;
    view_reshape(out, &out_shape);
    while (f->b.rank > 2) view_remove_axis(&f->b, 0);
}

/* `shape` is (batch..., m, n). */
static wk_tensor *multiply(op_call *call, factors *f, wk_dtype dtype, const wk_dims *shape) {
    wk_tensor *result = op_empty(call, dtype, shape);
    if (!op_should_run(call, result)) return result;
    view out = *view_of(result), bias;
    broadcast_batch(&f->a, &out);
    broadcast_batch(&f->b, &out);
    if (f->bias) {
        bias = *view_of(f->bias);
        view_broadcast(&bias, shape);
    }
    if (out.rank > 2) fold_batch(call, &out, f, &bias);
    if (!call->failure)
        op_status(call, call->device->backend->matmul(call->device,
                                                      &(matmul_job){&out, &f->a, &f->b, f->bias ? &bias : NULL}));
    return result;
}

/* (..., n) as (rows, n). */
static wk_tensor *as_rows(const wk_tensor *t) { return wk_dim(t) == 1 ? wk_unsqueeze(t, 0) : wk_flatten(t, 0, -2); }

/* ---- matmul ---- */

static void matmul_gradient(const backward *b) {
    wk_dims a_shape = input_shape(b, 0), b_shape = input_shape(b, 1);
    bool a_is_vector = a_shape.count == 1, b_is_vector = b_shape.count == 1;
    const wk_tensor *grad = b_is_vector ? wk_unsqueeze(b->grad, -1) : b->grad;
    if (a_is_vector) grad = wk_unsqueeze(grad, -2);
    if (b->needs[0]) {
        wk_tensor *other = saved_input(b, 1);
        b->grads[0] = wk_matmul(grad, b_is_vector ? wk_unsqueeze(other, 0) : wk_mT(other));
    }
    if (b->needs[1]) {
        wk_tensor *input = a_is_vector ? wk_unsqueeze(saved_input(b, 0), 0) : saved_input(b, 0);
        /* A shared right side gets one product over all the rows, not one for each of the batch. */
        wk_tensor *sum =
            b_shape.count <= 2 ? wk_matmul(wk_t(as_rows(input)), as_rows(grad)) : wk_matmul(wk_mT(input), grad);
        b->grads[1] = b_is_vector ? wk_squeeze(sum, WK_DIMS(-1)) : sum;
    }
}

/* Each factor is needed only for the other's gradient. */
static unsigned factors_to_save(const wk_tensor *a, const wk_tensor *b) {
    return (wk_requires_grad(b) ? SAVE_INPUT(0) : 0) | (wk_requires_grad(a) ? SAVE_INPUT(1) : 0);
}

static bool product_shape(op_call *call, const view *a, const view *b, wk_dims *shape) {
    const char *left = call->operands[0].name, *right = call->operands[1].name;
    if (a->shape[a->rank - 1] != b->shape[b->rank - 2])
        return op_fail(call, WK_ERROR_SHAPE, "%s has %" PRId64 " columns but %s has %" PRId64 " rows", left,
                       a->shape[a->rank - 1], right, b->shape[b->rank - 2]);
    *shape = (wk_dims){(int)larger(a->rank, b->rank), {0}};
    for (int axis = 0; axis < shape->count - 2; axis++) {
        int in_a = axis - (shape->count - a->rank), in_b = axis - (shape->count - b->rank);
        int64_t ours = in_a < 0 ? 1 : a->shape[in_a], theirs = in_b < 0 ? 1 : b->shape[in_b];
        if (ours != theirs && ours != 1 && theirs != 1)
            return op_fail(call, WK_ERROR_SHAPE, "batch axis %d is %" PRId64 " in %s and %" PRId64 " in %s", axis, ours,
                           left, theirs, right);
        shape->at[axis] = ours == 1 ? theirs : ours;
        /* A matrix with no batch axes at all is a shared weight, which the policy lets pass. */
        if (ours != theirs && a->rank > 2 && b->rank > 2 && !op_may_broadcast(call)) return false;
    }
    shape->at[shape->count - 2] = a->shape[a->rank - 2];
    shape->at[shape->count - 1] = b->shape[b->rank - 1];
    return true;
}

/* Ends the call, whose operands are `a` and `b`. */
static wk_tensor *matmul(op_call *call, const wk_tensor *a, const wk_tensor *b) {
    if (!rank_of(a) || !rank_of(b)) return op_refuse(call, WK_ERROR_SHAPE, "an operand has no axes; scale with wk_mul");
    factors f = {*view_of(a), *view_of(b)};
    if (rank_of(a) == 1) view_insert_axis(&f.a, 0, 1, f.a.shape[0] * f.a.strides[0]);
    if (rank_of(b) == 1) view_insert_axis(&f.b, 1, 1, 1);
    wk_dims shape = WK_NO_DIMS;
    wk_dtype dtype;
    if (!product_shape(call, &f.a, &f.b, &shape) || !op_product_dtype(call, 0, &dtype)) return op_end(call, NULL);

    wk_tensor *out = multiply(call, &f, dtype, &shape);
    if (call->failure) return op_end(call, NULL);
    if (rank_of(b) == 1) view_remove_axis(&tensor_of(out)->view, shape.count - 1);
    if (rank_of(a) == 1) view_remove_axis(&tensor_of(out)->view, shape.count - 2);
    return op_end(call, op_record(call, out, &(gradient_rule){matmul_gradient, factors_to_save(a, b)}));
}

wk_tensor *wk_matmul(const wk_tensor *input, const wk_tensor *other) {
    op_call call;
    return OP_BEGIN(&call, "matmul", {"lhs", input}, {"rhs", other}) ? matmul(&call, input, other)
                                                                     : op_end(&call, NULL);
}

static wk_tensor *with_ranks(const char *name, const wk_tensor *a, int a_rank, const wk_tensor *b, int b_rank) {
    op_call call;
    if (!OP_BEGIN(&call, name, {"lhs", a}, {"rhs", b})) return op_end(&call, NULL);
    if (rank_of(a) != a_rank || rank_of(b) != b_rank)
        return op_refuse(&call, WK_ERROR_SHAPE, "the operands must have %d and %d axes; wk_matmul takes any", a_rank,
                         b_rank);
    if (a_rank == 3 && size_of(a, 0) != size_of(b, 0))
        return op_refuse(&call, WK_ERROR_SHAPE, "batch axis 0 is %" PRId64 " in lhs and %" PRId64 " in rhs",
                         size_of(a, 0), size_of(b, 0));
    return matmul(&call, a, b);
}

wk_tensor *wk_mm(const wk_tensor *input, const wk_tensor *mat2) { return with_ranks("mm", input, 2, mat2, 2); }
wk_tensor *wk_bmm(const wk_tensor *input, const wk_tensor *mat2) { return with_ranks("bmm", input, 3, mat2, 3); }
wk_tensor *wk_mv(const wk_tensor *input, const wk_tensor *vec) { return with_ranks("mv", input, 2, vec, 1); }
wk_tensor *wk_dot(const wk_tensor *input, const wk_tensor *other) { return with_ranks("dot", input, 1, other, 1); }

/* ---- linear and addmm ---- */

static void linear_gradient(const backward *b) {
    if (b->needs[0]) b->grads[0] = wk_matmul(b->grad, saved_input(b, 1));
    if (b->needs[1]) b->grads[1] = wk_matmul(wk_t(as_rows(b->grad)), as_rows(saved_input(b, 0)));
    b->grads[2] = (wk_tensor *)b->grad;
}

wk_tensor *wk_linear(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias) {
    if (suits_block_linear(input, weight, bias)) return block_linear(input, weight, bias);
    op_call call;
    wk_dtype dtype;
    if (!OP_BEGIN(&call, "linear", {"input", input}, {"weight", weight}, {"bias", bias, OPTIONAL}) ||
        !op_product_dtype(&call, 0, &dtype))
        return op_end(&call, NULL);
    if (!rank_of(input) || rank_of(weight) < 1 || rank_of(weight) > 2)
        return op_refuse(&call, WK_ERROR_SHAPE, "the input must be (..., in) and the weight (out, in)");
    if (size_of(input, -1) != size_of(weight, -1))
        return op_refuse(&call, WK_ERROR_SHAPE, "the input has %" PRId64 " features but the weight takes %" PRId64,
                         size_of(input, -1), size_of(weight, -1));
    if (rank_of(weight) == 1)
        return op_end(&call, wk_squeeze(wk_linear(input, wk_unsqueeze(weight, 0), bias ? wk_unsqueeze(bias, -1) : NULL),
                                        WK_DIMS(-1)));

    factors f = {*view_of(input), *view_of(weight), bias};
    view_transpose(&f.b, 0, 1);
    wk_dims shape = view_shape(&f.a);
    shape.at[shape.count - 1] = size_of(weight, 0);
    if (bias && !op_broadcasts_to(&call, bias, &shape, "the bias")) return op_end(&call, NULL);
    if (rank_of(input) == 1) {
        view_insert_axis(&f.a, 0, 1, f.a.shape[0] * f.a.strides[0]);
        shape = WK_DIMS(1, shape.at[0]);
    }
    wk_tensor *out = multiply(&call, &f, dtype, &shape);
    if (!call.failure && rank_of(input) == 1) view_remove_axis(&tensor_of(out)->view, 0);
    return op_end(&call, op_record(&call, out, &(gradient_rule){linear_gradient, factors_to_save(input, weight)}));
}

wk_tensor *wk_addmm(const wk_tensor *input, const wk_tensor *mat1, const wk_tensor *mat2, const wk_tensor *beta,
                    const wk_tensor *alpha) {
    op_call call;
    wk_dtype dtype;
    parameter of_input = integer_parameter(1), of_product = integer_parameter(1);
    if (!OP_BEGIN(&call, "addmm", {"input", input}, {"mat1", mat1}, {"mat2", mat2}, {"beta", beta, OPTIONAL},
                  {"alpha", alpha, OPTIONAL}) ||
        !op_product_dtype(&call, 1u << 3 | 1u << 4, &dtype) || (beta && !op_parameter(&call, beta, &of_input)) ||
        (alpha && !op_parameter(&call, alpha, &of_product)))
        return op_end(&call, NULL);
    if (rank_of(mat1) != 2 || rank_of(mat2) != 2)
        return op_refuse(&call, WK_ERROR_SHAPE, "mat1 and mat2 must be matrices");
    if (size_of(mat1, 1) != size_of(mat2, 0))
        return op_refuse(&call, WK_ERROR_SHAPE, "mat1 has %" PRId64 " columns but mat2 has %" PRId64 " rows",
                         size_of(mat1, 1), size_of(mat2, 0));
    if (!op_broadcasts_to(&call, input, &WK_DIMS(size_of(mat1, 0), size_of(mat2, 1)), "the input"))
        return op_end(&call, NULL);
    if (of_input.real == 1 && of_product.real == 1) return op_end(&call, wk_linear(mat1, wk_t(mat2), input));

    wk_tensor *term = widened(input, dtype),
              *product = wk_mm(widened(mat1, dtype), dtype_is_float(dtype) ? mat2 : wk_cast(mat2, dtype));
    if (of_input.real == 0) term = wk_where(wk_bool(false), term, wk_bool(false));
    else if (beta) term = wk_mul(term, widened(beta, dtype));
    return op_end(&call, wk_cast(wk_add(term, alpha ? wk_mul(product, widened(alpha, dtype)) : product), dtype));
}
