/* The settings that Llama and its successors spell alike. */
#include "base/memory.h"
#include "models/decoder.h"
#include <string.h>

/* A setting that is written as null is switched off, where one that is left out has its default. */
static bool is_null(const wk_config *config, const char *key) {
    const char *each;
    for (size_t i = 0; (each = wk_config_key_at(config, NULL, i)); i++)
        if (strcmp(each, key) == 0) return !wk_config_has(config, key);
    return false;
}

static void read_heads(decoder_settings *s, const wk_config *config, decoder_defaults defaults) {
    s->heads = defaults.head_width || wk_config_has(config, "head_dim")
                   ? setting_size(config, "num_attention_heads", 32, LARGEST_WIDTH)
                   : setting_divisor(config, "num_attention_heads", 32, s->hidden, "hidden_size");
    if (!defaults.key_heads || is_null(config, "num_key_value_heads")) defaults.key_heads = s->heads;
    s->key_heads = setting_divisor(config, "num_key_value_heads", defaults.key_heads, s->heads, "num_attention_heads");
    if (!defaults.head_width) defaults.head_width = s->hidden / s->heads;
    s->head_width = setting_size(config, "head_dim", defaults.head_width, LARGEST_WIDTH);
    if (s->head_width % 2)
        wk_config_refuse(config, wk_config_has(config, "head_dim") ? "head_dim" : "num_attention_heads",
                         "the rotary embedding needs heads of an even width");
}

void decoder_read_settings(decoder_settings *s, const wk_config *config, decoder_defaults defaults) {
    s->sizes.vocabulary = setting_size(config, "vocab_size", defaults.vocabulary, LARGEST_WIDTH);
    s->sizes.context = setting_size(config, "max_position_embeddings", defaults.context, LONGEST_CONTEXT);
    s->sizes.layers = setting_size(config, "num_hidden_layers", 32, MOST_LAYERS);
    s->hidden = setting_size(config, "hidden_size", 4096, LARGEST_WIDTH);
    s->inner = setting_size(config, "intermediate_size", defaults.inner, LARGEST_WIDTH);
    read_heads(s, config, defaults);
    s->eps = setting_fraction(config, "rms_norm_eps", 1e-6);
    s->rotary = rotary_read_settings(config, s->sizes.context);
    s->attention_dropout = setting_fraction(config, "attention_dropout", 0);
    s->activation = setting_activation(config, "hidden_act", "silu");
    s->tied = wk_config_bool_or(config, "tie_word_embeddings", false);
}

void decoder_read_windows(decoder_settings *s, const wk_config *config, bool in_use, int64_t first) {
    static const char *const types[] = {"full_attention", "sliding_attention"};
    in_use &= !is_null(config, "sliding_window");
    s->window = in_use ? setting_size(config, "sliding_window", 4096, LONGEST_CONTEXT) : s->sizes.context;
    bool is_listed = wk_config_has(config, "layer_types");
    if (is_listed && wk_config_count(config, "layer_types") != (size_t)s->sizes.layers)
        wk_config_refuse(config, "layer_types", "it must have one entry for each of num_hidden_layers");
    for (int64_t i = 0; i < s->sizes.layers; i++) {
        const wk_config *type = is_listed ? wk_config_at(config, "layer_types", (size_t)i) : NULL;
        bool slides = type ? wk_config_choice(type, NULL, types, COUNT_OF(types), NULL) == 1 : i >= first;
        if (type && slides && !in_use) wk_config_refuse(type, NULL, "no sliding_window is in use");
        s->slides[i] = slides && s->window < s->sizes.context;
    }
}
