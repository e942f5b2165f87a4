/* Qwen2 and Qwen2.5 (Yang et al., 2024): a Llama with biases on queries, keys and values, whose later layers may slide.
 */
#include "models/decoder.h"

static const decoder_defaults defaults = {.vocabulary = 151936, .context = 32768, .inner = 22016, .key_heads = 32};

static model_sizes configure(void *self, const wk_config *config) {
    decoder_settings *s = self;
    decoder_read_settings(s, config, defaults);
    decoder_read_windows(s, config, wk_config_bool_or(config, "use_sliding_window", false),
                         wk_config_int_or(config, "max_window_layers", 28));
    s->query_bias = true;
    s->gguf_family = "qwen2";
    return s->sizes;
}

const architecture qwen2_architecture = {"qwen2", {"Qwen2ForCausalLM", "Qwen2Model"}, DECODER_WITH(configure)};
