/* Qwen3 (Yang et al., 2025): Qwen2 with a norm on each head of queries and keys in place of the biases. */
#include "models/decoder.h"

static const decoder_defaults defaults = {
    .vocabulary = 151936, .context = 32768, .inner = 22016, .key_heads = 32, .head_width = 128};

static model_sizes configure(void *self, const wk_config *config) {
    decoder_settings *s = self;
    decoder_read_settings(s, config, defaults);
    decoder_read_windows(s, config, wk_config_bool_or(config, "use_sliding_window", false),
                         wk_config_int_or(config, "max_window_layers", 28));
    s->query_bias = s->output_bias = wk_config_bool_or(config, "attention_bias", false);
    s->head_norms = true;
    s->gguf_family = "qwen3";
    return s->sizes;
}

const architecture qwen3_architecture = {"qwen3", {"Qwen3ForCausalLM", "Qwen3Model"}, DECODER_WITH(configure)};
