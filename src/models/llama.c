/* Llama (Touvron et al., 2023), which SmolLM2 shares: RMS norm before each sublayer, rotary positions, grouped queries
 * and a gated feed-forward network. */
#include "models/blocks.h"

typedef struct {
    const char *path;
    attention_settings attention;
    wk_layer *attention_norm, *query, *key, *value, *output;
    wk_layer *feed_forward_norm, *gate, *up, *down;
} block;

typedef struct {
    model_sizes sizes;
    int64_t hidden, inner, heads, key_heads, head_width;
    double eps, theta, attention_dropout;
    wk_activation_kind activation;
    bool attention_bias, feed_forward_bias, tied, interleaved;

    wk_tensor *frequencies;
    wk_layer *embedding, *norm, *head;
    block blocks[];
} llama;

typedef struct {
    const wk_tensor *cos, *sin; /* (seq, head_width / 2) */
} rotation;

/* x: (batch, seq, hidden), here and below. */
static wk_tensor *self_attention(const llama *m, const block *b, const wk_tensor *x, rotation r, const pass *call) {
    wk_scope scope = wk_scope_begin();
    wk_list *h = wk_forward_each((const wk_layer *[]){b->query, b->key, b->value}, 3, wk_forward(b->attention_norm, x));
    wk_tensor *query = wk_rotary_embedding(split_heads(wk_list_get(h, 0), m->head_width), r.cos, r.sin, m->interleaved);
    wk_tensor *key = wk_rotary_embedding(split_heads(wk_list_get(h, 1), m->head_width), r.cos, r.sin, m->interleaved);
    wk_tensor *value = split_heads(wk_list_get(h, 2), m->head_width);
    /* Nothing attends to what the last block gives, so it goes on with only the positions that need logits. */
    if (b == m->blocks + m->sizes.layers - 1) {
        query = kept_positions(query, call);
        x = kept_positions(x, call);
    }
    return wk_scope_return(scope, wk_forward_residual(b->output, attend(query, key, value, b->attention, call), x));
}

static wk_tensor *feed_forward(const llama *m, const block *b, const wk_tensor *x) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *h = wk_forward_gated(b->gate, b->up, wk_forward(b->feed_forward_norm, x), m->activation);
    return wk_scope_return(scope, wk_forward_residual(b->down, h, x));
}

static wk_tensor *forward(const void *self, const wk_tensor *ids, const pass *call) {
    const llama *m = self;
    wk_tensor *angles = wk_mul(wk_unsqueeze(positions_of(ids, call), 1), m->frequencies);
    rotation r = {wk_cos(angles), wk_sin(angles)};
    wk_tensor *x = wk_keep(wk_forward(m->embedding, ids));
    for (const block *b = m->blocks; b < m->blocks + m->sizes.layers; b++) {
        wk_set_error_path(b->path);
        wk_replace(&x, self_attention(m, b, x, r, call));
        wk_replace(&x, feed_forward(m, b, x));
    }
    wk_tensor *hidden = wk_forward(m->norm, x);
    wk_release(x);
    return call->skips_head ? hidden : wk_forward(m->head, hidden);
}

static model_sizes configure(void *self, const wk_config *config) {
    llama *m = self;
    m->sizes.vocabulary = setting_size(config, "vocab_size", 32000, LARGEST_WIDTH);
    m->sizes.context = setting_size(config, "max_position_embeddings", 2048, LONGEST_CONTEXT);
    m->sizes.layers = setting_size(config, "num_hidden_layers", 32, MOST_LAYERS);
    m->hidden = setting_size(config, "hidden_size", 4096, LARGEST_WIDTH);
    m->inner = setting_size(config, "intermediate_size", 11008, LARGEST_WIDTH);
    m->heads = wk_config_has(config, "head_dim")
                   ? setting_size(config, "num_attention_heads", 32, LARGEST_WIDTH)
                   : setting_divisor(config, "num_attention_heads", 32, m->hidden, "hidden_size");
    m->key_heads = setting_divisor(config, "num_key_value_heads", m->heads, m->heads, "num_attention_heads");
    m->head_width = setting_size(config, "head_dim", m->hidden / m->heads, LARGEST_WIDTH);
    if (m->head_width % 2)
        wk_config_refuse(config, wk_config_has(config, "head_dim") ? "head_dim" : "num_attention_heads",
                         "the rotary embedding needs heads of an even width");
    m->eps = setting_fraction(config, "rms_norm_eps", 1e-6);
    m->theta = setting_rope_theta(config);
    m->attention_dropout = setting_fraction(config, "attention_dropout", 0);
    m->activation = setting_activation(config, "hidden_act", "silu");
    m->attention_bias = wk_config_bool_or(config, "attention_bias", false);
    m->feed_forward_bias = wk_config_bool_or(config, "mlp_bias", false);
    m->tied = wk_config_bool_or(config, "tie_word_embeddings", false);
    return m->sizes;
}

