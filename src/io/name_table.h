/* A hash table from names to pointers. Start from {0}. It does not copy the names, which must outlive it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    size_t length;
    void *value;
} name_slot;

typedef struct {
    name_slot *slots;
    size_t count, capacity;
} name_table;

/* The value under these bytes, or NULL. */
void *name_table_get(const name_table *self, const char *name, size_t length);

/* Adds or replaces a value, which is not NULL. False without memory. */
bool name_table_put(name_table *self, const char *name, size_t length, const void *value);

void name_table_free(name_table *self);
