/* The merges that the scores of a GGUF file's SentencePiece vocabulary imply. */
#pragma once
#include "io/gguf_folder.h"

enum { TOKEN_BYTE = 6 }; /* the gguf_token_type that only these vocabularies have */

/* In bytes. SentencePiece's own limit is 512 characters, and the work on a token is the square of its length. */
enum { LONGEST_PIECE = 2048 };

/* Appends the items of tokenizer.json's "merges". `types` may be empty. */
void translate_scores(const gguf_translation *translation, gguf_items tokens, gguf_items types);
