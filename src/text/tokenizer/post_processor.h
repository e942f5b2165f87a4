/* Post-processors: the special tokens that go around an encoded text. */
#pragma once
#include "text/tokenizer/fields.h"
#include "text/tokenizer/vocabulary.h"

enum { TEMPLATE_TEXT = -2, MAX_TEMPLATE_IDS = 1024 };

typedef struct {
    id_list single; /* the template for one text: ids, and TEMPLATE_TEXT where the text's go */
} post_processor;

void post_processor_load(post_processor *self, loading *load, const json *root);
void post_processor_free(post_processor *self);

/* Writes the final ids to `out`, unless it is NULL, and returns their number. */
size_t post_processor_run(const post_processor *self, const id_list *text, bool add_special_tokens, int64_t *out);
