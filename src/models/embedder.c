/* Pooling hidden states into embeddings. */
#include "models/embedder.h"

/* The sum over the positions of x (batch, seq, hidden), each times its entry in `weights` (batch, seq). */
static wk_tensor *weighted_sum(const wk_tensor *x, const wk_tensor *weights) {
    return wk_select(wk_matmul(wk_unsqueeze(weights, 1), x), 1, 0);
}

static wk_tensor *total(const wk_tensor *weights) {
    return wk_clamp_min(wk_sum(weights, WK_DIMS(1), true), wk_float(1e-9));
}

/* `seen` is the mask as floats. */
static wk_tensor *pool(pooling mode, const wk_tensor *x, const wk_tensor *seen) {
    if (mode == POOL_MEAN) return wk_div(weighted_sum(x, seen), total(seen));
    if (mode == POOL_MEAN_SQRT) return wk_div(weighted_sum(x, seen), wk_sqrt(total(seen)));
    if (mode == POOL_MAX)
        return wk_amax(wk_masked_fill(x, wk_unsqueeze(wk_eq(seen, wk_int(0)), 2), wk_float(-INFINITY)), WK_DIMS(1),
                       false);
    /* Each token's number, from 1, wherever the padding is. */
    wk_tensor *ranks = wk_mul(wk_cumsum(seen, 1), seen);
    if (mode == POOL_WEIGHTED_MEAN) return wk_div(weighted_sum(x, ranks), total(ranks));
    wk_tensor *chosen = wk_eq(ranks, mode == POOL_FIRST ? wk_int(1) : total(seen));
    return weighted_sum(x, wk_cast(chosen, wk_dtype_of(x)));
}

wk_tensor *embedder_apply(const embedder *self, const wk_tensor *hidden, const wk_tensor *mask) {
    if (wk_failed(hidden)) return wk_ref(hidden);
    wk_dtype dtype = wk_promote_types(wk_dtype_of(hidden), WK_F32);
    wk_tensor *x = wk_cast(hidden, dtype);
    wk_tensor *seen =
        mask ? wk_cast(mask, dtype) : wk_ones(WK_DIMS(wk_size(x, 0), wk_size(x, 1)), dtype, wk_device_of(x));
    if (!self) return pool(POOL_MEAN, x, seen);
    const wk_tensor *pooled[POOLING_MODES];
    for (size_t i = 0; i < self->mode_count; i++) pooled[i] = pool(self->modes[i], x, seen);
    x = wk_cat(wk_list_of(pooled, self->mode_count), 1);
    for (size_t i = 0; i < self->step_count; i++) x = wk_forward(self->steps[i], x);
    return wk_narrow(x, 1, 0, self->dimension);
}
