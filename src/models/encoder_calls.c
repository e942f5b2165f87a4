/* Calling an encoder on tensors, and naming what it gives. */
#include "models/encoder_calls.h"
#include "base/failure.h"
#include "models/embedder.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

wk_model_kind wk_model_kind_of(const wk_model *model) {
    if (!handle_is(model, &model_class)) return WK_MODEL_NONE;
    const model_object *self = handle_object(model);
    return self->type->encoder ? self->type->encoder->kind : WK_MODEL_LANGUAGE;
}

static bool is_encoder(const wk_model *model) { return wk_model_kind_of(model) > WK_MODEL_LANGUAGE; }

void *encoder_check(const wk_model *model, bool of_text, const char *op) {
    void *failure = handle_check(model, &model_class, op, "model");
    if (failure) return failure;
    if (!is_encoder(model))
        return fail(WK_ERROR_ARGUMENT, op, "%s is a language model, which continues text, and not an encoder",
                    wk_model_type(model));
    if (!of_text || wk_model_kind_of(model) == WK_MODEL_TEXT_ENCODER) return NULL;
    return fail(WK_ERROR_ARGUMENT, op, "%s reads images, and not text", wk_model_type(model));
}

wk_dims wk_model_image_shape(const wk_model *model) { return is_encoder(model) ? facts_of(model)->image : WK_NO_DIMS; }

int64_t wk_model_label_count(const wk_model *model) { return is_encoder(model) ? facts_of(model)->labels : 0; }

static wk_text *label_of(const wk_model *model, int64_t index) {
    static const char op[] = "model_label";
    void *failure = encoder_check(model, false, op);
    if (failure) return failure;
    if (index < 0 || index >= facts_of(model)->labels)
        return fail(WK_ERROR_INDEX, op, "there is no label %" PRId64 " among %" PRId64, index, facts_of(model)->labels);
    const wk_config *table = wk_config_sub(((const model_object *)handle_object(model))->config, "id2label");
    if (is_failure(table)) return (wk_text *)table;
    char key[32];
    snprintf(key, sizeof key, "%" PRId64, index);
    buffer name = {0};
    if (wk_config_kind_of(table, key) == WK_CONFIG_STRING) buffer_append_text(&name, wk_config_string(table, key));
    else buffer_format(&name, "LABEL_%s", key);
    return buffer_to_text(&name);
}

wk_text *wk_model_label(const wk_model *model, int64_t index) {
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, label_of(model, index));
}

/* ---- The inputs ---- */

static void *check_like_ids(const wk_tensor *t, const char *name, const wk_tensor *ids, const char *op) {
    if (!t || is_failure(t)) return (void *)t;
    if (wk_dim(t) == 2 && wk_size(t, 0) == wk_size(ids, 0) && wk_size(t, 1) == wk_size(ids, 1)) return NULL;
    return fail(WK_ERROR_SHAPE, op, "%s must have the shape of the ids, %s, not %s", name,
                dims_text(wk_shape_of(ids)).text, dims_text(wk_shape_of(t)).text);
}

static void *take_ids(const model_object *self, encoder_pass *call, const char *op) {
    const wk_tensor *ids = call->input;
    if (wk_dim(ids) != 2 || wk_size(ids, 1) == 0)
        return fail(WK_ERROR_SHAPE, op, "%s takes ids (batch, seq) with at least one position, not %s",
                    self->type->model_type, dims_text(wk_shape_of(ids)).text);
    if (wk_size(ids, 1) > self->sizes.context)
        return fail(WK_ERROR_LIMIT, op, "%" PRId64 " positions are more than the model's context of %" PRId64,
                    wk_size(ids, 1), self->sizes.context);
    void *failure = check_like_ids(call->mask, "attention_mask", ids, op);
    if (failure || (failure = check_like_ids(call->types, "token_type_ids", ids, op))) return failure;
    call->input = wk_to_device(ids, self->device);
    if (call->mask) call->mask = wk_cast(wk_to_device(call->mask, self->device), WK_BOOL);
    if (call->types) call->types = wk_to_device(call->types, self->device);
    return NULL;
}

