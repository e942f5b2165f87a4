/* What BERT and its descendants have in common: summed embeddings, blocks that normalize last, and most heads. */
#include "models/text_encoder.h"
#include <stdio.h>

const block_names bert_block_names = {.list = "encoder.layer",
                                      .query = "attention.self.query",
                                      .key = "attention.self.key",
                                      .value = "attention.self.value",
                                      .output = "attention.output.dense",
                                      .attention_norm = "attention.output.LayerNorm",
                                      .up = "intermediate.dense",
                                      .down = "output.dense",
                                      .feed_forward_norm = "output.LayerNorm"};

static wk_tensor *position_ids(const text_encoder *m, const wk_tensor *ids) {
    if (!m->positions_skip_padding) return wk_arange(NULL, wk_int(wk_size(ids, 1)), NULL, WK_I64, wk_device_of(ids));
    wk_tensor *counts = wk_cast(wk_ne(ids, wk_int(m->facts.pad_id)), WK_I64);
    return wk_add(wk_mul(wk_cumsum(counts, 1), counts), wk_int(m->facts.pad_id));
}

static wk_tensor *embed(const text_encoder *m, const encoder_pass *call) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = wk_forward(m->word_embedding, call->input);
    if (m->type_embedding) {
        const wk_tensor *types = call->types ? call->types : wk_zeros(WK_DIMS(1), WK_I64, wk_device_of(call->input));
        x = wk_add(x, wk_forward(m->type_embedding, types));
    }
    x = wk_forward(m->norm, wk_add(x, wk_forward(m->position_embedding, position_ids(m, call->input))));
    return wk_scope_return(scope, wk_dropout(x, m->embedding_dropout, call->training));
}

static wk_tensor *hidden_states(const void *self, const encoder_pass *call) {
    const text_encoder *m = self;
    return run_blocks(m->blocks, m->sizes.layers, &m->settings, embed(m, call), call);
}

const struct encoder_methods text_encoder_methods = {WK_MODEL_TEXT_ENCODER, hidden_states};

void configure_text_encoder(text_encoder *m, const wk_config *config, const char *family, int64_t vocabulary,
                            int64_t pad_id) {
    configure_head(&m->facts, config, family, WK_MODEL_TEXT_ENCODER);
    m->sizes.vocabulary = setting_size(config, "vocab_size", vocabulary, LARGEST_WIDTH);
    m->sizes.context = m->positions = setting_size(config, "max_position_embeddings", 512, LARGEST_WIDTH);
    m->facts.hidden = m->settings.hidden;
    m->facts.pad_id = wk_config_int_or(config, "pad_token_id", pad_id);
    if (m->facts.pad_id < 0 || m->facts.pad_id >= m->sizes.vocabulary)
        wk_config_refuse(config, "pad_token_id", "it must be a token of the vocabulary");
    if (m->facts.head_kind == HEAD_VOCABULARY) m->facts.labels = m->sizes.vocabulary;
    m->tied = wk_config_bool_or(config, "tie_word_embeddings", true);
    setting_fixed(config, "is_decoder", false);
    setting_fixed(config, "add_cross_attention", false);
    wk_config_choice(config, "position_embedding_type", (const char *[]){"absolute"}, 1, "absolute");
}

void configure_as_bert(text_encoder *m, const wk_config *config, const char *family, int64_t vocabulary,
                       int64_t pad_id) {
    m->settings = configure_blocks(config, 0.1);
    configure_text_encoder(m, config, family, vocabulary, pad_id);
    m->sizes.layers = setting_size(config, "num_hidden_layers", 12, MOST_LAYERS);
    m->types = setting_size(config, "type_vocab_size", 2, LARGEST_WIDTH);
    m->embedding_dropout = m->settings.output_dropout;
    if (m->facts.head_kind != HEAD_ANSWER)
        m->head_dropout = setting_fraction(config, "classifier_dropout", m->settings.output_dropout);
}

static void tie_decoder(const text_encoder *m, const text_layout *layout, wk_weights *weights, parts *held) {
    char own[64], other[64];
    snprintf(own, sizeof own, "%s.embeddings.word_embeddings.weight", layout->body);
    snprintf(other, sizeof other, "%s.weight", layout->decoder);
    if (m->tied) parts_hold(held, wk_weights_tie(weights, own, other));
    if (!layout->bias) return;
    /* An untied decoder has a bias of its own in transformers 5, which also saves the other, and had none before. */
    snprintf(other, sizeof other, "%s.bias", layout->decoder);
    if (m->tied || !wk_weights_has(weights, other)) parts_hold(held, wk_weights_tie(weights, layout->bias, other));
    else if (wk_weights_has(weights, layout->bias))
        parts_hold(held, wk_error_of(wk_weights_get_stored(weights, layout->bias, WK_ALL_DIMS)));
}

static wk_layer *head(const text_encoder *m, const text_layout *layout, wk_weights *weights, wk_weights *body) {
    int64_t hidden = m->facts.hidden, labels = m->facts.labels;
    switch (m->facts.head_kind) {
    case HEAD_NONE: return NULL;
    case HEAD_WHOLE: return layout->classifier(m, weights, body);
    case HEAD_VOCABULARY:
        return WK_SEQUENTIAL(weights, linear_at(weights, layout->transform, hidden, hidden),
                             activation_layer(layout->always_gelu ? WK_ACTIVATION_GELU : m->settings.activation),
                             layer_norm_at(weights, layout->transform_norm, &m->settings),
                             linear_at(weights, layout->decoder, hidden, labels));
    default:
        return WK_SEQUENTIAL(
            weights, wk_nn_dropout(weights, m->head_dropout),
            linear_at(weights, m->facts.head_kind == HEAD_TOKENS ? "classifier" : "qa_outputs", hidden, labels));
    }
}

static wk_layer *table(const text_encoder *m, wk_weights *weights, const char *name, int64_t rows, int64_t padding) {
    return wk_nn_embedding(wk_weights_sub(weights, name), rows, m->facts.hidden, padding);
}

void build_text_encoder(text_encoder *m, const text_layout *layout, wk_weights *weights, parts *held) {
    /* Many a config.json still names the masked language model from which only the body was saved. */
    bool is_bare = wk_weights_has(weights, "embeddings.word_embeddings.weight");
    if (is_bare && m->facts.head_kind == HEAD_VOCABULARY) {
        m->facts.head_kind = HEAD_NONE;
        m->facts.labels = 0;
    }
    if (m->facts.head_kind == HEAD_VOCABULARY) tie_decoder(m, layout, weights, held);
    wk_weights *body = wk_weights_sub(weights, is_bare ? "" : layout->body);
    wk_weights *tables = wk_weights_sub(body, "embeddings");
    int64_t pad_id = m->facts.pad_id, pad_position = m->positions_skip_padding ? pad_id : WK_NONE;
    m->word_embedding = parts_hold(held, table(m, tables, "word_embeddings", m->sizes.vocabulary, pad_id));
    m->position_embedding = parts_hold(held, table(m, tables, "position_embeddings", m->positions, pad_position));
    if (m->types) m->type_embedding = parts_hold(held, table(m, tables, "token_type_embeddings", m->types, WK_NONE));
    m->norm = parts_hold(held, layer_norm_at(tables, "LayerNorm", &m->settings));
    build_blocks(m->blocks, m->sizes.layers, &m->settings, layout->blocks, body, held);
    m->facts.head = parts_hold(held, head(m, layout, weights, body));
    carry_along(body, "pooler.dense", held);
}
