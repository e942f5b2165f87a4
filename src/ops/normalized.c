/* A batch norm by its running statistics, with what follows it, as one kernel. */
#include "ops/normalized.h"
#include "ops/statistics.h"

static bool has_shape(const wk_tensor *t, wk_dims shape, const wk_tensor *input) {
    if (!handle_is(t, &tensor_class) || device_of(t) != device_of(input)) return false;
    wk_dims own = view_shape(view_of(t));
    return dims_equal(&own, &shape);
}

static bool operands_fit(const running_norm *n, const wk_tensor *input, const wk_tensor *residual) {
    if (!handle_is(input, &tensor_class) || dtype_of(input) != WK_F32 || rank_of(input) < 2) return false;
    const wk_tensor *const tables[] = {n->mean, n->variance, n->weight, n->bias};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (i >= 2 && !tables[i]) continue;
        if (!has_shape(tables[i], WK_DIMS(size_of(input, 1)), input)) return false;
        if (dtype_of(tables[i]) != WK_F32 && !dtype_is_narrow_float(dtype_of(tables[i]))) return false;
    }
    return !residual || (has_shape(residual, view_shape(view_of(input)), input) && dtype_of(residual) == WK_F32);
}

/* In f32, with an axis of size 1 for each of the input's after the channels. NULL for NULL. */
static wk_tensor *for_channels(const wk_tensor *table, const wk_tensor *input) {
    wk_dims shape = WK_DIMS(size_of(input, 1));
    while (shape.count < rank_of(input) - 1) shape.at[shape.count++] = 1;
    return table ? wk_reshape(wk_cast(table, WK_F32), shape) : NULL;
}

wk_tensor *try_normalized_relu(const running_norm *n, const wk_tensor *input, const wk_tensor *residual) {
    if (!operands_fit(n, input, residual) || !device_of(input)->backend->affine) return NULL;
    op_call call;
    /* A NaN that is watched for is better blamed on the one step that made it. */
    if (!OP_BEGIN(&call, "batch_norm_relu", {"input", input}, {"residual", residual, OPTIONAL},
                  {"weight", n->weight, OPTIONAL}, {"bias", n->bias, OPTIONAL}, {"running_mean", n->mean},
                  {"running_var", n->variance}) ||
        call.tracked || call.watches_nan)
        return op_end(&call, NULL);
    wk_tensor *scale = wk_rsqrt(wk_add(for_channels(n->variance, input), wk_float(n->eps)));
    if (n->weight) scale = wk_mul(scale, for_channels(n->weight, input));
    affine_map map = {input,
                      for_channels(n->mean, input),
                      scale,
                      for_channels(n->bias, input),
                      residual,
                      wk_int(1),
                      .rectified = true};
    return op_end(&call, try_affine(&call, &map, ~(1U << 1)));
}
