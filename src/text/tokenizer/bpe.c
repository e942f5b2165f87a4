/* Loading BPE, and merging a word in time n log n: its symbols are a linked list, and the merges that are possible wait
 * in a heap, lowest rank first and then leftmost. */
#include "text/tokenizer/model.h"

static uint32_t *rank_slot(const bpe *self, int32_t left, int32_t right) {
    for (size_t at = table_hash((uint64_t)left << 20 ^ (uint64_t)right);; at++) {
        uint32_t *slot = &self->ranks[at & self->mask];
        if (!*slot || (self->merges[*slot - 1].left == left && self->merges[*slot - 1].right == right)) return slot;
    }
}

int64_t bpe_rank(const bpe *self, int32_t left, int32_t right) { return (int64_t)*rank_slot(self, left, right) - 1; }

/* ---- Loading ---- */

static void refuse_unsupported_options(loading *load, const json *model) {
    double dropout = 0;
    json_real(field_optional(load, model, "dropout", JSON_NUMBER), &dropout);
    const char *option = dropout != 0 ? "dropout" : NULL;
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < COUNT_OF(affixes); i++)
        if (json_length(field_optional(load, model, affixes[i], JSON_STRING))) option = affixes[i];
    if (option) loading_refuse(load, WK_ERROR_FORMAT, "the option \"%s\" is not supported", option);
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

static int32_t merge_token_id(const token_model *model, loading *load, span token, size_t index) {
    int32_t id = vocabulary_id(&model->tokens, token);
    if (id == NO_TOKEN)
        loading_refuse(load, WK_ERROR_FORMAT, "merge %zu needs the token \"%.*s\", which \"vocab\" lacks", index,
                       SHOWN(token));
    return id;
}

static bool starts_with_mark(span token) { return token.length >= 3 && !memcmp(token.data, SPACE_MARK, 3); }
static bool ends_with_mark(span token) {
    return token.length >= 3 && starts_with_mark(span_part(token, token.length - 3, token.length));
}

static void load_merges(token_model *model, loading *load, const json *merges) {
    bpe *self = &model->bpe;
    self->word_start_id = vocabulary_id(&model->tokens, span_of(SPACE_MARK));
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
        merge->left = merge_token_id(model, load, left, rank);
        merge->right = merge_token_id(model, load, right, rank);
        merge->merged = merge_token_id(model, load, span_of_buffer(&joined), rank);
        *rank_slot(self, merge->left, merge->right) = rank + 1;
        if (starts_with_mark(right) && !ends_with_mark(left)) self->word_start_id = NO_TOKEN;
    }
    buffer_free(&joined);
}

void bpe_load(token_model *self, loading *load, const json *model) {
    refuse_unsupported_options(load, model);
    self->bpe.fuse_unknown = field_flag(load, model, "fuse_unk", false);
    self->bpe.ignore_merges = field_flag(load, model, "ignore_merges", false);
    model_load_tokens(self, load, model);
    if (load->failure) return;
    for (uint32_t code = 0; code < BYTE_LEVEL_END; code++) {
        char bytes[4];
        self->bpe.character_ids[code] = vocabulary_id(&self->tokens, (span){bytes, utf8_put(bytes, code)});
    }
    load_merges(self, load, field_required(load, model, "merges", JSON_ARRAY));
}

/* ---- Encoding ---- */

enum { NO_SYMBOL = -1 };

typedef struct bpe_symbol {
    int32_t id; /* NO_TOKEN once merged into its left neighbour */
    int32_t previous, next;
    uint32_t start, end; /* in the word */
} bpe_symbol;

/* The queue always has room: a merge takes one entry out and puts at most two in. */
static void queue_push(model_scratch *scratch, uint64_t key) {
    size_t at = scratch->queue_count++;
    for (; at && scratch->queue[(at - 1) / 2] > key; at = (at - 1) / 2)
        scratch->queue[at] = scratch->queue[(at - 1) / 2];
    scratch->queue[at] = key;
}

