/* ResNet (He et al., 2015): a stem, then stages of residual blocks, of which each but the first halves the image. */
#include "models/encoder.h"
#include <string.h>

enum { MOST_STAGES = 8, MOST_UNITS = 3, BOTTLENECK_RATIO = 4 };

/* A convolution and its batch norm. */
typedef struct {
    wk_layer *convolution, *norm;
} unit;

typedef struct {
    const char *path;
    unit units[MOST_UNITS], shortcut; /* which is zeros for the identity */
} block;

typedef struct {
    encoder_facts facts;
    model_sizes sizes;
    int64_t stem_width, widths[MOST_STAGES], depths[MOST_STAGES];
    size_t stages;
    int units; /* in a block: 2, or 3 for a bottleneck */
    wk_activation_kind activation;
    bool first_stage_halves, first_unit_halves;

    unit stem;
    wk_layer *pool;
    block blocks[];
} resnet;

/* activation(norm(convolution(x)) + residual) */
static wk_tensor *run_unit(const unit *u, const wk_tensor *x, const wk_tensor *residual,
                           wk_activation_kind activation) {
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, wk_forward_normalized(u->norm, wk_forward(u->convolution, x), residual, activation));
}

static wk_tensor *residual_block(const resnet *m, const block *b, const wk_tensor *x) {
    wk_scope scope = wk_scope_begin();
    const unit *last = &b->units[m->units - 1];
    const wk_tensor *h = x;
    /* As in transformers, hidden_act does not reach the activations inside a block. */
    for (const unit *u = b->units; u < last; u++) h = run_unit(u, h, NULL, WK_ACTIVATION_RELU);
    if (b->shortcut.convolution) x = wk_forward(b->shortcut.norm, wk_forward(b->shortcut.convolution, x));
    return wk_scope_return(scope, run_unit(last, h, x, m->activation));
}

static wk_tensor *stem(const resnet *m, const wk_tensor *pixels) {
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, wk_forward(m->pool, run_unit(&m->stem, pixels, NULL, m->activation)));
}

static wk_tensor *hidden_states(const void *self, const encoder_pass *call) {
    const resnet *m = self;
    wk_tensor *x = wk_keep(stem(m, call->input));
    for (const block *b = m->blocks; b < m->blocks + m->sizes.layers; b++) {
        wk_set_error_path(b->path);
        wk_replace(&x, residual_block(m, b, x));
    }
    wk_tensor *hidden = wk_ref(x);
    wk_release(x);
    return hidden;
}

