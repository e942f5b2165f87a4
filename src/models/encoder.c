/* The pieces that encoders share: their heads' settings, and a transformer's blocks. */
#include "models/encoder.h"
#include "base/memory.h"
#include <stdio.h>

/* ---- Settings ---- */

static head_kind setting_head(const wk_config *config, const char *family, wk_model_kind kind) {
    static const struct {
        const char *ending;
        head_kind head;
        wk_model_kind only;
    } classes[] = {{"Model", HEAD_NONE},
                   {"ForImageClassification", HEAD_WHOLE, WK_MODEL_IMAGE_ENCODER},
                   {"ForSequenceClassification", HEAD_WHOLE, WK_MODEL_TEXT_ENCODER},
                   {"ForTokenClassification", HEAD_TOKENS, WK_MODEL_TEXT_ENCODER},
                   {"ForQuestionAnswering", HEAD_ANSWER, WK_MODEL_TEXT_ENCODER},
                   {"ForMaskedLM", HEAD_VOCABULARY, WK_MODEL_TEXT_ENCODER},
                   {"ForPreTraining", HEAD_VOCABULARY, WK_MODEL_TEXT_ENCODER}};
    if (!wk_config_count(config, "architectures")) return HEAD_NONE;
    char texts[COUNT_OF(classes)][48];
    const char *names[COUNT_OF(classes)];
    head_kind heads[COUNT_OF(classes)] = {HEAD_NONE};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (classes[i].only && classes[i].only != kind) continue;
        snprintf(texts[i], sizeof texts[i], "%s%s", family, classes[i].ending);
        names[count] = texts[i];
        heads[count++] = classes[i].head;
    }
    return heads[wk_config_choice(wk_config_at(config, "architectures", 0), NULL, names, count, NULL)];
}

void configure_head(encoder_facts *facts, const wk_config *config, const char *family, wk_model_kind kind) {
    facts->head_kind = setting_head(config, family, kind);
    int64_t named = (int64_t)wk_config_count(config, "id2label");
    if (facts->head_kind != HEAD_NONE)
        facts->labels = named ? named : setting_size(config, "num_labels", 2, LARGEST_WIDTH);
    if (wk_config_has(config, "quantization_config"))
        wk_config_refuse(config, "quantization_config", "quantized checkpoints are not supported");
}

block_settings configure_blocks(const wk_config *config, double dropout) {
    block_settings s = {.attention_bias = true};
    s.hidden = setting_size(config, "hidden_size", 768, LARGEST_WIDTH);
    s.inner = setting_size(config, "intermediate_size", 3072, LARGEST_WIDTH);
    s.head_width = s.hidden / setting_divisor(config, "num_attention_heads", 12, s.hidden, "hidden_size");
    s.eps = setting_fraction(config, "layer_norm_eps", 1e-12);
    s.attention_dropout = setting_fraction(config, "attention_probs_dropout_prob", dropout);
    s.output_dropout = s.feed_forward_dropout = setting_fraction(config, "hidden_dropout_prob", dropout);
    s.activation = setting_activation(config, "hidden_act", "gelu");
    setting_fixed(config, "is_causal", false);
    return s;
}

/* ---- Layers ---- */

wk_layer *linear_at(wk_weights *weights, const char *name, int64_t in, int64_t out) {
    return wk_nn_linear(wk_weights_sub(weights, name), in, out, true);
}

wk_layer *layer_norm_at(wk_weights *weights, const char *name, const block_settings *settings) {
    wk_weights *own = wk_weights_sub(weights, name);
    wk_error *error = wk_weights_has(own, "gamma") ? wk_weights_tie(own, "weight", "gamma") : NULL;
    if (!error && wk_weights_has(own, "beta")) error = wk_weights_tie(own, "bias", "beta");
    return wk_failed(error) ? (wk_layer *)error : wk_nn_layer_norm(own, WK_DIMS(settings->hidden), settings->eps, true);
}

wk_layer *activation_layer(wk_activation_kind kind) {
    if (kind == WK_ACTIVATION_RELU) return wk_nn_activation(wk_relu);
    if (kind == WK_ACTIVATION_SILU) return wk_nn_activation(wk_silu);
    return wk_nn_gelu(kind == WK_ACTIVATION_GELU ? WK_GELU_NONE : WK_GELU_TANH);
}

