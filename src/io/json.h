/* JSON: a flat scanner, and writing.
 *
 * A document is its text and one array of values in the text's order; an object's members lie there as key, value, key,
 * value. Strings are unescaped where they lie and may hold NULs. Numbers stay text until they are asked for, so none
 * loses digits. Beyond the standard it takes what Python writes (NaN, Infinity, -Infinity) and a UTF-8 byte-order mark.
 *
 *     for (const json *item = json_first(array); item; item = json_next(item)) ...
 *     for (const json *key = json_first(object); key; key = json_next_key(key)) ... json_value_of(key) ...
 *
 * Every function that reads a value takes NULL, which is JSON_ABSENT, so look-ups nest. */
#pragma once
#include "base/failure.h"

enum { JSON_MAX_DEPTH = 128, JSON_MAX_BYTES = (1 << 28) - 1, JSON_MAX_VALUES = 1 << 25 /* keys too */ };

typedef enum { JSON_ABSENT, JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } json_kind;

/* Twelve bytes, since a tokenizer has close to a million. Read it through the functions below. */
typedef struct __attribute__((packed, aligned(4))) {
    union __attribute__((packed)) {
        const char *text; /* of a scalar */
        uint32_t span;    /* of an array or object: how many values it takes up, itself included */
    };
    uint32_t length : 28; /* bytes of text, items, or members */
    uint32_t kind : 3;
    uint32_t is_last : 1; /* in its array or object */
} json;

typedef struct {
    json *root; /* the first of all the values */
    char *text;
} json_document;

/* Each gives NULL, or a failure of `op` with the name, line and column; the document is then empty. json_parse copies
 * the text. Strings are checked to be UTF-8. */
void *json_parse(json_document *document, const char *text, size_t length, const char *name, const char *op);
void *json_read_file(json_document *document, const char *path, const char *op);

/* json_parse with no copy: it takes over the buffer's bytes, whether or not it fails. */
void *json_parse_buffer(json_document *document, buffer *text, const char *name, const char *op);

/* json_parse for a part of a file, which starts on `line`. */
void *json_parse_part(json_document *document, const char *text, size_t length, size_t line, const char *name,
                      const char *op);

void json_free(json_document *document);

static inline json_kind json_kind_of(const json *value) { return value ? (json_kind)value->kind : JSON_ABSENT; }
static inline bool json_is(const json *value, json_kind kind) { return json_kind_of(value) == kind; }

/* Whether the value is there and is not null. */
static inline bool json_present(const json *value) { return json_kind_of(value) > JSON_NULL; }

/* For messages: "a string", "a list", "null", ... */
const char *json_kind_name(json_kind kind);

/* ---- Arrays and objects ---- */

/* The number of items or members; 0 for anything else. */
static inline size_t json_count(const json *value) { return json_kind_of(value) >= JSON_ARRAY ? value->length : 0; }

/* An array's first item or an object's first key, or NULL. */
static inline const json *json_first(const json *value) { return json_count(value) ? value + 1 : NULL; }

static inline const json *json_next(const json *item) {
    if (!item || item->is_last) return NULL;
    return item + (item->kind >= JSON_ARRAY ? item->span : 1);
}

static inline const json *json_value_of(const json *key) { return key ? key + 1 : NULL; }
static inline const json *json_next_key(const json *key) { return json_next(json_value_of(key)); }

/* An object's member, or NULL. It looks at every key, and the last of duplicates wins, as in Python. For many
 * look-ups in a large one there is json_index.h. */
const json *json_get(const json *members, const char *key);

/* An array's item or an object's key by position, or NULL. */
const json *json_at(const json *value, size_t index);

/* ---- Scalars ---- */

/* A string's bytes, with a NUL after them; NULL for anything else. */
static inline const char *json_string(const json *value) { return json_is(value, JSON_STRING) ? value->text : NULL; }

/* A number as it was written, with no NUL after it; NULL for anything else. */
static inline const char *json_number_text(const json *value) {
    return json_is(value, JSON_NUMBER) ? value->text : NULL;
}

/* The bytes in a string or in a number's text; 0 for anything else. */
static inline size_t json_length(const json *value) {
    return json_is(value, JSON_STRING) || json_is(value, JSON_NUMBER) ? value->length : 0;
}

static inline bool json_is_true(const json *value) { return json_is(value, JSON_BOOL) && value->text[0] == 't'; }

/* Whether the value is this very string. */
bool json_equals(const json *value, const char *text);

/* False, with `*out` unchanged, unless the value is written as an integer and fits. */
bool json_integer(const json *value, int64_t *out);

/* False, with `*out` unchanged, unless the value is a number. */
bool json_real(const json *value, double *out);

/* ---- Writing ---- */

/* Appends a string in quotes. Quotes, backslashes and control characters are escaped, as Python does without
 * ensure_ascii; a byte that is not part of valid UTF-8 becomes U+FFFD. */
void json_write_string(buffer *out, const char *text, size_t length);

/* Appends a finite number in as few digits as give it back, as an f32 or an f64. */
void json_write_real(buffer *out, double value, bool is_f32);

/* Appends a value with no spaces, and its numbers as they were written. */
void json_write(buffer *out, const json *value);
