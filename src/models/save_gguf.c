/* Saving a model as one GGUF file that llama.cpp loads. */
#include "base/memory.h"
#include "io/gguf_llama.h"
#include "models/decoder.h"
#include "models/writing.h"
#include "text/gguf_export.h"
#include <string.h>

/* ---- Keys ---- */

#define KEY(ending) llama_key(family, ending).text

static void put_sizes(gguf_builder *out, const llama_family *family, const decoder_settings *settings) {
    gguf_put_u32(out, KEY("vocab_size"), settings->sizes.vocabulary);
    gguf_put_u32(out, KEY("context_length"), settings->sizes.context);
    gguf_put_u32(out, KEY("block_count"), settings->sizes.layers);
    gguf_put_u32(out, KEY("embedding_length"), settings->hidden);
    gguf_put_u32(out, KEY("feed_forward_length"), settings->inner);
    gguf_put_u32(out, KEY("attention.head_count"), settings->heads);
    gguf_put_u32(out, KEY("attention.head_count_kv"), settings->key_heads);
    gguf_put_u32(out, KEY("attention.key_length"), settings->head_width);
    gguf_put_u32(out, KEY("attention.value_length"), settings->head_width);
    gguf_put_f32(out, KEY("attention.layer_norm_rms_epsilon"), settings->eps);
    gguf_put_u32(out, KEY("rope.dimension_count"), settings->head_width);
}

/* Llama 3's scaling is a tensor, and has no keys. */
static void put_rotation(gguf_builder *out, const llama_family *family, const rotary_settings *rotary) {
    gguf_put_f32(out, KEY("rope.freq_base"), rotary->theta);
    if (rotary->kind != ROTARY_LINEAR && rotary->kind != ROTARY_YARN) return;
    gguf_put_text(out, KEY("rope.scaling.type"), rotary->kind == ROTARY_YARN ? "yarn" : "linear");
    gguf_put_f32(out, KEY("rope.scaling.factor"), rotary->factor);
    if (rotary->kind == ROTARY_YARN)
        gguf_put_u32(out, KEY("rope.scaling.original_context_length"), rotary->original_context);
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

static void *write_with_keys(const model_object *self, const write_request *request, const decoder_settings *settings) {
    gguf_builder keys = {0};
    const llama_family *family = llama_family_named(settings->gguf_family);
    gguf_put_text(&keys, "general.architecture", family->name);
    gguf_put_file_type(&keys, usual_dtype(request));
    put_sampling(&keys, self->sampling);
    put_sizes(&keys, family, settings);
    put_rotation(&keys, family, &settings->rotary);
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
                    const decoder_settings *settings) {
    if (settings->rotary.kind == ROTARY_LLAMA3) {
        wk_tensor *divisors = wk_cast(rotary_divisors(&settings->rotary, settings->head_width), WK_F32);
        if (is_failure(divisors)) return divisors;
        request->file.tensors[request->file.count++] = (tensor_to_write){LLAMA_DIVISORS, handle_object(divisors)};
    }
    bool interleaves = llama_family_named(settings->gguf_family)->interleaves;
    const weight *embedding = NULL, *found;
    for (const llama_name *name = names; name < names + count; name++) {
        void *failure = find_used(weights, name->transformers, &found);
        if (failure) return failure;
        if (!found || found == embedding) continue; /* llama.cpp ties a head that is absent */
        if (name == names) embedding = found;
        tensor_to_write item = weight_to_write(found, name->gguf, request->as_stored);
        if (interleaves && name->is_rotated && !found->interleaved) item.reorder = rows_interleaved;
        item.head_width = settings->head_width;
        request->file.tensors[request->file.count++] = item;
    }
    return NULL;
}

/* A model that came from GGUF keeps all the keys that it had. */
static void *write_all(const model_object *self, const weights_view *weights, model_request *request,
                       const decoder_settings *settings) {
    int64_t count = llama_name_count(self->sizes.layers);
    llama_name *names = memory_zeroed((size_t)count, sizeof *names);
    write_request *file = &request->file;
    file->tensors = memory_zeroed((size_t)count + 1, sizeof *file->tensors);
    for (int64_t i = 0; names && i < count; i++) names[i] = llama_name_at(i);
    void *failure = names && file->tensors ? gather(weights, request, names, count, settings) : fail_out_of_memory();
    if (!failure && !(failure = choose_dtypes(file))) {
        llama_choose_dtypes(file);
        file->origin = weights_origin(weights->store);
        failure = llama_family_of(file->origin) ? gguf_write(file) : write_with_keys(self, file, settings);
    }
    memory_free(names);
    memory_free(file->tensors);
    return failure;
}

/* ---- The whole ---- */

/* NULL, or the setting that llama.cpp would refuse or, worse, ignore. */
static const char *obstacle(const decoder_settings *s) {
    const llama_family *family = llama_family_named(s->gguf_family);
    for (int64_t i = 0; i < s->sizes.layers; i++)
        if (s->slides[i]) return "a sliding_window shorter than its max_position_embeddings";
    if (s->output_bias && !(family->parts & PART_OTHER_BIASES)) return "attention_bias";
    if (strcmp(family->name, "qwen2") == 0 && s->heads * s->head_width != s->hidden)
        return "a head_dim other than hidden_size / num_attention_heads";
    if (s->rotary.kind == ROTARY_LLAMA3 && !(family->parts & PART_DIVISORS)) return "the rope_type llama3";
    if (s->rotary.factor < 1) return "a rotary scaling with a factor below 1";
    if (s->rotary.kind == ROTARY_YARN && !rotary_is_usual_yarn(&s->rotary))
        return "a YaRN with its own beta_fast, beta_slow, truncate or attention_factor";
    return NULL;
}

void *model_write_gguf(const model_object *self, model_request request) {
    const char *path = request.file.path, *op = request.file.op;
    if (self->type->build != decoder_build)
        return fail(WK_ERROR_FORMAT, op,
                    "cannot write %s: the model_type is %s, and wick writes only llama, mistral, qwen2 and qwen3 as a "
                    "GGUF model",
                    path, self->type->model_type);
    const decoder_settings *settings = self->network;
    if (settings->activation != WK_ACTIVATION_SILU)
        return fail(WK_ERROR_FORMAT, op, "cannot write %s: hidden_act is %s, and a %s in GGUF always has silu", path,
                    wk_config_string(self->config, "hidden_act"), settings->gguf_family);
    const char *setting = obstacle(settings);
    if (setting)
        return fail(WK_ERROR_FORMAT, op, "cannot write %s: the model has %s, which a %s in GGUF cannot have", path,
                    setting, settings->gguf_family);
    weights_call call;
    void *failure = weights_enter(&call, self->weights);
    return weights_leave(&call, call.store ? write_all(self, call.view, &request, settings) : failure);
}