static wk_layer *linear(parts *held, wk_weights *weights, const char *name, int64_t in, int64_t out, bool bias) {
    return parts_hold(held, wk_nn_linear(wk_weights_sub(weights, name), in, out, bias));
}

static wk_layer *norm(parts *held, wk_weights *weights, const char *name, const llama *m) {
    return parts_hold(held, wk_nn_rms_norm(wk_weights_sub(weights, name), WK_DIMS(m->hidden), m->eps));
}

static void build_block(const llama *m, block *b, wk_weights *weights, parts *held) {
    int64_t queries = m->heads * m->head_width, keys = m->key_heads * m->head_width;
    b->path = wk_weights_prefix(weights);
    b->attention = (attention_settings){.layer = b - m->blocks, .scale = NAN, .dropout = m->attention_dropout};
    b->attention_norm = norm(held, weights, "input_layernorm", m);
    b->query = linear(held, weights, "self_attn.q_proj", m->hidden, queries, m->attention_bias);
    b->key = linear(held, weights, "self_attn.k_proj", m->hidden, keys, m->attention_bias);
    b->value = linear(held, weights, "self_attn.v_proj", m->hidden, keys, m->attention_bias);
    b->output = linear(held, weights, "self_attn.o_proj", queries, m->hidden, m->attention_bias);
    b->feed_forward_norm = norm(held, weights, "post_attention_layernorm", m);
    b->gate = linear(held, weights, "mlp.gate_proj", m->hidden, m->inner, m->feed_forward_bias);
    b->up = linear(held, weights, "mlp.up_proj", m->hidden, m->inner, m->feed_forward_bias);
    b->down = linear(held, weights, "mlp.down_proj", m->inner, m->hidden, m->feed_forward_bias);
}

static void build(void *self, wk_weights *weights, parts *held) {
    llama *m = self;
    m->interleaved = adopt_gguf_layout(weights, m->sizes.layers, m->head_width, held);
    wk_weights *body = body_weights(weights, "model", "embed_tokens", m->tied, held);
    m->embedding = parts_hold(
        held, wk_nn_embedding(wk_weights_sub(body, "embed_tokens"), m->sizes.vocabulary, m->hidden, WK_NONE));
    for (int64_t i = 0; i < m->sizes.layers && !held->failure; i++)
        build_block(m, &m->blocks[i], block_weights(body, "layers", i, held), held);
    if (held->failure) return;
    m->norm = norm(held, body, "norm", m);
    m->head = linear(held, weights, "lm_head", m->hidden, m->sizes.vocabulary, false);
    m->frequencies = parts_hold(held, rotary_frequencies(weights, m->head_width, m->theta));
}

static llama_settings describe(const void *self) {
    const llama *m = self;
    return (llama_settings){m->hidden,     m->inner, m->heads, m->key_heads,
                            m->head_width, m->eps,   m->theta, m->activation == WK_ACTIVATION_SILU};
}

const architecture llama_architecture = {"llama",       {"LlamaForCausalLM", "LLaMAForCausalLM", "LlamaModel"},
                                         sizeof(llama), sizeof(block),
                                         configure,     build,
                                         forward,       "model",
                                         describe};
