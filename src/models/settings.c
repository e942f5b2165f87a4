/* The settings in config.json that several architectures have, with their limits. */
#include "models/settings.h"
#include "base/memory.h"
#include <inttypes.h>
#include <stdio.h>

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

void refuse_unsupported_settings(const wk_config *config, int64_t context) {
    if (wk_config_has(config, "quantization_config"))
        wk_config_refuse(config, "quantization_config", "quantized checkpoints are not supported");
    setting_fixed(config, "is_causal", true);
    setting_fixed(config, "add_cross_attention", false);
    if (wk_config_int_or(config, "attention_chunk_size", context) < context)
        wk_config_refuse(config, "attention_chunk_size", "chunked attention is not supported");
}

void refuse_windows(const wk_config *config, int64_t context) {
    static const char *const full = "full_attention";
    if (wk_config_bool_or(config, "use_sliding_window", true) &&
        wk_config_int_or(config, "sliding_window", context) < context)
        wk_config_refuse(config, "sliding_window", "this model_type has no window shorter than its context");
    size_t count = wk_config_count(config, "layer_types");
    for (size_t i = 0; i < count && i < MOST_LAYERS; i++)
        wk_config_choice(wk_config_at(config, "layer_types", i), NULL, &full, 1, full);
}
