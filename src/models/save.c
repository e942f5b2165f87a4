/* Saving a model as transformers lays it out: a folder, or the weights alone. */
#include "models/save.h"
#include "base/file.h"
#include "base/memory.h"
#include "io/checkpoint.h"
#include "io/gguf_folder.h"
#include "io/gguf_llama.h"
#include "models/embedder.h"
#include "models/writing.h"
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
                                         "vocab.txt",
                                         "sentencepiece.bpe.model",
                                         "preprocessor_config.json",
                                         "modules.json",
                                         "sentence_bert_config.json",
                                         "config_sentence_transformers.json",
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

static bool is_saved(const weights_view *weights, const weight *entry) {
    return weights_relative_name(weights, entry) && weight_is_there(entry) && !entry->tied &&
           entry->status == WK_WEIGHT_USED;
}

/* Of a weight that has changed, a block dtype that wick cannot encode becomes q8_0, which is finer. */
tensor_to_write weight_to_write(const weight *self, const char *name, bool as_stored) {
    tensor_to_write item = {name, weight_value(self), self->source};
    if (!as_stored || !self->source) return item;
    if (self->converted) item.value = NULL; /* it is only a copy, and may be rounded */
    wk_dtype stored = self->source->dtype;
    item.dtype = held_dtype(&item) != stored && dtype_is_block(stored) && stored != WK_Q4_0 ? WK_Q8_0 : stored;
    return item;
}

/* The dtype that all the saved tensors have, or else the model's. */
static wk_dtype common_dtype(const weights_view *weights) {
    const weight_store *store = weights->store;
    wk_dtype dtype = WK_AUTO;
    for (size_t i = 0; i < store->count; i++) {
        if (!is_saved(weights, store->weights[i])) continue;
        if (dtype && dtype != weight_dtype(store->weights[i])) return store->dtype;
        dtype = weight_dtype(store->weights[i]);
    }
    return has_torch_name(dtype) ? dtype : store->dtype;
}

static void gather(const weights_view *weights, model_request *request) {
    for (size_t i = 0; i < weights->store->count; i++) {
        const weight *entry = weights->store->weights[i];
        if (!is_saved(weights, entry)) continue;
        size_t prefix = (size_t)(weights_relative_name(weights, entry) - entry->name);
        tensor_to_write item =
            weight_to_write(entry, (entry->alias ? entry->alias : entry->name) + prefix, request->as_stored);
        if (entry->interleaved) item.reorder = rows_in_halves;
        item.head_width = entry->interleaved;
        request->file.tensors[request->file.count++] = item;
    }
}

/* With transformers' names and rows. Sets `*dtype` to that of the largest tensor, if config.json can name it. */
static void *write_weights(const weights_view *weights, model_request request, wk_dtype *dtype) {
    write_request *file = &request.file;
    if (!file->dtype && !request.as_stored) file->dtype = common_dtype(weights);
    if (!(file->tensors = memory_zeroed(weights->store->count, sizeof *file->tensors))) return fail_out_of_memory();
    gather(weights, &request);
    void *failure = format_write(file);
    const tensor_to_write *largest = file->tensors;
    for (size_t i = 1; i < file->count; i++)
        if (written_bytes(&file->tensors[i]) > written_bytes(largest)) largest = &file->tensors[i];
    if (file->count && has_torch_name(written_dtype(largest))) *dtype = written_dtype(largest);
    memory_free(file->tensors);
    return failure;
}

static void *save_weights(const model_object *self, model_request request, wk_dtype *dtype) {
    weights_call call;
    void *failure = weights_enter(&call, self->weights);
    return weights_leave(&call, call.store ? write_weights(call.view, request, dtype) : failure);
}

/* ---- The other files ---- */

/* A file that the source lacks must not stay behind from another model. */
static void *copy_file(const wk_text *from, const wk_text *to) {
    if (is_failure(from) || is_failure(to)) return fail_out_of_memory();
    return file_mirror(wk_text_data(from), wk_text_data(to), OP);
}

typedef struct {
    const char *from, *to;
    void *failure;
} folder_copy;

static bool copy_entry(const char *name, void *context) {
    folder_copy *self = context;
    if (!path_ends_with(name, ".jinja")) return true;
    self->failure = copy_file(path_in(self->from, name), path_in(self->to, name));
    return !self->failure;
}

