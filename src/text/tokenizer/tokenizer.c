/* Opening a tokenizer, and looking tokens up. */
#include "text/tokenizer/tokenizer.h"
#include "base/integers.h"
#include "text/tokenizer/files.h"
#include "text/unicode.h"

static void destroy_tokenizer(void *memory) {
    tokenizer_parts *self = memory;
    added_tokens_free(&self->added);
    pre_tokenizer_free(&self->pre_tokenizer);
    normalizer_free(&self->normalizer);
    model_free(&self->model);
    decoder_free(&self->decoder);
    post_processor_free(&self->post_processor);
}

const object_class tokenizer_class = {"tokenizer", sizeof(tokenizer_parts), destroy_tokenizer};

/* The file's own padding wins over the token that the folder's settings name, and that over the usual spellings. */
static void load_padding(tokenizer_parts *self, loading *load, const json *root, span pad_token) {
    load->part = "padding";
    const json *padding = field_optional(load, root, "padding", JSON_OBJECT);
    int32_t id = pad_token.length ? tokenizer_id(self, pad_token) : NO_TOKEN;
    if (id == NO_TOKEN) id = tokenizer_id(self, span_of("[PAD]"));
    if (id == NO_TOKEN) id = tokenizer_id(self, span_of("<pad>"));
    self->pad_id = field_count(load, padding, "pad_id", id);
    self->pad_type_id = field_count(load, padding, "pad_type_id", 0);
}

static void load_parts(tokenizer_parts *self, loading *load, const json *root, span pad_token) {
    load->part = "the top level";
    const json *model = field_required(load, root, "model", JSON_OBJECT);
    if (model) model_load(&self->model, load, model);
    if (load->failure) return;
    normalizer_load(&self->normalizer, load, root);
    added_tokens_load(&self->added, load, root, &self->model.tokens, &self->normalizer);
    pre_tokenizer_load(&self->pre_tokenizer, load, root);
    post_processor_load(&self->post_processor, load, root);
    decoder_load(&self->decoder, load, root);
    if (!load->failure) load_padding(self, load, root, pad_token);
}

static wk_tokenizer *tokenizer_from(const tokenizer_files *files, const char *name, const char *op) {
    tokenizer_parts *self = object_new(&tokenizer_class);
    loading load = {0};
    if (self) load_parts(self, &load, files->description.root, special_token_of(files, "pad_token"));
    if (!load.failure) return handle_new(self);
    object_release(self);
    void *failure = fail_within(load.failure, op, "%s%s", name, files->where ? files->where : "");
    wk_release(load.failure);
    return failure;
}

static void *check_source(const char *source, const char *name, const char *op) {
    if (!UNICODE_HAS_TABLES)
        return fail(WK_ERROR_FORMAT, op,
                    "this build has no tokenizers; build wick with PCRE2, utf8proc and -DWICK_TEXT=ON");
    return source ? NULL : fail(WK_ERROR_ARGUMENT, op, "%s is NULL", name);
}

wk_tokenizer *wk_tokenizer_open(const char *path) {
    const char *op = "tokenizer_open";
    void *failure = check_source(path, "path", op);
    if (failure) return failure;
    tokenizer_files files;
    failure = tokenizer_files_read(&files, path, op);
    wk_tokenizer *result = failure ? failure : tokenizer_from(&files, files.name, op);
    tokenizer_files_free(&files);
    return result;
}

wk_tokenizer *wk_tokenizer_parse(const char *text, size_t length) {
    const char *op = "tokenizer_parse", *name = "tokenizer.json";
    tokenizer_files files = {0};
    void *failure = check_source(text, "text", op);
    if (!failure) failure = json_parse(&files.description, text, length, name, op);
    wk_tokenizer *result = failure ? failure : tokenizer_from(&files, name, op);
    tokenizer_files_free(&files);
    return result;
}

bool tokenizer_spelling(const tokenizer_parts *self, int64_t id, span *spelling) {
    const added_token *added = added_token_by_id(&self->added, id);
    const vocabulary_entry *entry = added ? NULL : vocabulary_find_id(&self->model.tokens, id);
    if (added) *spelling = added->spelling;
    if (entry) *spelling = vocabulary_spelling(&self->model.tokens, entry);
    return added || entry;
}

int32_t tokenizer_id(const tokenizer_parts *self, span token) {
    const added_token *added = added_token_by_content(&self->added, token);
    return added ? added->id : vocabulary_id(&self->model.tokens, token);
}

int64_t wk_tokenizer_vocab_size(const wk_tokenizer *tokenizer) {
    if (!handle_is(tokenizer, &tokenizer_class)) return 0;
    const tokenizer_parts *self = handle_object(tokenizer);
    return larger(self->model.tokens.id_end, self->added.contents.id_end);
}

int64_t wk_tokenizer_token_to_id(const wk_tokenizer *tokenizer, const char *token) {
    if (!handle_is(tokenizer, &tokenizer_class) || !token) return NO_TOKEN;
    return tokenizer_id(handle_object(tokenizer), span_of(token));
}

wk_text *wk_tokenizer_id_to_token(const wk_tokenizer *tokenizer, int64_t id) {
    const char *op = "tokenizer_id_to_token";
    void *failure = handle_check(tokenizer, &tokenizer_class, op, "tokenizer");
    if (failure) return failure;
    span spelling;
    if (tokenizer_spelling(handle_object(tokenizer), id, &spelling)) return text_new(spelling.data, spelling.length);
    return fail(WK_ERROR_INDEX, op, "no token has the id %lld (the vocabulary's size is %lld)", (long long)id,
                (long long)wk_tokenizer_vocab_size(tokenizer));
}
