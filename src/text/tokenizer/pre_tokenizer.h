/* Pre-tokenizers: the steps that cut a text into the words that the model sees. Each stage hands its pieces to the next
 * as it finds them, so no list of words is ever held. */
#pragma once
#include "text/tokenizer/fields.h"
#include "text/tokenizer/traced.h"

enum { MAX_STAGES = 3 * MAX_STEPS }; /* ByteLevel is up to three */

/* What becomes of a pattern's matches. */
typedef enum {
    SPLIT_REMOVED,
    SPLIT_ISOLATED,
    SPLIT_MERGED_WITH_PREVIOUS,
    SPLIT_MERGED_WITH_NEXT,
    SPLIT_CONTIGUOUS,
} split_behavior;

/* Which pieces of a text Metaspace puts its mark before. */
typedef enum { PREPEND_ALWAYS, PREPEND_FIRST, PREPEND_NEVER } prepend_scheme;

prepend_scheme field_prepend_scheme(loading *load, const json *metaspace);

typedef struct {
    enum { STAGE_SPLIT, STAGE_MARK_SPACES, STAGE_BYTE_LEVEL } kind;
    split_behavior behavior;
    bool invert; /* what lies between the matches counts as the matches */
    /* A split matches the first of these three that it has. */
    pattern *delimiter;
    bool (*is_delimiter)(uint32_t code);
    uint32_t mark; /* also what a space becomes */
    prepend_scheme prepend;
} pre_tokenizer_stage;

typedef struct {
    pre_tokenizer_stage stages[MAX_STAGES];
    size_t count;
    bool needs_origins; /* to tell which piece is the text's first */
} pre_tokenizer;

void pre_tokenizer_load(pre_tokenizer *self, loading *load, const json *root);
void pre_tokenizer_free(pre_tokenizer *self);

/* One thread's use of a pre-tokenizer. Set the first three fields and leave the rest 0. */
typedef struct {
    const pre_tokenizer *steps;
    void *(*take_word)(void *context, traced word); /* never an empty one; returns NULL or a failure */
    void *context;
    pattern_search searches[MAX_STAGES];
    rewriting rewritten[MAX_STAGES];
    size_t room[MAX_STAGES]; /* how many more bytes each may write */
} word_splitter;

/* Lets each stage write so many bytes, in all the runs until the next call. */
void word_splitter_allow(word_splitter *self, size_t bytes);

/* Passes each word of the text to take_word. Returns NULL or the first failure. */
void *word_splitter_run(word_splitter *self, traced text);
void word_splitter_free(word_splitter *self);
