/* Normalizers: the steps that rewrite a text before it is cut into words. */
#pragma once
#include "text/tokenizer/fields.h"

typedef struct {
    const struct normalizer_step *steps[MAX_STEPS];
    size_t count;
} normalizer;

void normalizer_load(normalizer *self, loading *load, const json *root);

/* Working memory, which holds the result. Start from {0}. */
typedef struct {
    buffer turns[2];
} normalizer_scratch;

/* Replaces `*text` by its normal form, which lasts until the scratch is used again. False without memory. */
bool normalizer_run(const normalizer *self, normalizer_scratch *scratch, span *text);
void normalizer_scratch_free(normalizer_scratch *scratch);
