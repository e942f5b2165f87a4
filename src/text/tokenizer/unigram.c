/* Unigram, by Viterbi's algorithm: each place in a word keeps the best way to reach it. A character with no token of
 * its own may also be passed as unknown, at a low score. */
#include "text/tokenizer/model.h"
#include <math.h>

/* `tokenizers` rounds twice: it reads the digits as an integer and then scales that. The last bit decides between paths
 * with the same tokens in another order, so it must be the same here. */
static bool read_score(const json *number, double *score) {
    if (!json_real(number, score) || !isfinite(*score)) return false;
    const char *at = json_number_text(number), *end = at + json_length(number);
    uint64_t digits = 0;
    double scale = 1;
    bool in_fraction = false;
    for (at += *at == '-'; at < end; at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        if (*at < '0' || *at > '9' || digits >= UINT64_MAX / 10 || scale >= 1e22) return true; /* as no file has */
        digits = 10 * digits + (uint64_t)(*at - '0');
        if (in_fraction) scale *= 10;
    }
    *score = copysign((double)digits / scale, *score);
    return true;
}

void unigram_load(token_model *self, loading *load, const json *model) {
    enum { UNKNOWN_PENALTY = 10 }; /* SentencePiece's */
    self->kind = MODEL_UNIGRAM;
    const json *vocab = field_required(load, model, "vocab", JSON_ARRAY);
    double *scores = self->unigram.scores = memory_zeroed(json_count(vocab), sizeof(double)), lowest = INFINITY;
    if (!loading_allocated(load, scores && vocabulary_init(&self->tokens, json_count(vocab)))) return;
    int32_t id = 0;
    for (const json *item = json_first(vocab); item && !load->failure; item = json_next(item), id++) {
        const json *token = json_is(item, JSON_ARRAY) && json_count(item) == 2 ? json_first(item) : NULL;
        check_token_length(load, span_of_json(token), MAX_SOUGHT_TOKEN_BYTES);
        if (json_is(token, JSON_STRING) && read_score(json_next(token), &scores[id]))
            loading_allocated(load, vocabulary_add(&self->tokens, span_of_json(token), id));
        else loading_refuse(load, WK_ERROR_FORMAT, "item %d of \"vocab\" must be a token and a finite score", id);
        lowest = fmin(lowest, scores[id]);
    }
    self->unigram.unknown_score = lowest - UNKNOWN_PENALTY;
    self->unknown_id = field_count(load, model, "unk_id", NO_TOKEN);
    if (self->unknown_id >= id)
        loading_refuse(load, WK_ERROR_FORMAT, "\"unk_id\" is %d, but there are %d tokens", self->unknown_id, id);
    if (!load->failure) loading_allocated(load, trie_build(&self->prefixes, &self->tokens));
}

enum { UNREACHED = -1 };

typedef struct unigram_place {
    double score;
    int32_t link; /* where the token that ends here starts; once the path is chosen, where the next one ends */
    int32_t id;
} place;

static bool improves(const place *end, double score) { return end->link == UNREACHED || score > end->score; }

/* False if the best path may need an unknown token and there is none. */
static bool find_paths(const token_model *self, place *places, span word) {
    for (size_t at = 0; at <= word.length; at++) places[at] = (place){0, UNREACHED, NO_TOKEN};
    for (size_t start = 0, next = 0; start < word.length; start = next) {
        utf8_next(word, &next);
        bool known = false;
        uint32_t node = TRIE_ROOT;
        for (size_t end = start; end < word.length;) {
            const trie_edge *edge = trie_follow(&self->prefixes, node, utf8_next(word, &end));
            if ((node = edge->node) == TRIE_ROOT) break;
            if (edge->id == NO_TOKEN) continue;
            double score = places[start].score + self->unigram.scores[edge->id];
            if (improves(&places[end], score)) places[end] = (place){score, (int32_t)start, edge->id};
            known |= end == next;
        }
        double score = places[start].score + self->unigram.unknown_score;
        if (known || !improves(&places[next], score)) continue;
        if (self->unknown_id == NO_TOKEN) return false;
        places[next] = (place){score, (int32_t)start, self->unknown_id};
    }
    return true;
}

static void link_forwards(place *places, int32_t length) {
    for (int32_t at = length, later = UNREACHED; at != UNREACHED;) {
        int32_t earlier = places[at].link;
        places[at].link = later;
        later = at;
        at = earlier;
    }
}

static void add_unknown(const token_model *self, span text, origin source, token_list *out) {
    int32_t id = vocabulary_id(&self->tokens, text);
    if (id != NO_TOKEN || !model_has_bytes(self, text))
        token_list_add(out, id == NO_TOKEN ? self->unknown_id : id, source);
    else
        for (size_t at = 0; at < text.length; at++)
            token_list_add(out, self->byte_ids[(unsigned char)text.data[at]], source);
}

void *unigram_encode(const token_model *self, model_scratch *scratch, traced word, token_list *out) {
    size_t length = word.text.length;
    if (!memory_reserve(&scratch->places, &scratch->place_capacity, length + 1, sizeof(place)))
        return fail_out_of_memory();
    place *places = scratch->places;
    if (!find_paths(self, places, word.text)) return model_lacks_unknown(self);
    link_forwards(places, (int32_t)length);
    for (size_t start = 0, end; start < length; start = end) {
        end = (size_t)places[start].link;
        if (places[end].id != self->unknown_id) {
            token_list_add(out, places[end].id, origin_of(word, start, end));
            continue;
        }
        while (end < length && places[places[end].link].id == self->unknown_id) end = (size_t)places[end].link;
        add_unknown(self, span_part(word.text, start, end), origin_of(word, start, end), out);
    }
    return NULL;
}
