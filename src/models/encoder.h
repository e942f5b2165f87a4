/* What an architecture provides if it is an encoder, and the pieces that encoders share. All leave their handles in the
 * caller's scope. */
#pragma once
#include "models/blocks.h"

typedef enum {
    HEAD_NONE,
    HEAD_WHOLE,      /* labels for a text or an image */
    HEAD_TOKENS,     /* labels for each token */
    HEAD_ANSWER,     /* where an answer starts and ends */
    HEAD_VOCABULARY, /* which token a mask hides */
} head_kind;

/* The first member of an encoder's struct. */
typedef struct {
    int64_t hidden, labels, pad_id;
    wk_dims image; /* as wk_model_image_shape gives it */
    head_kind head_kind;
    wk_layer *head; /* from hidden states to logits; NULL with HEAD_NONE */
} encoder_facts;

/* One call of an encoder. Its tensors fit the model, and are on its device. */
typedef struct {
    const wk_tensor *input;
    const wk_tensor *mask, *types; /* (batch, seq), the first bool; each may be NULL */
    bool training;
    bool first_only; /* the head looks at no position but the first, so a transformer gives (batch, hidden) */
} encoder_pass;

struct encoder_methods {
    wk_model_kind kind;
    wk_tensor *(*hidden_states)(const void *self, const encoder_pass *call); /* runs in a scope */
};

/* ---- Settings ---- */

/* Reads the head and the number of its labels from "architectures", whose entry starts with `family` ("Bert"). Refuses
 * a class and settings that wick lacks. */
void configure_head(encoder_facts *facts, const wk_config *config, const char *family, wk_model_kind kind);

typedef struct {
    int64_t hidden, inner, head_width;
    double eps, attention_dropout, output_dropout, feed_forward_dropout;
    wk_activation_kind activation;
    bool norm_first, attention_bias;
} block_settings;

/* The settings under BERT's names, with BERT's defaults but for that of the dropouts. */
block_settings configure_blocks(const wk_config *config, double dropout);

/* ---- Layers. They are not held. ---- */

wk_layer *linear_at(wk_weights *weights, const char *name, int64_t in, int64_t out);

/* Old checkpoints call its parameters gamma and beta. */
wk_layer *layer_norm_at(wk_weights *weights, const char *name, const block_settings *settings);

wk_layer *activation_layer(wk_activation_kind kind);

/* Counts a linear layer that the model never runs as used, if it is there, so that saving does not lose it. */
void carry_along(wk_weights *weights, const char *name, parts *held);

/* ---- A transformer's blocks, in which every position sees every other ---- */

typedef struct {
    const char *list; /* the prefix of the blocks' numbers; the rest lie under those */
    const char *query, *key, *value, *output, *attention_norm;
    const char *up, *down, *feed_forward_norm;
} block_names;

typedef struct {
    const char *path;
    wk_layer *query, *key, *value, *output, *attention_norm;
    wk_layer *up, *down, *feed_forward_norm;
} encoder_block;

void build_blocks(encoder_block *blocks, int64_t count, const block_settings *settings, const block_names *names,
                  wk_weights *body, parts *held);

/* From x (batch, seq, hidden) to the same, or to its first position. */
wk_tensor *run_blocks(const encoder_block *blocks, int64_t count, const block_settings *settings, const wk_tensor *x,
                      const encoder_pass *call);
