/* Reading and copying the files that sentence-transformers keeps beside a model. */
#include "base/file.h"
#include "base/integers.h"
#include "base/memory.h"
#include "io/checkpoint.h"
#include "models/embedder.h"
#include "models/encoder.h"
#include <string.h>

#define MODULES "modules.json"

static void destroy_embedder(void *self) { parts_free(&((embedder *)self)->held); }

static const object_class embedder_class = {"embedder", sizeof(embedder), destroy_embedder};

/* A file in a module's folder, or at the top if that is "". NULL if there is none. */
static wk_text *find_file(const char *model, const char *module, const char *file) {
    char *path = *module ? path_join(module, file) : path_format("%s", file);
    wk_text *found = path ? wk_hub_file(model, path, NULL) : fail_out_of_memory();
    memory_free(path);
    return found;
}

/* A file that is absent has no settings. */
static wk_config *open_optional(const char *model, const char *module, const char *file) {
    wk_text *path = find_file(model, module, file);
    return !path ? wk_config_parse("{}", 2) : is_failure(path) ? (wk_config *)path : wk_config_open(wk_text_data(path));
}

static wk_config *open_required(const char *model, const char *module) {
    wk_text *path = find_file(model, module, "config.json");
    if (!path)
        return fail(WK_ERROR_FORMAT, "embed", MODULES " of %s lists %s, which has no config.json", model, module);
    return is_failure(path) ? (wk_config *)path : wk_config_open(wk_text_data(path));
}

static void setting_is(const wk_config *config, const char *key, const char *only) {
    wk_config_choice(config, key, &only, 1, only);
}

/* ---- The modules ---- */

static wk_error *read_transformer(model_object *model, const char *name, bool tokenizer_lowers) {
    wk_config *config = open_optional(name, "", "sentence_bert_config.json");
    int64_t length = setting_size(config, "max_seq_length", model->longest_text, INT64_MAX);
    setting_is(config, "transformer_task", "feature-extraction");
    setting_is(config, "module_output_name", "token_embeddings");
    if (wk_config_bool_or(config, "do_lower_case", false) && !tokenizer_lowers)
        wk_config_refuse(config, "do_lower_case", "only the tokenizer can change the case, and this one does not");
    if (wk_config_count(config, "processing_kwargs"))
        wk_config_refuse(config, "processing_kwargs", "none is supported");
    wk_error *error = wk_config_check(config);
    if (!error) model->longest_text = smaller(length, model->sizes.context);
    return error;
}

static wk_error *read_pooling(embedder *self, const wk_config *config) {
    static const char *const names[POOLING_MODES] = {"cls",          "max",      "mean", "mean_sqrt_len_tokens",
                                                     "weightedmean", "lasttoken"};
    static const char *const switches[POOLING_MODES] = {
        "pooling_mode_cls_token",           "pooling_mode_max_tokens",
        "pooling_mode_mean_tokens",         "pooling_mode_mean_sqrt_len_tokens",
        "pooling_mode_weightedmean_tokens", "pooling_mode_lasttoken"};
    static const char key[] = "pooling_mode";
    bool is_list = wk_config_kind_of(config, key) == WK_CONFIG_LIST;
    size_t count = is_list ? wk_config_count(config, key) : wk_config_has(config, key);
    if (count > POOLING_MODES) wk_config_refuse(config, key, "it lists more modes than there are");
    for (size_t i = 0; i < POOLING_MODES; i++) {
        if (i < count) {
            const wk_config *item = is_list ? wk_config_at(config, key, i) : wk_config_sub(config, key);
            self->modes[self->mode_count++] = (pooling)wk_config_choice(item, NULL, names, POOLING_MODES, NULL);
        } else if (!count && wk_config_bool_or(config, switches[i], false)) {
            self->modes[self->mode_count++] = (pooling)i;
        }
    }
    if (!self->mode_count) self->modes[self->mode_count++] = POOL_MEAN;
    self->dimension *= (int64_t)self->mode_count;
    self->pools_prompt = wk_config_bool_or(config, "include_prompt", true);
    return wk_config_check(config);
}

static void require_sentence_input(const wk_config *config) {
    setting_is(config, "module_input_name", "sentence_embedding");
    setting_is(config, "module_output_name", "sentence_embedding");
}

