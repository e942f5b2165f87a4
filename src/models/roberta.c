/* RoBERTa (Liu et al., 2019) and XLM-RoBERTa (Conneau et al., 2019): BERT with positions that skip the padding, and a
 * classifier that has a hidden layer of its own. */
#include "models/text_encoder.h"

static wk_layer *classifier(const text_encoder *m, wk_weights *weights, wk_weights *body) {
    (void)body;
    int64_t hidden = m->facts.hidden;
    wk_layer *dropout = wk_nn_dropout(weights, m->head_dropout);
    return WK_SEQUENTIAL(weights, dropout, linear_at(weights, "classifier.dense", hidden, hidden),
                         wk_nn_activation(wk_tanh), dropout,
                         linear_at(weights, "classifier.out_proj", hidden, m->facts.labels));
}

static const text_layout layout = {.body = "roberta",
                                   .blocks = &bert_block_names,
                                   .transform = "lm_head.dense",
                                   .transform_norm = "lm_head.layer_norm",
                                   .decoder = "lm_head.decoder",
                                   .bias = "lm_head.bias",
                                   .always_gelu = true,
                                   .classifier = classifier};

static model_sizes configure_as(text_encoder *m, const wk_config *config, const char *family, int64_t vocabulary) {
    configure_as_bert(m, config, family, vocabulary, 1);
    m->positions_skip_padding = true;
    if (m->facts.pad_id >= 0 && m->facts.pad_id < m->positions - 1) m->sizes.context -= m->facts.pad_id + 1;
    else wk_config_refuse(config, "pad_token_id", "positions start after it, and max_position_embeddings leaves none");
    return m->sizes;
}

static model_sizes configure(void *self, const wk_config *config) {
    return configure_as(self, config, "Roberta", 50265);
}

static model_sizes configure_xlm(void *self, const wk_config *config) {
    return configure_as(self, config, "XLMRoberta", 30522);
}

static void build(void *self, wk_weights *weights, parts *held) { build_text_encoder(self, &layout, weights, held); }

const architecture roberta_architecture = {.model_type = "roberta",
                                           .size = sizeof(text_encoder),
                                           .block_size = sizeof(encoder_block),
                                           .configure = configure,
                                           .build = build,
                                           .encoder = &text_encoder_methods};

const architecture xlm_roberta_architecture = {.model_type = "xlm-roberta",
                                               .size = sizeof(text_encoder),
                                               .block_size = sizeof(encoder_block),
                                               .configure = configure_xlm,
                                               .build = build,
                                               .encoder = &text_encoder_methods};
