/* Llama 1 to 3 (Touvron et al., 2023; Grattafiori et al., 2024), and the models that share its class, such as SmolLM2.
 */
#include "models/decoder.h"

static model_sizes configure(void *self, const wk_config *config) {
    decoder_settings *s = self;
    decoder_read_settings(s, config, (decoder_defaults){.vocabulary = 32000, .context = 2048, .inner = 11008});
    refuse_windows(config, s->sizes.context);
    s->query_bias = s->output_bias = wk_config_bool_or(config, "attention_bias", false);
    s->feed_forward_bias = wk_config_bool_or(config, "mlp_bias", false);
    s->gguf_family = "llama";
    return s->sizes;
}

const architecture llama_architecture = {
    "llama", {"LlamaForCausalLM", "LLaMAForCausalLM", "LlamaModel"}, DECODER_WITH(configure)};
