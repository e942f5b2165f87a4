/* Loading BPE, and merging a word in time n log n: its symbols are a linked list, and the merges that are possible wait
 * in a heap, lowest rank first and then leftmost. */
#include "text/tokenizer/bpe.h"

static uint32_t *rank_slot(const bpe *self, int32_t left, int32_t right) {
    for (size_t at = table_hash((uint64_t)left << 20 ^ (uint64_t)right);; at++) {
        uint32_t *slot = &self->ranks[at & self->mask];
        if (!*slot || (self->merges[*slot - 1].left == left && self->merges[*slot - 1].right == right)) return slot;
    }
}

/* ---- Loading ---- */

static void refuse_unsupported_options(loading *load, const json *model) {
    double dropout = 0;
    json_real(field_optional(load, model, "dropout", JSON_NUMBER), &dropout);
    const char *option = dropout != 0 ? "dropout" : NULL;
    if (field_flag(load, model, "byte_fallback", false)) option = "byte_fallback";
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < COUNT_OF(affixes); i++)
        if (json_length(field_optional(load, model, affixes[i], JSON_STRING))) option = affixes[i];
    if (option) loading_refuse(load, WK_ERROR_FORMAT, "the option \"%s\" is not supported", option);
}

static void load_tokens(bpe *self, loading *load, const json *vocab) {
    if (!loading_allocated(load, vocabulary_init(&self->tokens, json_count(vocab)))) return;
    for (size_t code = 0; code < BYTE_LEVEL_END; code++) self->character_ids[code] = NO_TOKEN;
    for (const json *key = json_first(vocab); key && !load->failure; key = json_next_key(key)) {
        span token = span_of_json(key);
        int32_t id = field_id(load, json_value_of(key), token);
        if (vocabulary_find(&self->tokens, token))
            loading_refuse(load, WK_ERROR_FORMAT, "the token \"%.*s\" is listed twice", SHOWN(token));
        else loading_allocated(load, vocabulary_add(&self->tokens, token, id));
        size_t end = 0;
        uint32_t code = token.length ? utf8_next(token, &end) : BYTE_LEVEL_END;
        if (end == token.length && code < BYTE_LEVEL_END) self->character_ids[code] = id;
    }
}

/* A merge is "left right", or a pair, whose tokens may hold spaces. */
static bool split_merge(const json *merge, span *left, span *right) {
    if (json_is(merge, JSON_ARRAY)) {
        const json *first = json_first(merge), *second = json_next(first);
        *left = span_of_json(first);
        *right = span_of_json(second);
        return json_count(merge) == 2 && json_is(first, JSON_STRING) && json_is(second, JSON_STRING);
    }
    span both = span_of_json(merge);
    const char *space = memchr(both.data, ' ', both.length);
    if (!space) return false;
    *left = span_part(both, 0, (size_t)(space - both.data));
    *right = span_part(both, left->length + 1, both.length);
    return !memchr(right->data, ' ', right->length);
}

static int32_t merge_token_id(const bpe *self, loading *load, span token, size_t index) {
    int32_t id = vocabulary_id(&self->tokens, token);
    if (id == NO_TOKEN)
        loading_refuse(load, WK_ERROR_FORMAT, "merge %zu needs the token \"%.*s\", which \"vocab\" lacks", index,
                       SHOWN(token));
    return id;
}

static void load_merges(bpe *self, loading *load, const json *merges) {
    self->mask = table_mask_for(2 * json_count(merges)); /* sparse, because most look-ups find nothing */
    self->merges = memory_zeroed(json_count(merges), sizeof *self->merges);
    self->ranks = memory_zeroed(self->mask + 1, sizeof *self->ranks);
    if (!loading_allocated(load, self->merges && self->ranks)) return;
    buffer joined = {0};
    uint32_t rank = 0;
    for (const json *item = json_first(merges); item && !load->failure; item = json_next(item), rank++) {
        if (!strncmp(span_of_json(item).data, "#version", strlen("#version"))) continue; /* merges.txt's first line */
        span left, right;
        if (!split_merge(item, &left, &right)) {
            loading_refuse(load, WK_ERROR_FORMAT, "merge %u must be two tokens, as \"a b\" or [\"a\", \"b\"]", rank);
            break;
        }
        buffer_truncate(&joined, 0);
        buffer_append_span(&joined, left);
        buffer_append_span(&joined, right);
        loading_allocated(load, !joined.failed);
        bpe_merge *merge = &self->merges[rank];
        merge->left = merge_token_id(self, load, left, rank);
        merge->right = merge_token_id(self, load, right, rank);
        merge->merged = merge_token_id(self, load, span_of_buffer(&joined), rank);
        *rank_slot(self, merge->left, merge->right) = rank + 1;
    }
    buffer_free(&joined);
}

void bpe_load(bpe *self, loading *load, const json *model) {
    refuse_unsupported_options(load, model);
    self->fuse_unknown = field_flag(load, model, "fuse_unk", false);
    self->ignore_merges = field_flag(load, model, "ignore_merges", false);
    const json *unknown = field_optional(load, model, "unk_token", JSON_STRING);
    load_tokens(self, load, field_required(load, model, "vocab", JSON_OBJECT));
    load_merges(self, load, field_required(load, model, "merges", JSON_ARRAY));
    if (!unknown || load->failure) return;
    self->unknown_id = vocabulary_id(&self->tokens, span_of_json(unknown));
    self->unknown_token = memory_copy_text(json_string(unknown), json_length(unknown));
    loading_allocated(load, self->unknown_token);
}

