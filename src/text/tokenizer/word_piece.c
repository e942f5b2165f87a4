/* WordPiece: the longest token that starts a word, then the longest that continues it, and so on. A word that cannot be
 * finished is one unknown token. */
#include "text/tokenizer/model.h"

void word_piece_load(token_model *self, loading *load, const json *model) {
    self->kind = MODEL_WORD_PIECE;
    self->word_piece.longest_word = (size_t)field_count(load, model, "max_input_chars_per_word", 100);
    model_load_tokens(self, load, model);
    field_required(load, model, "unk_token", JSON_STRING);
    span prefix = span_of_json(field_required(load, model, "continuing_subword_prefix", JSON_STRING));
    if (load->failure || !loading_allocated(load, trie_build(&self->prefixes, &self->tokens))) return;
    uint32_t node = TRIE_ROOT;
    for (size_t at = 0; at < prefix.length;) {
        node = trie_follow(&self->prefixes, node, utf8_next(prefix, &at))->node;
        if (node == TRIE_ROOT) node = UINT32_MAX;
    }
    self->word_piece.continuation = node;
}

/* The longest token at `*end`, which moves past it; or NO_TOKEN. */
static int32_t longest_token(const token_model *self, span word, size_t *end) {
    int32_t id = NO_TOKEN;
    uint32_t node = *end ? self->word_piece.continuation : TRIE_ROOT;
    for (size_t at = *end; at < word.length;) {
        const trie_edge *edge = trie_follow(&self->prefixes, node, utf8_next(word, &at));
        if ((node = edge->node) == TRIE_ROOT) break;
        if (edge->id == NO_TOKEN) continue;
        id = edge->id;
        *end = at;
    }
    return id;
}

void *word_piece_encode(const token_model *self, traced word, token_list *out) {
    size_t before = out->count, end = 0, longest = self->word_piece.longest_word;
    bool fits = word.text.length <= longest || utf8_count(word.text) <= longest;
    for (size_t start = 0; fits && start < word.text.length; start = end) {
        int32_t id = longest_token(self, word.text, &end);
        if (id == NO_TOKEN) break;
        token_list_add(out, id, origin_of(word, start, end));
    }
    if (end == word.text.length) return NULL;
    if (self->unknown_id == NO_TOKEN) return model_lacks_unknown(self);
    out->count = before;
    token_list_add(out, self->unknown_id, origin_of(word, 0, word.text.length));
    return NULL;
}
