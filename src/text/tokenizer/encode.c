/* A text passes the added tokens, the normalizer, the normalized added tokens, the pre-tokenizer and the model. */
#include "text/tokenizer/encode.h"

/* ---- Offsets ---- */

static bool is_blank(uint32_t code) { return code == 0x120 /* Ġ */ || unicode_is_space(code); }

static void trim_offsets(const encoder *self, size_t index, span spelling) {
    origin *source = &self->tokens.at[index].source;
    uint32_t leading = 0, trailing = 0;
    for (size_t at = 0; at < spelling.length && is_blank(utf8_next(spelling, &at));) leading++;
    for (size_t at = spelling.length; at && is_blank(utf8_previous(spelling, &at));) trailing++;
    bool is_first = index == self->first || source->start == 0;
    if (is_first && leading == 1 && self->parts->post_processor.keeps_first_space) leading = 0;
    source->start = source->start + leading < source->end ? source->start + leading : source->end;
    if (source->end >= trailing)
        source->end = source->end - trailing > source->start ? source->end - trailing : source->start;
}

/* For the last token. Many may take the same long run of spaces, which is then not walked again. */
static void trim_added(const encoder *self, span taken, bool taken_before) {
    origin *source = &self->tokens.at[self->tokens.count - 1].source;
    if (taken_before && taken.length > MAX_SOUGHT_TOKEN_BYTES) source->start = source->end;
    else trim_offsets(self, self->tokens.count - 1, taken);
}

static bool trims(const encoder *self) {
    return self->offsets && self->parts->post_processor.trims_offsets && !self->tokens.failed;
}

/* Gives each byte its character's position. */
static void *trace(encoder *self, traced *text) {
    if (text->text.length >= UINT32_MAX)
        return fail(WK_ERROR_LIMIT, "tokenizer_encode", "the text has %zu bytes; the limit is 4 GiB",
                    text->text.length);
    if (!memory_reserve(&self->origins, &self->origin_capacity, text->text.length + 1, sizeof(origin)))
        return fail_out_of_memory();
    uint32_t count = 0;
    for (size_t at = 0; at < text->text.length; at++) {
        count += !utf8_continues(text->text.data[at]);
        self->origins[at] = (origin){count - 1, count};
    }
    text->origins = self->origins;
    return NULL;
}

/* The origins have done their work, so their memory now holds where each character starts. */
static void count_in_bytes(encoder *self, span text) {
    origin *characters = self->origins;
    for (size_t at = 0, count = 0; at <= text.length; at++)
        if (at == text.length || !utf8_continues(text.data[at])) characters[count++].start = (uint32_t)at;
    for (size_t i = self->first; i < self->tokens.count; i++) {
        origin *source = &self->tokens.at[i].source;
        *source = (origin){characters[source->start].start, characters[source->end].start};
    }
}

/* ---- Literal text. A vocabulary may list special tokens too, and then the model finds them in any text. ---- */

static bool is_forged(const encoder *self, found_token token) {
    const added_token *added = added_token_by_id(&self->parts->added, token.id);
    if (!added || !added->special || token.id == self->parts->model.unknown_id) return false;
    return memchr(self->literal + token.source.start, true, token.source.end - token.source.start);
}

static void *spell_out(encoder *self, int32_t id) {
    const token_model *model = &self->parts->model;
    span spelling = vocabulary_spelling(&model->tokens, vocabulary_find_id(&model->tokens, id));
    void *failure = NULL;
    for (size_t start = 0, end = 0; start < spelling.length && !failure; start = end) {
        utf8_next(spelling, &end);
        failure = model_encode(model, &self->words, (traced){span_part(spelling, start, end)}, &self->tokens);
    }
    return failure;
}

/* Among the model's tokens from `first` on, each special one from literal text gives way to its characters. */
static void *replace_forged(encoder *self, size_t first) {
    token_list *tokens = &self->tokens;
    while (first < tokens->count && !is_forged(self, tokens->at[first])) first++;
    size_t end = tokens->count;
    void *failure = NULL;
    for (size_t i = first; i < end && !failure; i++) {
        found_token token = tokens->at[i];
        if (is_forged(self, token)) failure = spell_out(self, token.id);
        else token_list_add(tokens, token.id, token.source);
    }
    if (first == end) return NULL;
    memmove(tokens->at + first, tokens->at + end, (tokens->count - end) * sizeof *tokens->at);
    tokens->count -= end - first;
    return failure;
}

/* ---- The steps ---- */

static void *encode_word(void *context, traced word) {
    encoder *self = context;
    const vocabulary *tokens = &self->parts->model.tokens;
    size_t index = self->tokens.count;
    void *failure = model_encode(&self->parts->model, &self->words, word, &self->tokens);
    if (!failure && self->literal) failure = replace_forged(self, index);
    for (; trims(self) && index < self->tokens.count; index++)
        trim_offsets(self, index, vocabulary_spelling(tokens, vocabulary_find_id(tokens, self->tokens.at[index].id)));
    return failure;
}

/* Adds a set's tokens, and has `encode_plain` add those of the text between them. */
static void *encode_around(encoder *self, const token_set *set, traced whole,
                           void *(*encode_plain)(encoder *, traced)) {
    token_scan scan = {set, whole.text, self->skip_special, self->literal, whole.origins};
    span plain;
    int32_t id;
    for (size_t furthest = 0; token_scan_next(&scan, &plain, &id);) {
        size_t start = (size_t)(plain.data - whole.text.data), end = start + plain.length;
        void *failure = plain.length ? encode_plain(self, traced_part(whole, start, end)) : NULL;
        if (failure) return failure;
        if (id == NO_TOKEN) break;
        /* A token of spaces may lie among those that the one before it took. */
        if (end >= scan.taken) {
            end = scan.taken;
            utf8_previous(whole.text, &end);
        }
        token_list_add(&self->tokens, id, origin_of(whole, end, scan.taken));
        if (trims(self)) trim_added(self, span_part(whole.text, end, scan.taken), scan.taken <= furthest);
        if (scan.taken > furthest) furthest = scan.taken;
    }
    return self->tokens.failed ? fail_out_of_memory() : NULL;
}

static void *encode_normalized(encoder *self, traced text) { return word_splitter_run(&self->splitter, text); }

static void *encode_raw(encoder *self, traced text) {
    word_splitter_allow(&self->splitter, growth_limit(text.text.length));
    void *failure = normalizer_run(&self->parts->normalizer, &self->normalized, &text);
    return failure ? failure : encode_around(self, &self->parts->added.normalized, text, encode_normalized);
}

void encoder_init(encoder *self, const tokenizer_parts *parts, bool skip_special, wk_offsets offsets) {
    *self = (encoder){parts, skip_special, offsets, .splitter = {&parts->pre_tokenizer, encode_word, self}};
}

void encoder_free(encoder *self) {
    memory_free(self->tokens.at);
    memory_free(self->origins);
    normalizer_scratch_free(&self->normalized);
    word_splitter_free(&self->splitter);
    model_scratch_free(&self->words);
}

void *encoder_add(encoder *self, span text) {
    traced whole = {text};
    self->first = self->tokens.count;
    bool needs_origins = self->offsets || self->literal || self->parts->pre_tokenizer.needs_origins;
    void *failure = needs_origins ? trace(self, &whole) : NULL;
    if (!failure) failure = encode_around(self, &self->parts->added.raw, whole, encode_raw);
    if (!failure && self->offsets == WK_OFFSETS_BYTES) count_in_bytes(self, text);
    return failure;
}
