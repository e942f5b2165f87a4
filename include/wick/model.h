/* Pretrained models. docs/models.md lists the architectures and their settings. Only training changes a model, so
 * threads may otherwise share it. Encoders of text and images are loaded and saved here too, but are called through
 * encoders.h. */
#pragma once
#include <wick/cache.h>
#include <wick/config.h>
#include <wick/weights.h>

WK_BEGIN_DECLARATIONS

/** Loads the model that `name` stands for: a folder with config.json and weights, a weights file in such a
 * folder, a GGUF file, or a name on the Hugging Face hub, which is downloaded unless it is cached. It computes in
 * `dtype` (WK_AUTO: the device's preferred one), with the weights left mapped where the dtypes allow. Warns of weights
 * that the model does not use, and refuses what wk_model_new does. */
WK_API wk_model *wk_model_load(const char *name, wk_dtype dtype, const wk_device *device);

/** The options of wk_model_load_with. */
typedef struct {
    size_t size;
    const wk_device *device;
    wk_dtype dtype;
    /* WK_Q8_0 or WK_Q4_0 quantizes the float matrices as they load, to the values that wk_model_save would write. */
    wk_dtype quantize;
    int64_t audit; /* if not 0, wk_weights_audit comes first, to find all that is wrong with the weights; on "meta" */
} wk_model_options;
/* clang-format off */
#define WK_MODEL_DEFAULTS {sizeof(wk_model_options), NULL, WK_AUTO, WK_AUTO, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_MODEL_DEFAULTS. */
WK_API void wk_model_options_init(wk_model_options *options, size_t size);

/** wk_model_load with more choices. Refuses to quantize GPT-2, whose matrices are stored transposed. */
WK_API wk_model *wk_model_load_with(const char *name, const wk_model_options *options);

/** The model that `config`, a config.json, describes, on these weights; with wk_weights_new it is an untrained one.
 * Refuses, by name, an unknown architecture, a setting that changes the result and that wick lacks, a size out of
 * range, a weight that is missing or has another shape, and a dtype other than f16, bf16, f32 and f64. */
WK_API wk_model *wk_model_new(const wk_config *config, wk_weights *weights);

/** The folder or GGUF file that wk_model_load read, where the tokenizer and the chat template lie too; valid as long as
 * the handle. Any other model, and a failed one, gives "". */
WK_API const char *wk_model_path(const wk_model *model);

/** What a model takes and gives. */
typedef enum {
    WK_MODEL_NONE = 0,          /* a failed or NULL handle */
    WK_MODEL_LANGUAGE = 1,      /* continues text: wk_model_forward, wk_generate */
    WK_MODEL_TEXT_ENCODER = 2,  /* BERT, RoBERTa, XLM-RoBERTa, DistilBERT */
    WK_MODEL_IMAGE_ENCODER = 3, /* ResNet, ViT */
} wk_model_kind;

/** The model's kind. */
WK_API wk_model_kind wk_model_kind_of(const wk_model *model);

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

/** Writes the weights that the model uses, as the ending of `path` says:
 * - ".gguf": one file that llama.cpp loads too, with the settings, tokenizer and chat template. Llama and its kin fit.
 * - ".safetensors" or ".npz": the weights alone, with transformers' names.
 * - any other: a folder, made if need be, that wk_model_load and transformers load. It gets model.safetensors, the
 *   generation settings, tokenizer and chat template of wk_model_path, and last of all config.json.
 *
 * The weights are written as `dtype`, which in GGUF may be WK_Q8_0 or WK_Q4_0. WK_AUTO keeps each one's own in GGUF,
 * and is elsewhere the one that they all have, or else the model's. Refuses a value that the dtype cannot hold, and a
 * model that has adapters: use wk_lora_save or wk_lora_merge. */
WK_API WK_MUST_USE wk_error *wk_model_save(const wk_model *model, const char *path, wk_dtype dtype);

WK_END_DECLARATIONS
