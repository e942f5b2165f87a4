/* Multi-head attention. */
#include "base/options.h"
#include "nn/layer.h"
#include "nn/sequence.h"
#include <wick/nn_sequence.h>

enum { QUERY, KEY, VALUE, ROLES };

typedef struct {
    const wk_weights *weights;
    wk_tensor *joint, *apart[ROLES]; /* the projections' weights, in one of the two forms */
    wk_tensor *bias, *extra[ROLES];  /* extra: bias_k and bias_v */
    wk_layer *out;
    int64_t features[ROLES], heads;
    wk_multihead_options options;
} multihead;

/* One application. The value is NULL if only the weights are wanted. */
typedef struct {
    op_call call;
    const multihead *layer;
    const wk_tensor *inputs[ROLES];
    wk_masks masks;
    sequence_layout layout;
    int64_t batch, queries, keys;
} attending;

static wk_tensor *apply_multihead(const void *state, const wk_tensor *input);

/* ---- Checks ---- */

static bool check_mask(attending *a, const char *name, const wk_tensor *mask, wk_dims shape, wk_dims other) {
    if (!mask) return true;
    if (dtype_is_integer(dtype_of(mask)))
        return op_fail(&a->call, WK_ERROR_DTYPE, "%s must be bool, where true hides a key, or a float", name);
    wk_dims has = wk_shape_of(mask);
    if (dims_equal(&has, &shape) || dims_equal(&has, &other)) return true;
    bool one = dims_equal(&shape, &other);
    return op_fail(&a->call, WK_ERROR_SHAPE, "%s must be %s%s%s, not %s", name, dims_text(shape).text,
                   one ? "" : " or ", one ? "" : dims_text(other).text, dims_text(has).text);
}

static bool check_inputs(attending *a) {
    static const char *const names[] = {"the query", "the key", "the value"};
    a->layout = (sequence_layout){rank_of(a->inputs[QUERY]) != 2, a->layer->options.batch_first};
    int along = a->layout.batched && a->layout.batch_first;
    for (int i = 0; i < ROLES && a->inputs[i]; i++) {
        if (!sequence_check(&a->call, a->layout, names[i], a->inputs[i], a->layer->features[i])) return false;
        int64_t batch = a->layout.batched ? size_of(a->inputs[i], !along) : 1, length = size_of(a->inputs[i], along);
        if (i == QUERY) a->batch = batch, a->queries = length;
        if (i == KEY) a->keys = length;
        if (batch != a->batch)
            return op_fail(&a->call, WK_ERROR_SHAPE, "the query has a batch of %" PRId64 ", but %s of %" PRId64,
                           a->batch, names[i], batch);
        if (i == VALUE && length != a->keys)
            return op_fail(&a->call, WK_ERROR_SHAPE, "there are %" PRId64 " keys, but %" PRId64 " values", a->keys,
                           length);
    }
    wk_dims padding = a->layout.batched ? WK_DIMS(a->batch, a->keys) : WK_DIMS(a->keys);
    return check_mask(a, "attn_mask", a->masks.attn_mask, WK_DIMS(a->queries, a->keys),
                      WK_DIMS(a->batch * a->layer->heads, a->queries, a->keys)) &&
           check_mask(a, "key_padding_mask", a->masks.key_padding_mask, padding, padding);
}

/* Finds the state in `layer`, unless `a` has it. */
static bool begin(attending *a, const char *name, const wk_layer *layer, const wk_masks *masks, bool has_value) {
    a->masks = (wk_masks)WK_MASKS_DEFAULTS;
    void *failure = options_read(&a->masks, sizeof a->masks, masks, name);
    if (!failure && !a->layer) a->layer = layer_enter(layer, apply_multihead, name, "multi-head attention", &failure);
    if (failure) return op_begin_on(&a->call, name, NULL) && op_ok(&a->call, failure);
    return OP_BEGIN(&a->call, name, {"query", a->inputs[QUERY]}, {"key", a->inputs[KEY]},
                    {"value", a->inputs[VALUE], !has_value}, {"attn_mask", a->masks.attn_mask, OPTIONAL},
                    {"key_padding_mask", a->masks.key_padding_mask, OPTIONAL}) &&
           check_inputs(a);
}

/* ---- Attending ---- */

