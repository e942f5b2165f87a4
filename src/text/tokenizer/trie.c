/* Building the trie. */
#include "text/tokenizer/trie.h"

static bool resize(trie *self, size_t mask) {
    trie resized = {memory_zeroed(mask + 1, sizeof(trie_edge)), mask, self->count};
    if (!resized.edges) return false;
    for (size_t i = 0; self->edges && i <= self->mask; i++) {
        trie_edge edge = self->edges[i];
        if (edge.node != TRIE_ROOT) *trie_follow(&resized, edge.parent, edge.code) = edge;
    }
    memory_free(self->edges);
    *self = resized;
    return true;
}

bool trie_build(trie *self, const vocabulary *tokens) {
    if (!resize(self, table_mask_for(2 * tokens->count))) return false;
    for (const vocabulary_entry *entry = tokens->entries; entry < tokens->entries + tokens->count; entry++) {
        span spelling = vocabulary_spelling(tokens, entry);
        uint32_t node = TRIE_ROOT;
        for (size_t at = 0; at < spelling.length;) {
            if (3 * (self->count + 1) > 2 * self->mask && !resize(self, 2 * self->mask + 1)) return false;
            uint32_t code = utf8_next(spelling, &at);
            trie_edge *edge = trie_follow(self, node, code);
            if (edge->node == TRIE_ROOT) *edge = (trie_edge){node, code, (uint32_t)++self->count, NO_TOKEN};
            if (at == spelling.length) edge->id = entry->id;
            node = edge->node;
        }
    }
    return true;
}
