/* Finding a model's architecture, building it, and calling it. */
#include "models/model.h"
#include "base/failure.h"
#include "base/integers.h"
#include "base/memory.h"
#include "models/settings.h"
#include "nn/adapter.h"
#include <inttypes.h>
#include <string.h>

static const architecture *const architectures[] = {
    &llama_architecture,      &mistral_architecture, &qwen2_architecture,   &qwen3_architecture,
    &gpt2_architecture,       &bert_architecture,    &roberta_architecture, &xlm_roberta_architecture,
    &distilbert_architecture, &resnet_architecture,  &vit_architecture};

static void destroy_model(void *model) {
    model_object *self = model;
    parts_free(&self->held);
    wk_release(self->embedder);
    memory_free(self->network);
}

const object_class model_class = {"model", sizeof(model_object), destroy_model};

static const architecture *find_architecture(const wk_config *config) {
    const char *names[COUNT_OF(architectures)];
    for (size_t i = 0; i < COUNT_OF(names); i++) names[i] = architectures[i]->model_type;
    const architecture *type = architectures[wk_config_choice(config, "model_type", names, COUNT_OF(names), NULL)];

    /* A classifier has the same model_type, but its embedding was never trained to serve as a head. */
    size_t count = 0;
    while (count < COUNT_OF(type->classes) && type->classes[count]) count++;
    if (count && wk_config_count(config, "architectures"))
        wk_config_choice(wk_config_at(config, "architectures", 0), NULL, type->classes, count, NULL);
    return type;
}

void model_read_eos_ids(model_object *self, const wk_config *config) {
    self->eos_count +=
        wk_config_ints(config, "eos_token_id", self->eos_ids + self->eos_count, MOST_EOS_IDS - self->eos_count);
}

/* Reads the settings and makes room for the blocks. Returns NULL or a failure. */
static void *configure(model_object *self, const wk_config *config) {
    const architecture *type = self->type = find_architecture(config);
    if (!(self->network = memory_zeroed(1, type->size))) return fail_out_of_memory();
    self->sizes = type->configure(self->network, config);
    self->longest_text = self->sizes.context;
    if (!type->encoder) refuse_unsupported_settings(config, self->sizes.context);
    model_read_eos_ids(self, config);

    void *whole = memory_zeroed(1, type->size + (size_t)self->sizes.layers * type->block_size);
    if (!whole) return fail_out_of_memory();
    memcpy(whole, self->network, type->size);
    memory_free(self->network);
    self->network = whole;
    return NULL;
}

static void *check_weights(const wk_weights *weights) {
    if (!weights) return fail(WK_ERROR_ARGUMENT, "model_new", "weights is NULL");
    if (is_failure(weights)) return (void *)weights;
    wk_dtype dtype = wk_weights_dtype(weights);
    if (dtype == WK_F16 || dtype == WK_BF16 || dtype == WK_F32 || dtype == WK_F64) return NULL;
    return fail(WK_ERROR_DTYPE, "model_new", "a model computes in f16, bf16, f32 or f64, not in %s",
                wk_dtype_name(dtype));
}

/* What PEFT's files need to know of the linear layers: which is the head, and what transformers calls the others. */
static void describe_adapters(const model_object *self) {
    const char *body = self->type->body;
    size_t cursor = 0, length = strlen(body);
    for (adapter *each; (each = adapter_next(self->weights, &cursor));) {
        const char *name = adapter_name(each, self->weights);
        each->is_head = strcmp(name, MODEL_HEAD) == 0;
        if (!each->is_head && !(strncmp(name, body, length) == 0 && name[length] == '.')) each->lost_prefix = body;
    }
}

static void *make_model(const wk_config *config, wk_weights *weights) {
    if (!config) return fail(WK_ERROR_ARGUMENT, "model_new", "config is NULL");
    if (is_failure(config)) return (void *)config;
    void *failure = check_weights(weights);
    if (failure) return failure;
    wk_model *model = handle_new(object_new(&model_class));
    if (is_failure(model)) return model;
    model_object *self = handle_object(model);
    self->sampling = GREEDY;
    failure = configure(self, config);
    wk_error *refusal = wk_config_check(config);
    if (wk_failed(refusal)) return refusal;
    if (failure) return failure;

    self->config = parts_hold(&self->held, wk_ref(config));
    self->weights = parts_hold(&self->held, wk_ref(weights));
    self->device = parts_hold(&self->held, wk_weights_device(weights));
    self->type->build(self->network, weights, &self->held);
    if (wk_failed(self->held.failure)) return self->held.failure;
    if (!self->type->encoder) describe_adapters(self);
    return model;
}

wk_model *wk_model_new(const wk_config *config, wk_weights *weights) {
    wk_scope scope = wk_scope_begin();
    wk_set_promotion(WK_ALLOW);
    wk_set_broadcasting(WK_ALLOW);
    return wk_scope_return(scope, make_model(config, weights));
}

