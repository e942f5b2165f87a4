/* A config.json, through building and running the model that it describes on "meta". */
#include "fuzz/fuzz.h"
#include <stdio.h>
#include <string.h>

enum { MOST_WEIGHTS = 400 }; /* running more is only slow */

void write_seeds(void) {
    static const char *const folders[] = {"models/llama",        "models/gpt2",     "encoders/sentence",
                                          "encoders/distilbert", "encoders/resnet", "encoders/vit"};
    static const char *const settings[] = {
        "\"qwen2\", \"use_sliding_window\": true, \"sliding_window\": 2, \"max_window_layers\": 0",
        "\"qwen3\", \"head_dim\": 4, \"layer_types\": [\"full_attention\"], \"num_key_value_heads\": 1",
        "\"mistral\", \"sliding_window\": 2, \"num_key_value_heads\": 2",
        "\"llama\", \"rope_scaling\": {\"rope_type\": \"yarn\", \"factor\": 2, \"beta_fast\": 32, \"mscale\": 1}",
        ("\"llama\", \"rope_scaling\": {\"rope_type\": \"llama3\", \"factor\": 8, \"low_freq_factor\": 1, "
         "\"high_freq_factor\": 4, \"original_max_position_embeddings\": 8}"),
        "\"roberta\", \"architectures\": [\"RobertaForMaskedLM\"], \"pad_token_id\": 1",
        "\"bert\", \"architectures\": [\"BertForSequenceClassification\"], \"id2label\": {\"0\": \"a\"}"};
    char text[1024];
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        snprintf(text, sizeof text, FIXTURES "/%s/config.json", folders[i]);
        seed_file(text);
    }
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        snprintf(text, sizeof text,
                 "{\"model_type\": %s, \"hidden_size\": 8, \"num_attention_heads\": 2, \"num_hidden_layers\": 1}",
                 settings[i]);
        seed(text, strlen(text));
    }
}

static void run_encoder(const wk_model *model, const wk_tensor *input) {
    succeeded(wk_model_scores(model, wk_model_logits(model, input, NULL, NULL)));
    succeeded(wk_model_embeddings(model, input, NULL, NULL));
    succeeded(wk_model_label(model, 0));
}

void try_input(const uint8_t *bytes, size_t length) {
    wk_device *meta = wk_device_open("meta");
    wk_weights *weights = wk_weights_new(WK_F32, meta);
    wk_model *model = wk_model_new(wk_config_parse((const char *)bytes, length), weights);
    if (!succeeded(model) || wk_weights_name_at(weights, MOST_WEIGHTS)) return;
    wk_tensor *ids = wk_zeros(WK_DIMS(2, 3), WK_I64, meta);
    wk_dims image = wk_model_image_shape(model);
    if (image.count) {
        wk_dims shape = WK_DIMS(1, image.at[0], image.at[1] < 0 ? 9 : image.at[1], image.at[2] < 0 ? 9 : image.at[2]);
        run_encoder(model, wk_zeros(shape, WK_F32, meta));
    } else if (wk_model_kind_of(model) == WK_MODEL_TEXT_ENCODER) {
        run_encoder(model, ids);
    } else {
        wk_tensor *logits = wk_model_forward(model, ids, wk_cache_new(), 1);
        if (succeeded(logits)) require(wk_size(logits, 2) == wk_model_vocab_size(model));
    }
}
