/* Scaled dot-product attention. */
#include "base/options.h"
#include "ops/op.h"
#include <inttypes.h>

enum { QUERY, KEY, VALUE, MASK, OPERANDS };

static const char name[] = "scaled_dot_product_attention";
static const wk_attention_options attention_defaults = WK_ATTENTION_DEFAULTS;

void wk_attention_options_init(wk_attention_options *options, size_t size) {
    options_init(options, size, &attention_defaults);
}

typedef struct {
    const wk_tensor *query, *key, *value;
    wk_attention_options options;
    wk_dtype dtype;
    wk_dims batch; /* the axes before the last two, heads included */
} attention;

static wk_dims with_last_two(wk_dims batch, int64_t rows, int64_t columns) {
    batch.at[batch.count++] = rows;
    batch.at[batch.count++] = columns;
    return batch;
}

static wk_dims score_shape(const attention *a) {
    return with_last_two(a->batch, size_of(a->query, -2), size_of(a->key, -2));
}

static bool join_batch(op_call *call, attention *a, const wk_tensor *t, const char *what) {
    view batch = *view_of(t);
    batch.rank -= 2;
    if (a->options.enable_gqa) {
        int64_t heads = size_of(a->query, -3), own = size_of(t, -3);
        if (own != heads && (!own || heads % own))
            return op_fail(call, WK_ERROR_SHAPE, "the %" PRId64 " heads of the %s do not divide the query's %" PRId64,
                           own, what, heads);
        batch.shape[batch.rank - 1] = heads;
    }
    int axis;
    if (dims_broadcast(&a->batch, &batch, &axis)) return true;
    return op_fail(call, WK_ERROR_SHAPE, "cannot broadcast axis %d: %" PRId64 " against the %s's %" PRId64 "%s",
                   axis - 2, a->batch.at[a->batch.count + axis], what, batch.shape[batch.rank + axis],
                   axis == -1 ? "; for grouped queries set enable_gqa" : "");
}

static bool check_shapes(op_call *call, attention *a) {
    int least = a->options.enable_gqa ? 3 : 2;
    if (rank_of(a->query) < least || rank_of(a->key) < least || rank_of(a->value) < least)
        return op_fail(call, WK_ERROR_SHAPE, "query, key and value must be (..., %spositions, width)",
                       least == 3 ? "heads, " : "");
    if (size_of(a->query, -1) != size_of(a->key, -1))
        return op_fail(call, WK_ERROR_SHAPE, "query and key must have one width");
    if (size_of(a->key, -2) != size_of(a->value, -2))
        return op_fail(call, WK_ERROR_SHAPE, "key and value must have as many positions");
    a->batch = WK_NO_DIMS;
    if (!join_batch(call, a, a->query, "query") || !join_batch(call, a, a->key, "key") ||
        !join_batch(call, a, a->value, "value"))
        return false;
    wk_dims scores = score_shape(a);
    return !a->options.attn_mask || op_broadcasts_to(call, a->options.attn_mask, &scores, "the mask");
}

static bool check_options(op_call *call, attention *a) {
    wk_attention_options *o = &a->options;
    if (o->attn_mask && dtype_is_integer(dtype_of(o->attn_mask)))
        return op_fail(call, WK_ERROR_DTYPE, "the mask must be bool or a float; cast it: wk_cast(x, WK_BOOL)");
    if (!(o->dropout_p >= 0 && o->dropout_p <= 1))
        return op_fail(call, WK_ERROR_ARGUMENT, "dropout_p is %g, but must be from 0 to 1", o->dropout_p);
    if (o->causal < WK_CAUSAL_NONE || o->causal > WK_CAUSAL_BOTTOM_RIGHT)
        return op_fail(call, WK_ERROR_ARGUMENT, "%d is no wk_causal", (int)o->causal);
    if (isnan(o->scale)) o->scale = 1 / sqrt((double)larger(size_of(a->query, -1), 1));
    return true;
}

/* ---- The composition ---- */

static int64_t heads_of(const wk_tensor *t) { return rank_of(t) > 2 ? size_of(t, -3) : 1; }

static bool is_grouped(const attention *a, const wk_tensor *t) {
    return a->options.enable_gqa && heads_of(t) > 1 && heads_of(t) != heads_of(a->query);
}

static wk_tensor *for_each_query_head(const attention *a, const wk_tensor *t) {
    wk_tensor *wide = widened(t, a->dtype);
    return is_grouped(a, t) ? wk_repeat_interleave(wide, wk_int(heads_of(a->query) / heads_of(t)), -3, WK_NONE) : wide;
}

static wk_tensor *masked(const attention *a, wk_tensor *scores) {
    const wk_tensor *mask = a->options.attn_mask, *hidden = wk_float(-INFINITY);
    /* A bool mask is added too, as in the kernel and in PyTorch, so that a NaN behind it shows in all three alike. */
    if (mask && dtype_of(mask) == WK_BOOL) mask = wk_where(mask, wk_float(0), hidden);
    if (mask) scores = wk_add(scores, widened(mask, a->dtype));
    if (a->options.causal == WK_CAUSAL_NONE) return scores;
    int64_t queries = size_of(a->query, -2), keys = size_of(a->key, -2);
    wk_tensor *all = wk_ones(WK_DIMS(queries, keys), WK_BOOL, wk_device_of(a->query));
    return wk_where(wk_tril(all, a->options.causal == WK_CAUSAL_TOP_LEFT ? 0 : keys - queries), scores, hidden);
}

