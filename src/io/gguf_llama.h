/* How llama.cpp lays out a Llama's tensors, beside how transformers does.
 *
 * The names differ, and so does the order of the rows of each head of queries and keys. transformers rotates row i with
 * row i + width / 2, and llama.cpp stores the two as neighbours: interleaved. A model computes on the rows as they lie,
 * so that they stay mapped; only what is exchanged with other files, such as an adapter, is put in order. */
#pragma once
#include "io/tensor_writing.h"
#include <wick/weights.h>

#define LLAMA_EMBEDDING "token_embd.weight"
#define LLAMA_HEAD "output.weight"

typedef struct {
    char gguf[48], transformers[80];
    bool is_rotated;
} llama_name;

/* All the tensors that a model of so many layers may have, biases included. The embedding is the first. */
int64_t llama_name_count(int64_t layers);
llama_name llama_name_at(int64_t index);

/* The layer that a GGUF name belongs to; 0 for one outside the layers, and -1 for one that no Llama has. */
int64_t llama_layer_of(const char *name);

/* The first axis of `t`, made of heads of this width, from transformers' order to the interleaved one, and back. A
 * width of 0 gives `t` itself. */
wk_tensor *rows_interleaved(wk_tensor *t, int64_t head_width);
wk_tensor *rows_in_halves(wk_tensor *t, int64_t head_width);

/* Whether the file, which may be NULL, is GGUF with the keys of a Llama. */
bool gguf_is_llama(const tensor_file *file);

/* If these weights come from such a file, sets `*in_gguf` and lets them be found by transformers' names too. Gives NULL
 * or a failure. */
void *llama_alias_weights(wk_weights *weights, int64_t layers, int64_t head_width, bool *in_gguf);

/* Mends the dtypes of a model's tensors for llama.cpp, which takes vectors only in f32 and matrices not in every float.
 * As there, the head keeps 8 bits beside 4-bit layers, since every logit would bear its error. */
void llama_choose_dtypes(const write_request *request);
