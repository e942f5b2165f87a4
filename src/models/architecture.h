/* What a file that implements an architecture provides. To add one, write that file and list it in model.c. */
#pragma once
#include "nn/parts.h"
#include <wick/wick.h>

/* The sizes that every model has. */
typedef struct {
    int64_t vocabulary, context, layers;
} model_sizes;

/* One call of a model. */
typedef struct {
    wk_cache *cache; /* or NULL */
    int64_t start;   /* the position of the first id */
    int64_t keep;    /* how many of the last positions need logits; may be 0 */
    bool training;
    bool skips_head; /* the result is what the head would be given */
    /* NULL, or in place of `cache` and `start` one for each id (1, seq), which is then the next of a sequence of its
     * own. Only positions_of and attend need to know. */
    wk_cache *const *caches;
    const int64_t *starts;
} pass;

typedef struct {
    const char *model_type;
    const char *classes[4]; /* the entries of "architectures" in config.json whose weights it runs */
    /* The model is a zeroed struct of `size` bytes that ends in a flexible array of blocks, one for each layer. */
    size_t size, block_size;
    /* Reads the settings, and records any that it refuses in the config. The blocks are not there yet. */
    model_sizes (*configure)(void *self, const wk_config *config);
    /* Makes the layers, only ever from settings that passed. It runs in a scope: what must last goes into `held`. */
    void (*build)(void *self, wk_weights *weights, parts *held);
    /* From ids (batch, seq) to logits (batch, keep, vocabulary), by the linear layer "lm_head". It runs in a scope. */
    wk_tensor *(*forward)(const void *self, const wk_tensor *ids, const pass *call);
    const char *body; /* transformers' prefix for all but the head */
    /* NULL for a language model. An encoder (encoder.h) has no `classes`, `forward` or `body`. */
    const struct encoder_methods *encoder;
} architecture;

extern const architecture bert_architecture, roberta_architecture, xlm_roberta_architecture, distilbert_architecture;
extern const architecture resnet_architecture, vit_architecture;
extern const architecture llama_architecture, mistral_architecture, qwen2_architecture, qwen3_architecture;
extern const architecture gpt2_architecture;