static uint64_t queue_pop(model_scratch *scratch) {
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
static void offer_merge(const bpe *self, model_scratch *scratch, int32_t at) {
    const bpe_symbol *symbols = scratch->symbols;
    if (at == NO_SYMBOL || symbols[at].next == NO_SYMBOL) return;
    uint32_t number = *rank_slot(self, symbols[at].id, symbols[symbols[at].next].id);
    if (number) queue_push(scratch, (uint64_t)(number - 1) << 32 | (uint32_t)at);
}

static void merge_all(const bpe *self, model_scratch *scratch, int32_t count) {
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
        left->end = symbols[left->next].end;
        left->next = symbols[left->next].next;
        if (left->next != NO_SYMBOL) symbols[left->next].previous = at;
        offer_merge(self, scratch, left->previous);
        offer_merge(self, scratch, at);
    }
}

/* Merges the symbols that have been gathered, and adds what is left of them to the tokens. */
static bool flush_symbols(const bpe *self, model_scratch *scratch, int32_t count, traced word, token_list *out) {
    if (!count) return true;
    if (!memory_reserve(&scratch->queue, &scratch->queue_capacity, 2 * (size_t)count, sizeof(uint64_t))) return false;
    bpe_symbol *symbols = scratch->symbols;
    symbols[count - 1].next = NO_SYMBOL;
    merge_all(self, scratch, count);
    for (int32_t at = 0; at != NO_SYMBOL; at = symbols[at].next)
        token_list_add(out, symbols[at].id, origin_of(word, symbols[at].start, symbols[at].end));
    return true;
}

static void add_symbol(bpe_symbol *symbols, int32_t *count, int32_t id, size_t start, size_t end) {
    symbols[*count] = (bpe_symbol){id, *count - 1, *count + 1, (uint32_t)start, (uint32_t)end};
    ++*count;
}

void *bpe_encode(const token_model *model, model_scratch *scratch, traced word, token_list *out) {
    const bpe *self = &model->bpe;
    int32_t whole = self->ignore_merges ? vocabulary_id(&model->tokens, word.text) : NO_TOKEN, count = 0;
    if (whole != NO_TOKEN) {
        token_list_add(out, whole, origin_of(word, 0, word.text.length));
        return NULL;
    }
    if (!memory_reserve(&scratch->symbols, &scratch->symbol_capacity, word.text.length, sizeof(bpe_symbol)))
        return fail_out_of_memory();
    bpe_symbol *symbols = scratch->symbols;
    bool after_unknown = false;
    for (size_t start = 0, end = 0; start < word.text.length; start = end) {
        uint32_t code = utf8_next(word.text, &end);
        span character = span_part(word.text, start, end);
        int32_t id = code < BYTE_LEVEL_END ? self->character_ids[code] : vocabulary_id(&model->tokens, character);
        bool unknown = id == NO_TOKEN && !model_has_bytes(model, character);
        if (id != NO_TOKEN) {
            if (id == self->word_start_id && count && symbols[count - 1].id != id) {
                if (!flush_symbols(self, scratch, count, word, out)) return fail_out_of_memory();
                count = 0;
            }
            add_symbol(symbols, &count, id, start, end);
        } else if (!unknown) {
            for (size_t at = start; at < end; at++)
                add_symbol(symbols, &count, model->byte_ids[(unsigned char)word.text.data[at]], at, at + 1);
        } else if (model->unknown_token.data) {
            if (model->unknown_id == NO_TOKEN) return model_lacks_unknown(model);
            if (after_unknown && self->fuse_unknown) symbols[count - 1].end = (uint32_t)end;
            else add_symbol(symbols, &count, model->unknown_id, start, end);
        }
        after_unknown = unknown;
    }
    return flush_symbols(self, scratch, count, word, out) ? NULL : fail_out_of_memory();
}