static wk_tensor *scaled(const attention *a, const wk_tensor *t) {
    return wk_mul(widened(t, a->dtype), wk_float(a->options.scale));
}

static wk_tensor *composed_weights(const attention *a) {
    wk_tensor *scores = masked(a, wk_matmul(scaled(a, a->query), wk_mT(for_each_query_head(a, a->key))));
    /* A row with nothing to see is kept out of the softmax, which would make its values and gradients NaN. */
    wk_tensor *blind = wk_all(wk_eq(scores, wk_float(-INFINITY)), WK_DIMS(-1), true);
    return wk_where(blind, wk_int(0), wk_softmax(wk_where(blind, wk_int(0), scores), -1));
}

static wk_tensor *composed(const attention *a) {
    wk_tensor *weights = composed_weights(a);
    if (a->options.dropout_p > 0) weights = wk_dropout(weights, a->options.dropout_p, true);
    return wk_cast(wk_matmul(weights, for_each_query_head(a, a->value)), a->dtype);
}

/* The gradient of `t`, from that of for_each_query_head(a, t). */
static wk_tensor *sum_query_heads(const attention *a, const wk_tensor *t, wk_tensor *grad) {
    if (!is_grouped(a, t)) return grad;
    if (is_failure(grad)) return grad;
    /* The last two axes are joined first, since the rank may already be the highest. */
    wk_tensor *groups =
        wk_unflatten(wk_flatten(grad, -2, -1), -2, WK_DIMS(heads_of(t), heads_of(a->query) / heads_of(t)));
    return wk_unflatten(wk_sum(groups, WK_DIMS(-2), false), -1, WK_DIMS(size_of(grad, -2), size_of(grad, -1)));
}

static void compose_gradient(const backward *b, const attention *a) {
    wk_tensor *weights = composed_weights(a), *grad = widened(b->grad, a->dtype);
    if (b->needs[VALUE]) b->grads[VALUE] = sum_query_heads(a, a->value, wk_matmul(wk_mT(weights), grad));
    wk_tensor *slopes = wk_matmul(grad, wk_mT(for_each_query_head(a, a->value)));
    slopes = wk_mul(weights, wk_sub(slopes, wk_sum(wk_mul(weights, slopes), WK_DIMS(-1), true)));
    if (b->needs[QUERY]) b->grads[QUERY] = scaled(a, wk_matmul(slopes, for_each_query_head(a, a->key)));
    if (b->needs[KEY]) b->grads[KEY] = sum_query_heads(a, a->key, wk_matmul(wk_mT(slopes), scaled(a, a->query)));
    if (b->needs[MASK]) b->grads[MASK] = slopes;
}

/* ---- The kernels ---- */

/* (batch..., heads, rows, columns), with the sizes that `t` has on the last two axes. */
static wk_dims full_shape(const attention *a, const wk_tensor *t, int64_t heads) {
    wk_dims shape = with_last_two(a->batch, size_of(t, -2), size_of(t, -1));
    if (a->batch.count) shape.at[a->batch.count - 1] = heads;
    return shape;
}

static int64_t query_heads(const attention *a) { return a->batch.count ? a->batch.at[a->batch.count - 1] : 1; }

/* Sees `t`, broadcast to `shape`, as (batch, heads, rows, columns); false if that takes a copy. */
static bool as_four_axes(const wk_tensor *t, wk_dims shape, view *out) {
    *out = *view_of(t);
    view_broadcast(out, &shape);
    if (shape.count == 4) return true;
    int64_t heads = shape.count > 2 ? shape.at[shape.count - 3] : 1;
    int64_t rows = shape.at[shape.count - 2], columns = shape.at[shape.count - 1];
    return view_reshape(out, &WK_DIMS(view_count(out) / (heads * rows * columns), heads, rows, columns));
}

/* Makes a job, with no result yet, whose views are in `views`; false if the kernels do not take these operands. */
static bool describe_job(const attention *a, view views[OPERANDS], attention_job *job) {
    const wk_tensor *mask = a->options.attn_mask;
    wk_dims scores = score_shape(a);
    int64_t shared = heads_of(a->key);
    *job = (attention_job){a->options.causal, a->options.scale,          NULL, &views[QUERY], &views[KEY],
                           &views[VALUE],     mask ? &views[MASK] : NULL};
    return op_fusion_enabled && a->options.dropout_p == 0 && dtype_is_float(dtype_of(a->query)) && count_of(a->query) &&
           count_of(a->key) && count_of(a->value) && shared == heads_of(a->value) && dims_count(&scores) > 0 &&
           as_four_axes(a->query, full_shape(a, a->query, query_heads(a)), &views[QUERY]) &&
           as_four_axes(a->key, full_shape(a, a->key, shared), &views[KEY]) &&
           as_four_axes(a->value, full_shape(a, a->value, shared), &views[VALUE]) &&
           (!mask || as_four_axes(mask, scores, &views[MASK]));
}

