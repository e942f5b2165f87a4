/* A model's tokenizer and chat templates, as GGUF's keys. The tokenizer is loaded first, so its file is known to be
 * sound. */
#include "text/gguf_export.h"
#include "base/log.h"
#include "text/chat_template.h"
#include "text/gguf_scores.h"
#include <inttypes.h>
#include <stdio.h>

enum { BOS, EOS, UNK, SPECIAL_TOKENS = 4 }; /* positions in gguf_special_tokens */

typedef struct {
    gguf_builder *out;
    const tokenizer_parts *parts;
    const json *root;
    loading load;
    int64_t special_ids[SPECIAL_TOKENS];
    buffer template_names; /* with a NUL after each */
    size_t template_count;
} exporting;

/* ---- The steps around the model ---- */

/* The pattern whose matches the step isolates: "" if it has none, and NULL if it does anything else. */
static const char *pattern_of(const json *step) {
    if (step_is(step, "Digits")) return json_is_true(json_get(step, "individual_digits")) ? "\\p{N}" : "\\p{N}+";
    if (step_is(step, "ByteLevel")) {
        const json *uses_regex = json_get(step, "use_regex");
        if (json_is_true(json_get(step, "add_prefix_space"))) return NULL;
        return !json_present(uses_regex) || json_is_true(uses_regex) ? GPT2_WORDS : "";
    }
    bool isolates = json_equals(json_get(step, "behavior"), "Isolated") && !json_is_true(json_get(step, "invert"));
    return isolates ? json_string(json_get(json_get(step, "pattern"), "Regex")) : NULL;
}

static bool splits_like(const step_list *steps, const gguf_splitter *splitter) {
    size_t count = 0;
    for (size_t i = 0; i < steps->count; i++) {
        const char *source = pattern_of(steps->at[i]);
        if (!source || step_is(steps->at[i], "ByteLevel") != (i + 1 == steps->count)) return false;
        if (!*source) continue;
        if (count == MOST_SPLITS || !splitter->patterns[count] || strcmp(source, splitter->patterns[count++]) != 0)
            return false;
    }
    return count == MOST_SPLITS || !splitter->patterns[count];
}

static void put_splitter(exporting *self) {
    step_list steps = field_steps(&self->load, self->root, "normalizer", "normalizers");
    if (steps.count == 1 && step_is(steps.at[0], "NFC"))
        log_warning("GGUF has no normalizers, so text that is not in Unicode's form NFC will get other tokens");
    else if (steps.count) loading_refuse(&self->load, WK_ERROR_FORMAT, "GGUF has none");

    steps = field_steps(&self->load, self->root, "pre_tokenizer", "pretokenizers");
    const gguf_splitter *each = gguf_splitters;
    while (each->names[0] &&
           !(each->ignore_merges == self->parts->model.bpe.ignore_merges && splits_like(&steps, each)))
        each++;
    if (each->names[0]) gguf_put_text(self->out, GGUF_TOKENIZER("pre"), each->names[0]);
    else loading_refuse(&self->load, WK_ERROR_FORMAT, "GGUF can only name one, and wick knows no name for these steps");
}

static void put_frame(exporting *self) {
    const token_template *frame = &self->parts->post_processor.single;
    size_t before = frame->count && frame->at[0].id != FIRST_TEXT;
    size_t after = frame->count && frame->at[frame->count - 1].id != FIRST_TEXT;
    self->load.part = "post_processor";
    if (frame->count && (frame->count != before + 1 + after || frame->at[before].id != FIRST_TEXT)) {
        loading_refuse(&self->load, WK_ERROR_FORMAT, "GGUF has room for one token before a text and one after it");
        return;
    }
    if (before) self->special_ids[BOS] = frame->at[0].id;
    if (after) self->special_ids[EOS] = frame->at[before + 1].id;
    gguf_put_bool(self->out, GGUF_TOKENIZER("add_bos_token"), before);
    gguf_put_bool(self->out, GGUF_TOKENIZER("add_eos_token"), after);
}

/* ---- The model ---- */

