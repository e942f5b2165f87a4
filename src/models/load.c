/* Loading a model from its folder or GGUF file: config.json, the weights, and generation_config.json. */
#include "base/failure.h"
#include "base/file.h"
#include "base/integers.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/options.h"
#include "io/gguf_folder.h"
#include "io/gguf_llama.h"
#include "models/embedder.h"
#include <string.h>

#define OP "model_load"

/* Settings of generation_config.json that wick lacks, each with the value at which it does nothing. */
static const struct {
    const char *key;
    double neutral;
} lacking[] = {{"num_beams", 1},      {"no_repeat_ngram_size", 0}, {"min_p", 0},           {"typical_p", 1},
               {"min_length", 0},     {"min_new_tokens", 0},       {"epsilon_cutoff", 0},  {"eta_cutoff", 0},
               {"stop_strings", NAN}, {"suppress_tokens", NAN},    {"bad_words_ids", NAN}, {"sequence_bias", NAN}};

static wk_error *read_generation_config(model_object *self, const wk_config *config) {
    model_read_eos_ids(self, config);
    if (wk_config_bool_or(config, "do_sample", false))
        self->sampling.temperature = wk_config_float_or(config, "temperature", 1);
    self->sampling.top_k = larger(wk_config_int_or(config, "top_k", 0), 0);
    self->sampling.top_p = wk_config_float_or(config, "top_p", 1);
    self->sampling.repetition_penalty = wk_config_float_or(config, "repetition_penalty", 1);
    for (size_t i = 0; i < COUNT_OF(lacking); i++) {
        const char *key = lacking[i].key;
        wk_config_kind kind = wk_config_kind_of(config, key);
        if (kind == WK_CONFIG_NUMBER ? wk_config_float(config, key) != lacking[i].neutral : kind != WK_CONFIG_ABSENT)
            log_warning("generation_config.json: %s is not supported, and is ignored", key);
    }
    return wk_config_check(config);
}

/* Unused weights mean that config.json describes less than the checkpoint holds, and the results will be wrong. */
static wk_error *warn_of_unused(const wk_weights *weights) {
    const char *name, *first = NULL;
    size_t count = 0;
    for (size_t i = 0; (name = wk_weights_name_at(weights, i)); i++) {
        wk_weight_info info = {.size = sizeof info};
        wk_error *error = wk_weights_info(weights, name, &info);
        if (error) return error;
        if (info.status != WK_WEIGHT_UNUSED) continue;
        if (!count++) first = name;
    }
    if (count) log_warning("the model that config.json describes leaves %zu weights unused, such as %s", count, first);
    return NULL;
}

/* The head keeps 8 bits, as in a file that wk_model_save writes. A model without one of its own uses the embedding. */
static void *quantize(wk_weights *weights, const wk_config *config, wk_dtype dtype) {
    static const char *const heads[] = {"lm_head.weight", LLAMA_HEAD, "model.embed_tokens.weight",
                                        "embed_tokens.weight", LLAMA_EMBEDDING};
    if (strcmp(wk_config_string_or(config, "model_type", ""), "gpt2") == 0)
        return fail(WK_ERROR_ARGUMENT, OP,
                    "gpt2 cannot be quantized: its matrices are stored transposed, across the blocks");
    wk_error *error = wk_weights_quantize(weights, "*", dtype);
    for (size_t i = 0; !error && i < COUNT_OF(heads); i++) {
        if (!wk_weights_has(weights, heads[i])) continue;
        wk_weight_info info = {.size = sizeof info};
        if ((error = wk_weights_info(weights, heads[i], &info))) break;
        if (dtype_is_block(info.dtype)) log_warning("the weights that are quantized in %s stay as they are", info.file);
        return wk_weights_quantize(weights, heads[i], WK_Q8_0);
    }
    return error;
}

static wk_config *open_generation_config(const char *folder) {
    if (is_gguf(folder)) return gguf_folder_config(folder, "generation_config.json");
    wk_text *path = wk_hub_file(folder, "generation_config.json", NULL);
    return !path || is_failure(path) ? (wk_config *)path : wk_config_open(wk_text_data(path));
}

/* Any other file only stands for its folder. A name on the hub may end like a file. */
static bool names_weights(const char *name) {
    static const char *const endings[] = {".safetensors", ".index.json", ".bin", ".pt", ".pth", ".ckpt", ".npz"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (path_ends_with(name, endings[i])) return file_exists(name);
    return false;
}

/* An encoder's inputs are prepared by files that wk_hub_resolve does not fetch. A model serves without them. */
static void *fetch_preparation(const char *name, const char *folder, wk_model_kind kind) {
    wk_text *path = kind == WK_MODEL_IMAGE_ENCODER ? wk_hub_file(name, "preprocessor_config.json", NULL)
                                                   : wk_hub_file(folder, "tokenizer.json", NULL);
    if (!path && kind == WK_MODEL_TEXT_ENCODER && !(path = wk_hub_file(name, "vocab.txt", NULL)) &&
        (path = wk_hub_file(name, "vocab.json", NULL)) && !is_failure(path))
        path = wk_hub_file(name, "merges.txt", NULL);
    if (wk_error_kind_of(path) == WK_ERROR_MEMORY) return path;
    if (wk_failed(path)) log_warning("%s", wk_error_reason(path));
    return NULL;
}

static void *load(const char *name, const wk_model_options *given) {
    wk_model_options options = WK_MODEL_DEFAULTS;
    void *failure = options_read(&options, sizeof options, given, OP);
    if (failure || is_failure(options.device)) return failure ? failure : (void *)options.device;
    wk_text *folder = wk_hub_resolve(name, NULL);
    if (is_failure(folder)) return folder;
    wk_config *config = wk_config_open(wk_text_data(folder));
    if (is_failure(config)) return config;
    wk_weights *weights =
        wk_weights_open(names_weights(name) ? name : wk_text_data(folder), options.dtype, options.device);
    if (options.audit && (failure = wk_weights_audit(weights))) return failure;
    if (options.quantize && (failure = quantize(weights, config, options.quantize))) return failure;
    wk_model *model = wk_model_new(config, weights);
    if (is_failure(model)) return model;

    model_object *self = handle_object(model);
    self->folder = parts_hold(&self->held, folder);
    if (self->held.failure) return self->held.failure;
    wk_model_kind kind = wk_model_kind_of(model);
    if (kind != WK_MODEL_LANGUAGE && (failure = fetch_preparation(name, wk_text_data(folder), kind))) return failure;
    if (kind == WK_MODEL_TEXT_ENCODER && (failure = embedder_load(self, name))) return failure;
    wk_config *generation = open_generation_config(wk_text_data(folder));
    wk_error *error = generation ? read_generation_config(self, generation) : NULL;
    if (!error && !options.audit) error = warn_of_unused(weights);
    return wk_failed(error) ? (void *)error : model;
}

void wk_model_options_init(wk_model_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_model_options, WK_MODEL_DEFAULTS);
}

wk_model *wk_model_load_with(const char *name, const wk_model_options *options) {
    if (!name) return fail(WK_ERROR_ARGUMENT, OP, "name is NULL");
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, load(name, options));
}

wk_model *wk_model_load(const char *name, wk_dtype dtype, const wk_device *where) {
    return wk_model_load_with(name, &(wk_model_options){sizeof(wk_model_options), where, dtype, WK_AUTO});
}
