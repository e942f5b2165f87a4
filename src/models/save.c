/* Saving a model as a folder that transformers loads. */
#include "models/save.h"
#include "base/file.h"
#include "base/memory.h"
#include "io/checkpoint.h"
#include "io/json.h"
#include "models/model.h"
#include "nn/adapter.h"
#include <string.h>

#define OP "model_save"
#define NAMED_TEMPLATES "additional_chat_templates"

/* What goes with the weights unchanged. */
static const char *const companions[] = {"generation_config.json",
                                         "tokenizer.json",
                                         "tokenizer_config.json",
                                         "special_tokens_map.json",
                                         "added_tokens.json",
                                         "tokenizer.model",
                                         "vocab.json",
                                         "merges.txt",
                                         "chat_template.jinja",
                                         "chat_template.json"};

bool model_save_replaces(const char *name) {
    for (size_t i = 0; i < COUNT_OF(companions); i++)
        if (strcmp(name, companions[i]) == 0) return true;
    return strcmp(name, "config.json") == 0 || strcmp(name, CHECKPOINT_FILE) == 0 || strcmp(name, NAMED_TEMPLATES) == 0;
}

static const char *const torch_names[] = {
    [WK_F16] = "float16", [WK_BF16] = "bfloat16", [WK_F32] = "float32", [WK_F64] = "float64"};

static bool has_torch_name(wk_dtype dtype) { return (size_t)dtype < COUNT_OF(torch_names) && torch_names[dtype]; }

static wk_text *path_in(const char *folder, const char *file) {
    buffer path = {0};
    buffer_format(&path, "%s/%s", folder, file);
    return buffer_to_text(&path);
}

/* ---- The weights ---- */

/* The tensor of this name; NULL if the model does not use it, or another name serves it. */
static wk_tensor *saved_tensor(wk_weights *weights, const char *name) {
    wk_weight_info info = {.size = sizeof info};
    wk_error *error = wk_weights_info(weights, name, &info);
    if (error) return (wk_tensor *)error;
    return info.status == WK_WEIGHT_USED && !*info.tied_to ? wk_weights_get_raw(weights, name) : NULL;
}

/* Sets `*dtype` to the one that all the saved tensors have, or else to the model's. */
static void *choose_dtype(wk_weights *weights, wk_dtype *dtype) {
    const char *name;
    for (size_t i = 0; (name = wk_weights_name_at(weights, i)); i++) {
        wk_tensor *t = saved_tensor(weights, name);
        if (is_failure(t)) return t;
        if (t) *dtype = !*dtype || *dtype == wk_dtype_of(t) ? wk_dtype_of(t) : wk_weights_dtype(weights);
    }
    if (!has_torch_name(*dtype)) *dtype = wk_weights_dtype(weights);
    return NULL;
}

static void *save_weights(wk_weights *weights, wk_dtype dtype, const wk_text *path) {
    wk_weights *file = wk_weights_new(dtype, wk_weights_device(weights));
    void *failure = wk_error_of(path);
    const char *name;
    for (size_t i = 0; !failure && (name = wk_weights_name_at(weights, i)); i++) {
        wk_tensor *t = saved_tensor(weights, name);
        if (t) failure = wk_weights_set(file, name, wk_cast(t, dtype));
    }
    if (!failure) failure = folders_make_for(wk_text_data(path), OP);
    return failure ? failure : wk_weights_save(file, wk_text_data(path));
}

/* ---- The other files ---- */

/* A file that the source lacks must not stay behind from another model. */
static void *copy_file(const wk_text *from, const wk_text *to) {
    if (is_failure(from) || is_failure(to)) return fail_out_of_memory();
    if (!file_exists(wk_text_data(from))) {
        file_remove(wk_text_data(to));
        return NULL;
    }
    buffer content = {0};
    void *failure = file_read_all(wk_text_data(from), JSON_MAX_BYTES, &content, OP);
    if (!failure) failure = file_write_all(wk_text_data(to), buffer_text(&content), content.length, OP);
    buffer_free(&content);
    return failure;
}

