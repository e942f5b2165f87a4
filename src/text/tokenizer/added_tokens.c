/* Loading added tokens, and finding them in a text. */
#include "text/tokenizer/added_tokens.h"
#include "text/unicode.h"
#include <stdlib.h>

const added_token *added_token_by_id(const added_tokens *self, int64_t id) {
    const vocabulary_entry *entry = vocabulary_find_id(&self->contents, id);
    return entry ? &self->tokens[entry - self->contents.entries] : NULL;
}

const added_token *added_token_by_content(const added_tokens *self, span content) {
    const vocabulary_entry *entry = vocabulary_find(&self->contents, content);
    return entry ? &self->tokens[entry - self->contents.entries] : NULL;
}

/* ---- Loading ---- */

/* As in `tokenizers`, the id that the file states does not count: a token has the model's, or else the next new one. */
static void load_token(added_tokens *self, loading *load, const json *item, const vocabulary *model, int32_t *new_id) {
    span content = span_of_json(field_required(load, item, "content", JSON_STRING));
    check_token_length(load, content, MAX_SOUGHT_TOKEN_BYTES);
    if (!content.length || load->failure) return;
    if (!vocabulary_find(&self->contents, content)) {
        int32_t id = vocabulary_id(model, content);
        if (!loading_allocated(load, vocabulary_add(&self->contents, content, id == NO_TOKEN ? (*new_id)++ : id)))
            return;
    }
    const vocabulary_entry *entry = vocabulary_find(&self->contents, content);
    added_token *token = &self->tokens[entry - self->contents.entries];
    token->id = entry->id;
    token->special |= field_flag(load, item, "special", false);
    token->normalized = field_flag(load, item, "normalized", !token->special);
    token->single_word = field_flag(load, item, "single_word", false);
    token->lstrip = field_flag(load, item, "lstrip", false);
    token->rstrip = field_flag(load, item, "rstrip", false);
}

static void spell_tokens(added_tokens *self, loading *load, const normalizer *steps) {
    normalizer_scratch scratch = {0};
    for (size_t i = 0; i < self->contents.count && !load->failure; i++) {
        traced content = {vocabulary_spelling(&self->contents, &self->contents.entries[i])};
        if (self->tokens[i].normalized) loading_adopt(load, normalizer_run(steps, &scratch, &content));
        check_token_length(load, content.text, MAX_SOUGHT_TOKEN_BYTES);
        if (!load->failure) self->tokens[i].spelling = loading_copy(load, content.text);
    }
    normalizer_scratch_free(&scratch);
}

static int compare_spellings(const void *a, const void *b) {
    const added_token *first = *(const added_token *const *)a, *second = *(const added_token *const *)b;
    int order = span_compare(first->spelling, second->spelling);
    return order ? order : (first > second) - (first < second);
}

static bool gather_set(token_set *set, const added_tokens *self, bool normalized) {
    set->sorted = memory_zeroed(self->contents.count, sizeof *set->sorted);
    if (!set->sorted) return false;
    for (const added_token *token = self->tokens; token < self->tokens + self->contents.count; token++) {
        if (token->normalized != normalized || !token->spelling.length) continue;
        set->sorted[set->count++] = token;
        set->first_bytes[(unsigned char)token->spelling.data[0]] = true;
    }
    qsort(set->sorted, set->count, sizeof *set->sorted, compare_spellings);
    return true;
}

void added_tokens_load(added_tokens *self, loading *load, const json *root, const vocabulary *model,
                       const normalizer *steps) {
    load->part = "added_tokens";
    const json *list = field_optional(load, root, "added_tokens", JSON_ARRAY);
    self->tokens = memory_zeroed(json_count(list), sizeof *self->tokens);
    if (!loading_allocated(load, self->tokens && vocabulary_init(&self->contents, json_count(list)))) return;
    int32_t new_id = (int32_t)model->count;
    for (const json *item = json_first(list); item; item = json_next(item))
        load_token(self, load, item, model, &new_id);
    spell_tokens(self, load, steps);
    loading_allocated(load, gather_set(&self->raw, self, false) && gather_set(&self->normalized, self, true));
}

