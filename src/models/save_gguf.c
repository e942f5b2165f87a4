/* Saving a model as one GGUF file that llama.cpp loads. */
#include "base/memory.h"
#include "io/gguf_llama.h"
#include "models/writing.h"
#include "text/gguf_export.h"
#include <string.h>

/* ---- Keys ---- */

static void put_sizes(gguf_builder *out, const model_sizes *sizes, const llama_settings *settings) {
    gguf_put_u32(out, "llama.vocab_size", sizes->vocabulary);
    gguf_put_u32(out, "llama.context_length", sizes->context);
    gguf_put_u32(out, "llama.block_count", sizes->layers);
    gguf_put_u32(out, "llama.embedding_length", settings->hidden);
    gguf_put_u32(out, "llama.feed_forward_length", settings->inner);
    gguf_put_u32(out, "llama.attention.head_count", settings->heads);
    gguf_put_u32(out, "llama.attention.head_count_kv", settings->key_heads);
    gguf_put_u32(out, "llama.attention.key_length", settings->head_width);
    gguf_put_u32(out, "llama.attention.value_length", settings->head_width);
    gguf_put_f32(out, "llama.attention.layer_norm_rms_epsilon", settings->eps);
    gguf_put_u32(out, "llama.rope.dimension_count", settings->head_width);
    gguf_put_f32(out, "llama.rope.freq_base", settings->theta);
}

static void put_sampling(gguf_builder *out, sampling settings) {
    if (settings.repetition_penalty != 1)
        gguf_put_f32(out, "general.sampling.penalty_repeat", settings.repetition_penalty);
    if (!(settings.temperature > 0)) return;
    gguf_put_f32(out, "general.sampling.temp", settings.temperature);
    gguf_put_i32(out, "general.sampling.top_k", settings.top_k < INT32_MAX ? settings.top_k : 0);
    gguf_put_f32(out, "general.sampling.top_p", settings.top_p);
}

/* The last tensor is a matrix of a layer, or the bias after one. */
static wk_dtype usual_dtype(const write_request *request) {
    const tensor_to_write *last = &request->tensors[request->count - 1];
    return written_dtype(path_ends_with(last->name, ".bias") ? last - 1 : last);
}

static void *write_with_keys(const model_object *self, const write_request *request, const llama_settings *settings) {
    gguf_builder keys = {0};
    gguf_put_text(&keys, "general.architecture", "llama");
    gguf_put_file_type(&keys, usual_dtype(request));
    put_sampling(&keys, self->sampling);
    put_sizes(&keys, &self->sizes, settings);
    bool has_bos = wk_config_kind_of(self->config, "bos_token_id") == WK_CONFIG_NUMBER;
    token_facts facts = {self->sizes.vocabulary, has_bos ? wk_config_int(self->config, "bos_token_id") : -1,
                         self->eos_ids, self->eos_count};
    void *failure = wk_config_check(self->config);
    if (!failure) failure = gguf_put_tokenizer(&keys, wk_text_data(self->folder), &facts, request->op);
    if (failure) buffer_free(&keys.bytes);
    return failure ? failure : gguf_write_with(request, &keys);
}

/* ---- Tensors ---- */

/* The weight that the model uses under transformers' name, or under that without "model."; or else NULL. */
static void *find_used(const weights_view *weights, const char *name, const weight **found) {
    const char *spellings[] = {name, strchr(name, '.') + 1};
    *found = NULL;
    for (size_t i = 0; i < COUNT_OF(spellings) && !*found; i++) {
        weight *entry;
        void *failure = weights_look_up(weights, spellings[i], false, &entry);
        if (failure) return failure;
        entry = weight_server(entry);
        if (weight_is_there(entry) && entry->status == WK_WEIGHT_USED) *found = entry;
    }
    return NULL;
}

static void *gather(const weights_view *weights, model_request *request, const llama_name *names, int64_t count,
                    int64_t head_width) {
    const weight *embedding = NULL, *found;
    for (const llama_name *name = names; name < names + count; name++) {
        void *failure = find_used(weights, name->transformers, &found);
        if (failure) return failure;
        if (!found || found == embedding) continue; /* llama.cpp ties a head that is absent */
        if (name == names) embedding = found;
        tensor_to_write item = weight_to_write(found, name->gguf, request->as_stored);
        if (name->is_rotated && !found->interleaved) item.reorder = rows_interleaved;
        item.head_width = head_width;
        request->file.tensors[request->file.count++] = item;
    }
    return NULL;
}

/* A model that came from GGUF keeps all the keys that it had. */
static void *write_all(const model_object *self, const weights_view *weights, model_request *request,
                       const llama_settings *settings) {
    int64_t count = llama_name_count(self->sizes.layers);
    llama_name *names = memory_zeroed((size_t)count, sizeof *names);
    write_request *file = &request->file;
    file->tensors = memory_zeroed((size_t)count, sizeof *file->tensors);
    for (int64_t i = 0; names && i < count; i++) names[i] = llama_name_at(i);
    void *failure =
        names && file->tensors ? gather(weights, request, names, count, settings->head_width) : fail_out_of_memory();
    if (!failure && !(failure = choose_dtypes(file))) {
        llama_choose_dtypes(file);
        file->origin = weights_origin(weights->store);
        failure = gguf_is_llama(file->origin) ? gguf_write(file) : write_with_keys(self, file, settings);
    }
    memory_free(names);
    memory_free(file->tensors);
    return failure;
}

void *model_write_gguf(const model_object *self, model_request request) {
    const char *path = request.file.path, *op = request.file.op;
    if (!self->type->describe)
        return fail(WK_ERROR_FORMAT, op,
                    "cannot write %s: the model_type is %s, and wick writes only llama as a GGUF model", path,
                    self->type->model_type);
    llama_settings settings = self->type->describe(self->network);
    if (!settings.is_silu)
        return fail(WK_ERROR_FORMAT, op, "cannot write %s: hidden_act is %s, and a Llama in GGUF always has silu", path,
                    wk_config_string(self->config, "hidden_act"));
    weights_call call;
    void *failure = weights_enter(&call, self->weights);
    return weights_leave(&call, call.store ? write_all(self, call.view, &request, &settings) : failure);
}
