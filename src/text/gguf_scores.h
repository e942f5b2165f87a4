/* BPE with byte fallback as GGUF's SentencePiece vocabulary, which has a score for each token and no merges. */
#pragma once
#include "io/gguf_sentencepiece.h"
#include "text/tokenizer/tokenizer.h"

/* Whether the token is one of <0x00> to <0xFF>, in a model that falls back on them. */
bool is_byte_token(const token_model *model, int64_t id);

/* Adds the keys for the steps in `root` and for the scores of `count` tokens, or refuses them in `load`. */
void gguf_put_scores(gguf_builder *out, loading *load, const tokenizer_parts *parts, const json *root, int64_t count);
