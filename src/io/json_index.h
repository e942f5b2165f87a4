/* Finding a member or an item of a large JSON value without walking all of it. The index never changes once it is made,
 * so threads may share it. */
#pragma once
#include "io/json.h"

typedef struct {
    struct json_table *tables; /* in the order of the text */
    size_t count, capacity;
} json_index;

/* Indexes `root`, which may be NULL, and all in it. False without memory. Free it either way. */
bool json_index_make(json_index *self, const json *root);
void json_index_free(json_index *self);

/* json_get and json_at, in logarithmic time. */
const json *json_index_get(const json_index *self, const json *members, const char *key);
const json *json_index_at(const json_index *self, const json *value, size_t index);
