/* Post-processors: the special tokens that go around an encoded text or a pair, and the type id of each part. */
#pragma once
#include "text/tokenizer/fields.h"

enum { FIRST_TEXT = -2, SECOND_TEXT = -3, MAX_TEMPLATE_IDS = 1024 };

typedef struct {
    int32_t id; /* of a special token, or FIRST_TEXT or SECOND_TEXT */
    int32_t type_id;
} template_piece;

typedef struct {
    template_piece *at;
    size_t count, capacity;
} token_template;

typedef struct {
    token_template single, pair;
    bool trims_offsets;     /* they leave out the spaces at a token's ends */
    bool keeps_first_space; /* except for one before the text, which the pre-tokenizer may have put there */
} post_processor;

void post_processor_load(post_processor *self, loading *load, const json *root);
void post_processor_free(post_processor *self);
