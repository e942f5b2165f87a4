/* Scaled dot-product attention. */
#include "base/options.h"
#include "ops/op.h"
#include <inttypes.h>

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

static bool join_batch(op_call *call, attention *a, const wk_tensor *t, const char *name) {
    view batch = *view_of(t);
    batch.rank -= 2;
    if (a->options.enable_gqa) {
        int64_t heads = size_of(a->query, -3), own = size_of(t, -3);
        if (own != heads && (!own || heads % own))
            return op_fail(call, WK_ERROR_SHAPE, "the %" PRId64 " heads of the %s do not divide the query's %" PRId64,
                           own, name, heads);
        batch.shape[batch.rank - 1] = heads;
    }
    int axis;
    if (dims_broadcast(&a->batch, &batch, &axis)) return true;
    return op_fail(call, WK_ERROR_SHAPE, "cannot broadcast axis %d: %" PRId64 " against the %s's %" PRId64 "%s",
                   axis - 2, a->batch.at[a->batch.count + axis], name, batch.shape[batch.rank + axis],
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

static wk_tensor *for_each_query_head(const attention *a, const wk_tensor *t) {
    t = widened(t, a->dtype);
    if (!a->options.enable_gqa || wk_size(t, -3) == size_of(a->query, -3) || wk_size(t, -3) < 2) return (wk_tensor *)t;
    return wk_repeat_interleave(t, wk_int(size_of(a->query, -3) / wk_size(t, -3)), -3, WK_NONE);
}

static wk_tensor *masked(const op_call *call, const attention *a, wk_tensor *scores) {
    const wk_tensor *mask = a->options.attn_mask, *hidden = wk_float(-INFINITY);
    /* A bool mask is added too, as in the kernel and in PyTorch, so that a NaN behind it shows in all three alike. */
    if (mask && dtype_of(mask) == WK_BOOL) mask = wk_where(mask, wk_float(0), hidden);
    if (mask) scores = wk_add(scores, widened(mask, a->dtype));
    if (a->options.causal == WK_CAUSAL_NONE) return scores;
    int64_t queries = size_of(a->query, -2), keys = size_of(a->key, -2);
    wk_tensor *all = wk_ones(WK_DIMS(queries, keys), WK_BOOL, device_handle(call->device));
    return wk_where(wk_tril(all, a->options.causal == WK_CAUSAL_TOP_LEFT ? 0 : keys - queries), scores, hidden);
}

static wk_tensor *composed(const op_call *call, const attention *a) {
    wk_tensor *query = wk_mul(widened(a->query, a->dtype), wk_float(a->options.scale));
    wk_tensor *scores = masked(call, a, wk_matmul(query, wk_mT(for_each_query_head(a, a->key))));
    /* A row with nothing to see is kept out of the softmax, which would make its values and gradients NaN. */
    wk_tensor *blind = wk_all(wk_eq(scores, wk_float(-INFINITY)), WK_DIMS(-1), true);
    wk_tensor *weights = wk_where(blind, wk_int(0), wk_softmax(wk_where(blind, wk_int(0), scores), -1));
    if (a->options.dropout_p > 0) weights = wk_dropout(weights, a->options.dropout_p, true);
    return wk_cast(wk_matmul(weights, for_each_query_head(a, a->value)), a->dtype);
}

/* ---- The kernel ---- */

/* Sees `t` as (batch, heads, rows, columns); false if that takes a copy. */
static bool as_four_axes(const attention *a, const wk_tensor *t, int64_t heads, int64_t rows, int64_t columns,
                         view *out) {
    wk_dims shape = with_last_two(a->batch, rows, columns);
    if (a->batch.count) shape.at[a->batch.count - 1] = heads;
    *out = *view_of(t);
    view_broadcast(out, &shape);
    return shape.count == 4 ||
           view_reshape(out, &WK_DIMS(view_count(out) / (heads * rows * columns), heads, rows, columns));
}

static int64_t heads_of(const wk_tensor *t) { return rank_of(t) > 2 ? size_of(t, -3) : 1; }

/* The result, or NULL if the kernel does not take these operands. */
static wk_tensor *try_kernel(op_call *call, const attention *a) {
    if (!op_fusion_enabled || a->options.dropout_p > 0 || !dtype_is_float(dtype_of(a->query)) || !count_of(a->query) ||
        !count_of(a->key) || !count_of(a->value) || heads_of(a->key) != heads_of(a->value))
        return NULL;
    int64_t heads = a->batch.count ? a->batch.at[a->batch.count - 1] : 1, shared = heads_of(a->key);
    int64_t queries = size_of(a->query, -2), keys = size_of(a->key, -2), width = size_of(a->key, -1),
            out_width = size_of(a->value, -1);
    wk_dims shape = with_last_two(a->batch, queries, out_width), scores = score_shape(a);
    /* In the query's order: heads that were split off a projection's output then join again with no copy. */
    wk_tensor *result =
        op_empty_like(call, a->dtype, &shape, view_of(a->query)->strides[rank_of(a->query) - 1] == 1 ? a->query : NULL);
    if (!op_should_run(call, result)) return result;

    view out, query, key, value, mask;
    const wk_tensor *given = a->options.attn_mask;
    if (!call->device->backend->attention || dims_count(&scores) < 0 ||
        !as_four_axes(a, result, heads, queries, out_width, &out) ||
        !as_four_axes(a, a->query, heads, queries, width, &query) ||
        !as_four_axes(a, a->key, shared, keys, width, &key) ||
        !as_four_axes(a, a->value, shared, keys, out_width, &value) ||
        (given && !as_four_axes(a, given, heads, queries, keys, &mask)))
        return NULL;
    attention_job job = {a->options.causal, a->options.scale, &out, &query, &key, &value, given ? &mask : NULL};
    return op_status(call, call->device->backend->attention(call->device, &job)) ? result : call->failure;
}

wk_tensor *wk_scaled_dot_product_attention(const wk_tensor *query, const wk_tensor *key, const wk_tensor *value,
                                           const wk_attention_options *options) {
    static const char name[] = "scaled_dot_product_attention";
    attention a = {query, key, value, attention_defaults};
    void *failure = options_read(&a.options, sizeof a.options, options, name);
    if (failure) return failure;

    op_call call;
    if (!OP_BEGIN(&call, name, {"query", query}, {"key", key}, {"value", value},
                  {"attn_mask", a.options.attn_mask, OPTIONAL}) ||
        !op_product_dtype(&call, 1u << 3, &a.dtype) || !check_shapes(&call, &a) || !check_options(&call, &a))
        return op_end(&call, NULL);
    a.dtype = dtype_or_float(a.dtype);
    /* The kernel keeps nothing for a gradient, so a call that needs one is composed. */
    wk_tensor *out = call.tracked ? NULL : try_kernel(&call, &a);
    return op_end(&call, out ? out : composed(&call, &a));
}
