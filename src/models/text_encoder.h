/* What BERT and its descendants have in common. Each adds its settings, its names and its classifier. */
#pragma once
#include "models/encoder.h"

typedef struct {
    encoder_facts facts;
    model_sizes sizes;
    block_settings settings;
    int64_t positions, types; /* the rows of their tables; a model may have no types */
    double embedding_dropout, head_dropout;
    bool tied;
    bool positions_skip_padding; /* and start after pad_id, whose row serves the padding */

    wk_layer *word_embedding, *position_embedding, *type_embedding, *norm;
    encoder_block blocks[];
} text_encoder;

typedef struct {
    const char *body;
    const block_names *blocks;
    /* The head that predicts hidden tokens. Its bias is the decoder's, and may have a second name. */
    const char *transform, *transform_norm, *decoder, *bias;
    bool always_gelu; /* whatever the blocks have */
    /* The head that labels a text, from its first position. */
    wk_layer *(*classifier)(const text_encoder *m, wk_weights *weights, wk_weights *body);
} text_layout;

/* Reads the settings that all spell alike, once `m->settings` is set. */
void configure_text_encoder(text_encoder *m, const wk_config *config, const char *family, int64_t vocabulary,
                            int64_t pad_id);

/* The same and all the others, under BERT's names. */
void configure_as_bert(text_encoder *m, const wk_config *config, const char *family, int64_t vocabulary,
                       int64_t pad_id);

void build_text_encoder(text_encoder *m, const text_layout *layout, wk_weights *weights, parts *held);

extern const block_names bert_block_names;
extern const struct encoder_methods text_encoder_methods;
