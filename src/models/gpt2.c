/* GPT-2 (Radford et al., 2019): learned positions, layer norm before each sublayer, one projection for queries, keys
 * and values, and a GELU feed-forward network. */
#include "models/blocks.h"

typedef struct {
    const char *path;
    attention_settings attention;
    wk_layer *attention_norm, *query_key_value, *output;
    wk_layer *feed_forward_norm, *up, *down;
} block;

typedef struct {
    model_sizes sizes;
    int64_t hidden, inner, head_width;
    double eps, embedding_dropout, attention_dropout, residual_dropout;
    wk_activation_kind activation;
    bool scale_by_width, scale_by_layer, tied;

    wk_layer *token_embedding, *position_embedding, *norm, *head;
    block blocks[];
} gpt2;

/* x + dropout(layer(h)), where x is (batch, seq, hidden), here and below. */
static wk_tensor *add_sublayer(const gpt2 *m, const wk_tensor *x, const wk_layer *layer, const wk_tensor *h,
                               const pass *call) {
    if (!call->training) return wk_forward_residual(layer, h, x);
    return wk_add(x, wk_dropout(wk_forward(layer, h), m->residual_dropout, true));
}

static wk_tensor *self_attention(const gpt2 *m, const block *b, const wk_tensor *x, const pass *call) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *h = wk_forward(b->query_key_value, wk_forward(b->attention_norm, x));
    wk_list *thirds = wk_chunk(split_heads(h, m->head_width), 3, 1);
    wk_tensor *query = wk_list_get(thirds, 0);
    /* Nothing attends to what the last block gives, so it goes on with only the positions that need logits. */
    if (b == m->blocks + m->sizes.layers - 1) {
        query = kept_positions(query, call);
        x = kept_positions(x, call);
    }
    h = attend(query, wk_list_get(thirds, 1), wk_list_get(thirds, 2), b->attention, call);
    return wk_scope_return(scope, add_sublayer(m, x, b->output, h, call));
}

static wk_tensor *feed_forward(const gpt2 *m, const block *b, const wk_tensor *x, const pass *call) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *h = wk_forward_activated(b->up, wk_forward(b->feed_forward_norm, x), m->activation);
    return wk_scope_return(scope, add_sublayer(m, x, b->down, h, call));
}

static wk_tensor *forward(const void *self, const wk_tensor *ids, const pass *call) {
    const gpt2 *m = self;
    wk_tensor *x =
        wk_add(wk_forward(m->token_embedding, ids), wk_forward(m->position_embedding, positions_of(ids, call)));
    x = wk_keep(wk_dropout(x, m->embedding_dropout, call->training));
    for (const block *b = m->blocks; b < m->blocks + m->sizes.layers; b++) {
        wk_set_error_path(b->path);
        wk_replace(&x, self_attention(m, b, x, call));
        wk_replace(&x, feed_forward(m, b, x, call));
    }
    wk_tensor *hidden = wk_forward(m->norm, x);
    wk_release(x);
    return call->skips_head ? hidden : wk_forward(m->head, hidden);
}

/* transformers also takes the names that other architectures use, and lets them win. */
static const char *spelling(const wk_config *config, const char *own, const char *common) {
    return wk_config_has(config, common) ? common : own;
}

static model_sizes configure(void *self, const wk_config *config) {
    gpt2 *m = self;
    const char *hidden = spelling(config, "n_embd", "hidden_size");
    const char *heads = spelling(config, "n_head", "num_attention_heads");
    const char *context = spelling(config, "n_positions", "max_position_embeddings");
    m->sizes.vocabulary = setting_size(config, "vocab_size", 50257, LARGEST_WIDTH);
    m->sizes.context = setting_size(config, context, 1024, LARGEST_WIDTH);
    m->sizes.layers = setting_size(config, spelling(config, "n_layer", "num_hidden_layers"), 12, MOST_LAYERS);
    m->hidden = setting_size(config, hidden, 768, LARGEST_WIDTH / 4);
    m->inner = setting_size(config, "n_inner", 4 * m->hidden, LARGEST_WIDTH);
    m->head_width = m->hidden / setting_divisor(config, heads, 12, m->hidden, hidden);
    m->eps = setting_fraction(config, "layer_norm_epsilon", 1e-5);
    m->embedding_dropout = setting_fraction(config, "embd_pdrop", 0.1);
    m->attention_dropout = setting_fraction(config, "attn_pdrop", 0.1);
    m->residual_dropout = setting_fraction(config, "resid_pdrop", 0.1);
    m->activation = setting_activation(config, "activation_function", "gelu_new");
    m->scale_by_width = wk_config_bool_or(config, "scale_attn_weights", true);
    m->scale_by_layer = wk_config_bool_or(config, "scale_attn_by_inverse_layer_idx", false);
    m->tied = wk_config_bool_or(config, "tie_word_embeddings", true);
    refuse_windows(config, m->sizes.context);
    return m->sizes;
}

static wk_layer *linear(parts *held, wk_weights *weights, const char *name, int64_t in, int64_t out) {
    return parts_hold(held, wk_nn_linear_transposed(wk_weights_sub(weights, name), in, out, true));
}

static wk_layer *norm(parts *held, wk_weights *weights, const char *name, const gpt2 *m) {
    return parts_hold(held, wk_nn_layer_norm(wk_weights_sub(weights, name), WK_DIMS(m->hidden), m->eps, true));
}

static wk_layer *embedding(parts *held, wk_weights *weights, const char *name, int64_t rows, const gpt2 *m) {
    return parts_hold(held, wk_nn_embedding(wk_weights_sub(weights, name), rows, m->hidden, WK_NONE));
}

static void build_block(const gpt2 *m, block *b, wk_weights *weights, parts *held) {
    b->path = wk_weights_prefix(weights);
    b->attention = (attention_settings){.layer = b - m->blocks, .scale = 1, .dropout = m->attention_dropout};
    if (m->scale_by_width) b->attention.scale /= sqrt((double)m->head_width);
    if (m->scale_by_layer) b->attention.scale /= (double)(b->attention.layer + 1);
    b->attention_norm = norm(held, weights, "ln_1", m);
    b->query_key_value = linear(held, weights, "attn.c_attn", m->hidden, 3 * m->hidden);
    b->output = linear(held, weights, "attn.c_proj", m->hidden, m->hidden);
    b->feed_forward_norm = norm(held, weights, "ln_2", m);
    b->up = linear(held, weights, "mlp.c_fc", m->hidden, m->inner);
    b->down = linear(held, weights, "mlp.c_proj", m->inner, m->hidden);
}

static void build(void *self, wk_weights *weights, parts *held) {
    gpt2 *m = self;
    wk_weights *body = body_weights(weights, "transformer", "wte", m->tied, held);
    m->token_embedding = embedding(held, body, "wte", m->sizes.vocabulary, m);
    m->position_embedding = embedding(held, body, "wpe", m->sizes.context, m);
    for (int64_t i = 0; i < m->sizes.layers && !held->failure; i++)
        build_block(m, &m->blocks[i], block_weights(body, "h", i, held), held);
    m->norm = norm(held, body, "ln_f", m);
    m->head = parts_hold(held, wk_nn_linear(wk_weights_sub(weights, "lm_head"), m->hidden, m->sizes.vocabulary, false));
}

const architecture gpt2_architecture = {"gpt2",       {"GPT2LMHeadModel", "GPT2DoubleHeadsModel", "GPT2Model"},
                                        sizeof(gpt2), sizeof(block),
                                        configure,    build,
                                        forward,      "transformer"};
