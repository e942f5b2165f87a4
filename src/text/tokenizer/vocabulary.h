/* Tokens and their ids, found by either. */
#pragma once
#include "base/memory.h"
#include "base/utf8.h"

enum { NO_TOKEN = -1 };

enum {
    MAX_TOKEN_BYTES = 64 << 10,
    MAX_SOUGHT_TOKEN_BYTES = 1024, /* of one that is looked for at each place in a text, as all but BPE's are */
};

/* How SentencePiece spells a space. */
#define SPACE_MARK "\xE2\x96\x81"
enum { SPACE_MARK_CODE = 0x2581 };

typedef struct {
    uint32_t offset, length;
    int32_t id;
} vocabulary_entry;

typedef struct {
    buffer spellings;
    vocabulary_entry *entries; /* in the order of adding */
    size_t count;
    uint32_t *by_text, *by_id; /* open addressing: an entry's index plus one, or 0 */
    size_t mask;
    int32_t id_end; /* one more than the largest id */
} vocabulary;

/* The size of a hash table for `count` items, less one. */
size_t table_mask_for(size_t count);

/* Spreads the bits of a key for such a table: Fibonacci hashing. The salt comes from where the library was loaded, so
 * that a file cannot choose keys that all collide. No result depends on it. */
static inline size_t table_hash(uint64_t key) {
    const uint64_t golden = 0x9E3779B97F4A7C15u, salt = ((uintptr_t)table_mask_for >> 12) * golden;
    return (size_t)((key ^ salt) * golden >> 32);
}

/* Makes room for `capacity` tokens. */
bool vocabulary_init(vocabulary *self, size_t capacity);
void vocabulary_free(vocabulary *self);

/* Adds a token. If it is there already, its spelling gives the new id from now on. */
bool vocabulary_add(vocabulary *self, span token, int32_t id);

/* Each gives NULL if there is none. */
const vocabulary_entry *vocabulary_find(const vocabulary *self, span token);
const vocabulary_entry *vocabulary_find_id(const vocabulary *self, int64_t id);

static inline int32_t vocabulary_id(const vocabulary *self, span token) {
    const vocabulary_entry *entry = vocabulary_find(self, token);
    return entry ? entry->id : NO_TOKEN;
}

static inline span vocabulary_spelling(const vocabulary *self, const vocabulary_entry *entry) {
    return (span){buffer_text(&self->spellings) + entry->offset, entry->length};
}
