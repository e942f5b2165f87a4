/* Which of a model's files describe its tokenizer. */
#include "text/tokenizer/files.h"
#include "base/file.h"
#include "io/gguf_folder.h"

void *read_folder_json(json_document *document, const char *folder, const char *name, const char *op) {
    char *path = path_join(folder, name);
    if (!path) return fail_out_of_memory();
    void *failure = file_exists(path) ? json_read_file(document, path, op) : NULL;
    if (document->root && !json_is(document->root, JSON_OBJECT))
        failure = fail(WK_ERROR_FORMAT, op, "%s must hold a JSON object", path);
    memory_free(path);
    return failure;
}

/* As in transformers, special_tokens_map.json wins only where the settings are of the older kind. */
const json *special_token_setting(const tokenizer_files *self, const char *name) {
    const json *older = json_get(self->special_tokens.root, name);
    return json_present(older) ? older : json_get(self->settings.root, name);
}

span token_content(const json *token) {
    return span_of_json(json_is(token, JSON_OBJECT) ? json_get(token, "content") : token);
}

span special_token_of(const tokenizer_files *self, const char *name) {
    return token_content(special_token_setting(self, name));
}

static void *read_gguf(tokenizer_files *self, const char *op) {
    self->where = ", in " GGUF_TOKENIZER("tokens") " or " GGUF_TOKENIZER("merges");
    void *failure = gguf_folder_document(self->name, "tokenizer.json", &self->description, op);
    if (failure) return failure;
    if (self->description.root) return gguf_folder_document(self->name, "tokenizer_config.json", &self->settings, op);
    return fail(WK_ERROR_FORMAT, op, "%s has no tokenizer: its " GGUF_TOKENIZER("model") " names none", self->name);
}

static void *read_vocabulary_files(tokenizer_files *self, const char *folder, bool is_word_piece, const char *op) {
    buffer text = {0};
    loading load = {0};
    describe_vocabulary_files(&text, &load, self, folder, is_word_piece);
    if (loading_allocated(&load, !text.failed) && !load.failure)
        return json_parse_buffer(&self->description, &text, self->name, op);
    buffer_free(&text);
    void *failure = fail_within(load.failure, op, "%s", folder);
    wk_release(load.failure);
    return failure;
}

static void *read_folder(tokenizer_files *self, const char *folder, const char *op) {
    enum { JSON, WORD_PIECE, BYTE_LEVEL, SENTENCE_PIECE };
    static const char *const names[] = {"tokenizer.json",  "vocab.txt",    "vocab.json",
                                        "tokenizer.model", "spiece.model", "sentencepiece.bpe.model"};
    size_t found = 0;
    for (; found < COUNT_OF(names); found++) {
        memory_free(self->name);
        if (!(self->name = path_join(folder, names[found]))) return fail_out_of_memory();
        if (file_exists(self->name)) break;
    }
    if (found == COUNT_OF(names))
        return fail(WK_ERROR_IO, op, "%s has no tokenizer.json, vocab.txt or vocab.json", folder);
    if (found >= SENTENCE_PIECE)
        return fail(WK_ERROR_FORMAT, op,
                    "%s is SentencePiece's own format, which is not supported; save the tokenizer with transformers to "
                    "get a tokenizer.json",
                    self->name);
    void *failure = read_folder_json(&self->settings, folder, "tokenizer_config.json", op);
    if (!failure && !json_get(self->settings.root, "added_tokens_decoder"))
        failure = read_folder_json(&self->special_tokens, folder, "special_tokens_map.json", op);
    if (failure) return failure;
    return found == JSON ? json_read_file(&self->description, self->name, op)
                         : read_vocabulary_files(self, folder, found == WORD_PIECE, op);
}

void *tokenizer_files_read(tokenizer_files *self, const char *path, const char *op) {
    *self = (tokenizer_files){0};
    if (file_is_folder(path)) return read_folder(self, path, op);
    if (!(self->name = memory_copy_text(path, strlen(path)))) return fail_out_of_memory();
    if (is_gguf(path)) return read_gguf(self, op);
    const char *name = path_name(path);
    if (file_exists(path) && (!strcmp(name, "vocab.txt") || !strcmp(name, "vocab.json") || !strcmp(name, "merges.txt")))
        return fail(WK_ERROR_ARGUMENT, op, "%s is only a part of a tokenizer; open its folder", path);
    return json_read_file(&self->description, path, op);
}

void tokenizer_files_free(tokenizer_files *self) {
    json_free(&self->description);
    json_free(&self->settings);
    json_free(&self->special_tokens);
    memory_free(self->name);
}
