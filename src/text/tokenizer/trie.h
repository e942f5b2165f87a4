/* The tokens of a vocabulary as a tree of characters, to find all those that start a text. */
#pragma once
#include "text/tokenizer/vocabulary.h"

enum { TRIE_ROOT = 0 };

typedef struct {
    uint32_t parent, code;
    uint32_t node; /* TRIE_ROOT marks a free slot */
    int32_t id;    /* of the token that ends here, or NO_TOKEN */
} trie_edge;

/* Free `edges`. */
typedef struct {
    trie_edge *edges; /* open addressing by parent and character */
    size_t mask, count;
} trie;

/* False without memory. */
bool trie_build(trie *self, const vocabulary *tokens);

/* The edge from a node by a character. If there is none, its `node` is TRIE_ROOT. */
static inline trie_edge *trie_follow(const trie *self, uint32_t parent, uint32_t code) {
    for (size_t at = table_hash((uint64_t)parent << 21 | code);; at++) {
        trie_edge *edge = &self->edges[at & self->mask];
        if (edge->node == TRIE_ROOT || (edge->parent == parent && edge->code == code)) return edge;
    }
}
