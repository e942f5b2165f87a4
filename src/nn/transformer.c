/* Transformer encoders and decoders. A single layer is a stack of one. */
#include "base/failure.h"
#include "base/memory.h"
#include "base/options.h"
#include "nn/layer.h"
#include <inttypes.h>
#include <wick/nn_sequence.h>

typedef struct {
    wk_layer *self_attention, *memory_attention, *up, *down;
    wk_layer *norms[3]; /* one for each branch: self-attention, a decoder's attention to its memory, feed-forward */
} block;

typedef struct {
    wk_layer *activation, *dropout, *final_norm;
    bool norm_first;
    int64_t count;
    block blocks[];
} transformer;

typedef struct {
    const wk_masks *masks;
    const wk_tensor *memory;
    const wk_masks *memory_masks;
} context;

typedef enum { SELF_ATTENTION, MEMORY_ATTENTION, FEED_FORWARD } branch;

static wk_tensor *add_branch(const transformer *self, const block *b, branch which, const wk_tensor *x,
                             const context *c) {
    wk_scope scope = wk_scope_begin();
    const wk_tensor *h = self->norm_first ? wk_forward(b->norms[which], x) : x;
    if (which == SELF_ATTENTION) h = wk_forward_attention(b->self_attention, h, h, h, c->masks);
    if (which == MEMORY_ATTENTION)
        h = wk_forward_attention(b->memory_attention, h, c->memory, c->memory, c->memory_masks);
    if (which == FEED_FORWARD)
        h = wk_forward(b->down, wk_forward(self->dropout, wk_forward(self->activation, wk_forward(b->up, h))));
    h = wk_add(x, wk_forward(self->dropout, h));
    return wk_scope_return(scope, self->norm_first ? h : wk_forward(b->norms[which], h));
}

static wk_tensor *run(const transformer *self, const wk_tensor *input, const context *c) {
    wk_tensor *x = wk_ref(input);
    for (const block *b = self->blocks; b < self->blocks + self->count; b++) {
        for (branch which = SELF_ATTENTION; which <= FEED_FORWARD; which++) {
            if (!b->norms[which]) continue;
            wk_tensor *next = add_branch(self, b, which, x, c);
            wk_release(x);
            x = next;
        }
    }
    return self->final_norm ? wk_forward(self->final_norm, x) : x;
}

static wk_tensor *apply_encoder(const void *state, const wk_tensor *input) { return run(state, input, &(context){0}); }

static wk_tensor *apply_decoder(const void *state, const wk_tensor *input) {
    (void)state, (void)input;
    return fail(WK_ERROR_ARGUMENT, "forward", "a transformer decoder needs a memory: call wk_forward_decoder");
}

wk_tensor *wk_forward_encoder(const wk_layer *layer, const wk_tensor *src, const wk_masks *masks) {
    wk_scope scope = wk_scope_begin();
    void *failure;
    const transformer *self = layer_enter(layer, apply_encoder, "forward_encoder", "a transformer encoder", &failure);
    if (self && !src) failure = fail(WK_ERROR_ARGUMENT, "forward_encoder", "src is NULL");
    return wk_scope_return(scope, self && src ? run(self, src, &(context){masks}) : failure);
}

wk_tensor *wk_forward_decoder(const wk_layer *layer, const wk_tensor *tgt, const wk_tensor *memory,
                              const wk_masks *tgt_masks, const wk_masks *memory_masks) {
    wk_scope scope = wk_scope_begin();
    void *failure;
    const transformer *self = layer_enter(layer, apply_decoder, "forward_decoder", "a transformer decoder", &failure);
    if (self && !(tgt && memory))
        failure = fail(WK_ERROR_ARGUMENT, "forward_decoder", "%s is NULL", tgt ? "memory" : "tgt");
    context c = {tgt_masks, memory, memory_masks};
    return wk_scope_return(scope, self && tgt && memory ? run(self, tgt, &c) : failure);
}

/* ---- Building ---- */

typedef struct {
    const char *op;
    bool decoder, stacked;
    int64_t width, heads, count;
    wk_transformer_options options;
} plan;

static wk_layer *norm_new(const plan *p, wk_weights *weights, const char *name, parts *held) {
    return parts_hold(held, wk_nn_layer_norm(wk_weights_sub(weights, name), WK_DIMS(p->width),
                                             p->options.layer_norm_eps, p->options.bias));
}

