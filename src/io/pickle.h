/* Reading a Python pickle as data.
 *
 * Nothing is imported and nothing is called. A name that the reader's list lacks is refused, and where the pickle calls
 * one that is on it, the value only records the name and the arguments. */
#pragma once
#include "io/zip.h"

/* For all the pickles that one reader reads. */
enum { PICKLE_MAX_STEPS = 1 << 23, PICKLE_MAX_BYTES = 100000000 };

typedef enum {
    PICKLE_NONE,
    PICKLE_BOOL,
    PICKLE_INTEGER,
    PICKLE_FLOAT,
    PICKLE_TEXT,
    PICKLE_BYTES, /* also an integer of more than 64 bits, little-endian */
    PICKLE_TUPLE,
    PICKLE_LIST, /* also a set */
    PICKLE_DICT, /* its items are key, value, key, value */
    PICKLE_NAME,
    PICKLE_CALL,       /* of `callee`, with its items as the arguments */
    PICKLE_PERSISTENT, /* a reference to data outside the pickle, which its items describe */
} pickle_kind;

/* Values may be shared, and a list or a dict may hold itself. */
typedef struct pickle_value {
    struct pickle_value *older;
    pickle_kind kind;
    union {
        int64_t integer;
        double real;
        struct {
            const char *text; /* in the pickle's bytes, with no NUL after it */
            size_t length;
        };
        struct {
            struct pickle_value **items;
            size_t count, capacity;
            const void *callee; /* what `find` gave for a name */
        };
    };
} pickle_value;

/* Set the first three fields, and zero the rest. */
typedef struct {
    const mapped_bytes *file; /* for messages */
    /* What stands for "module.name", or NULL to refuse it. */
    const void *(*find)(const char *name);
    const char *advice; /* the fix for a name that is refused */

    pickle_value *newest;
    size_t steps, bytes;
} pickle_reader;

/* Reads one pickle from `*at`, and moves past it. Gives NULL or a failure. The values last until pickle_free, and need
 * the bytes. collections.OrderedDict and Counter are read as dicts. */
void *pickle_read(pickle_reader *self, const char **at, const char *end, const pickle_value **value);
void pickle_free(pickle_reader *self);

/* The failure past PICKLE_MAX_BYTES. */
void *pickle_fail_long(const mapped_bytes *file);

static inline bool pickle_has_items(const pickle_value *value) { return value->kind >= PICKLE_TUPLE; }

static inline bool pickle_is_size(const pickle_value *value) {
    return value->kind == PICKLE_INTEGER && value->integer >= 0;
}

/* Whether the value is this very string. */
bool pickle_equals(const pickle_value *value, const char *text);
