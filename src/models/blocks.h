/* The pieces that transformer models share. All leave their handles in the caller's scope. */
#pragma once
#include "models/architecture.h"
#include "models/settings.h"

/* ---- Building ---- */

/* The weights of the model's body: those under `prefix`, unless the checkpoint was saved without its head and so has
 * `embedding` ("wte") at the top. If `tied`, lm_head shares that embedding's weight. */
wk_weights *body_weights(wk_weights *weights, const char *prefix, const char *embedding, bool tied, parts *held);

/* Lets a decoder's weights from GGUF be found by transformers' names, and returns whether their rotary pairs are
 * interleaved. */
bool adopt_gguf_layout(wk_weights *weights, int64_t layers, int64_t head_width, parts *held);

/* The weights under "list.index". They are held, so their prefix can serve as an error path. */
wk_weights *block_weights(wk_weights *body, const char *list, int64_t index, parts *held);

/* ---- Running ---- */

/* The positions (seq) of these ids (batch, seq). */
wk_tensor *positions_of(const wk_tensor *ids, const pass *call);

/* From (batch, seq, heads * width) to (batch, heads, seq, width), as a view. */
wk_tensor *split_heads(const wk_tensor *x, int64_t width);

/* How one layer attends. */
typedef struct {
    int64_t layer;
    double scale; /* NaN for 1 / sqrt(width) */
    double dropout;
    int64_t window; /* how many positions a query sees, its own included; 0 for all that came before */
} attention_settings;

/* Causal attention over the cached and the new keys, of which there may be fewer heads than queries have. The operands
 * are as split_heads gives them, and the result is (batch, seq, heads * width). */
wk_tensor *attend(const wk_tensor *query, const wk_tensor *key, const wk_tensor *value, attention_settings settings,
                  const pass *call);

/* The positions of x (..., seq, width) that need logits. */
wk_tensor *kept_positions(const wk_tensor *x, const pass *call);