static wk_tensor *unchanged(const wk_tensor *x) { return wk_ref(x); }

static wk_tensor *exact_gelu(const wk_tensor *x) { return wk_gelu(x, WK_GELU_NONE); }

static wk_tensor *unit_length(const wk_tensor *x) { return wk_normalize(x, 2, WK_DIMS(-1), 1e-12); }

static wk_layer *dense_layer(embedder *self, const model_object *model, const char *name, const char *module) {
    static const char *const names[] = {"torch.nn.modules.activation.Tanh", "torch.nn.modules.linear.Identity",
                                        "torch.nn.modules.activation.ReLU", "torch.nn.modules.activation.GELU",
                                        "torch.nn.modules.activation.SiLU", "torch.nn.modules.activation.Sigmoid"};
    static const wk_activation functions[COUNT_OF(names)] = {wk_tanh,    unchanged, wk_relu,
                                                             exact_gelu, wk_silu,   wk_sigmoid};
    wk_config *config = open_required(name, module);
    size_t activation = wk_config_choice(config, "activation_function", names, COUNT_OF(names), names[0]);
    int64_t in = self->dimension;
    if (wk_config_int(config, "in_features") != in)
        wk_config_refuse(config, "in_features", "the module before it gives another number");
    self->dimension = setting_size(config, "out_features", 0, LARGEST_WIDTH);
    bool bias = wk_config_bool_or(config, "bias", true);
    setting_fixed(config, "use_residual", false);
    require_sentence_input(config);
    wk_error *error = wk_config_check(config);
    if (wk_failed(error)) return (wk_layer *)error;

    wk_text *path = find_file(name, module, CHECKPOINT_FILE);
    if (!path && !(path = find_file(name, module, TORCH_FILE)))
        return fail(WK_ERROR_FORMAT, "embed", "%s of %s has neither " CHECKPOINT_FILE " nor " TORCH_FILE, module, name);
    if (is_failure(path)) return (wk_layer *)path;
    wk_dtype dtype = wk_promote_types(wk_weights_dtype(model->weights), WK_F32);
    wk_weights *weights = wk_weights_open(wk_text_data(path), dtype, model->device);
    return WK_SEQUENTIAL(weights, wk_nn_linear(wk_weights_sub(weights, "linear"), in, self->dimension, bias),
                         wk_nn_activation(functions[activation]));
}

/* Few folders have a file for it, so the hub is not asked. */
static wk_layer *normalize_layer(const model_object *model, const char *module) {
    wk_config *config = *module ? open_optional(wk_text_data(model->folder), module, "config.json") : NULL;
    if (config) require_sentence_input(config);
    wk_error *error = config ? wk_config_check(config) : NULL;
    return wk_failed(error) ? (wk_layer *)error : wk_nn_activation(unit_length);
}

/* The classes have moved between the versions of the package, but kept their names. */
static bool is_class(const char *type, const char *class_name) {
    static const char package[] = "sentence_transformers.";
    return strncmp(type, package, sizeof package - 1) == 0 && strcmp(strrchr(type, '.') + 1, class_name) == 0;
}

/* The module's folder; "" for the model's own, and for one that is refused. */
static const char *module_path(const wk_config *module) {
    const char *path = wk_config_string(module, "path");
    if (!*path || path_stays_inside(path, strlen(path))) return path;
    wk_config_refuse(module, "path", "it must lie inside the model's folder");
    return "";
}