void carry_along(wk_weights *weights, const char *name, parts *held) {
    static const char *const parameters[] = {"weight", "bias"};
    wk_weights *own = parts_hold(held, wk_weights_sub(weights, name));
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        if (wk_weights_has(own, parameters[i]))
            parts_hold(held, wk_error_of(wk_weights_get_stored(own, parameters[i], WK_ALL_DIMS)));
}

/* ---- A transformer's blocks ---- */

void build_blocks(encoder_block *blocks, int64_t count, const block_settings *s, const block_names *names,
                  wk_weights *body, parts *held) {
    for (encoder_block *b = blocks; b < blocks + count && !held->failure; b++) {
        wk_weights *own = block_weights(body, names->list, b - blocks, held);
        b->path = wk_weights_prefix(own);
        wk_layer **projections[] = {&b->query, &b->key, &b->value};
        const char *projection_names[] = {names->query, names->key, names->value};
        for (size_t i = 0; i < COUNT_OF(projections); i++)
            *projections[i] = parts_hold(
                held, wk_nn_linear(wk_weights_sub(own, projection_names[i]), s->hidden, s->hidden, s->attention_bias));
        b->output = parts_hold(held, linear_at(own, names->output, s->hidden, s->hidden));
        b->attention_norm = parts_hold(held, layer_norm_at(own, names->attention_norm, s));
        b->up = parts_hold(held, linear_at(own, names->up, s->hidden, s->inner));
        b->down = parts_hold(held, linear_at(own, names->down, s->inner, s->hidden));
        b->feed_forward_norm = parts_hold(held, layer_norm_at(own, names->feed_forward_norm, s));
    }
}

/* x + dropout(layer(h)) */
static wk_tensor *add_sublayer(const wk_tensor *x, const wk_layer *layer, const wk_tensor *h, double dropout,
                               const encoder_pass *call) {
    if (!call->training) return wk_forward_residual(layer, h, x);
    return wk_add(x, wk_dropout(wk_forward(layer, h), dropout, true));
}

/* Only the first `kept` positions of x ask, and go on. */
static wk_tensor *self_attention(const encoder_block *b, const block_settings *s, const wk_tensor *x, int64_t kept,
                                 const encoder_pass *call) {
    wk_scope scope = wk_scope_begin();
    const wk_tensor *h = s->norm_first ? wk_forward(b->attention_norm, x) : x;
    wk_list *all = wk_forward_each((const wk_layer *[]){b->query, b->key, b->value}, 3, h);
    wk_attention_options options = WK_ATTENTION_DEFAULTS;
    options.dropout_p = call->training ? s->attention_dropout : 0;
    if (call->mask) options.attn_mask = wk_unsqueeze(wk_unsqueeze(call->mask, 1), 1);
    h = wk_scaled_dot_product_attention(split_heads(wk_narrow(wk_list_get(all, 0), 1, 0, kept), s->head_width),
                                        split_heads(wk_list_get(all, 1), s->head_width),
                                        split_heads(wk_list_get(all, 2), s->head_width), &options);
    h = wk_flatten(wk_transpose(h, 1, 2), 2, 3);
    h = add_sublayer(wk_narrow(x, 1, 0, kept), b->output, h, s->output_dropout, call);
    return wk_scope_return(scope, s->norm_first ? h : wk_forward(b->attention_norm, h));
}

static wk_tensor *feed_forward(const encoder_block *b, const block_settings *s, const wk_tensor *x,
                               const encoder_pass *call) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *h = wk_forward_activated(b->up, s->norm_first ? wk_forward(b->feed_forward_norm, x) : x, s->activation);
    h = add_sublayer(x, b->down, h, s->feed_forward_dropout, call);
    return wk_scope_return(scope, s->norm_first ? h : wk_forward(b->feed_forward_norm, h));
}

wk_tensor *run_blocks(const encoder_block *blocks, int64_t count, const block_settings *settings, const wk_tensor *x,
                      const encoder_pass *call) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *h = wk_keep(wk_ref(x));
    for (const encoder_block *b = blocks; b < blocks + count; b++) {
        wk_set_error_path(b->path);
        int64_t kept = call->first_only && b == blocks + count - 1 ? 1 : wk_size(x, 1);
        wk_replace(&h, self_attention(b, settings, h, kept, call));
        wk_replace(&h, feed_forward(b, settings, h, call));
    }
    wk_tensor *result = call->first_only ? wk_select(h, 1, 0) : wk_ref(h);
    wk_release(h);
    return wk_scope_return(scope, result);
}
