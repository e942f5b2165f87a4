/* A corpus in memory: token sequences, and which of their tokens are to be predicted. */
#pragma once
#include "io/json.h"
#include <wick/corpus.h>

#define CORPUS_OP "corpus_open"

/* Start from zeros, with the two limits set. */
typedef struct {
    int64_t max_length, vocabulary;
    int32_t *tokens; /* of all examples in a row; one without a label is stored as ~id */
    size_t *ends;    /* of each example in `tokens` */
    size_t token_count, token_capacity, count, capacity;
    int64_t records, labels, cut, cut_tokens, skipped;
} examples;

/* Adds an example from two i64 tensors of one axis on the CPU, as wk_model_loss takes them. It is cut to max_length,
 * and skipped if nothing in it is predicted. Returns NULL or a failure. */
void *examples_add(examples *self, const wk_tensor *ids, const wk_tensor *labels);

/* Hands the examples over to a dataset, whether or not that fails. */
wk_dataset *examples_to_dataset(examples *self);

void examples_free(examples *self);

/* ---- From records to examples. Each function runs in a scope, and returns NULL or a failure. ---- */

typedef struct {
    examples *into;
    const wk_tokenizer *tokenizer;
    const wk_chat_template *chat; /* may be NULL or failed */
    int64_t eos_id;               /* or -1 */
} example_maker;

/* A record that has "messages". */
void *add_conversation(const example_maker *self, const json *record);

/* How many ids two sequences start with alike; 0 if either failed. */
int64_t shared_ids(const wk_tensor *first, const wk_tensor *second);

/* Labels for `ids` that predict nothing. */
wk_tensor *no_labels(const wk_tensor *ids);

/* Has the ids from `start` up to `end` predicted. Returns NULL or a failure. */
void *label_span(wk_tensor *labels, const wk_tensor *ids, int64_t start, int64_t end);
