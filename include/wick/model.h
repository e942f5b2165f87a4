/* Pretrained language models, and the cache that lets one continue a sequence. docs/models.md lists the architectures
 * and their settings. A model never changes once it is made, so threads may share it; a cache serves one at a time. */
#pragma once
#include <wick/config.h>
#include <wick/weights.h>

WK_BEGIN_DECLARATIONS

/** Loads the model that `name` stands for: a folder with config.json and safetensors weights, a weights file in such a
 * folder, or a name on the Hugging Face hub, which is downloaded unless it is cached. It computes in `dtype` (WK_AUTO:
 * the device's preferred one), with the weights left mapped where the dtypes allow. Warns of weights that the
 * model does not use, and refuses what wk_model_new does. */
WK_API wk_model *wk_model_load(const char *name, wk_dtype dtype, const wk_device *device);

/** The model that `config`, a config.json, describes, on these weights; with wk_weights_new it is an untrained one.
 * Refuses, by name, an unknown architecture, a setting that changes the result and that wick lacks, a size out of
 * range, a weight that is missing or has another shape, and a dtype other than f16, bf16, f32 and f64. */
WK_API wk_model *wk_model_new(const wk_config *config, wk_weights *weights);

/** The folder that wk_model_load read, where the tokenizer and the chat template lie too; valid as long as the handle.
 * Any other model, and a failed one, gives "". */
WK_API const char *wk_model_folder(const wk_model *model);

/** The architecture, as model_type in config.json spells it: "llama". A failed model gives "". */
WK_API const char *wk_model_type(const wk_model *model);

/** The number of logits at each position. A failed model gives 0. */
WK_API int64_t wk_model_vocab_size(const wk_model *model);

/** The most positions that a sequence may have. A failed model gives 0. */
WK_API int64_t wk_model_context_length(const wk_model *model);

/** The weights that the model is built on, which also tell its dtype and device. */
WK_API wk_weights *wk_model_weights(const wk_model *model);

/** The logits (batch, positions, vocabulary), in the model's dtype, for the integers `input_ids` (batch, seq), which
 * are moved to the model's device. A `logits_to_keep` of 0 gives every position, and n only the last n.
 *
 * With a `cache` (or NULL) the ids follow those that it holds, and are added to it; such a call records no gradient.
 * If the call fails, the cache holds what it held before. Refuses an id outside the vocabulary, an empty sequence, and
 * one that passes the context length. The strict policies do not judge what a model does inside. */
WK_API wk_tensor *wk_model_forward(const wk_model *model, const wk_tensor *input_ids, wk_cache *cache,
                                   int64_t logits_to_keep);

/** The label of a position that takes no part in wk_model_loss, such as padding or a prompt. */
enum { WK_NO_LABEL = -100 };

/** The mean cross-entropy with which the model predicts each label from the ids before it, in f32 (f64 for an f64
 * model). As in transformers, `labels` has the shape of `input_ids` and is not shifted, so its first column is never
 * used; NULL stands for the ids themselves. Pad on the right, where no earlier position can see it. With no label at
 * all the mean is NaN. The head runs on a chunk of positions at a time, so the logits never exist whole. Refuses what
 * wk_model_forward does, and labels of another shape or outside the vocabulary. */
WK_API wk_tensor *wk_model_loss(const wk_model *model, const wk_tensor *input_ids, const wk_tensor *labels);

/** Writes a folder, made if need be, that wk_model_load and transformers load: model.safetensors with the weights that
 * the model uses, the generation settings, tokenizer and chat template of wk_model_folder, and last of all config.json.
 * The weights are written as `dtype`; WK_AUTO is the one that they all have, or else the model's. Refuses a model that
 * has adapters: use wk_lora_save or wk_lora_merge. */
WK_API WK_MUST_USE wk_error *wk_model_save(const wk_model *model, const char *folder, wk_dtype dtype);

/** An empty cache of attention keys and values. It takes memory only as it grows. */
WK_API wk_cache *wk_cache_new(void);

/** The number of positions that the cache holds, which is that of its layer 0. A failed or NULL cache gives 0. */
WK_API int64_t wk_cache_length(const wk_cache *cache);

/** Forgets all but the first `length` positions, if there are more. It needs no memory, and keeps what it has for
 * reuse. Refuses a negative length. */
WK_API WK_MUST_USE wk_error *wk_cache_truncate(wk_cache *cache, int64_t length);

/** The two results of wk_cache_update. If the call fails, both are failed handles. */
typedef struct {
    wk_tensor *key, *value;
} wk_key_value;

/** For a model of your own: appends `key` and `value` (batch, heads, positions, width) to those of layer number
 * `layer`, and gives all that the layer then holds, as views with no gradient that a later truncation may overwrite.
 * Refuses another dtype, device or size (but for positions) than the layer holds; the layer is then unchanged. */
WK_API wk_key_value wk_cache_update(wk_cache *cache, int64_t layer, const wk_tensor *key, const wk_tensor *value);

WK_END_DECLARATIONS