/* In the model's order: heads that were split off a projection's output then join again with no copy. */
static wk_tensor *result_like(op_call *call, const wk_tensor *model, wk_dtype dtype, wk_dims shape) {
    return op_empty_like(call, dtype, &shape, view_of(model)->strides[rank_of(model) - 1] == 1 ? model : NULL);
}

/* The three gradients, as a list; NULL if no kernel takes the operands. */
static wk_list *try_gradient_kernel(const attention *a, const wk_tensor *grad) {
    const wk_tensor *operands[] = {a->query, a->key, a->value};
    view views[OPERANDS], grad_view, results[MASK];
    attention_gradient_job job = {.grad = &grad_view, &results[QUERY], &results[KEY], &results[VALUE]};
    op_call call;
    if (!OP_BEGIN(&call, name, {"query", a->query}, {"grad", grad}) || !call.device->backend->attention_gradient ||
        !describe_job(a, views, &job.forward) || !as_four_axes(grad, wk_shape_of(grad), &grad_view))
        return op_end(&call, NULL);
    wk_list *grads = wk_list_of(NULL, 0);
    for (int i = QUERY; i < MASK; i++) {
        wk_dims shape = full_shape(a, operands[i], i == QUERY ? query_heads(a) : heads_of(a->key));
        /* One that the engine has yet to sum over a broadcast axis is not rounded twice. */
        wk_dtype dtype = dims_count(&shape) == count_of(operands[i]) ? dtype_of(operands[i]) : dtype_compute(a->dtype);
        wk_tensor *result = result_like(&call, operands[i], dtype, shape);
        if (!op_append(&call, grads, result) || !as_four_axes(result, shape, &results[i])) return op_end(&call, NULL);
    }
    return op_end(&call, op_status(&call, call.device->backend->attention_gradient(call.device, &job)) ? grads : NULL);
}

static void attention_gradient(const backward *b) {
    attention a = *(const attention *)b->attributes;
    const wk_tensor *saved[] = {a.query = saved_input(b, QUERY), a.key = saved_input(b, KEY),
                                a.value = saved_input(b, VALUE), a.options.attn_mask = saved_input(b, MASK)};
    for (int i = 0; i < OPERANDS; i++) {
        if (!is_failure(saved[i])) continue;
        for (int j = 0; j < OPERANDS; j++) b->grads[j] = (wk_tensor *)saved[i];
        return;
    }
    /* The kernel's results have no history, which a second derivative needs. */
    wk_list *grads = wk_is_grad_enabled() || b->needs[MASK] ? NULL : try_gradient_kernel(&a, b->grad);
    if (!grads) compose_gradient(b, &a);
    for (size_t i = QUERY; grads && i < MASK; i++) b->grads[i] = wk_list_get(grads, i);
}

/* The result, or NULL if no kernel takes the operands. It keeps nothing but them for the gradient. */
static wk_tensor *try_kernel(op_call *call, const attention *a) {
    view views[OPERANDS], out;
    attention_job job;
    bool has_data = device_has_data(call->device);
    if ((has_data && !call->device->backend->attention) || !describe_job(a, views, &job)) return NULL;
    wk_dims shape = with_last_two(a->batch, size_of(a->query, -2), size_of(a->value, -1));
    wk_tensor *result = result_like(call, a->query, a->dtype, shape);
    job.out = &out;
    if (op_should_run(call, result) &&
        (!as_four_axes(result, shape, &out) || !op_status(call, call->device->backend->attention(call->device, &job))))
        return call->failure;
    return op_record(call, result, &(gradient_rule){attention_gradient, SAVE_INPUTS, ATTRIBUTES(*a)});
}

wk_tensor *wk_scaled_dot_product_attention(const wk_tensor *query, const wk_tensor *key, const wk_tensor *value,
                                           const wk_attention_options *options) {
    attention a = {query, key, value, attention_defaults};
    void *failure = options_read(&a.options, sizeof a.options, options, name);
    if (failure) return failure;

    op_call call;
    if (!OP_BEGIN(&call, name, {"query", query}, {"key", key}, {"value", value},
                  {"attn_mask", a.options.attn_mask, OPTIONAL}) ||
        !op_product_dtype(&call, 1u << MASK, &a.dtype) || !check_shapes(&call, &a) || !check_options(&call, &a))
        return op_end(&call, NULL);
    a.dtype = dtype_or_float(a.dtype);
    if (size_of(query, -2) == 0 && !call.tracked) {
        wk_dims shape = with_last_two(a.batch, 0, size_of(value, -1));
        return op_end(&call, op_empty(&call, a.dtype, &shape));
    }
    wk_tensor *out = try_kernel(&call, &a);
    return op_end(&call, out ? out : composed(&a));
}
