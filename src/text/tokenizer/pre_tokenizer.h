/* Pre-tokenizers: the steps that cut a text into the words that the model sees. Each stage hands its pieces to the next
 * as it finds them, so no list of words is ever held. */
#pragma once
#include "text/tokenizer/fields.h"
#include "text/tokenizer/pattern.h"

enum { MAX_STAGES = 3 * MAX_STEPS }; /* ByteLevel is up to three */

/* What becomes of a pattern's matches. */
typedef enum {
    SPLIT_REMOVED,
    SPLIT_ISOLATED,
    SPLIT_MERGED_WITH_PREVIOUS,
    SPLIT_MERGED_WITH_NEXT,
    SPLIT_CONTIGUOUS,
} split_behavior;

typedef struct {
    enum { STAGE_SPLIT, STAGE_PREFIX_SPACE, STAGE_BYTE_LEVEL } kind;
    split_behavior behavior;
    bool invert; /* what lies between the matches counts as the matches */
    pattern *delimiter;
} pre_tokenizer_stage;

typedef struct {
    pre_tokenizer_stage stages[MAX_STAGES];
    size_t count;
} pre_tokenizer;

void pre_tokenizer_load(pre_tokenizer *self, loading *load, const json *root);
void pre_tokenizer_free(pre_tokenizer *self);

/* One thread's use of a pre-tokenizer. Set the first three fields and leave the rest 0. */
typedef struct {
    const pre_tokenizer *steps;
    void *(*take_word)(void *context, span word); /* never an empty one; returns NULL or a failure */
    void *context;
    pattern_search searches[MAX_STAGES];
    buffer rewritten[MAX_STAGES];
} word_splitter;

/* Passes each word of the text to take_word. Returns NULL or the first failure. */
void *word_splitter_run(word_splitter *self, span text);
void word_splitter_free(word_splitter *self);
