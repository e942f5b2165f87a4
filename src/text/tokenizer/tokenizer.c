/* Opening a tokenizer, and looking tokens up. */
#include "text/tokenizer/tokenizer.h"
#include "base/file.h"
#include "base/integers.h"
#include "io/gguf_folder.h"
#include "text/unicode.h"

static void destroy_tokenizer(void *memory) {
    tokenizer_parts *self = memory;
    added_tokens_free(&self->added);
    pre_tokenizer_free(&self->pre_tokenizer);
    bpe_free(&self->model);
    post_processor_free(&self->post_processor);
}

const object_class tokenizer_class = {"tokenizer", sizeof(tokenizer_parts), destroy_tokenizer};

static void load_model(tokenizer_parts *self, loading *load, const json *model) {
    load->part = "model";
    /* Old files name no type; of the models, only BPE has merges. */
    if (step_is(model, "BPE") || (!json_get(model, "type") && json_get(model, "merges")))
        bpe_load(&self->model, load, model);
    else if (json_get(model, "type")) step_refuse(load, model, "BPE");
    else loading_refuse(load, WK_ERROR_FORMAT, "it has no \"type\" and no \"merges\", and only BPE is supported");
}

static void load_decoder(tokenizer_parts *self, loading *load, const json *root) {
    step_list steps = field_steps(load, root, "decoder", "decoders");
    for (size_t i = 0; i < steps.count; i++)
        if (!step_is(steps.at[i], "ByteLevel")) step_refuse(load, steps.at[i], "ByteLevel");
    if (!json_present(json_get(root, "decoder"))) return;
    if (steps.count != 1) loading_refuse(load, WK_ERROR_FORMAT, "a Sequence must hold exactly one ByteLevel");
    self->decoding = DECODING_BYTE_LEVEL;
}

static void load_parts(tokenizer_parts *self, loading *load, const json *root) {
    load->part = "the top level";
    const json *model = field_required(load, root, "model", JSON_OBJECT);
    static const char *const unsupported[] = {"truncation", "padding"};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (json_present(json_get(root, unsupported[i])))
            loading_refuse(load, WK_ERROR_FORMAT, "\"%s\" is not supported; set it to null", unsupported[i]);
    if (!load->failure) load_model(self, load, model);
    if (load->failure) return;
    normalizer_load(&self->normalizer, load, root);
    added_tokens_load(&self->added, load, root, &self->model.tokens, &self->normalizer);
    pre_tokenizer_load(&self->pre_tokenizer, load, root);
    post_processor_load(&self->post_processor, load, root);
    load_decoder(self, load, root);
}

/* Frees the document. */
static wk_tokenizer *tokenizer_from(json_document *document, const char *name, const char *where, const char *op) {
    tokenizer_parts *self = object_new(&tokenizer_class);
    loading load = {0};
    if (self) load_parts(self, &load, document->root);
    json_free(document);
    if (!load.failure) return handle_new(self);
    object_release(self);
    void *failure = fail_within(load.failure, op, "%s%s", name, where);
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
    char *file = file_is_folder(path) ? path_join(path, "tokenizer.json") : memory_copy_text(path, strlen(path));
    if (!file) return fail_out_of_memory();
    static const char keys[] = ", in " GGUF_TOKENIZER("tokens") " or " GGUF_TOKENIZER("merges");
    bool in_gguf = is_gguf(file);
    json_document document;
    failure =
        in_gguf ? gguf_folder_document(file, "tokenizer.json", &document, op) : json_read_file(&document, file, op);
    if (!failure && !document.root)
        failure = fail(WK_ERROR_FORMAT, op, "%s has no tokenizer: its " GGUF_TOKENIZER("model") " names none", file);
    wk_tokenizer *result = failure ? failure : tokenizer_from(&document, file, in_gguf ? keys : "", op);
    memory_free(file);
    return result;
}

wk_tokenizer *wk_tokenizer_parse(const char *text, size_t length) {
    const char *op = "tokenizer_parse", *name = "tokenizer.json";
    json_document document;
    void *failure = check_source(text, "text", op);
    if (!failure) failure = json_parse(&document, text, length, name, op);
    return failure ? failure : tokenizer_from(&document, name, "", op);
}

bool tokenizer_spelling(const tokenizer_parts *self, int64_t id, span *spelling) {
    const added_token *added = added_token_by_id(&self->added, id);
    const vocabulary_entry *entry = added ? NULL : vocabulary_find_id(&self->model.tokens, id);
    if (added) *spelling = added->spelling;
    if (entry) *spelling = vocabulary_spelling(&self->model.tokens, entry);
    return added || entry;
}

int64_t wk_tokenizer_vocab_size(const wk_tokenizer *tokenizer) {
    if (!handle_is(tokenizer, &tokenizer_class)) return 0;
    const tokenizer_parts *self = handle_object(tokenizer);
    return larger(self->model.tokens.id_end, self->added.contents.id_end);
}

int64_t wk_tokenizer_token_to_id(const wk_tokenizer *tokenizer, const char *token) {
    if (!handle_is(tokenizer, &tokenizer_class) || !token) return NO_TOKEN;
    const tokenizer_parts *self = handle_object(tokenizer);
    const added_token *added = added_token_by_content(&self->added, span_of(token));
    return added ? added->id : vocabulary_id(&self->model.tokens, span_of(token));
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
