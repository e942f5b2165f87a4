/* The merges that the scores of a GGUF file's SentencePiece vocabulary imply. */
#pragma once
#include "io/gguf_folder.h"

/* Appends the items of tokenizer.json's "merges". `types` may be empty. */
void translate_scores(const gguf_translation *translation, gguf_items tokens, gguf_items types);