/* A number for each stage; returns how many. */
static size_t setting_stages(const wk_config *config, const char *key, int64_t *values, wk_dims fallback,
                             int64_t most) {
    size_t count = wk_config_has(config, key) ? wk_config_count(config, key) : (size_t)fallback.count;
    if (count < 1 || count > MOST_STAGES) {
        wk_config_refuse(config, key, "it must list from 1 to 8 stages");
        count = 1;
    }
    memcpy(values, fallback.at, (size_t)fallback.count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = setting_size(wk_config_at(config, key, i), NULL, values[i], most);
    return count;
}

static model_sizes configure(void *self, const wk_config *config) {
    resnet *m = self;
    configure_head(&m->facts, config, "ResNet", WK_MODEL_IMAGE_ENCODER);
    m->facts.image = WK_DIMS(setting_size(config, "num_channels", 3, LARGEST_WIDTH), -1, -1);
    m->stem_width = setting_size(config, "embedding_size", 64, LARGEST_WIDTH);
    m->stages = setting_stages(config, "hidden_sizes", m->widths, WK_DIMS(256, 512, 1024, 2048), LARGEST_WIDTH);
    if (setting_stages(config, "depths", m->depths, WK_DIMS(3, 4, 6, 3), MOST_LAYERS / MOST_STAGES) != m->stages)
        wk_config_refuse(config, "depths", "it must be as long as hidden_sizes");
    for (size_t i = 0; i < m->stages; i++) m->sizes.layers += m->depths[i];
    m->facts.hidden = m->widths[m->stages - 1];
    m->units =
        2 + (int)wk_config_choice(config, "layer_type", (const char *[]){"basic", "bottleneck"}, 2, "bottleneck");
    m->activation = setting_activation(config, "hidden_act", "relu");
    m->first_stage_halves = wk_config_bool_or(config, "downsample_in_first_stage", false);
    m->first_unit_halves = wk_config_bool_or(config, "downsample_in_bottleneck", false);
    return m->sizes;
}

static unit build_unit(wk_weights *weights, int64_t in, int64_t out, int64_t kernel, int64_t stride, parts *held) {
    wk_conv_options options = WK_CONV_DEFAULTS;
    options.bias = 0;
    unit u;
    u.convolution = parts_hold(held, wk_nn_conv2d(wk_weights_sub(weights, "convolution"), in, out, WK_DIMS(kernel),
                                                  WK_DIMS(stride), WK_DIMS(kernel / 2), &options));
    u.norm = parts_hold(held, wk_nn_batch_norm(wk_weights_sub(weights, "normalization"), out, NULL));
    return u;
}

static void build_block(const resnet *m, block *b, wk_weights *weights, int64_t in, int64_t out, int64_t stride,
                        parts *held) {
    b->path = wk_weights_prefix(weights);
    if (in != out || stride != 1)
        b->shortcut = build_unit(wk_weights_sub(weights, "shortcut"), in, out, 1, stride, held);
    wk_weights *list = wk_weights_sub(weights, "layer");
    if (m->units == 2) {
        b->units[0] = build_unit(wk_weights_at(list, 0), in, out, 3, stride, held);
        b->units[1] = build_unit(wk_weights_at(list, 1), out, out, 3, 1, held);
        return;
    }
    int64_t narrow = out / BOTTLENECK_RATIO;
    b->units[0] = build_unit(wk_weights_at(list, 0), in, narrow, 1, m->first_unit_halves ? stride : 1, held);
    b->units[1] = build_unit(wk_weights_at(list, 1), narrow, narrow, 3, m->first_unit_halves ? 1 : stride, held);
    b->units[2] = build_unit(wk_weights_at(list, 2), narrow, out, 1, 1, held);
}

static void build(void *self, wk_weights *weights, parts *held) {
    resnet *m = self;
    wk_weights *body = body_weights(weights, "resnet", "embedder.embedder.convolution", false, held);
    m->stem = build_unit(wk_weights_sub(body, "embedder.embedder"), m->facts.image.at[0], m->stem_width, 7, 2, held);
    wk_pool_options pooling = WK_POOL_DEFAULTS;
    pooling.stride = WK_DIMS(2);
    pooling.padding = WK_DIMS(1);
    m->pool = parts_hold(held, wk_nn_max_pool2d(WK_DIMS(3), &pooling));
    block *b = m->blocks;
    int64_t width = m->stem_width;
    for (size_t stage = 0; stage < m->stages; stage++) {
        wk_weights *own = wk_weights_at(wk_weights_sub(body, "encoder.stages"), stage);
        for (int64_t i = 0; i < m->depths[stage] && !held->failure; i++, width = m->widths[stage]) {
            int64_t stride = i == 0 && (stage > 0 || m->first_stage_halves) ? 2 : 1;
            build_block(m, b++, block_weights(own, "layers", i, held), width, m->widths[stage], stride, held);
        }
    }
    if (!m->facts.labels) return;
    m->facts.head = parts_hold(held, WK_SEQUENTIAL(weights, wk_nn_adaptive_avg_pool2d(WK_DIMS(1)), wk_nn_flatten(1, -1),
                                                   linear_at(weights, "classifier.1", width, m->facts.labels)));
}

static const struct encoder_methods methods = {WK_MODEL_IMAGE_ENCODER, hidden_states};

const architecture resnet_architecture = {.model_type = "resnet",
                                          .size = sizeof(resnet),
                                          .block_size = sizeof(block),
                                          .configure = configure,
                                          .build = build,
                                          .encoder = &methods};
