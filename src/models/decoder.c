/* The decoder of Llama (Touvron et al., 2023): RMS norm before each sublayer, rotary positions, grouped queries and a
 * gated feed-forward network. */
#include "models/decoder.h"
#include "models/blocks.h"

typedef struct {
    const wk_tensor *cos, *sin; /* (seq, head_width / 2) */
} rotation;

/* From (batch, seq, heads * width) to (batch, heads, seq, width). The norm may be NULL. */
static wk_tensor *rotated_heads(const decoder *m, const wk_layer *norm, const wk_tensor *x, rotation r) {
    wk_tensor *heads = wk_unflatten(x, 2, WK_DIMS(wk_size(x, 2) / m->settings.head_width, m->settings.head_width));
    if (norm) heads = wk_forward(norm, heads);
    return wk_rotary_embedding(wk_transpose(heads, 1, 2), r.cos, r.sin, m->interleaved);
}

static attention_settings attention_of(const decoder_settings *s, int64_t layer) {
    /* YaRN lengthens both queries and keys, which comes to a larger scale of their products. */
    double gain = s->rotary.attention_factor;
    return (attention_settings){.layer = layer,
                                .scale = gain * gain / sqrt((double)s->head_width),
                                .dropout = s->attention_dropout,
                                .window = s->slides[layer] ? s->window : 0};
}

/* x: (batch, seq, hidden), here and below. */
static wk_tensor *self_attention(const decoder *m, const decoder_block *b, const wk_tensor *x, rotation r,
                                 const pass *call) {
    wk_scope scope = wk_scope_begin();
    wk_list *h = wk_forward_each((const wk_layer *[]){b->query, b->key, b->value}, 3, wk_forward(b->attention_norm, x));
    wk_tensor *query = rotated_heads(m, b->query_norm, wk_list_get(h, 0), r);
    wk_tensor *key = rotated_heads(m, b->key_norm, wk_list_get(h, 1), r);
    wk_tensor *value = split_heads(wk_list_get(h, 2), m->settings.head_width);
    /* Nothing attends to what the last block gives, so it goes on with only the positions that need logits. */
    if (b->index == m->settings.sizes.layers - 1) {
        query = kept_positions(query, call);
        x = kept_positions(x, call);
    }
    wk_tensor *mixed = attend(query, key, value, attention_of(&m->settings, b->index), call);
    return wk_scope_return(scope, wk_forward_residual(b->output, mixed, x));
}

static wk_tensor *feed_forward(const decoder *m, const decoder_block *b, const wk_tensor *x) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *h = wk_forward_gated(b->gate, b->up, wk_forward(b->feed_forward_norm, x), m->settings.activation);
    return wk_scope_return(scope, wk_forward_residual(b->down, h, x));
}

wk_tensor *decoder_forward(const void *self, const wk_tensor *ids, const pass *call) {
    const decoder *m = self;
    wk_tensor *angles = wk_mul(wk_unsqueeze(positions_of(ids, call), 1), m->frequencies);
    rotation r = {wk_cos(angles), wk_sin(angles)};
    wk_tensor *x = wk_keep(wk_forward(m->embedding, ids));
    for (const decoder_block *b = m->blocks; b < m->blocks + m->settings.sizes.layers; b++) {
        wk_set_error_path(b->path);
        wk_replace(&x, self_attention(m, b, x, r, call));
        wk_replace(&x, feed_forward(m, b, x));
    }
    wk_tensor *hidden = wk_forward(m->norm, x);
    wk_release(x);
    return call->skips_head ? hidden : wk_forward(m->head, hidden);
}

static wk_layer *linear(parts *held, wk_weights *weights, const char *name, int64_t in, int64_t out, bool bias) {
    return parts_hold(held, wk_nn_linear(wk_weights_sub(weights, name), in, out, bias));
}

static wk_layer *norm(parts *held, wk_weights *weights, const char *name, int64_t width, double eps) {
    return parts_hold(held, wk_nn_rms_norm(wk_weights_sub(weights, name), WK_DIMS(width), eps));
}

static decoder_block build_block(const decoder_settings *s, int64_t index, wk_weights *weights, parts *held) {
    int64_t queries = s->heads * s->head_width, keys = s->key_heads * s->head_width;
    decoder_block b = {wk_weights_prefix(weights), index};
    b.attention_norm = norm(held, weights, "input_layernorm", s->hidden, s->eps);
    b.query = linear(held, weights, "self_attn.q_proj", s->hidden, queries, s->query_bias);
    b.key = linear(held, weights, "self_attn.k_proj", s->hidden, keys, s->query_bias);
    b.value = linear(held, weights, "self_attn.v_proj", s->hidden, keys, s->query_bias);
    b.output = linear(held, weights, "self_attn.o_proj", queries, s->hidden, s->output_bias);
    if (s->head_norms) {
        b.query_norm = norm(held, weights, "self_attn.q_norm", s->head_width, s->eps);
        b.key_norm = norm(held, weights, "self_attn.k_norm", s->head_width, s->eps);
    }
    b.feed_forward_norm = norm(held, weights, "post_attention_layernorm", s->hidden, s->eps);
    b.gate = linear(held, weights, "mlp.gate_proj", s->hidden, s->inner, s->feed_forward_bias);
    b.up = linear(held, weights, "mlp.up_proj", s->hidden, s->inner, s->feed_forward_bias);
    b.down = linear(held, weights, "mlp.down_proj", s->inner, s->hidden, s->feed_forward_bias);
    return b;
}

void decoder_build(void *self, wk_weights *weights, parts *held) {
    decoder *m = self;
    const decoder_settings *s = &m->settings;
    m->interleaved = adopt_gguf_layout(weights, s->sizes.layers, s->head_width, held);
    wk_weights *body = body_weights(weights, "model", "embed_tokens", s->tied, held);
    m->embedding = parts_hold(
        held, wk_nn_embedding(wk_weights_sub(body, "embed_tokens"), s->sizes.vocabulary, s->hidden, WK_NONE));
    for (int64_t i = 0; i < s->sizes.layers && !held->failure; i++)
        m->blocks[i] = build_block(s, i, block_weights(body, "layers", i, held), held);
    if (held->failure) return;
    m->norm = norm(held, body, "norm", s->hidden, s->eps);
    m->head = linear(held, weights, "lm_head", s->hidden, s->sizes.vocabulary, false);
    m->frequencies = parts_hold(held, rotary_frequencies(&s->rotary, s->head_width, weights));
}
