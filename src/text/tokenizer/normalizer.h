/* Normalizers: the steps that rewrite a text before it is cut into words. */
#pragma once
#include "text/tokenizer/character_map.h"
#include "text/unicode.h"

/* Working memory, which holds the result. Start from {0}. */
typedef struct {
    rewriting turns[2];
    normal_characters piece;
    pattern_search search;
} normalizer_scratch;

typedef struct normalizer_stage {
    /* Returns NULL or a failure. Lack of memory may also be left in `out`. */
    void *(*run)(const struct normalizer_stage *self, normalizer_scratch *scratch, rewriting *out, traced from);
    bool (*changes)(uint32_t code); /* for the stages that treat some characters one by one */
    normal_form form;
    string_side side;
    pattern *wanted;
    span content;
    character_map map;
} normalizer_stage;

typedef struct {
    normalizer_stage stages[5 * MAX_STEPS]; /* BertNormalizer is up to five */
    size_t count;
} normalizer;

void normalizer_load(normalizer *self, loading *load, const json *root);
void normalizer_free(normalizer *self);

/* Replaces `*text` by its normal form, which lasts until the scratch is used again. Returns NULL or a failure. */
void *normalizer_run(const normalizer *self, normalizer_scratch *scratch, traced *text);
void normalizer_scratch_free(normalizer_scratch *scratch);