/* Sets each role's (batch, heads, length, width), with the extra keys and values at the end. */
static void project(const attending *a, wk_tensor *heads[ROLES]) {
    const multihead *self = a->layer;
    int64_t embed = self->features[QUERY];
    bool together = self->joint && a->inputs[QUERY] == a->inputs[KEY] && a->inputs[KEY] == a->inputs[VALUE];
    wk_list *all = together ? wk_split(wk_linear(a->inputs[QUERY], self->joint, self->bias), embed, -1) : NULL;
    wk_list *weights = !together && self->joint ? wk_split(self->joint, embed, 0) : NULL;
    wk_list *biases = !together && self->bias ? wk_split(self->bias, embed, 0) : NULL;
    for (size_t i = 0; i < ROLES && a->inputs[i]; i++) {
        const wk_tensor *x = together ? wk_list_get(all, i)
                                      : wk_linear(a->inputs[i], weights ? wk_list_get(weights, i) : self->apart[i],
                                                  biases ? wk_list_get(biases, i) : NULL);
        x = sequence_by_steps(a->layout, x);
        if (self->extra[i]) x = wk_cat(WK_LIST(x, wk_expand(self->extra[i], WK_DIMS(1, a->batch, embed))), 0);
        if (i != QUERY && self->options.add_zero_attn) x = wk_pad(x, WK_DIMS(0, 0, 0, 0, 0, 1), WK_PAD_CONSTANT, NULL);
        heads[i] = wk_permute(wk_unflatten(x, 2, WK_DIMS(self->heads, embed / self->heads)), WK_DIMS(1, 2, 0, 3));
    }
}

static int64_t extra_keys(const multihead *self) { return !!self->options.add_bias_kv + !!self->options.add_zero_attn; }

static wk_tensor *with_mask(wk_tensor *sum, const wk_tensor *mask, wk_dims shape, const wk_tensor *like) {
    if (wk_dtype_of(mask) == WK_BOOL) mask = wk_where(mask, wk_float(-INFINITY), wk_float(0));
    wk_tensor *term = wk_reshape(wk_cast(mask, wk_dtype_of(like)), shape);
    return sum ? wk_add(sum, term) : term;
}

/* What to add to the scores, in the dtype of `like`; NULL for nothing. */
static wk_tensor *joint_mask(const attending *a, bool causal, const wk_tensor *like) {
    const wk_masks *m = &a->masks;
    wk_dims plain = WK_DIMS(a->queries, a->keys), each = WK_DIMS(a->batch, a->layer->heads, a->queries, a->keys);
    wk_tensor *sum = NULL;
    if (causal) sum = with_mask(sum, wk_triu(wk_ones(plain, WK_BOOL, wk_device_of(like)), 1), plain, like);
    if (m->attn_mask) sum = with_mask(sum, m->attn_mask, rank_of(m->attn_mask) == 2 ? plain : each, like);
    if (m->key_padding_mask) sum = with_mask(sum, m->key_padding_mask, WK_DIMS(a->batch, 1, 1, a->keys), like);
    return sum && extra_keys(a->layer) ? wk_pad(sum, WK_DIMS(0, extra_keys(a->layer)), WK_PAD_CONSTANT, NULL) : sum;
}

static wk_tensor *attend(attending *a) {
    const multihead *self = a->layer;
    wk_tensor *heads[ROLES] = {0};
    project(a, heads);
    if (!op_ok(&a->call, heads[QUERY])) return NULL;
    wk_attention_options options = WK_ATTENTION_DEFAULTS;
    if (a->masks.is_causal && !extra_keys(self)) options.causal = WK_CAUSAL_TOP_LEFT;
    if (wk_weights_is_training(self->weights)) options.dropout_p = self->options.dropout;
    options.attn_mask = joint_mask(a, a->masks.is_causal && !options.causal, heads[QUERY]);
    wk_tensor *mixed = wk_scaled_dot_product_attention(heads[QUERY], heads[KEY], heads[VALUE], &options);
    mixed = sequence_laid_out(a->layout, wk_permute(mixed, WK_DIMS(2, 0, 1, 3)));
    return wk_forward(self->out, wk_flatten(mixed, -2, -1));
}

static wk_tensor *apply_multihead(const void *state, const wk_tensor *input) {
    attending a = {.layer = state, .inputs = {input, input, input}};
    return op_end(&a.call, begin(&a, "forward_attention", NULL, NULL, true) ? attend(&a) : NULL);
}

wk_tensor *wk_forward_attention(const wk_layer *layer, const wk_tensor *query, const wk_tensor *key,
                                const wk_tensor *value, const wk_masks *masks) {
    wk_scope scope = wk_scope_begin();
    attending a = {.inputs = {query, key, value}};
    wk_tensor *output = begin(&a, "forward_attention", layer, masks, true) ? attend(&a) : NULL;
    return wk_scope_return(scope, op_end(&a.call, output));
}