/* Those after the transformer. */
static void *read_modules(embedder *self, const model_object *model, const char *name, const wk_config *list) {
    size_t count = wk_config_count(list, NULL);
    if (count < 2 || count > 2 + MOST_EMBEDDER_STEPS)
        wk_config_refuse(list, NULL, "it must list a Transformer, a Pooling and at most 8 more modules");
    void *failure = wk_config_check(list);
    for (size_t i = 0; i < count && !failure; i++) {
        const wk_config *module = wk_config_at(list, NULL, i);
        const char *type = wk_config_string(module, "type"), *path = module_path(module);
        bool is_dense = is_class(type, "Dense");
        if (!(i == 0   ? is_class(type, "Transformer")
              : i == 1 ? is_class(type, "Pooling")
                       : is_dense || is_class(type, "Normalize")))
            wk_config_refuse(module, "type",
                             "only a Transformer, a Pooling, and then Dense and Normalize are supported");
        if (i == 0 && *path) wk_config_refuse(module, "path", "the transformer must be the folder's own model");
        if ((failure = is_failure(module) ? (void *)module : wk_config_check(list)) || i == 0) continue;
        if (i == 1) {
            failure = read_pooling(self, open_required(name, path));
            continue;
        }
        self->steps[self->step_count++] =
            parts_hold(&self->held, is_dense ? dense_layer(self, model, name, path) : normalize_layer(model, path));
        failure = self->held.failure;
    }
    return failure;
}

static void *read_prompt_and_dimension(embedder *self, const char *name) {
    wk_config *config = open_optional(name, "", "config_sentence_transformers.json");
    const char *chosen = wk_config_string_or(config, "default_prompt_name", NULL);
    if (chosen) self->prompt = wk_config_string(parts_hold(&self->held, wk_config_sub(config, "prompts")), chosen);
    self->dimension = smaller(self->dimension, setting_size(config, "truncate_dim", self->dimension, INT64_MAX));
    wk_error *error = wk_config_check(config);
    return error ? error : self->held.failure;
}

/* A handle to an embedder, a failure, or NULL for a model that has no modules. */
static void *open_embedder(model_object *model, const char *name, bool tokenizer_lowers) {
    wk_text *path = wk_hub_file(name, MODULES, NULL);
    if (!path || is_failure(path)) return path;
    void *result = handle_new(object_new(&embedder_class));
    if (is_failure(result)) return result;
    embedder *self = handle_object(result);
    self->dimension = ((const encoder_facts *)model->network)->hidden;
    void *failure = read_modules(self, model, name, wk_config_open(wk_text_data(path)));
    if (!failure) failure = read_transformer(model, name, tokenizer_lowers);
    if (!failure) failure = read_prompt_and_dimension(self, name);
    return wk_failed(failure) ? wk_ref(failure) : result;
}

void *embedder_load(model_object *model, const char *name) {
    wk_config *tokenizer = open_optional(wk_text_data(model->folder), "", "tokenizer_config.json");
    double most = wk_config_float_or(tokenizer, "model_max_length", 0); /* 1e30 if there is no limit */
    bool lowers = wk_config_bool_or(tokenizer, "do_lower_case", false);
    wk_error *error = wk_config_check(tokenizer);
    if (error) return error;
    if (most >= 1 && most < (double)model->longest_text) model->longest_text = (int64_t)most;
    head_kind head = ((const encoder_facts *)model->network)->head_kind;
    if (head == HEAD_NONE || head == HEAD_VOCABULARY) model->embedder = wk_keep(open_embedder(model, name, lowers));
    return wk_error_kind_of(model->embedder) == WK_ERROR_MEMORY ? wk_ref(model->embedder) : NULL;
}

/* ---- Copying ---- */

/* A file that the source lacks must not stay behind from another model. */
static void *copy_file(const char *source, const char *folder, const char *module, const char *file, const char *op) {
    char *from = path_format("%s/%s/%s", source, module, file), *to = path_format("%s/%s/%s", folder, module, file);
    void *failure = from && to ? file_mirror(from, to, op) : fail_out_of_memory();
    memory_free(from);
    memory_free(to);
    return failure;
}

void *embedder_copy_modules(const char *source, const char *folder, const char *op) {
    static const char *const files[] = {"config.json", CHECKPOINT_FILE, TORCH_FILE};
    wk_config *list = open_optional(source, "", MODULES);
    void *failure = NULL;
    for (size_t i = 0, count = wk_config_count(list, NULL); i < count && !failure; i++) {
        const wk_config *module = wk_config_at(list, NULL, i);
        const char *path = module_path(module);
        if (is_failure(module)) return (void *)module;
        for (size_t j = 0; *path && j < COUNT_OF(files) && !failure; j++)
            failure = copy_file(source, folder, path, files[j], op);
    }
    wk_error *error = wk_config_check(list);
    return wk_failed(error) ? error : failure;
}