static int32_t type_of(exporting *self, int64_t id) {
    const added_token *added = added_token_by_id(&self->parts->added, id);
    const token_model *model = &self->parts->model;
    span spelling;
    if (is_byte_token(model, id)) return TOKEN_BYTE;
    if (model->byte_fallback && id == model->unknown_id) return TOKEN_UNKNOWN;
    if (!added) return tokenizer_spelling(self->parts, id, &spelling) ? TOKEN_NORMAL : TOKEN_UNUSED;
    if (added->lstrip || added->rstrip || added->single_word)
        loading_refuse(&self->load, WK_ERROR_FORMAT, "GGUF lacks lstrip, rstrip and single_word, which \"%.*s\" uses",
                       SHOWN(added->spelling));
    return added->special ? TOKEN_CONTROL : TOKEN_USER_DEFINED;
}

/* There is one for each row of the embedding. */
static void put_tokens(exporting *self, int64_t count) {
    gguf_begin_array(self->out, GGUF_TOKENIZER("tokens"), GGUF_STRING, (size_t)count);
    for (int64_t id = 0; id < count; id++) {
        char filler[32];
        span spelling = {filler, 0};
        if (!tokenizer_spelling(self->parts, id, &spelling))
            spelling.length = (size_t)snprintf(filler, sizeof filler, "[PAD%" PRId64 "]", id);
        gguf_add_string(self->out, spelling.data, spelling.length);
    }
    self->load.part = "added_tokens";
    gguf_begin_array(self->out, GGUF_TOKENIZER("token_type"), GGUF_I32, (size_t)count);
    for (int64_t id = 0; id < count; id++) gguf_add_i32(self->out, type_of(self, id));
}

static void put_merges(exporting *self) {
    const json *merges = json_get(json_get(self->root, "model"), "merges"), *first = json_first(merges);
    bool has_heading = json_string(first) && strncmp(json_string(first), "#version", strlen("#version")) == 0;
    self->load.part = "model";
    gguf_begin_array(self->out, GGUF_TOKENIZER("merges"), GGUF_STRING, json_count(merges) - has_heading);
    buffer joined = {0};
    for (const json *item = has_heading ? json_next(first) : first; item; item = json_next(item)) {
        buffer_truncate(&joined, 0);
        buffer_append_span(&joined, span_of_json(item));
        for (const json *half = json_first(item); half; half = json_next(half)) {
            span token = span_of_json(half);
            if (memchr(token.data, ' ', token.length))
                loading_refuse(&self->load, WK_ERROR_FORMAT, "GGUF cannot merge \"%.*s\", which holds a space",
                               SHOWN(token));
            if (half != json_first(item)) buffer_append_byte(&joined, ' ');
            buffer_append_span(&joined, token);
        }
        gguf_add_string(self->out, buffer_text(&joined), joined.length);
    }
    loading_allocated(&self->load, !joined.failed);
    buffer_free(&joined);
}

static void put_model(exporting *self, int64_t rows) {
    const token_model *model = &self->parts->model;
    gguf_put_text(self->out, GGUF_TOKENIZER("model"), model->byte_fallback ? "llama" : "gpt2");
    self->load.part = "model";
    if (model->kind != MODEL_BPE) {
        loading_refuse(&self->load, WK_ERROR_FORMAT, "only BPE can be written");
    } else if (model->byte_fallback) {
        self->special_ids[UNK] = model->unknown_id;
        put_tokens(self, rows);
        gguf_put_scores(self->out, &self->load, self->parts, self->root, rows);
    } else {
        put_splitter(self);
        put_tokens(self, rows);
        put_merges(self);
    }
}

/* ---- Chats ---- */

static void take_template(void *context, span name, span source) {
    exporting *self = context;
    buffer key = {0};
    buffer_append_text(&key, GGUF_TEMPLATE);
    if (!span_is(name, "default")) {
        size_t start = key.length + 1;
        buffer_format(&key, ".%.*s", (int)name.length, name.data);
        if (!key.failed) buffer_append(&self->template_names, key.data + start, key.length - start + 1);
        self->template_count++;
    }
    if (loading_allocated(&self->load, !key.failed)) gguf_put_string(self->out, key.data, source.data, source.length);
    buffer_free(&key);
}