static void *take_pixels(const model_object *self, encoder_pass *call, const char *op) {
    const int64_t *wanted = ((const encoder_facts *)self->network)->image.at;
    const char *type = self->type->model_type;
    if (call->mask || call->types)
        return fail(WK_ERROR_ARGUMENT, op, "%s reads images, and takes no attention_mask or token_type_ids", type);
    bool fits = wk_dim(call->input) == 4;
    for (int i = 0; i < 3; i++) fits &= wanted[i] < 0 || wanted[i] == wk_size(call->input, i + 1);
    if (!fits && wanted[1] < 0)
        return fail(WK_ERROR_SHAPE, op, "%s takes pixel values (batch, %" PRId64 ", height, width), not %s", type,
                    wanted[0], dims_text(wk_shape_of(call->input)).text);
    if (!fits)
        return fail(WK_ERROR_SHAPE, op, "%s takes pixel values (batch, %" PRId64 ", %" PRId64 ", %" PRId64 "), not %s",
                    type, wanted[0], wanted[1], wanted[2], dims_text(wk_shape_of(call->input)).text);
    if (!wk_dtype_is_float(wk_dtype_of(call->input)))
        return fail(WK_ERROR_DTYPE, op, "pixel values are floats, as the model's preprocessing gives them, not %s",
                    wk_dtype_name(wk_dtype_of(call->input)));
    call->input = wk_cast(wk_to_device(call->input, self->device), wk_weights_dtype(self->weights));
    return NULL;
}

/* ---- The calls ---- */

typedef enum { WANTS_HIDDEN_STATES, WANTS_LOGITS, WANTS_EMBEDDINGS } wanted_result;

static wk_tensor *compute(const wk_model *model, encoder_pass call, wanted_result wanted, const char *op) {
    void *failure = encoder_check(model, wanted == WANTS_EMBEDDINGS, op);
    if (failure) return failure;
    const model_object *self = handle_object(model);
    const encoder_facts *facts = facts_of(model);
    if (wanted == WANTS_LOGITS && !facts->head)
        return fail(WK_ERROR_ARGUMENT, op, "this %s has no head, so it gives no logits", self->type->model_type);
    if (wanted == WANTS_EMBEDDINGS && is_failure(self->embedder)) return self->embedder;
    if (!call.input) return fail(WK_ERROR_ARGUMENT, op, "input is NULL");
    if (is_failure(call.input)) return (wk_tensor *)call.input;
    bool of_text = self->type->encoder->kind == WK_MODEL_TEXT_ENCODER;
    if ((failure = (of_text ? take_ids : take_pixels)(self, &call, op))) return failure;
    call.training = wk_weights_is_training(self->weights);
    call.first_only = wanted == WANTS_LOGITS && facts->head_kind == HEAD_WHOLE;

    wk_scope scope = wk_scope_begin();
    wk_tensor *hidden = wk_scope_return(scope, self->type->encoder->hidden_states(self->network, &call));
    if (wanted != WANTS_EMBEDDINGS) return wanted == WANTS_LOGITS ? wk_forward(facts->head, hidden) : hidden;
    return embedder_apply(self->embedder ? handle_object(self->embedder) : NULL, hidden, call.mask);
}

static wk_tensor *run(const wk_model *model, encoder_pass call, wanted_result wanted, const char *op) {
    wk_scope scope = wk_scope_begin();
    wk_set_promotion(WK_ALLOW);
    wk_set_broadcasting(WK_ALLOW);
    return wk_scope_return(scope, compute(model, call, wanted, op));
}

wk_tensor *wk_model_hidden_states(const wk_model *model, const wk_tensor *input, const wk_tensor *attention_mask,
                                  const wk_tensor *token_type_ids) {
    return run(model, (encoder_pass){input, attention_mask, token_type_ids}, WANTS_HIDDEN_STATES,
               "model_hidden_states");
}

wk_tensor *wk_model_logits(const wk_model *model, const wk_tensor *input, const wk_tensor *attention_mask,
                           const wk_tensor *token_type_ids) {
    return run(model, (encoder_pass){input, attention_mask, token_type_ids}, WANTS_LOGITS, "model_logits");
}

wk_tensor *wk_model_embeddings(const wk_model *model, const wk_tensor *input, const wk_tensor *attention_mask,
                               const wk_tensor *token_type_ids) {
    return run(model, (encoder_pass){input, attention_mask, token_type_ids}, WANTS_EMBEDDINGS, "model_embeddings");
}

static bool has_problem(const wk_model *model, const char *type) {
    const wk_config *config = ((const model_object *)handle_object(model))->config;
    return wk_config_kind_of(config, "problem_type") == WK_CONFIG_STRING &&
           strcmp(wk_config_string(config, "problem_type"), type) == 0;
}

wk_tensor *wk_model_scores(const wk_model *model, const wk_tensor *logits) {
    void *failure = encoder_check(model, false, "model_scores");
    if (failure) return failure;
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = wk_cast(logits, wk_dtype_of(logits) == WK_F64 ? WK_F64 : WK_F32);
    if (has_problem(model, "regression")) return wk_scope_return(scope, x);
    bool apart = facts_of(model)->labels == 1 || has_problem(model, "multi_label_classification");
    return wk_scope_return(scope, apart ? wk_sigmoid(x) : wk_softmax(x, -1));
}
