/* BERT (Devlin et al., 2018): learned positions and token types, layer norm after each sublayer, and a classifier on
 * the pooled first token. */
#include "models/text_encoder.h"

static wk_layer *classifier(const text_encoder *m, wk_weights *weights, wk_weights *body) {
    int64_t hidden = m->facts.hidden;
    return WK_SEQUENTIAL(weights, linear_at(body, "pooler.dense", hidden, hidden), wk_nn_activation(wk_tanh),
                         wk_nn_dropout(weights, m->head_dropout),
                         linear_at(weights, "classifier", hidden, m->facts.labels));
}

static const text_layout layout = {.body = "bert",
                                   .blocks = &bert_block_names,
                                   .transform = "cls.predictions.transform.dense",
                                   .transform_norm = "cls.predictions.transform.LayerNorm",
                                   .decoder = "cls.predictions.decoder",
                                   .bias = "cls.predictions.bias",
                                   .classifier = classifier};

static model_sizes configure(void *self, const wk_config *config) {
    text_encoder *m = self;
    configure_as_bert(m, config, "Bert", 30522, 0);
    return m->sizes;
}

static void build(void *self, wk_weights *weights, parts *held) {
    build_text_encoder(self, &layout, weights, held);
    carry_along(weights, "cls.seq_relationship", held);
}

const architecture bert_architecture = {.model_type = "bert",
                                        .size = sizeof(text_encoder),
                                        .block_size = sizeof(encoder_block),
                                        .configure = configure,
                                        .build = build,
                                        .encoder = &text_encoder_methods};
