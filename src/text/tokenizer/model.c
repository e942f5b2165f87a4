/* Choosing the model, and what the three share. */
#include "text/tokenizer/model.h"
#include <stdio.h>

void model_load_tokens(token_model *self, loading *load, const json *model) {
    const json *vocab = field_required(load, model, "vocab", JSON_OBJECT);
    if (!loading_allocated(load, vocabulary_init(&self->tokens, json_count(vocab)))) return;
    for (const json *key = json_first(vocab); key && !load->failure; key = json_next_key(key)) {
        span token = span_of_json(key);
        int32_t id = field_id(load, json_value_of(key), token);
        check_token_length(load, token, self->kind == MODEL_BPE ? MAX_TOKEN_BYTES : MAX_SOUGHT_TOKEN_BYTES);
        if (self->kind == MODEL_BPE && vocabulary_find(&self->tokens, token))
            loading_refuse(load, WK_ERROR_FORMAT, "the token \"%.*s\" is listed twice", SHOWN(token));
        else loading_allocated(load, vocabulary_add(&self->tokens, token, id));
    }
    const json *unknown = field_optional(load, model, "unk_token", JSON_STRING);
    if (!unknown) return;
    self->unknown_id = vocabulary_id(&self->tokens, span_of_json(unknown));
    self->unknown_token = loading_copy(load, span_of_json(unknown));
}

/* Old files name no type, but each model has a member that the others lack. */
static bool model_is(const json *model, const char *type, const char *member) {
    return json_get(model, "type") ? step_is(model, type) : json_get(model, member) != NULL;
}

void model_load(token_model *self, loading *load, const json *model) {
    load->part = "model";
    self->unknown_id = NO_TOKEN;
    self->byte_fallback = field_flag(load, model, "byte_fallback", false);
    if (model_is(model, "BPE", "merges")) bpe_load(self, load, model);
    else if (model_is(model, "WordPiece", "max_input_chars_per_word")) word_piece_load(self, load, model);
    else if (model_is(model, "Unigram", "unk_id")) unigram_load(self, load, model);
    else if (json_get(model, "type")) step_refuse(load, model, "BPE, Unigram, WordPiece");
    else loading_refuse(load, WK_ERROR_FORMAT, "it has no \"type\", and is not BPE, Unigram or WordPiece");
    for (unsigned byte = 0; self->byte_fallback && !load->failure && byte < COUNT_OF(self->byte_ids); byte++) {
        char spelling[8];
        snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        self->byte_ids[byte] = vocabulary_id(&self->tokens, span_of(spelling));
    }
}

void model_free(token_model *self) {
    vocabulary_free(&self->tokens);
    span_free(self->unknown_token);
    memory_free(self->prefixes.edges);
    memory_free(self->bpe.merges);
    memory_free(self->bpe.ranks);
    memory_free(self->unigram.scores);
}

bool model_has_bytes(const token_model *self, span text) {
    for (size_t at = 0; self->byte_fallback && at < text.length; at++)
        if (self->byte_ids[(unsigned char)text.data[at]] == NO_TOKEN) return false;
    return self->byte_fallback;
}

void *model_lacks_unknown(const token_model *self) {
    const char *op = "tokenizer_encode";
    if (!self->unknown_token.data)
        return fail(WK_ERROR_FORMAT, op, "the text needs an unknown token, and the model has none");
    return fail(WK_ERROR_FORMAT, op, "the text needs the unk_token \"%.*s\", which \"vocab\" lacks",
                SHOWN(self->unknown_token));
}

void *model_encode(const token_model *self, model_scratch *scratch, traced word, token_list *out) {
    if (word.text.length > INT32_MAX)
        return fail(WK_ERROR_LIMIT, "tokenizer_encode", "one word has %zu bytes; the limit is 2 GiB", word.text.length);
    if (self->kind == MODEL_WORD_PIECE) return word_piece_encode(self, word, out);
    return self->kind == MODEL_BPE ? bpe_encode(self, scratch, word, out) : unigram_encode(self, scratch, word, out);
}

void model_scratch_free(model_scratch *scratch) {
    memory_free(scratch->symbols);
    memory_free(scratch->queue);
    memory_free(scratch->places);
}
