/* Added tokens: strings that are found in the text before the model sees it, special tokens among them. */
#pragma once
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/vocabulary.h"

typedef struct {
    span spelling; /* what is looked for and decoded: the content, normalized if `normalized`; owned */
    int32_t id;
    bool special, normalized, single_word, lstrip, rstrip;
} added_token;

/* Tokens that are looked for together. */
typedef struct {
    const added_token **sorted; /* by spelling */
    size_t count;
    bool first_bytes[256];
} token_set;

typedef struct {
    vocabulary contents;
    added_token *tokens;       /* one for each of its entries */
    token_set raw, normalized; /* looked for before and after the normalizer */
} added_tokens;

void added_tokens_load(added_tokens *self, loading *load, const json *root, const vocabulary *model,
                       const normalizer *steps);
void added_tokens_free(added_tokens *self);

/* Each gives NULL if there is none. */
const added_token *added_token_by_id(const added_tokens *self, int64_t id);
const added_token *added_token_by_content(const added_tokens *self, span content);

/* Cuts a text at a set's tokens, leftmost and then longest. Set the first five fields and leave the rest 0. */
typedef struct {
    const token_set *set;
    span text;
    bool skip_special;
    const bool *literal;   /* NULL, or the characters of the text as it was given that no special token may have */
    const origin *origins; /* of the bytes of `text`; needed with `literal` */
    size_t next;           /* where the search goes on */
    size_t taken;          /* the end of the last token, with the spaces that it strips */
    size_t spaces_end;     /* of the last run of spaces that was stripped to the right */
    bool finished;
} token_scan;

/* Gives the plain text up to the next token, which may be empty, and that token's id, or NO_TOKEN at the end of the
 * text. False after that. */
bool token_scan_next(token_scan *self, span *plain, int32_t *id);
