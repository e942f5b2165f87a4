/* One string of all spellings, and two hash tables over it. */
#include "text/tokenizer/vocabulary.h"

size_t table_mask_for(size_t count) {
    size_t size = 2;
    while (size < count + count / 2 + 1) size *= 2;
    return size - 1;
}

bool vocabulary_init(vocabulary *self, size_t capacity) {
    self->mask = table_mask_for(capacity);
    self->entries = memory_zeroed(capacity, sizeof *self->entries);
    self->by_text = memory_zeroed(self->mask + 1, sizeof *self->by_text);
    self->by_id = memory_zeroed(self->mask + 1, sizeof *self->by_id);
    return self->entries && self->by_text && self->by_id;
}

void vocabulary_free(vocabulary *self) {
    buffer_free(&self->spellings);
    memory_free(self->entries);
    memory_free(self->by_text);
    memory_free(self->by_id);
}

/* The slot that holds the token, or else the free one in which it belongs. The hash is FNV-1a. */
static uint32_t *text_slot(const vocabulary *self, span token) {
    uint64_t hash = 0xCBF29CE484222325u;
    for (size_t i = 0; i < token.length; i++) hash = (hash ^ (unsigned char)token.data[i]) * 0x100000001B3u;
    for (size_t at = table_hash(hash);; at++) {
        uint32_t *slot = &self->by_text[at & self->mask];
        if (!*slot || span_equal(token, vocabulary_spelling(self, &self->entries[*slot - 1]))) return slot;
    }
}

static uint32_t *id_slot(const vocabulary *self, int64_t id) {
    for (size_t at = table_hash((uint64_t)id);; at++) {
        uint32_t *slot = &self->by_id[at & self->mask];
        if (!*slot || self->entries[*slot - 1].id == id) return slot;
    }
}

bool vocabulary_add(vocabulary *self, span token, int32_t id) {
    uint32_t offset = (uint32_t)self->spellings.length;
    buffer_append_span(&self->spellings, token);
    if (self->spellings.failed) return false;
    self->entries[self->count++] = (vocabulary_entry){offset, (uint32_t)token.length, id};
    *text_slot(self, token) = *id_slot(self, id) = (uint32_t)self->count;
    if (id >= self->id_end) self->id_end = id + 1;
    return true;
}

const vocabulary_entry *vocabulary_find(const vocabulary *self, span token) {
    uint32_t number = *text_slot(self, token);
    return number ? &self->entries[number - 1] : NULL;
}

const vocabulary_entry *vocabulary_find_id(const vocabulary *self, int64_t id) {
    uint32_t number = *id_slot(self, id);
    return number ? &self->entries[number - 1] : NULL;
}
