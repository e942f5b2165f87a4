/* The BPE model: a word's characters become tokens, and neighbours merge in the order that the file lists. */
#pragma once
#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/fields.h"
#include "text/tokenizer/vocabulary.h"

typedef struct {
    int32_t left, right, merged;
} bpe_merge;

typedef struct {
    vocabulary tokens;
    bpe_merge *merges; /* by rank */
    uint32_t *ranks;   /* open addressing by the pair: a rank plus one, or 0 */
    size_t mask;
    int32_t character_ids[BYTE_LEVEL_END]; /* a short cut through `tokens` */
    char *unknown_token;                   /* or NULL: characters with no token are dropped */
    int32_t unknown_id;
    bool fuse_unknown, ignore_merges;
} bpe;

void bpe_load(bpe *self, loading *load, const json *model);
void bpe_free(bpe *self);

/* Working memory for one thread, kept from word to word. Start from {0}. */
typedef struct {
    struct bpe_symbol *symbols;
    uint64_t *queue;
    size_t symbol_capacity, queue_capacity, queue_count;
} bpe_scratch;

/* Appends the ids of one word. Returns NULL or a failure. */
void *bpe_encode(const bpe *self, bpe_scratch *scratch, span word, id_list *ids);
void bpe_scratch_free(bpe_scratch *scratch);