typedef struct {
    const char *from, *to;
    void *failure;
} folder_copy;

static bool copy_entry(const char *name, void *context) {
    folder_copy *self = context;
    if (!path_ends_with(name, ".jinja")) return true;
    wk_text *target = path_in(self->to, name);
    self->failure = is_failure(target) ? target : folders_make_for(wk_text_data(target), OP);
    if (!self->failure) self->failure = copy_file(path_in(self->from, name), target);
    return !self->failure;
}

static void *copy_companions(const char *source, const char *folder) {
    void *failure = NULL;
    for (size_t i = 0; !failure && i < COUNT_OF(companions); i++)
        failure = copy_file(path_in(source, companions[i]), path_in(folder, companions[i]));
    wk_text *from = path_in(source, NAMED_TEMPLATES), *to = path_in(folder, NAMED_TEMPLATES);
    if (failure || is_failure(from) || is_failure(to)) return failure ? failure : fail_out_of_memory();
    folder_copy templates = {wk_text_data(from), wk_text_data(to)};
    if (file_is_folder(templates.from)) failure = folder_list(templates.from, copy_entry, &templates, OP);
    return failure ? failure : templates.failure;
}

/* The model's settings with the dtype of the new file, in which transformers would otherwise not load it. */
static void *save_config(const wk_config *config, wk_dtype dtype, const wk_text *path) {
    wk_text *old = wk_config_to_text(config, NULL);
    if (is_failure(old) || is_failure(path)) return fail_out_of_memory();
    json_document document;
    void *failure = json_parse(&document, wk_text_data(old), wk_text_length(old), "config.json", OP);
    if (failure) return failure;
    buffer text = {0};
    buffer_append_text(&text, "{\n");
    for (const json *key = json_first(document.root); key; key = json_next_key(key)) {
        if (json_equals(key, "dtype") || json_equals(key, "torch_dtype")) continue;
        buffer_append_text(&text, "  ");
        json_write(&text, key);
        buffer_append_text(&text, ": ");
        json_write(&text, json_value_of(key));
        buffer_append_text(&text, ",\n");
    }
    buffer_format(&text, "  \"dtype\": \"%s\",\n  \"torch_dtype\": \"%s\"\n}\n", torch_names[dtype],
                  torch_names[dtype]);
    failure = text.failed ? fail_out_of_memory() : file_write_all(wk_text_data(path), text.data, text.length, OP);
    buffer_free(&text);
    json_free(&document);
    return failure;
}

static void *save(const wk_model *model, const char *folder, wk_dtype dtype) {
    void *failure = handle_check(model, &model_class, OP, "model");
    if (failure) return failure;
    const model_object *self = handle_object(model);
    if (!folder || !*folder) return fail(WK_ERROR_ARGUMENT, OP, "the folder is NULL or empty");
    if (adapters_present(self->weights))
        return fail(WK_ERROR_ARGUMENT, OP,
                    "the model has LoRA adapters; save them with wk_lora_save, or call wk_lora_merge first");
    if (dtype == WK_AUTO && (failure = choose_dtype(self->weights, &dtype))) return failure;
    if (!has_torch_name(dtype))
        return fail(WK_ERROR_DTYPE, OP, "weights are saved as f16, bf16, f32 or f64, not as %s", wk_dtype_name(dtype));

    failure = save_weights(self->weights, dtype, path_in(folder, CHECKPOINT_FILE));
    const char *source = wk_model_folder(model);
    if (!failure && *source && !file_is_same(source, folder)) failure = copy_companions(source, folder);
    return failure ? failure : save_config(self->config, dtype, path_in(folder, "config.json"));
}

wk_error *wk_model_save(const wk_model *model, const char *folder, wk_dtype dtype) {
    wk_scope scope = wk_scope_begin();
    wk_set_grad_enabled(false);
    return scope_return_error(scope, save(model, folder, dtype));
}
