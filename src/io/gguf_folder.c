/* A GGUF file's keys as config.json and generation_config.json. All is checked here, so that an error names the key
 * that the file has and not the setting that it becomes. */
#include "io/gguf_folder.h"
#include "base/memory.h"
#include "io/config.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_BLOCKS = 1 << 12, LARGEST_SIZE = 1 << 24 };

void translation_refuse(const gguf_translation *self, const char *key, const char *reason, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(text, sizeof text, reason, arguments);
    va_end(arguments);
    wk_config_refuse(self->settings, key, text);
}

static int64_t size_of_key(const gguf_translation *self, const char *key, int64_t fallback, int64_t most) {
    int64_t size = fallback ? wk_config_int_or(self->settings, key, fallback) : wk_config_int(self->settings, key);
    if (size >= 1 && size <= most) return size;
    translation_refuse(self, key, "it must be from 1 to %" PRId64, most);
    return 1;
}

int64_t translate_size(const gguf_translation *self, const char *setting, const char *key, int64_t fallback,
                       int64_t most) {
    int64_t size = size_of_key(self, key, fallback, most);
    buffer_format(self->out, ",\"%s\":%" PRId64, setting, size);
    return size;
}

static void require(const gguf_translation *self, const char *key, int64_t value, const char *why) {
    if (wk_config_int_or(self->settings, key, value) != value)
        translation_refuse(self, key, "it must be %" PRId64 ", %s", value, why);
}

/* ---- config.json ---- */

/* Returns the width of a head. */
static int64_t put_attention(const gguf_translation *self, int64_t hidden) {
    int64_t heads = translate_size(self, "num_attention_heads", FAMILY_KEY("attention.head_count"), 0, LARGEST_SIZE);
    if (heads % translate_size(self, "num_key_value_heads", FAMILY_KEY("attention.head_count_kv"), heads, LARGEST_SIZE))
        translation_refuse(self, FAMILY_KEY("attention.head_count_kv"),
                           "it must divide the number of heads, which is %" PRId64, heads);
    bool has_width = wk_config_has(self->settings, FAMILY_KEY("attention.key_length"));
    if (!has_width && hidden % heads)
        translation_refuse(self, FAMILY_KEY("attention.head_count"), "it must divide %s, which is %" PRId64,
                           FAMILY_KEY("embedding_length"), hidden);
    int64_t width = translate_size(self, "head_dim", FAMILY_KEY("attention.key_length"), hidden / heads, LARGEST_SIZE);
    if (width % 2)
        translation_refuse(self, has_width ? FAMILY_KEY("attention.key_length") : FAMILY_KEY("attention.head_count"),
                           "the rotary embedding needs heads of an even width");
    require(self, FAMILY_KEY("attention.value_length"), width, "the width of a head's keys");
    require(self, FAMILY_KEY("rope.dimension_count"), width, "since a partial rotary embedding is not supported");
    if (!wk_config_bool_or(self->settings, FAMILY_KEY("attention.causal"), true))
        translation_refuse(self, FAMILY_KEY("attention.causal"), "only true is supported");
    return width;
}

/* The settings that only the list of tensors tells. A tensor that is left over would change the result in llama.cpp. */
static void put_parts(const gguf_translation *self, int64_t layers) {
    bool tied = true, attention_bias = false, feed_forward_bias = false;
    for (const file_tensor *each = self->file->tensors; each < self->file->tensors + self->file->count; each++) {
        int64_t layer = llama_layer_of(self->family, each->name);
        if (layer >= layers)
            translation_refuse(self, FAMILY_KEY("block_count"), "the file has the tensor %.100s", each->name);
        if (layer < 0)
            translation_refuse(self, "general.architecture",
                               "the file has the tensor %.100s, for which that has no use", each->name);
        if (each->dtype && !dtype_is_float(dtype_decoded(each->dtype)))
            translation_refuse(self, "general.architecture", "its tensor %.100s holds integers", each->name);
        tied &= strcmp(each->name, LLAMA_HEAD) != 0;
        if (path_ends_with(each->name, ".bias"))
            *(strstr(each->name, ".attn_") ? &attention_bias : &feed_forward_bias) = true;
    }
    buffer_format(self->out, ",\"tie_word_embeddings\":%s", tied ? "true" : "false");
    if (self->family->parts & PART_OTHER_BIASES)
        buffer_format(self->out, ",\"attention_bias\":%s,\"mlp_bias\":%s", attention_bias ? "true" : "false",
                      feed_forward_bias ? "true" : "false");
}

static int64_t put_vocabulary(const gguf_translation *self) {
    gguf_items tokens = {0};
    gguf_items_of(gguf_find(self->file->gguf, GGUF_TOKENIZER("tokens")), &tokens);
    int64_t size = translate_size(self, "vocab_size", FAMILY_KEY("vocab_size"), (int64_t)tokens.count, LARGEST_SIZE);
    if (tokens.count)
        require(self, FAMILY_KEY("vocab_size"), (int64_t)tokens.count, "the length of " GGUF_TOKENIZER("tokens"));
    return size;
}

static bool template_mentions(const gguf_translation *self, const char *token) {
    span source = gguf_find_string(self->file->gguf, GGUF_TEMPLATE);
    size_t length = strlen(token);
    for (size_t at = 0; at + length <= source.length; at++)
        if (memcmp(source.data + at, token, length) == 0) return true;
    return false;
}