void added_tokens_free(added_tokens *self) {
    for (size_t i = 0; i < self->contents.count; i++) span_free(self->tokens[i].spelling);
    memory_free(self->tokens);
    memory_free(self->raw.sorted);
    memory_free(self->normalized.sorted);
    vocabulary_free(&self->contents);
}

/* ---- Scanning ---- */

/* Among tokens that agree on their first `depth` bytes, the first whose next byte is at least `byte`. */
static size_t first_reaching(const token_set *set, size_t low, size_t high, size_t depth, int byte) {
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        span spelling = set->sorted[middle]->spelling;
        if (spelling.length == depth || (unsigned char)spelling.data[depth] < byte) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* The longest token that starts the text, or NULL. The sorted list serves as a trie. */
static const added_token *longest_prefix(const token_set *set, span text) {
    const added_token *longest = NULL;
    for (size_t depth = 0, low = 0, high = set->count; depth < text.length && low < high; depth++) {
        int byte = (unsigned char)text.data[depth];
        low = first_reaching(set, low, high, depth, byte);
        high = first_reaching(set, low, high, depth, byte + 1);
        if (low < high && set->sorted[low]->spelling.length == depth + 1) longest = set->sorted[low];
    }
    return longest;
}

static bool stands_alone(span text, size_t start, size_t end) {
    return !(start && unicode_is_word(utf8_previous(text, &start))) &&
           !(end < text.length && unicode_is_word(utf8_next(text, &end)));
}

static bool is_gap(uint32_t code) { return code == SPACE_MARK_CODE || unicode_is_space(code); }

/* Where the first literal byte of a token lies, or its end. Spaces around it do not count: a normalizer may put a space
 * mark before "</s>", and that space may well be a message's last. */
static size_t first_literal(const token_scan *self, size_t start, size_t end) {
    span whole = span_part(self->text, start, end), core = unicode_strip(whole, SIDE_BOTH, is_gap);
    if (!core.length) core = whole;
    for (size_t at = (size_t)(core.data - self->text.data), last = at + core.length; at < last; at++)
        if (self->literal[self->origins[at].start]) return at;
    return end;
}

/* The longest token at `start`, but no special one with a literal character. */
static const added_token *token_at(const token_scan *self, size_t start) {
    for (size_t end = self->text.length;;) {
        const added_token *token = longest_prefix(self->set, span_part(self->text, start, end));
        if (!token || !token->special || !self->literal) return token;
        end = first_literal(self, start, start + token->spelling.length);
        if (end == start + token->spelling.length) return token;
    }
}

/* The next token that counts, which then ends at self->next; or NULL. */
static const added_token *find_token(token_scan *self) {
    while (self->set->count && self->next < self->text.length) {
        size_t start = self->next;
        const added_token *token =
            self->set->first_bytes[(unsigned char)self->text.data[start]] ? token_at(self, start) : NULL;
        self->next += token ? token->spelling.length : 1;
        if (!token || (token->special && self->skip_special)) continue;
        if (!token->single_word || stands_alone(self->text, start, self->next)) return token;
    }
    return NULL;
}

static size_t spaces_start(const token_scan *self, size_t start) {
    if (start <= self->taken) return start;
    return self->taken + unicode_strip(span_part(self->text, self->taken, start), SIDE_RIGHT, unicode_is_space).length;
}

/* Tokens may be made of spaces themselves, so a run is remembered and never walked twice. */
static size_t spaces_end(token_scan *self) {
    if (self->spaces_end < self->next) self->spaces_end = self->next;
    for (size_t at = self->spaces_end; at < self->text.length && unicode_is_space(utf8_next(self->text, &at));)
        self->spaces_end = at;
    return self->spaces_end;
}

bool token_scan_next(token_scan *self, span *plain, int32_t *id) {
    if (self->finished) return false;
    const added_token *token = find_token(self);
    size_t start = token ? self->next - token->spelling.length : self->text.length;
    if (token && token->lstrip) start = spaces_start(self, start);
    *plain = span_part(self->text, self->taken, start > self->taken ? start : self->taken);
    *id = token ? token->id : NO_TOKEN;
    self->taken = token && token->rstrip ? spaces_end(self) : self->next;
    self->finished = !token;
    return true;
}
