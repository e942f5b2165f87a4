/* Text to tokens, up to the post-processor's templates. */
#pragma once
#include "text/tokenizer/tokenizer.h"

/* All that one call changes, so that the tokenizer is only read. It must not be moved. */
typedef struct {
    const tokenizer_parts *parts;
    bool skip_special;
    wk_offsets offsets;
    const bool *literal; /* NULL, or the characters of the text that no special token may have */
    token_list tokens;   /* of all the texts so far; their `source` is what `offsets` asks for */
    size_t first;        /* of the present text's tokens */
    origin *origins;     /* of its bytes */
    size_t origin_capacity;
    normalizer_scratch normalized;
    word_splitter splitter;
    model_scratch words;
} encoder;

void encoder_init(encoder *self, const tokenizer_parts *parts, bool skip_special, wk_offsets offsets);
void encoder_free(encoder *self);

/* Appends the tokens of a text, which must be UTF-8. Returns NULL or a failure. */
void *encoder_add(encoder *self, span text);

/* wk_tokenizer_encode of UTF-8, with no special tokens added. `marks` has a byte for each of the text's, and where that
 * is not 0 the text is plain: it is no part of a special token. */
wk_tensor *encode_marked(const wk_tokenizer *tokenizer, span text, const char *marks);
