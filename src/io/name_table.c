/* Open addressing with linear probing, at most half full. */
#include "io/name_table.h"
#include "base/memory.h"
#include <stdint.h>
#include <string.h>

/* The slot that holds the name, or else the empty one where it belongs. The hash starts from the table's address, so
 * that a file cannot be made of names that always collide. */
static name_slot *slot_for(const name_table *self, const char *name, size_t length) {
    uint64_t hash = (uintptr_t)self->slots;
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ (unsigned char)name[i]) * 0x9E3779B97F4A7C15U; /* 2^64 over the golden ratio */
        hash ^= hash >> 32;
    }
    for (;; hash++) {
        name_slot *slot = &self->slots[hash & (self->capacity - 1)];
        if (!slot->value || (slot->length == length && memcmp(slot->name, name, length) == 0)) return slot;
    }
}

void *name_table_get(const name_table *self, const char *name, size_t length) {
    return self->count ? slot_for(self, name, length)->value : NULL;
}

static bool grow(name_table *self) {
    name_table grown = {.count = self->count, .capacity = self->capacity ? 2 * self->capacity : 16};
    if (!(grown.slots = memory_zeroed(grown.capacity, sizeof(name_slot)))) return false;
    for (size_t i = 0; i < self->capacity; i++)
        if (self->slots[i].value) *slot_for(&grown, self->slots[i].name, self->slots[i].length) = self->slots[i];
    memory_free(self->slots);
    *self = grown;
    return true;
}

bool name_table_put(name_table *self, const char *name, size_t length, const void *value) {
    if (2 * (self->count + 1) > self->capacity && !grow(self)) return false;
    name_slot *slot = slot_for(self, name, length);
    self->count += !slot->value;
    *slot = (name_slot){name, length, (void *)value};
    return true;
}

void name_table_free(name_table *self) {
    memory_free(self->slots);
    *self = (name_table){0};
}