/* Many files leave it to their reader to know the token that ends a turn by its spelling. */
static void put_special_ids(const gguf_translation *self, int64_t vocabulary) {
    static const char *const turn_ends[] = {"<|im_end|>", "<|eot_id|>"};
    int64_t stops[GGUF_STOP_KEYS + COUNT_OF(turn_ends)];
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        const char *spelling = i < GGUF_STOP_KEYS ? NULL : turn_ends[i - GGUF_STOP_KEYS];
        int64_t id = !spelling                           ? translated_id(self, gguf_stop_keys[i], vocabulary)
                     : template_mentions(self, spelling) ? gguf_token_id(self->file->gguf, spelling)
                                                         : -1;
        bool is_new = id >= 0;
        for (int seen = 0; seen < count; seen++) is_new &= stops[seen] != id;
        if (is_new) stops[count++] = id;
    }
    buffer_append_text(self->out, ",\"eos_token_id\":");
    if (count) buffer_append_dims(self->out, stops, count);
    else buffer_append_text(self->out, "null");
    int64_t first = translated_id(self, GGUF_TOKENIZER("bos_token_id"), vocabulary);
    if (first >= 0) buffer_format(self->out, ",\"bos_token_id\":%" PRId64, first);
    else buffer_append_text(self->out, ",\"bos_token_id\":null");
}

static void translate_config(const gguf_translation *self) {
    const char *names[LLAMA_FAMILY_COUNT];
    for (size_t i = 0; i < COUNT_OF(names); i++) names[i] = llama_families[i].name;
    wk_config_choice(self->settings, "general.architecture", names, COUNT_OF(names), NULL);
    if (wk_config_int_or(self->settings, "split.count", 1) > 1)
        translation_refuse(self, "split.count",
                           "a model in several files is not supported; merge them with llama-gguf-split");
    require(self, FAMILY_KEY("expert_count"), 0, "since a mixture of experts is not supported");
    buffer_format(self->out, "{\"architectures\":[\"%s\"],\"model_type\":\"%s\",\"hidden_act\":\"silu\"",
                  self->family->model_class, self->family->name);
    int64_t context = translate_size(self, "max_position_embeddings", FAMILY_KEY("context_length"), 0, INT32_MAX);
    translate_size(self, "intermediate_size", FAMILY_KEY("feed_forward_length"), 0, LARGEST_SIZE);
    int64_t hidden = translate_size(self, "hidden_size", FAMILY_KEY("embedding_length"), 0, LARGEST_SIZE);
    translate_rotation(self, put_attention(self, hidden), context);
    double eps = wk_config_float(self->settings, FAMILY_KEY("attention.layer_norm_rms_epsilon"));
    if (!(eps >= 0 && eps <= 1))
        translation_refuse(self, FAMILY_KEY("attention.layer_norm_rms_epsilon"), "it must be from 0 to 1");
    buffer_format(self->out, ",\"rms_norm_eps\":%.14e", eps);
    put_parts(self, translate_size(self, "num_hidden_layers", FAMILY_KEY("block_count"), 0, MOST_BLOCKS));
    put_special_ids(self, put_vocabulary(self));
    buffer_append_byte(self->out, '}');
}

/* ---- generation_config.json ---- */

static void translate_generation_config(const gguf_translation *self) {
    static const char *const keys[][2] = {{"general.sampling.temp", "temperature"},
                                          {"general.sampling.top_p", "top_p"},
                                          {"general.sampling.penalty_repeat", "repetition_penalty"}};
    bool samples = wk_config_float_or(self->settings, keys[0][0], 0) > 0;
    buffer_format(self->out, "{\"do_sample\":%s", samples ? "true" : "false");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!wk_config_has(self->settings, keys[i][0])) continue;
        double value = wk_config_float(self->settings, keys[i][0]);
        if (!(value >= 0 && value <= 1e6)) translation_refuse(self, keys[i][0], "it must be from 0 to 1e6");
        if (samples || i == COUNT_OF(keys) - 1) buffer_format(self->out, ",\"%s\":%.14e", keys[i][1], value);
    }
    int64_t top_k = wk_config_int_or(self->settings, "general.sampling.top_k", 0);
    if (samples) buffer_format(self->out, ",\"top_k\":%" PRId64, top_k > 0 ? top_k : 0);
    put_special_ids(self, LARGEST_SIZE);
    buffer_append_byte(self->out, '}');
}

/* ---- The folder ---- */

static const struct {
    const char *name;
    void (*translate)(const gguf_translation *self);
} files[] = {{"config.json", translate_config},
             {"generation_config.json", translate_generation_config},
             {"tokenizer.json", translate_tokenizer},
             {"tokenizer_config.json", translate_tokenizer_config}};

void *gguf_folder_file(const char *path, const char *name, buffer *text, const char *op) {
    size_t index = 0;
    while (index < COUNT_OF(files) && strcmp(files[index].name, name) != 0) index++;
    if (index == COUNT_OF(files)) return NULL;
    tensor_file *file;
    void *failure = tensor_file_open(path, false, &file, op);
    if (failure) return failure;
    wk_scope scope = wk_scope_begin();
    const llama_family *family = llama_family_of(file);
    gguf_translation translation = {file, gguf_settings(file), text, family ? family : llama_families};
    if (!is_failure(translation.settings)) files[index].translate(&translation);
    failure = wk_config_check(translation.settings);
    object_release(file);
    if (wk_failed(failure)) return wk_scope_return(scope, failure);
    return wk_scope_return(scope, text->failed ? fail_out_of_memory() : NULL);
}

void *gguf_folder_document(const char *path, const char *name, json_document *document, const char *op) {
    *document = (json_document){0};
    buffer text = {0};
    void *failure = gguf_folder_file(path, name, &text, op);
    if (!failure && text.length) failure = json_parse_buffer(document, &text, path, op);
    buffer_free(&text);
    return failure;
}

wk_config *gguf_folder_config(const char *path, const char *name) {
    buffer text = {0};
    void *failure = gguf_folder_file(path, name, &text, "config");
    if (failure) buffer_free(&text);
    return failure ? failure : config_of_buffer(&text, path);
}
