/* The decoder that Llama introduced and its successors vary. Each family is a file that only reads its config.json. */
#pragma once
#include "models/architecture.h"
#include "models/rotary.h"
#include "models/settings.h"

/* All that the families differ in. */
typedef struct {
    model_sizes sizes;
    int64_t hidden, inner, heads, key_heads, head_width;
    double eps, attention_dropout;
    rotary_settings rotary;
    wk_activation_kind activation;
    bool query_bias; /* and those of keys and values */
    bool output_bias, feed_forward_bias;
    bool head_norms; /* each head of queries and of keys is normalized before it is rotated */
    bool tied;
    int64_t window;           /* how many positions a query sees, its own included, in the layers that slide */
    bool slides[MOST_LAYERS]; /* for each layer */
    const char *gguf_family;  /* llama.cpp's name for the architecture */
} decoder_settings;

/* ---- decoder_settings.c ---- */

/* What a family's class in transformers assumes where config.json is silent. */
typedef struct {
    int64_t vocabulary, context, inner;
    int64_t key_heads;  /* 0 for as many as queries have */
    int64_t head_width; /* 0 for an equal share of the hidden size */
} decoder_defaults;

/* Reads the settings that all families spell alike. There are then no biases, head norms or windows. */
void decoder_read_settings(decoder_settings *self, const wk_config *config, decoder_defaults defaults);

/* Reads sliding_window, unless it is not `in_use`. The layers from `first` on slide, or those that layer_types says. */
void decoder_read_windows(decoder_settings *self, const wk_config *config, bool in_use, int64_t first);

/* ---- decoder.c ---- */

typedef struct {
    const char *path;
    int64_t index;
    wk_layer *attention_norm, *query, *key, *value, *output;
    wk_layer *query_norm, *key_norm; /* or NULL */
    wk_layer *feed_forward_norm, *gate, *up, *down;
} decoder_block;

typedef struct {
    decoder_settings settings; /* first, so that a family's `configure` sees nothing else */
    bool interleaved;
    wk_tensor *frequencies;
    wk_layer *embedding, *norm, *head;
    decoder_block blocks[];
} decoder;

void decoder_build(void *self, wk_weights *weights, parts *held);
wk_tensor *decoder_forward(const void *self, const wk_tensor *ids, const pass *call);

/* The rest of a family's architecture, after its model_type and classes. */
#define DECODER_WITH(configure)                                                                                        \
    sizeof(decoder), sizeof(decoder_block), configure, decoder_build, decoder_forward, "model"
