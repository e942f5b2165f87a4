/* The regular expressions of tokenizer.json. They are written for Oniguruma and run here by PCRE2. */
#pragma once
#include "base/utf8.h"

typedef struct pattern pattern;

enum {
    MAX_PATTERN_BYTES = 8 << 10, /* where x{n} counts n more */
    MAX_PATTERN_NESTING = 32,
    /* A step is a byte passed, a group entered or a repetition ended. A search may take this many, and more for each
     * byte of its texts. */
    MAX_PATTERN_STEPS = 20000000,
    PATTERN_STEPS_PER_BYTE = 100,
    MAX_BACKTRACKING_BYTES = 256 << 20,
};

typedef enum {
    PATTERN_STRING,
    PATTERN_REGEX,
    PATTERN_LINEAR_REGEX, /* wick's own, whose steps need no counting */
} pattern_kind;

/* Appends the PCRE2 pattern that matches what `source` does in Oniguruma; if `counted`, with a callout at the start of
 * each group and after each repetition. Adds the n of each x{n} to `*repeats`. Returns NULL, or a failure that names a
 * construct on which the two may differ. */
void *pattern_translate(buffer *out, span source, bool counted, size_t *repeats);

/* Returns NULL or a failure. */
void *pattern_compile(pattern **out, span source, pattern_kind kind);
void pattern_free(pattern *self);

/* Finds the matches of a pattern one after another. Start from {0}; one search serves many texts, on one thread,
 * and must not be moved. */
typedef struct {
    struct match_memory *memory;
    int64_t steps;            /* taken so far, less those that the texts have earned */
    size_t attempt, position; /* where the last step's attempt started, and where it was */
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
