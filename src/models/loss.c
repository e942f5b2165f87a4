/* A language model's loss, with the head run on a chunk of positions at a time. */
#include "base/failure.h"
#include "base/integers.h"
#include "models/model.h"

#define OP "model_loss"

enum { ADAPTED_CHUNK_ROWS = 128 };

static wk_dtype loss_dtype(const wk_tensor *hidden) { return wk_promote_types(wk_dtype_of(hidden), WK_F32); }

/* From hidden states (rows, hidden) and their targets (rows) to the sum of the losses. */
static wk_list *chunk_loss(const wk_list *inputs, void *head) {
    wk_cross_entropy_options options = WK_CROSS_ENTROPY_DEFAULTS;
    options.reduction = WK_REDUCE_SUM;
    wk_tensor *logits = wk_forward(head, wk_list_get(inputs, 0));
    if (wk_failed(logits)) return (wk_list *)logits;
    return WK_LIST(wk_cross_entropy(wk_cast(logits, loss_dtype(logits)), wk_list_get(inputs, 1), &options));
}

/* A head with an adapter is more than one product, so backward computes each chunk's logits again. */
static wk_tensor *adapted_loss(const model_object *self, wk_weights *weights, const wk_tensor *hidden,
                               const wk_tensor *targets) {
    wk_layer *head = wk_nn_linear(weights, wk_size(hidden, 1), self->sizes.vocabulary, false);
    wk_tensor *total = wk_zeros(WK_NO_DIMS, loss_dtype(hidden), self->device);
    for (int64_t start = 0, rows = wk_size(hidden, 0); start < rows; start += ADAPTED_CHUNK_ROWS) {
        int64_t count = smaller(ADAPTED_CHUNK_ROWS, rows - start);
        wk_list *chunk = WK_LIST(wk_narrow(hidden, 0, start, count), wk_narrow(targets, 0, start, count));
        total = wk_add(total, wk_list_get(wk_checkpoint(chunk_loss, chunk, wk_keep(wk_ref(head)), wk_release), 0));
    }
    return wk_div(total, wk_sum(wk_ne(targets, wk_int(WK_NO_LABEL)), WK_ALL_DIMS, false));
}

static void *check_labels(const wk_tensor *labels, const wk_tensor *ids) {
    if (is_failure(labels)) return wk_ref(labels);
    if (wk_dim(labels) != 2 || wk_size(labels, 0) != wk_size(ids, 0) || wk_size(labels, 1) != wk_size(ids, 1))
        return fail(WK_ERROR_SHAPE, OP, "labels must have the shape of input_ids, %s, not %s",
                    dims_text(wk_shape_of(ids)).text, dims_text(wk_shape_of(labels)).text);
    if (!wk_dtype_is_float(wk_dtype_of(labels))) return NULL;
    return fail(WK_ERROR_DTYPE, OP, "ids and labels must be integers, not %s", wk_dtype_name(wk_dtype_of(labels)));
}

static wk_tensor *loss_of(const model_object *self, const wk_tensor *ids, const wk_tensor *labels) {
    void *failure = model_check_ids(self, ids, 0, OP);
    if (failure || (failure = check_labels(labels, ids))) return failure;
    /* Each position predicts the next label. Shifting the labels, not the hidden states, copies less. */
    wk_tensor *targets = wk_cast(wk_to_device(labels, self->device), WK_I64);
    targets = wk_flatten(wk_pad(targets, WK_DIMS(-1, 1), WK_PAD_CONSTANT, wk_int(WK_NO_LABEL)), 0, 1);
    wk_tensor *hidden = wk_flatten(model_hidden_states(self, ids), 0, 1);
    if (is_failure(hidden)) return hidden;

    wk_weights *head = wk_weights_sub(self->weights, MODEL_HEAD);
    if (wk_weights_has(head, "lora_A.weight")) return adapted_loss(self, head, hidden, targets);
    wk_tensor *weight = wk_weights_get_stored(head, "weight", WK_ALL_DIMS);
    return wk_linear_cross_entropy(wk_cast(hidden, loss_dtype(hidden)), weight, targets, NULL, NULL);
}

wk_tensor *wk_model_loss(const wk_model *model, const wk_tensor *input_ids, const wk_tensor *labels) {
    void *failure = model_check_language(model, OP);
    if (failure) return failure;
    wk_scope scope = wk_scope_begin();
    wk_set_promotion(WK_ALLOW);
    wk_set_broadcasting(WK_ALLOW);
    return wk_scope_return(scope, loss_of(handle_object(model), input_ids, labels ? labels : input_ids));
}
