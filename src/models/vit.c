/* The Vision Transformer (Dosovitskiy et al., 2020): an image's patches as a sequence after a class token, learned
 * positions, and layer norm before each sublayer. */
#include "models/encoder.h"

typedef struct {
    encoder_facts facts;
    model_sizes sizes;
    block_settings settings;
    wk_dims patch; /* height and width */

    wk_tensor *class_token, *positions;
    wk_layer *projection, *norm;
    encoder_block blocks[];
} vit;

static wk_tensor *embed(const vit *m, const encoder_pass *call) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *patches = wk_transpose(wk_flatten(wk_forward(m->projection, call->input), 2, 3), 1, 2);
    wk_tensor *first = wk_expand(m->class_token, WK_DIMS(wk_size(call->input, 0), 1, m->facts.hidden));
    wk_tensor *x = wk_add(wk_cat(WK_LIST(first, patches), 1), m->positions);
    return wk_scope_return(scope, wk_dropout(x, m->settings.output_dropout, call->training));
}

static wk_tensor *hidden_states(const void *self, const encoder_pass *call) {
    const vit *m = self;
    return wk_forward(m->norm, run_blocks(m->blocks, m->sizes.layers, &m->settings, embed(m, call), call));
}

/* A height and a width, or one number for both. */
static wk_dims setting_sides(const wk_config *config, const char *key, int64_t fallback) {
    enum { LONGEST_SIDE = 1 << 15 };
    int64_t sides[2] = {fallback, fallback};
    if (wk_config_ints(config, key, sides, 2) == 1) sides[1] = sides[0];
    if (sides[0] >= 1 && sides[1] >= 1 && sides[0] <= LONGEST_SIDE && sides[1] <= LONGEST_SIDE)
        return WK_DIMS(sides[0], sides[1]);
    wk_config_refuse(config, key, "a side must be from 1 to 32768");
    return WK_DIMS(1, 1);
}

static model_sizes configure(void *self, const wk_config *config) {
    vit *m = self;
    configure_head(&m->facts, config, "ViT", WK_MODEL_IMAGE_ENCODER);
    m->settings = configure_blocks(config, 0);
    m->settings.norm_first = true;
    m->settings.attention_bias = wk_config_bool_or(config, "qkv_bias", true);
    m->sizes.layers = setting_size(config, "num_hidden_layers", 12, MOST_LAYERS);
    wk_dims image = setting_sides(config, "image_size", 224);
    m->patch = setting_sides(config, "patch_size", 16);
    if (m->patch.at[0] > image.at[0] || m->patch.at[1] > image.at[1])
        wk_config_refuse(config, "patch_size", "it must fit in image_size");
    m->facts.image = WK_DIMS(setting_size(config, "num_channels", 3, LARGEST_WIDTH), image.at[0], image.at[1]);
    m->facts.hidden = m->settings.hidden;
    return m->sizes;
}

/* Checkpoints have the first names. transformers 5 has the second in memory, and so in what torch.save writes. */
static const block_names names[] = {{"encoder.layer", "attention.attention.query", "attention.attention.key",
                                     "attention.attention.value", "attention.output.dense", "layernorm_before",
                                     "intermediate.dense", "output.dense", "layernorm_after"},
                                    {"layers", "attention.q_proj", "attention.k_proj", "attention.v_proj",
                                     "attention.o_proj", "layernorm_before", "mlp.fc1", "mlp.fc2", "layernorm_after"}};

static wk_tensor *rows(const vit *m, wk_weights *body, const char *name, int64_t count) {
    return wk_weights_parameter(body, name, WK_DIMS(1, count, m->facts.hidden),
                                (wk_initializer){WK_INIT_NORMAL, 0, 0.02});
}

static void build(void *self, wk_weights *weights, parts *held) {
    vit *m = self;
    const int64_t *image = m->facts.image.at, *patch = m->patch.at, hidden = m->facts.hidden;
    wk_weights *body = wk_weights_sub(weights, wk_weights_has(weights, "embeddings.cls_token") ? "" : "vit");
    int64_t patches = (image[1] / patch[0]) * (image[2] / patch[1]);
    m->class_token = parts_hold(held, rows(m, body, "embeddings.cls_token", 1));
    m->positions = parts_hold(held, rows(m, body, "embeddings.position_embeddings", 1 + patches));
    m->projection = parts_hold(held, wk_nn_conv2d(wk_weights_sub(body, "embeddings.patch_embeddings.projection"),
                                                  image[0], hidden, m->patch, m->patch, WK_DIMS(0), NULL));
    build_blocks(m->blocks, m->sizes.layers, &m->settings, &names[wk_weights_has(body, "layers.0.mlp.fc1.weight")],
                 body, held);
    m->norm = parts_hold(held, layer_norm_at(body, "layernorm", &m->settings));
    if (m->facts.labels) m->facts.head = parts_hold(held, linear_at(weights, "classifier", hidden, m->facts.labels));
    carry_along(body, "pooler.dense", held);
}

static const struct encoder_methods methods = {WK_MODEL_IMAGE_ENCODER, hidden_states};

const architecture vit_architecture = {.model_type = "vit",
                                       .size = sizeof(vit),
                                       .block_size = sizeof(encoder_block),
                                       .configure = configure,
                                       .build = build,
                                       .encoder = &methods};
