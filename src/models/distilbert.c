/* DistilBERT (Sanh et al., 2019): BERT without token types or a pooler, under names of its own. */
#include "models/text_encoder.h"

static wk_layer *classifier(const text_encoder *m, wk_weights *weights, wk_weights *body) {
    (void)body;
    int64_t hidden = m->facts.hidden;
    return WK_SEQUENTIAL(weights, linear_at(weights, "pre_classifier", hidden, hidden), wk_nn_activation(wk_relu),
                         wk_nn_dropout(weights, m->head_dropout),
                         linear_at(weights, "classifier", hidden, m->facts.labels));
}

static const block_names names = {.list = "transformer.layer",
                                  .query = "attention.q_lin",
                                  .key = "attention.k_lin",
                                  .value = "attention.v_lin",
                                  .output = "attention.out_lin",
                                  .attention_norm = "sa_layer_norm",
                                  .up = "ffn.lin1",
                                  .down = "ffn.lin2",
                                  .feed_forward_norm = "output_layer_norm"};

static const text_layout layout = {.body = "distilbert",
                                   .blocks = &names,
                                   .transform = "vocab_transform",
                                   .transform_norm = "vocab_layer_norm",
                                   .decoder = "vocab_projector",
                                   .classifier = classifier};

/* Sinusoidal positions need no setting: the checkpoint holds their table. */
static model_sizes configure(void *self, const wk_config *config) {
    text_encoder *m = self;
    block_settings *s = &m->settings;
    s->hidden = setting_size(config, "dim", 768, LARGEST_WIDTH);
    s->inner = setting_size(config, "hidden_dim", 3072, LARGEST_WIDTH);
    s->head_width = s->hidden / setting_divisor(config, "n_heads", 12, s->hidden, "dim");
    s->eps = 1e-12;
    s->attention_bias = true;
    s->attention_dropout = setting_fraction(config, "attention_dropout", 0.1);
    s->feed_forward_dropout = m->embedding_dropout = m->head_dropout = setting_fraction(config, "dropout", 0.1);
    s->activation = setting_activation(config, "activation", "gelu");
    configure_text_encoder(m, config, "DistilBert", 30522, 0);
    m->sizes.layers = setting_size(config, "n_layers", 6, MOST_LAYERS);
    if (m->facts.head_kind == HEAD_WHOLE) m->head_dropout = setting_fraction(config, "seq_classif_dropout", 0.2);
    if (m->facts.head_kind == HEAD_ANSWER) m->head_dropout = setting_fraction(config, "qa_dropout", 0.1);
    return m->sizes;
}

static void build(void *self, wk_weights *weights, parts *held) { build_text_encoder(self, &layout, weights, held); }

const architecture distilbert_architecture = {.model_type = "distilbert",
                                              .size = sizeof(text_encoder),
                                              .block_size = sizeof(encoder_block),
                                              .configure = configure,
                                              .build = build,
                                              .encoder = &text_encoder_methods};