void bpe_free(bpe *self) {
    vocabulary_free(&self->tokens);
    memory_free(self->merges);
    memory_free(self->ranks);
    memory_free(self->unknown_token);
}

/* ---- Encoding ---- */

enum { NO_SYMBOL = -1 };

typedef struct bpe_symbol {
    int32_t id; /* NO_TOKEN once merged into its left neighbour */
    int32_t previous, next;
} bpe_symbol;

/* The queue always has room: a merge takes one entry out and puts at most two in. */
static void queue_push(bpe_scratch *scratch, uint64_t key) {
    size_t at = scratch->queue_count++;
    for (; at && scratch->queue[(at - 1) / 2] > key; at = (at - 1) / 2)
        scratch->queue[at] = scratch->queue[(at - 1) / 2];
    scratch->queue[at] = key;
}

static uint64_t queue_pop(bpe_scratch *scratch) {
    uint64_t *queue = scratch->queue, first = queue[0];
    size_t count = --scratch->queue_count, at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && queue[child + 1] < queue[child];
        if (queue[child] >= queue[count]) break;
        queue[at] = queue[child];
    }
    queue[at] = queue[count];
    return first;
}

/* Queues the merge of a symbol with its right neighbour, if there is one. */
static void offer_merge(const bpe *self, bpe_scratch *scratch, int32_t at) {
    const bpe_symbol *symbols = scratch->symbols;
    if (at == NO_SYMBOL || symbols[at].next == NO_SYMBOL) return;
    uint32_t number = *rank_slot(self, symbols[at].id, symbols[symbols[at].next].id);
    if (number) queue_push(scratch, (uint64_t)(number - 1) << 32 | (uint32_t)at);
}

static void merge_all(const bpe *self, bpe_scratch *scratch, int32_t count) {
    bpe_symbol *symbols = scratch->symbols;
    for (int32_t at = 0; at < count; at++) offer_merge(self, scratch, at);
    while (scratch->queue_count) {
        uint64_t key = queue_pop(scratch);
        const bpe_merge *merge = &self->merges[key >> 32];
        int32_t at = (int32_t)(key & UINT32_MAX);
        bpe_symbol *left = &symbols[at];
        /* Either symbol may have merged with another since this was queued. */
        if (left->id != merge->left || left->next == NO_SYMBOL || symbols[left->next].id != merge->right) continue;
        symbols[left->next].id = NO_TOKEN;
        left->id = merge->merged;
        left->next = symbols[left->next].next;
        if (left->next != NO_SYMBOL) symbols[left->next].previous = at;
        offer_merge(self, scratch, left->previous);
        offer_merge(self, scratch, at);
    }
}

/* Makes one symbol of each character, and returns their number; -1 if the unknown token is needed and has no id. */
static int32_t make_symbols(const bpe *self, bpe_symbol *symbols, span word) {
    int32_t count = 0;
    bool after_unknown = false;
    for (size_t start = 0, end = 0; start < word.length; start = end) {
        uint32_t code = utf8_next(word, &end);
        int32_t id = code < BYTE_LEVEL_END ? self->character_ids[code]
                                           : vocabulary_id(&self->tokens, span_part(word, start, end));
        bool dropped = id == NO_TOKEN && (!self->unknown_token || (after_unknown && self->fuse_unknown));
        after_unknown = id == NO_TOKEN;
        if (dropped) continue;
        if (id == NO_TOKEN) id = self->unknown_id;
        if (id == NO_TOKEN) return -1;
        symbols[count] = (bpe_symbol){id, count - 1, count + 1};
        count++;
    }
    if (count) symbols[count - 1].next = NO_SYMBOL;
    return count;
}

void *bpe_encode(const bpe *self, bpe_scratch *scratch, span word, id_list *ids) {
    int32_t whole = self->ignore_merges ? vocabulary_id(&self->tokens, word) : NO_TOKEN;
    if (whole != NO_TOKEN) {
        id_list_add(ids, whole);
        return NULL;
    }
    if (word.length > INT32_MAX)
        return fail(WK_ERROR_LIMIT, "tokenizer_encode", "one word has %zu bytes; the limit is 2 GiB", word.length);
    if (!memory_reserve(&scratch->symbols, &scratch->symbol_capacity, word.length, sizeof(bpe_symbol)) ||
        !memory_reserve(&scratch->queue, &scratch->queue_capacity, 2 * word.length, sizeof(uint64_t)))
        return fail_out_of_memory();
    int32_t count = make_symbols(self, scratch->symbols, word);
    if (count < 0)
        return fail(WK_ERROR_FORMAT, "tokenizer_encode", "the text needs the unk_token \"%s\", which \"vocab\" lacks",
                    self->unknown_token);
    merge_all(self, scratch, count);
    for (int32_t at = 0; count && at != NO_SYMBOL; at = scratch->symbols[at].next)
        id_list_add(ids, scratch->symbols[at].id);
    return NULL;
}

void bpe_scratch_free(bpe_scratch *scratch) {
    memory_free(scratch->symbols);
    memory_free(scratch->queue);
}
