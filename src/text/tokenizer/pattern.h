/* The regular expressions of tokenizer.json. They are written for Oniguruma and run here by PCRE2. */
#pragma once
#include "base/utf8.h"

typedef struct pattern pattern;

/* Appends the PCRE2 pattern that matches what `source` does in Oniguruma. Returns NULL, or a failure that names a
 * construct on which the two may differ. */
void *pattern_translate(buffer *out, span source);

/* Compiles a regular expression, or with `literal` a plain string. Returns NULL or a failure. */
void *pattern_compile(pattern **out, span source, bool literal);
void pattern_free(pattern *self);

/* Finds the matches of a pattern one after another. Start from {0}; one search serves many texts, on one thread. */
typedef struct {
    struct match_memory *memory;
    const pattern *wanted;
    span text;
    size_t next;       /* where the next attempt starts */
    size_t start, end; /* of the last match */
    bool matched;
    void *failure;
} pattern_search;

void pattern_search_begin(pattern_search *self, const pattern *wanted, span text);

/* Moves to the next match. False at the end, and on a failure, which is then set. */
bool pattern_search_next(pattern_search *self);

void pattern_search_free(pattern_search *self);