static const model_object *model_or_null(const wk_model *model) {
    return handle_is(model, &model_class) ? handle_object(model) : NULL;
}

const char *wk_model_path(const wk_model *model) {
    const model_object *self = model_or_null(model);
    return self ? wk_text_data(self->folder) : "";
}

const char *wk_model_type(const wk_model *model) {
    const model_object *self = model_or_null(model);
    return self ? self->type->model_type : "";
}

int64_t wk_model_vocab_size(const wk_model *model) {
    const model_object *self = model_or_null(model);
    return self ? self->sizes.vocabulary : 0;
}

int64_t wk_model_context_length(const wk_model *model) {
    const model_object *self = model_or_null(model);
    return self ? self->sizes.context : 0;
}

wk_weights *wk_model_weights(const wk_model *model) {
    const model_object *self = model_or_null(model);
    return self ? wk_ref(self->weights) : handle_check(model, &model_class, "model_weights", "model");
}

static wk_tensor *run_pass(const model_object *self, const wk_tensor *ids, const pass *call) {
    wk_scope scope = wk_scope_begin();
    wk_set_promotion(WK_ALLOW);
    wk_set_broadcasting(WK_ALLOW);
    if (call->cache || call->caches) wk_set_grad_enabled(false);
    return wk_scope_return(scope, self->type->forward(self->network, wk_to_device(ids, self->device), call));
}

wk_tensor *model_run(const model_object *self, const wk_tensor *ids, wk_cache *cache, int64_t keep) {
    pass call = {cache, wk_cache_length(cache), keep, !cache && wk_weights_is_training(self->weights)};
    wk_tensor *logits = run_pass(self, ids, &call);
    /* The layers before the failure have already added to the cache. */
    if (cache && is_failure(logits)) wk_release(wk_cache_truncate(cache, call.start));
    return logits;
}

wk_tensor *model_run_together(const model_object *self, const int64_t *ids, wk_cache *const *caches, int64_t count) {
    int64_t starts[MOST_TOGETHER];
    for (int64_t i = 0; i < count; i++) starts[i] = wk_cache_length(caches[i]);
    pass call = {.keep = count, .caches = caches, .starts = starts};
    wk_tensor *logits = run_pass(self, wk_from_data(ids, WK_DIMS(1, count), WK_I64, NULL), &call);
    for (int64_t i = 0; is_failure(logits) && i < count; i++) wk_release(wk_cache_truncate(caches[i], starts[i]));
    return logits;
}

wk_tensor *model_hidden_states(const model_object *self, const wk_tensor *ids) {
    pass call = {.keep = wk_size(ids, 1), .training = wk_weights_is_training(self->weights), .skips_head = true};
    return run_pass(self, ids, &call);
}

void *model_check_language(const wk_model *model, const char *op) {
    void *failure = handle_check(model, &model_class, op, "model");
    if (failure || wk_model_kind_of(model) == WK_MODEL_LANGUAGE) return failure;
    return fail(WK_ERROR_ARGUMENT, op, "%s is an encoder, which embeds or classifies, and cannot continue a text",
                wk_model_type(model));
}

void *model_check_ids(const model_object *self, const wk_tensor *ids, int64_t cached, const char *op) {
    if (!ids) return fail(WK_ERROR_ARGUMENT, op, "input_ids is NULL");
    if (is_failure(ids)) return wk_ref(ids);
    int64_t count = wk_size(ids, 1);
    if (wk_dim(ids) != 2 || count == 0)
        return fail(WK_ERROR_SHAPE, op, "input_ids must be (batch, seq) with at least one position, not %s",
                    dims_text(wk_shape_of(ids)).text);
    if (count <= self->sizes.context - cached) return NULL;
    return fail(WK_ERROR_LIMIT, op,
                "%" PRId64 " cached and %" PRId64 " new positions are more than the model's context of %" PRId64,
                cached, count, self->sizes.context);
}

wk_tensor *wk_model_forward(const wk_model *model, const wk_tensor *input_ids, wk_cache *cache,
                            int64_t logits_to_keep) {
    static const char op[] = "model_forward";
    void *failure = model_check_language(model, op);
    if (failure) return failure;
    const model_object *self = handle_object(model);
    if ((failure = model_check_ids(self, input_ids, wk_cache_length(cache), op))) return failure;
    if (is_failure(cache)) return (wk_tensor *)wk_ref(cache);
    if (logits_to_keep < 0) return fail(WK_ERROR_ARGUMENT, op, "logits_to_keep is negative: %" PRId64, logits_to_keep);
    int64_t count = wk_size(input_ids, 1);
    return model_run(self, input_ids, cache, logits_to_keep ? smaller(logits_to_keep, count) : count);
}
