/* Models that read a whole text or image, and give embeddings or labels for it. docs/encoders.md lists them.
 * They are loaded, saved and trained as any other model (model.h). These functions refuse a language model. */
#pragma once
#include <wick/model.h>
#include <wick/tokenizer.h>

WK_BEGIN_DECLARATIONS

/** The (channels, height, width) of an image encoder's input, with -1 for a size that may be any. Any other model gives
 * no sizes. */
WK_API wk_dims wk_model_image_shape(const wk_model *model);

/** The number of logits that an encoder's head gives at a time; 0 if it has no head. */
WK_API int64_t wk_model_label_count(const wk_model *model);

/** The name of a label, from id2label in config.json; "LABEL_3" if there is no such table. Refuses an index out of
 * range. */
WK_API wk_text *wk_model_label(const wk_model *model, int64_t index);

/* ---- From tensors, with gradients.
 *
 * For a text encoder `input` is ids (batch, seq). `attention_mask`, which is 0 at padding, and `token_type_ids` have
 * that shape, or are NULL for no padding and all zeros; a model without token types ignores the latter. For an image
 * encoder `input` is floats (batch, channels, height, width), and the other two are NULL. All are moved to the model's
 * device. Each function refuses another shape, an id out of range, and more positions than the context. ---- */

/** transformers' last_hidden_state: (batch, positions, hidden), or from a ResNet (batch, channels, height, width). */
WK_API wk_tensor *wk_model_hidden_states(const wk_model *model, const wk_tensor *input, const wk_tensor *attention_mask,
                                         const wk_tensor *token_type_ids);

/** What the head gives: (batch, labels) from a classifier of texts or images, and (batch, seq, labels) from one of
 * tokens, from a masked language model, and from one that finds answers (starts, then ends). Refuses a model with no
 * head. */
WK_API wk_tensor *wk_model_logits(const wk_model *model, const wk_tensor *input, const wk_tensor *attention_mask,
                                  const wk_tensor *token_type_ids);

/** A text encoder's (batch, dimension) embeddings, in f32 (f64 for an f64 model): the hidden states pooled, projected
 * and normalized as its sentence-transformers folder states, or else their mean. Refuses, by name, a module or a
 * setting of that folder that wick lacks. */
WK_API wk_tensor *wk_model_embeddings(const wk_model *model, const wk_tensor *input, const wk_tensor *attention_mask,
                                      const wk_tensor *token_type_ids);

/** The scores of `logits` (..., labels), as transformers' pipelines give them: a softmax; a sigmoid if there is one
 * label or problem_type in config.json says that several may hold; or for a regression the logits themselves. */
WK_API wk_tensor *wk_model_scores(const wk_model *model, const wk_tensor *logits);

/* ---- From texts, with no gradient ---- */

/** The options of wk_embed and wk_classify. */
typedef struct {
    size_t size;
    const char *prompt;   /* goes before each text, such as "query: "; NULL for the folder's default, if it has one */
    int64_t max_length;   /* in tokens; 0 for the folder's. No more than the model's context */
    int64_t batch_tokens; /* the most positions that run together, padding included, unless one text has more */
    /* NULL, or called after each batch with the number of texts. Returning false stops with WK_ERROR_CANCELLED. */
    bool (*progress)(uint64_t done, uint64_t total, void *user);
    void *user;
} wk_encoder_options;
/* clang-format off */
#define WK_ENCODER_DEFAULTS {sizeof(wk_encoder_options), NULL, 0, 1024, NULL, NULL}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_ENCODER_DEFAULTS. */
WK_API void wk_encoder_options_init(wk_encoder_options *options, size_t size);

/** wk_model_embeddings of `count` texts, in their order. Texts of like length run together. Those that are too long
 * lose their ends, with a warning. Refuses a count of 0, and a text that is NULL or not UTF-8, with its number. */
WK_API wk_tensor *wk_embed(const wk_model *model, const wk_tokenizer *tokenizer, const char *const *texts, size_t count,
                           const wk_encoder_options *options);

/** The (count, labels) logits of texts or pairs of texts, which run as in wk_embed. Refuses a model whose head does not
 * classify a whole text. */
WK_API wk_tensor *wk_classify(const wk_model *model, const wk_tokenizer *tokenizer, const wk_text_pair *rows,
                              size_t count, const wk_encoder_options *options);

WK_END_DECLARATIONS
