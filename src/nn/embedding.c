/* The embedding layer. */
#include "base/failure.h"
#include "nn/layer.h"
#include <inttypes.h>

typedef struct {
    wk_tensor *weight;
    int64_t padding_idx;
    wk_dtype dtype;
} embedding;

static wk_tensor *apply_embedding(const void *state, const wk_tensor *input) {
    const embedding *self = state;
    return wk_cast(wk_embedding(input, self->weight, self->padding_idx), self->dtype);
}

static wk_error *zero_row(wk_tensor *weight, int64_t row) {
    wk_scope scope = wk_scope_begin();
    wk_set_grad_enabled(false);
    return scope_return_error(scope, wk_zero_(wk_select(weight, 0, row)));
}

wk_layer *wk_nn_embedding(wk_weights *weights, int64_t num_embeddings, int64_t embedding_dim, int64_t padding_idx) {
    wk_dims shape = WK_DIMS(num_embeddings, embedding_dim);
    void *failure = layer_check("nn_embedding", weights, shape);
    if (failure) return failure;
    bool padded = padding_idx != WK_NONE;
    if (padded && (padding_idx < -num_embeddings || padding_idx >= num_embeddings))
        return fail(WK_ERROR_INDEX, "nn_embedding", "padding_idx %" PRId64 " is out of range for %" PRId64 " rows",
                    padding_idx, num_embeddings);
    bool is_new = !wk_weights_has(weights, "weight");
    parts held = {0};
    embedding self = {layer_parameter(&held, weights, "weight", shape, (wk_initializer){WK_INIT_NORMAL, 0, 1}),
                      padding_idx, wk_weights_dtype(weights)};
    if (padded && is_new && !held.failure) parts_hold(&held, zero_row(self.weight, padding_idx));
    return layer_new(weights, apply_embedding, &self, sizeof self, &held);
}