static block block_new(const plan *p, wk_weights *weights, parts *held) {
    const wk_transformer_options *o = &p->options;
    wk_multihead_options attention = WK_MULTIHEAD_DEFAULTS;
    attention.dropout = o->dropout;
    attention.bias = o->bias;
    attention.batch_first = o->batch_first;
    block b = {0};
    b.self_attention = parts_hold(
        held, wk_nn_multihead_attention(wk_weights_sub(weights, "self_attn"), p->width, p->heads, &attention));
    if (p->decoder)
        b.memory_attention = parts_hold(
            held, wk_nn_multihead_attention(wk_weights_sub(weights, "multihead_attn"), p->width, p->heads, &attention));
    b.up = parts_hold(held, wk_nn_linear(wk_weights_sub(weights, "linear1"), p->width, o->dim_feedforward, o->bias));
    b.down = parts_hold(held, wk_nn_linear(wk_weights_sub(weights, "linear2"), o->dim_feedforward, p->width, o->bias));
    b.norms[SELF_ATTENTION] = norm_new(p, weights, "norm1", held);
    if (p->decoder) b.norms[MEMORY_ATTENTION] = norm_new(p, weights, "norm2", held);
    b.norms[FEED_FORWARD] = norm_new(p, weights, p->decoder ? "norm3" : "norm2", held);
    return b;
}

static void *check_plan(plan *p, const wk_weights *weights, const wk_transformer_options *options) {
    wk_transformer_options *o = &p->options;
    *o = (wk_transformer_options)WK_TRANSFORMER_DEFAULTS;
    void *failure = options_read(o, sizeof *o, options, p->op);
    if (!failure) failure = layer_check(p->op, weights, WK_DIMS(p->width, o->dim_feedforward));
    if (!failure) failure = layer_check_count(p->op, "d_model", p->width);
    if (!failure) failure = layer_check_stack(p->op, p->count);
    if (!failure) failure = layer_check_probability(p->op, "dropout", o->dropout);
    if (!failure && o->activation) failure = layer_check_inner(p->op, "activation", o->activation);
    if (failure) return failure;
    if (p->heads < 1 || p->width % p->heads)
        return fail(WK_ERROR_ARGUMENT, p->op, "nhead (%" PRId64 ") must be positive and divide d_model (%" PRId64 ")",
                    p->heads, p->width);
    return o->final_norm && !p->stacked ? fail(WK_ERROR_ARGUMENT, p->op, "only a stack of layers takes final_norm")
                                        : NULL;
}

static wk_layer *transformer_new(plan p, wk_weights *weights, const wk_transformer_options *options) {
    void *failure = check_plan(&p, weights, options);
    if (failure) return failure;
    size_t size = sizeof(transformer) + (size_t)p.count * sizeof(block);
    transformer *self = memory_allocate(size);
    if (!self) return fail_out_of_memory();
    wk_scope scope = wk_scope_begin();
    parts held = {0};
    *self = (transformer){.norm_first = p.options.norm_first, .count = p.count};
    self->activation =
        parts_hold(&held, p.options.activation ? wk_ref(p.options.activation) : wk_nn_activation(wk_relu));
    self->dropout = parts_hold(&held, wk_nn_dropout(weights, p.options.dropout));
    for (int64_t i = 0; !held.failure && i < p.count; i++)
        self->blocks[i] =
            block_new(&p, p.stacked ? wk_weights_at(wk_weights_sub(weights, "layers"), (size_t)i) : weights, &held);
    if (p.options.final_norm) self->final_norm = norm_new(&p, weights, "norm", &held);
    wk_layer *layer = layer_new(weights, p.decoder ? apply_decoder : apply_encoder, self, size, &held);
    memory_free(self);
    return wk_scope_return(scope, layer);
}

void wk_transformer_options_init(wk_transformer_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_transformer_options, WK_TRANSFORMER_DEFAULTS);
}

wk_layer *wk_nn_transformer_encoder_layer(wk_weights *weights, int64_t d_model, int64_t nhead,
                                          const wk_transformer_options *options) {
    return transformer_new((plan){"nn_transformer_encoder_layer", false, false, d_model, nhead, 1}, weights, options);
}

wk_layer *wk_nn_transformer_decoder_layer(wk_weights *weights, int64_t d_model, int64_t nhead,
                                          const wk_transformer_options *options) {
    return transformer_new((plan){"nn_transformer_decoder_layer", true, false, d_model, nhead, 1}, weights, options);
}

wk_layer *wk_nn_transformer_encoder(wk_weights *weights, int64_t d_model, int64_t nhead, int64_t num_layers,
                                    const wk_transformer_options *options) {
    return transformer_new((plan){"nn_transformer_encoder", false, true, d_model, nhead, num_layers}, weights, options);
}

wk_layer *wk_nn_transformer_decoder(wk_weights *weights, int64_t d_model, int64_t nhead, int64_t num_layers,
                                    const wk_transformer_options *options) {
    return transformer_new((plan){"nn_transformer_decoder", true, true, d_model, nhead, num_layers}, weights, options);
}
