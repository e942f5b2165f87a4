/* Mistral (Jiang et al., 2023): a Llama whose queries see only a sliding window of positions. */
#include "models/decoder.h"

static const decoder_defaults defaults = {.vocabulary = 32000, .context = 131072, .inner = 14336, .key_heads = 8};

static model_sizes configure(void *self, const wk_config *config) {
    decoder_settings *s = self;
    decoder_read_settings(s, config, defaults);
    decoder_read_windows(s, config, true, 0);
    s->gguf_family = "llama";
    return s->sizes;
}

const architecture mistral_architecture = {"mistral", {"MistralForCausalLM", "MistralModel"}, DECODER_WITH(configure)};
