/* The settings in config.json that several architectures have, with their limits. */
#include "models/settings.h"
#include "base/memory.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int64_t setting_size(const wk_config *config, const char *key, int64_t fallback, int64_t most) {
    int64_t size = wk_config_int_or(config, key, fallback);
    if (size >= 1 && size <= most) return size;
    char reason[64];
    snprintf(reason, sizeof reason, "it must be from 1 to %" PRId64, most);
    wk_config_refuse(config, key, reason);
    return 1;
}

int64_t setting_divisor(const wk_config *config, const char *key, int64_t fallback, int64_t whole,
                        const char *whole_name) {
    int64_t divisor = setting_size(config, key, fallback, LARGEST_WIDTH);
    if (whole % divisor == 0) return divisor;
    char reason[128];
    snprintf(reason, sizeof reason, "it must divide %s, which is %" PRId64, whole_name, whole);
    wk_config_refuse(config, key, reason);
    return 1;
}

double setting_fraction(const wk_config *config, const char *key, double fallback) {
    double value = wk_config_float_or(config, key, fallback);
    if (!(value >= 0 && value <= 1)) wk_config_refuse(config, key, "it must be from 0 to 1");
    return value;
}

void setting_fixed(const wk_config *config, const char *key, bool supported) {
    if (wk_config_bool_or(config, key, supported) != supported)
        wk_config_refuse(config, key, supported ? "only true is supported" : "only false is supported");
}

wk_activation_kind setting_activation(const wk_config *config, const char *key, const char *fallback) {
    static const char *const names[] = {"silu", "swish", "gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh", "relu"};
    static const wk_activation_kind kinds[COUNT_OF(names)] = {
        WK_ACTIVATION_SILU,      WK_ACTIVATION_SILU,      WK_ACTIVATION_GELU, WK_ACTIVATION_GELU_TANH,
        WK_ACTIVATION_GELU_TANH, WK_ACTIVATION_GELU_TANH, WK_ACTIVATION_RELU};
    return kinds[wk_config_choice(config, key, names, COUNT_OF(names), fallback)];
}

static void setting_only(const wk_config *config, const char *key, const char *supported) {
    wk_config_choice(config, key, &supported, 1, supported);
}

static void refuse_scaled_rope(const wk_config *rope) {
    setting_only(rope, "rope_type", "default");
    setting_only(rope, "type", "default");
    if (wk_config_has(rope, "rope_type") || wk_config_has(rope, "type")) return;
    /* With no type to say otherwise, any other key may be part of a scaling. */
    for (size_t i = 0, count = wk_config_count(rope, NULL); i < count; i++) {
        const char *key = wk_config_key_at(rope, NULL, i);
        if (key && strcmp(key, "rope_theta") != 0 && strcmp(key, "partial_rotary_factor") != 0) {
            wk_config_refuse(rope, key, "only the default rotary embedding is supported");
            return;
        }
    }
}

double setting_rope_theta(const wk_config *config) {
    /* Later places win, as in transformers. */
    const wk_config *places[] = {config, wk_config_sub(config, "rope_parameters"),
                                 wk_config_sub(config, "rope_scaling")};
    double theta = 10000;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (places[i] != config) refuse_scaled_rope(places[i]);
        if (wk_config_float_or(places[i], "partial_rotary_factor", 1) != 1)
            wk_config_refuse(places[i], "partial_rotary_factor", "only 1 is supported");
        theta = wk_config_float_or(places[i], "rope_theta", theta);
        if (!(theta >= 1 && theta <= 1e30)) wk_config_refuse(places[i], "rope_theta", "it must be from 1 to 1e30");
    }
    setting_fixed(config, "rope_interleaved", false);
    return theta;
}

void refuse_unsupported_settings(const wk_config *config, int64_t context) {
    if (wk_config_has(config, "quantization_config"))
        wk_config_refuse(config, "quantization_config", "quantized checkpoints are not supported");
    setting_fixed(config, "is_causal", true);
    setting_fixed(config, "add_cross_attention", false);
    if (wk_config_bool_or(config, "use_sliding_window", true) &&
        wk_config_int_or(config, "sliding_window", context) < context)
        wk_config_refuse(config, "sliding_window", "a window shorter than the context is not supported");
    if (wk_config_int_or(config, "attention_chunk_size", context) < context)
        wk_config_refuse(config, "attention_chunk_size", "chunked attention is not supported");
    size_t count = wk_config_count(config, "layer_types");
    for (size_t i = 0; i < count && i < MOST_LAYERS; i++)
        setting_only(wk_config_at(config, "layer_types", i), NULL, "full_attention");
}
