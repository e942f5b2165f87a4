/* How llama.cpp lays out the tensors of a Llama and its kin, beside how transformers does.
 *
 * The names differ. In the family "llama" so does the order of the rows of each head of queries and keys: transformers
 * rotates row i with row i + width / 2, and llama.cpp stores the two as neighbours, interleaved. A model computes on
 * the rows as they lie, so that they stay mapped; only what is exchanged with other files, such as an adapter, is put
 * in order. */
#pragma once
#include "io/tensor_writing.h"
#include <wick/weights.h>

#define LLAMA_EMBEDDING "token_embd.weight"
#define LLAMA_HEAD "output.weight"
#define LLAMA_DIVISORS "rope_freqs.weight" /* Llama 3's scaling: what each rotary frequency is divided by */

/* A value of general.architecture, with which its keys start. It is also transformers' model_type. */
typedef struct {
    const char *name, *model_class;
    bool interleaves;
    unsigned parts; /* which of the optional tensors llama.cpp takes */
} llama_family;

enum { PART_QUERY_BIASES = 1, PART_OTHER_BIASES = 2, PART_HEAD_NORMS = 4, PART_DIVISORS = 8 };
enum { LLAMA_FAMILY_COUNT = 3 };
extern const llama_family llama_families[LLAMA_FAMILY_COUNT];

/* Each gives NULL if there is none. The file may be NULL, or of any format. */
const llama_family *llama_family_named(const char *name);
const llama_family *llama_family_of(const tensor_file *file);

/* A whole key, such as "qwen2.block_count". */
typedef struct {
    char text[64];
} llama_key_name;
llama_key_name llama_key(const llama_family *family, const char *ending);

typedef struct {
    char gguf[48], transformers[80];
    bool is_rotated;
} llama_name;

/* All the weights that a model of so many layers may have, in any family. The embedding is the first. */
int64_t llama_name_count(int64_t layers);
llama_name llama_name_at(int64_t index);

/* The layer that a GGUF name belongs to; 0 for one outside the layers, and -1 for one that the family lacks. */
int64_t llama_layer_of(const llama_family *family, const char *name);

/* The first axis of `t`, made of heads of this width, from transformers' order to the interleaved one, and back. A
 * width of 0 gives `t` itself. */
wk_tensor *rows_interleaved(wk_tensor *t, int64_t head_width);
wk_tensor *rows_in_halves(wk_tensor *t, int64_t head_width);

/* If these weights come from a file of one of the families, lets them be found by transformers' names too. Gives NULL
 * or a failure. */
void *llama_alias_weights(wk_weights *weights, int64_t layers, int64_t head_width, bool *interleaved);

/* Mends the dtypes of a model's tensors for llama.cpp, which takes vectors only in f32 and matrices not in every float.
 * As there, the head keeps 8 bits beside 4-bit layers, since every logit would bear its error. */
void llama_choose_dtypes(const write_request *request);
