/* Sorted tables for the large lists and objects of a document. No choice of keys makes them slow, as it may a hash. */
#include "io/json_index.h"
#include "base/memory.h"
#include "base/utf8.h"
#include <stdlib.h>

enum { LONGEST_WALK = 32 }; /* so many items need no table */

typedef struct json_table {
    const json *container;
    const json **by_position; /* its items or keys */
    const json **by_key;      /* of an object; in the same block */
} json_table;

static span text_of(const json *key) { return (span){json_string(key), json_length(key)}; }

/* Equal keys stay in the order of the text. */
static int compare_keys(const void *first, const void *second) {
    const json *a = *(const json *const *)first, *b = *(const json *const *)second;
    int order = span_compare(text_of(a), text_of(b));
    return order ? order : (a > b) - (a < b);
}

static bool add_table(json_index *self, const json *container) {
    bool is_object = json_is(container, JSON_OBJECT);
    size_t count = json_count(container);
    if (!memory_reserve(&self->tables, &self->capacity, self->count + 1, sizeof *self->tables)) return false;
    const json **items = memory_zeroed(is_object ? 2 * count : count, sizeof *items), *item = json_first(container);
    if (!items) return false;
    self->tables[self->count++] = (json_table){container, items, items + count};
    for (size_t i = 0; i < count; i++, item = is_object ? json_next_key(item) : json_next(item)) items[i] = item;
    if (is_object) qsort(memcpy(items + count, items, count * sizeof *items), count, sizeof *items, compare_keys);
    return true;
}

bool json_index_make(json_index *self, const json *root) {
    *self = (json_index){0};
    for (size_t i = 0; json_count(root) && i < root->span; i++) {
        const json *value = root + i;
        if (json_count(value) <= LONGEST_WALK) continue;
        bool is_flat_list = json_is(value, JSON_ARRAY) && value->span == 1 + json_count(value); /* json_at's fast way */
        if (!is_flat_list && !add_table(self, value)) return false;
    }
    return true;
}

void json_index_free(json_index *self) {
    for (size_t i = 0; i < self->count; i++) memory_free(self->tables[i].by_position);
    memory_free(self->tables);
    *self = (json_index){0};
}

static int compare_container(const void *container, const void *table) {
    const json *a = container, *b = ((const json_table *)table)->container;
    return (a > b) - (a < b);
}

static const json_table *table_of(const json_index *self, const json *value) {
    if (!self->count || json_count(value) <= LONGEST_WALK) return NULL;
    return bsearch(value, self->tables, self->count, sizeof *self->tables, compare_container);
}

const json *json_index_get(const json_index *self, const json *members, const char *key) {
    const json_table *table = json_is(members, JSON_OBJECT) ? table_of(self, members) : NULL;
    if (!table) return json_get(members, key);
    span wanted = span_of(key);
    size_t low = 0; /* ends past the last key that is not greater, which of duplicates is the one that wins */
    for (size_t high = json_count(members); low < high;) {
        size_t middle = (low + high) / 2;
        if (span_compare(text_of(table->by_key[middle]), wanted) > 0) high = middle;
        else low = middle + 1;
    }
    return low && json_equals(table->by_key[low - 1], key) ? json_value_of(table->by_key[low - 1]) : NULL;
}

const json *json_index_at(const json_index *self, const json *value, size_t index) {
    const json_table *table = table_of(self, value);
    return table && index < json_count(value) ? table->by_position[index] : table ? NULL : json_at(value, index);
}