static wk_tensor *weigh(attending *a) {
    wk_tensor *heads[ROLES] = {0};
    project(a, heads);
    wk_tensor *scores =
        wk_matmul(wk_div(heads[QUERY], wk_float(sqrt((double)wk_size(heads[QUERY], -1)))), wk_mT(heads[KEY]));
    wk_tensor *mask = joint_mask(a, a->masks.is_causal, heads[QUERY]);
    wk_tensor *weights = wk_softmax(mask ? wk_add(scores, mask) : scores, -1);
    return a->layout.batched ? weights : wk_squeeze(weights, WK_DIMS(0));
}

wk_tensor *wk_attention_weights(const wk_layer *layer, const wk_tensor *query, const wk_tensor *key,
                                const wk_masks *masks) {
    wk_scope scope = wk_scope_begin();
    attending a = {.inputs = {query, key}};
    wk_tensor *weights = begin(&a, "attention_weights", layer, masks, false) ? weigh(&a) : NULL;
    return wk_scope_return(scope, op_end(&a.call, weights));
}

/* ---- Building ---- */

static wk_tensor *xavier_matrix(parts *held, wk_weights *weights, const char *name, int64_t rows, int64_t columns) {
    return layer_parameter(held, weights, name, WK_DIMS(rows, columns),
                           layer_uniform(((double)rows + (double)columns) / 6));
}

static void hold_parameters(multihead *self, wk_weights *weights, parts *held) {
    static const char *const apart[] = {"q_proj_weight", "k_proj_weight", "v_proj_weight"};
    int64_t embed = self->features[QUERY];
    if (self->features[KEY] == embed && self->features[VALUE] == embed)
        self->joint = xavier_matrix(held, weights, "in_proj_weight", ROLES * embed, embed);
    for (int i = 0; !self->joint && i < ROLES; i++)
        self->apart[i] = xavier_matrix(held, weights, apart[i], embed, self->features[i]);
    if (self->options.bias) self->bias = layer_parameter(held, weights, "in_proj_bias", WK_DIMS(ROLES * embed), ZEROS);
    wk_initializer normal = {WK_INIT_NORMAL, 0, 1 / sqrt((double)embed)};
    for (int i = KEY; self->options.add_bias_kv && i < ROLES; i++)
        self->extra[i] = parts_hold(
            held, wk_weights_parameter(weights, i == KEY ? "bias_k" : "bias_v", WK_DIMS(1, 1, embed), normal));

    /* Asked for here first, since its bias starts at zero, unlike that of other linear layers. */
    wk_weights *out = wk_weights_sub(weights, "out_proj");
    layer_parameter(held, out, "weight", WK_DIMS(embed, embed), layer_uniform((double)embed));
    if (self->options.bias) layer_parameter(held, out, "bias", WK_DIMS(embed), ZEROS);
    self->out = parts_hold(held, wk_nn_linear(out, embed, embed, self->options.bias));
}

wk_layer *wk_nn_multihead_attention(wk_weights *weights, int64_t embed_dim, int64_t num_heads,
                                    const wk_multihead_options *options) {
    static const char op[] = "nn_multihead_attention";
    wk_multihead_options o = WK_MULTIHEAD_DEFAULTS;
    void *failure = options_read(&o, sizeof o, options, op);
    int64_t kdim = o.kdim == WK_NONE ? embed_dim : o.kdim, vdim = o.vdim == WK_NONE ? embed_dim : o.vdim;
    if (!failure) failure = layer_check(op, weights, WK_DIMS(embed_dim, kdim, vdim));
    if (!failure) failure = layer_check_count(op, "embed_dim", embed_dim);
    if (!failure) failure = layer_check_probability(op, "dropout", o.dropout);
    if (failure) return failure;
    if (num_heads < 1 || embed_dim % num_heads)
        return fail(WK_ERROR_ARGUMENT, op,
                    "num_heads (%" PRId64 ") must be positive and divide embed_dim (%" PRId64 ")", num_heads,
                    embed_dim);
    wk_scope scope = wk_scope_begin();
    parts held = {0};
    multihead self = {parts_hold(&held, wk_ref(weights)), .features = {embed_dim, kdim, vdim}, num_heads, o};
    hold_parameters(&self, weights, &held);
    return wk_scope_return(scope, layer_new(weights, apply_multihead, &self, sizeof self, &held));
}

void wk_multihead_options_init(wk_multihead_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_multihead_options, WK_MULTIHEAD_DEFAULTS);
}

void wk_masks_init(wk_masks *masks, size_t size) { OPTIONS_INIT(masks, size, wk_masks, WK_MASKS_DEFAULTS); }
