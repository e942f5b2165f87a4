/* How a text encoder's hidden states become embeddings, as a sentence-transformers folder states it. */
#pragma once
#include "models/model.h"

/* In the order in which older folders join them. */
typedef enum { POOL_FIRST, POOL_MAX, POOL_MEAN, POOL_MEAN_SQRT, POOL_WEIGHTED_MEAN, POOL_LAST, POOLING_MODES } pooling;

enum { MOST_EMBEDDER_STEPS = 8 };

typedef struct {
    object base;
    parts held;
    pooling modes[POOLING_MODES]; /* whose results are joined */
    size_t mode_count;
    const wk_layer *steps[MOST_EMBEDDER_STEPS]; /* after the pooling */
    size_t step_count;
    int64_t dimension;  /* of the result; less than the last step gives if the folder cuts it */
    const char *prompt; /* or NULL */
    bool pools_prompt;
} embedder;

/* Reads a text encoder's `longest_text` and `embedder` from its folder. `name` is what it was loaded by, through which
 * more files may be fetched. A folder that wick cannot follow leaves a failed embedder, since the model serves without
 * one. Returns NULL or a failure. */
void *embedder_load(model_object *model, const char *name);

/* Copies the folders of the modules that `source` lists, if it does. Returns NULL or a failure of `op`. */
void *embedder_copy_modules(const char *source, const char *folder, const char *op);

/* From hidden states (batch, seq, hidden) and a bool mask (batch, seq), or NULL, to (batch, dimension). A NULL `self`
 * takes the mean. It leaves its handles in the caller's scope. */
wk_tensor *embedder_apply(const embedder *self, const wk_tensor *hidden, const wk_tensor *mask);
