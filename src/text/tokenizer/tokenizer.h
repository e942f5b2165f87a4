/* The object behind wk_tokenizer: the parts of tokenizer.json, in the order in which a text passes them. */
#pragma once
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/post_processor.h"
#include "text/tokenizer/pre_tokenizer.h"
#include <wick/tokenizer.h>

typedef enum {
    DECODING_SPACED, /* the file has no decoder: tokens as they are spelled, with spaces between */
    DECODING_BYTE_LEVEL,
} decoding_kind;

typedef struct {
    object object;
    added_tokens added;
    normalizer normalizer;
    pre_tokenizer pre_tokenizer;
    bpe model;
    post_processor post_processor;
    decoding_kind decoding;
} tokenizer_parts;

extern const object_class tokenizer_class;

/* False if no token has this id. */
bool tokenizer_spelling(const tokenizer_parts *self, int64_t id, span *spelling);