static void *copy_companions(const char *source, const char *folder) {
    void *failure = NULL;
    for (size_t i = 0; !failure && i < COUNT_OF(companions); i++)
        failure = copy_file(path_in(source, companions[i]), path_in(folder, companions[i]));
    if (!failure) failure = embedder_copy_modules(source, folder, OP);
    wk_text *from = path_in(source, NAMED_TEMPLATES), *to = path_in(folder, NAMED_TEMPLATES);
    if (failure || is_failure(from) || is_failure(to)) return failure ? failure : fail_out_of_memory();
    folder_copy templates = {wk_text_data(from), wk_text_data(to)};
    if (file_is_folder(templates.from)) failure = folder_list(templates.from, copy_entry, &templates, OP);
    return failure ? failure : templates.failure;
}

/* The same for a model from GGUF. All are made before anything is written, since making one can fail. */
typedef struct {
    buffer texts[COUNT_OF(companions)];
} translated_files;

static void *translate_companions(translated_files *files, const char *source) {
    void *failure = NULL;
    for (size_t i = 0; !failure && i < COUNT_OF(companions); i++)
        failure = gguf_folder_file(source, companions[i], &files->texts[i], OP);
    return failure;
}

static void *write_companions(const translated_files *files, const char *folder) {
    void *failure = NULL;
    for (size_t i = 0; !failure && i < COUNT_OF(companions); i++) {
        const buffer *text = &files->texts[i];
        wk_text *path = path_in(folder, companions[i]);
        if (is_failure(path)) failure = path;
        else if (text->length) failure = file_write_all(wk_text_data(path), text->data, text->length, OP);
        else file_remove(wk_text_data(path));
    }
    return failure;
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

static void *save_folder(const model_object *self, model_request request) {
    const char *folder = request.file.path, *source = wk_text_data(self->folder);
    wk_text *path = path_in(folder, CHECKPOINT_FILE);
    if (is_failure(path)) return path;
    request.file.path = wk_text_data(path);
    bool from_gguf = is_gguf(source);
    translated_files files = {0};
    wk_dtype dtype = WK_F32;
    void *failure = from_gguf ? translate_companions(&files, source) : NULL;
    if (!failure) failure = folders_make_for(request.file.path, OP);
    if (!failure) failure = save_weights(self, request, &dtype);
    if (!failure && from_gguf) failure = write_companions(&files, folder);
    else if (!failure && *source && !file_is_same(source, folder)) failure = copy_companions(source, folder);
    for (size_t i = 0; i < COUNT_OF(companions); i++) buffer_free(&files.texts[i]);
    return failure ? failure : save_config(self->config, dtype, path_in(folder, "config.json"));
}

void *model_write(const model_object *self, model_request request) {
    const char *op = request.file.op;
    if (adapters_present(self->weights))
        return fail(WK_ERROR_ARGUMENT, op,
                    "the model has LoRA adapters; save them with wk_lora_save, or call wk_lora_merge first");
    const tensor_format *format = format_by_ending(request.file.path);
    wk_dtype dtype = request.file.dtype;
    if (dtype && !has_torch_name(dtype) && !(format == &gguf_format && (dtype == WK_Q8_0 || dtype == WK_Q4_0)))
        return fail(WK_ERROR_DTYPE, op,
                    "weights are saved as f16, bf16, f32 or f64, or in GGUF as q8_0 or q4_0, not as %s",
                    wk_dtype_name(dtype));
    if (format == &gguf_format) return model_write_gguf(self, request);
    return format ? save_weights(self, request, &dtype) : save_folder(self, request);
}

wk_error *wk_model_save(const wk_model *model, const char *path, wk_dtype dtype) {
    wk_scope scope = wk_scope_begin();
    wk_set_grad_enabled(false);
    void *failure = handle_check(model, &model_class, OP, "model");
    if (!failure && (!path || !*path)) failure = fail(WK_ERROR_ARGUMENT, OP, "the path is NULL or empty");
    if (!failure) failure = model_write(handle_object(model), (model_request){{path, OP, .dtype = dtype}});
    return scope_return_error(scope, failure);
}
