/* The Precompiled normalizer: SentencePiece's table of replacements. */
#pragma once
#include "text/tokenizer/fields.h"
#include "text/tokenizer/traced.h"

/* Free `bytes`. */
typedef struct {
    buffer bytes; /* the trie's size in bytes, the trie's units, and the replacements, each with a NUL after it */
    size_t unit_count;
    span replacements;
} character_map;

void character_map_load(character_map *self, loading *load, const json *step);
void character_map_run(const character_map *self, rewriting *out, traced from);
