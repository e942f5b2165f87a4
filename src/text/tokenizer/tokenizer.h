/* The object behind wk_tokenizer: the parts of tokenizer.json, in the order in which a text passes them. */
#pragma once
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/model.h"
#include "text/tokenizer/post_processor.h"
#include "text/tokenizer/pre_tokenizer.h"
#include <wick/tokenizer.h>

typedef struct {
    object object;
    added_tokens added;
    normalizer normalizer;
    pre_tokenizer pre_tokenizer;
    token_model model;
    post_processor post_processor;
    decoder_steps decoder;
    int32_t pad_id, pad_type_id; /* the first is NO_TOKEN if there is none */
} tokenizer_parts;

extern const object_class tokenizer_class;

/* False if no token has this id. */
bool tokenizer_spelling(const tokenizer_parts *self, int64_t id, span *spelling);

/* The id of the token that is spelled so, or NO_TOKEN. */
int32_t tokenizer_id(const tokenizer_parts *self, span token);
