/* The models, which turn one word into tokens. BPE merges neighbours in the order that the file lists, WordPiece takes
 * the longest token again and again, and Unigram finds the tokens whose scores have the highest sum. */
#pragma once
#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/fields.h"
#include "text/tokenizer/traced.h"
#include "text/tokenizer/trie.h"

typedef struct {
    int32_t left, right, merged;
} bpe_merge;

typedef struct {
    bpe_merge *merges; /* by rank */
    uint32_t *ranks;   /* open addressing by the pair: a rank plus one, or 0 */
    size_t mask;
    int32_t character_ids[BYTE_LEVEL_END]; /* a short cut through the vocabulary */
    /* SPACE_MARK's id, if no merge joins it to anything else on its left; or NO_TOKEN. Llama's whole text is one word,
     * and this lets it be merged in short parts. */
    int32_t word_start_id;
    bool fuse_unknown, ignore_merges;
} bpe;

typedef struct {
    enum { MODEL_BPE, MODEL_WORD_PIECE, MODEL_UNIGRAM } kind;
    vocabulary tokens;
    span unknown_token; /* owned; without one, BPE drops a character that has no token */
    int32_t unknown_id;
    bool byte_fallback;
    int32_t byte_ids[256]; /* of <0x00> and the rest */
    trie prefixes;         /* not for BPE */
    bpe bpe;
    struct {
        uint32_t continuation; /* the node after the prefix ##, or UINT32_MAX if no token has it */
        size_t longest_word;   /* in characters */
    } word_piece;
    struct {
        double *scores; /* by id */
        double unknown_score;
    } unigram;
} token_model;

void model_load(token_model *self, loading *load, const json *model);
void model_free(token_model *self);

/* The position of this pair among the merges, or -1. */
int64_t bpe_rank(const bpe *self, int32_t left, int32_t right);

/* Working memory for one thread, kept from word to word. Start from {0}. */
typedef struct {
    struct bpe_symbol *symbols;
    uint64_t *queue;
    struct unigram_place *places;
    size_t symbol_capacity, queue_capacity, queue_count, place_capacity;
} model_scratch;

/* Appends the tokens of a word that is not empty. Returns NULL or a failure. */
void *model_encode(const token_model *self, model_scratch *scratch, traced word, token_list *out);
void model_scratch_free(model_scratch *scratch);

/* ---- Between the models ---- */

/* Loads a "vocab" of tokens and ids, and the "unk_token". Only BPE refuses a token that is listed twice. */
void model_load_tokens(token_model *self, loading *load, const json *model);

/* Whether the model falls back on bytes and has a token for each of these. */
bool model_has_bytes(const token_model *self, span text);

/* The failure for a text that needs an unknown token where there is none. */
void *model_lacks_unknown(const token_model *self);

void bpe_load(token_model *self, loading *load, const json *model);
void word_piece_load(token_model *self, loading *load, const json *model);
void unigram_load(token_model *self, loading *load, const json *model);

void *bpe_encode(const token_model *model, model_scratch *scratch, traced word, token_list *out);
void *word_piece_encode(const token_model *self, traced word, token_list *out);
void *unigram_encode(const token_model *self, model_scratch *scratch, traced word, token_list *out);
