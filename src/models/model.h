/* The model object, for the code that loads it and generates with it. */
#pragma once
#include "base/object.h"
#include "models/architecture.h"
#include "models/sampler.h"

#define MODEL_HEAD "lm_head"

enum { MOST_EOS_IDS = 256 };

typedef struct {
    object base;
    const architecture *type;
    void *network; /* the architecture's own struct */
    model_sizes sizes;
    parts held; /* owns the handles here and in the network */
    wk_config *config;
    wk_weights *weights;
    wk_device *device;
    wk_text *folder; /* or NULL */
    sampling sampling;
    int64_t eos_ids[MOST_EOS_IDS];
    size_t eos_count;
    int64_t longest_text; /* in tokens, for an encoder */
    void *embedder;       /* NULL, or a kept handle that may have failed: see embedder.h */
} model_object;

extern const object_class model_class;

/* Adds the config's end-of-sequence ids to the model's. */
void model_read_eos_ids(model_object *self, const wk_config *config);

/* wk_model_forward for arguments that are known to be sound, where a `keep` of 0 asks for no logits at all. */
wk_tensor *model_run(const model_object *self, const wk_tensor *ids, wk_cache *cache, int64_t keep);

/* The logits (1, count, vocabulary) after one more id for each of `count` caches, which differ and have room for it. If
 * it fails, they hold what they held before. */
enum { MOST_TOGETHER = 16 };
wk_tensor *model_run_together(const model_object *self, const int64_t *ids, wk_cache *const *caches, int64_t count);

/* What the head would be given for these ids, with no cache: (batch, seq, hidden). */
wk_tensor *model_hidden_states(const model_object *self, const wk_tensor *ids);

/* NULL, or the failure of `op` for what is not a language model. */
void *model_check_language(const wk_model *model, const char *op);

/* NULL, or the failure of `op` for ids that are not (batch, seq) or do not fit after `cached` positions. */
void *model_check_ids(const model_object *self, const wk_tensor *ids, int64_t cached, const char *op);