static void take_special_token(void *context, span name, span content) {
    exporting *self = context;
    int64_t id = tokenizer_id(self->parts, content);
    for (int i = 0; i < SPECIAL_TOKENS; i++)
        if (id >= 0 && span_is(name, gguf_special_tokens[i].name)) self->special_ids[i] = id;
}

static void put_chats(exporting *self, const char *folder, const char *op) {
    loading_adopt(&self->load, chat_settings_visit(folder, take_template, take_special_token, self, op));
    const buffer *names = &self->template_names;
    if (names->length && !names->failed)
        gguf_begin_array(self->out, GGUF_TEMPLATE "s", GGUF_STRING, self->template_count);
    for (size_t at = 0; loading_allocated(&self->load, !names->failed) && at < names->length;
         at += strlen(names->data + at) + 1)
        gguf_add_string(self->out, names->data + at, strlen(names->data + at));
    buffer_free(&self->template_names);
}

/* ---- The whole ---- */

/* The tokenizer's own eos_token comes first, since templates spell it. */
static void put_special_ids(gguf_builder *out, int64_t ids[SPECIAL_TOKENS], const token_facts *facts) {
    int64_t stops[GGUF_STOP_KEYS] = {ids[EOS]};
    size_t count = ids[EOS] >= 0;
    for (size_t i = 0; i < facts->eos_count; i++) {
        int64_t id = facts->eos_ids[i];
        bool is_new = id >= 0 && id < facts->vocabulary;
        for (size_t seen = 0; seen < count; seen++) is_new &= stops[seen] != id;
        if (is_new && count == GGUF_STOP_KEYS)
            log_warning("GGUF has room for %d tokens that end a text, so %" PRId64 " is left out", GGUF_STOP_KEYS, id);
        else if (is_new) stops[count++] = id;
    }
    for (size_t i = 0; i < count; i++) gguf_put_u32(out, gguf_stop_keys[i], stops[i]);
    if (ids[BOS] < 0 && facts->bos_id < facts->vocabulary) ids[BOS] = facts->bos_id;
    for (int i = 0; i < SPECIAL_TOKENS; i++)
        if (i != EOS && ids[i] >= 0) gguf_put_u32(out, gguf_special_tokens[i].key, ids[i]);
}

static void *put_files(exporting *self, const char *folder, const char *path, int64_t rows, const char *op) {
    wk_tokenizer *tokenizer = wk_tokenizer_open(path);
    if (is_failure(tokenizer)) return tokenizer;
    if (wk_tokenizer_vocab_size(tokenizer) > rows)
        return fail(WK_ERROR_FORMAT, op, "%s has %" PRId64 " tokens, but the model only %" PRId64, path,
                    wk_tokenizer_vocab_size(tokenizer), rows);
    json_document document;
    void *failure = json_read_file(&document, path, op);
    if (failure) return failure;
    self->parts = handle_object(tokenizer);
    self->root = document.root;
    put_model(self, rows);
    self->load.part = "the chat template";
    put_chats(self, folder, op);
    put_frame(self);
    json_free(&document);
    return self->load.failure ? fail_within(self->load.failure, op, "cannot write the tokenizer of %s as GGUF", folder)
                              : NULL;
}

void *gguf_put_tokenizer(gguf_builder *out, const char *folder, const token_facts *facts, const char *op) {
    exporting self = {out, .special_ids = {-1, -1, -1, -1}};
    char *path = path_join(folder, "tokenizer.json");
    void *failure = path ? NULL : fail_out_of_memory();
    if (path && *folder && file_exists(path)) {
        failure = put_files(&self, folder, path, facts->vocabulary, op);
    } else {
        if (path && *folder) log_warning("%s has no tokenizer.json, so the GGUF file will have no tokenizer", folder);
        gguf_put_text(out, GGUF_TOKENIZER("model"), "no_vocab");
    }
    memory_free(path);
    put_special_ids(out, self.special_ids, facts);
    return failure;
}
