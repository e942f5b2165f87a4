/* What config.json may say: both spellings, and the refusal of what wick lacks or what cannot be. */
#include "models/tiny.h"

static wk_model *load_with(const char *name, const char *settings) {
    return wk_model_load(tiny_copy(name, settings), WK_AUTO, NULL);
}

static double logit_error(const char *name, const char *settings) {
    wk_tensor *logits = wk_model_forward(load_with(name, settings), expected(name, "input_ids"), NULL, 0);
    assert_ok(logits);
    return wk_item(wk_amax(wk_abs(wk_sub(logits, expected(name, "logits"))), WK_ALL_DIMS, false));
}

typedef struct {
    const char *model, *settings, *named;
} variant;

TEST(other_spellings_give_the_same_model) {
    const variant same[] = {
        {"llama", "\"rope_parameters\": null, \"rope_theta\": 500, \"rope_scaling\": null"},
        {"llama", "\"rope_parameters\": {\"rope_type\": \"default\"}, \"rope_theta\": 500"},
        {"llama", "\"rope_theta\": 7, \"rope_scaling\": {\"type\": \"default\", \"rope_theta\": 500}"},
        {"llama", "\"head_dim\": null, \"hidden_act\": \"swish\", \"architectures\": null"},
        {"llama", "\"sliding_window\": 600, \"layer_types\": [\"full_attention\", \"full_attention\"]"},
        {"llama", "\"sliding_window\": 4, \"use_sliding_window\": false, \"something_new\": [1]"},
        {"llama-untied", "\"num_key_value_heads\": null, \"tie_word_embeddings\": null"},
        {"gpt2", "\"n_embd\": 1, \"hidden_size\": 12, \"n_layer\": 1, \"num_hidden_layers\": 2"},
        {"gpt2", "\"n_inner\": 48, \"activation_function\": \"gelu_pytorch_tanh\", \"reorder_and_upcast_attn\": true"},
    };
    for (size_t i = 0; i < COUNT_OF(same); i++)
        if (!(logit_error(same[i].model, same[i].settings) < 1e-4)) fail_msg("%s changed the logits", same[i].settings);
}

TEST(no_setting_is_ignored) {
    const variant different[] = {
        {"llama", "\"rope_parameters\": {\"rope_theta\": 400}"},
        {"llama", "\"rms_norm_eps\": 1e-5"},
        {"llama", "\"hidden_act\": \"relu\""},
        {"llama-untied", "\"rope_theta\": 80"},
        {"llama-untied", "\"hidden_act\": \"gelu_new\""},
        {"gpt2", "\"scale_attn_weights\": false"},
        {"gpt2", "\"scale_attn_by_inverse_layer_idx\": false"},
        {"gpt2", "\"layer_norm_epsilon\": 1e-5"},
        {"gpt2", "\"activation_function\": \"gelu\""},
    };
    for (size_t i = 0; i < COUNT_OF(different); i++)
        if (!(logit_error(different[i].model, different[i].settings) > 1e-4))
            fail_msg("%s changed nothing", different[i].settings);
}

TEST(what_wick_lacks_and_what_cannot_be_is_refused_by_name) {
    const variant refused[] = {
        {"llama", "\"model_type\": \"mamba\"", "mamba"},
        {"llama", "\"model_type\": \"mamba\"", "gpt2"},
        {"llama", "\"model_type\": null", "model_type"},
        {"llama", "\"architectures\": [\"LlamaForSequenceClassification\"]", "LlamaForSequenceClassification"},
        {"llama", "\"rope_parameters\": {\"rope_type\": \"longrope\", \"factor\": 4}", "longrope"},
        {"llama", "\"rope_scaling\": {\"type\": \"dynamic\", \"factor\": 2}", "dynamic"},
        {"llama", "\"rope_scaling\": {\"type\": \"default\"}", "rope_scaling replaces rope_parameters"},
        {"llama", "\"rope_scaling\": {\"factor\": 2}", "factor"},
        {"llama", "\"rope_scaling\": \"yarn\"", "rope_scaling"},
        {"llama", "\"rope_parameters\": {\"full_attention\": {\"rope_theta\": 5}}", "full_attention"},
        {"llama", "\"partial_rotary_factor\": 0.5", "partial_rotary_factor"},
        {"llama", "\"rope_interleaved\": true", "rope_interleaved"},
        {"llama", "\"hidden_act\": \"xielu\"", "xielu"},
        {"llama", "\"sliding_window\": 128", "sliding_window"},
        {"llama", "\"attention_chunk_size\": 8", "attention_chunk_size"},
        {"llama", "\"layer_types\": [\"full_attention\", \"sliding_attention\"]", "sliding_attention"},
        {"llama", "\"quantization_config\": {\"quant_method\": \"gptq\"}", "quantization_config"},
        {"llama", "\"is_causal\": false", "is_causal"},
        {"llama", "\"num_hidden_layers\": 1000000000000", "num_hidden_layers"},
        {"llama", "\"num_hidden_layers\": -1", "num_hidden_layers"},
        {"llama", "\"num_attention_heads\": 0", "num_attention_heads"},
        {"llama", "\"num_attention_heads\": 5, \"head_dim\": null", "hidden_size"},
        {"llama", "\"num_key_value_heads\": 3", "num_key_value_heads"},
        {"llama", "\"head_dim\": 3", "head_dim"},
        {"llama", "\"hidden_size\": 9223372036854775807", "hidden_size"},
        {"llama", "\"vocab_size\": 1e30", "vocab_size"},
        {"llama", "\"intermediate_size\": \"40\"", "intermediate_size"},
        {"llama", "\"max_position_embeddings\": 0", "max_position_embeddings"},
        {"llama", "\"rms_norm_eps\": NaN", "rms_norm_eps"},
        {"llama", "\"rope_parameters\": {\"rope_theta\": {\"__float__\": \"Infinity\"}}", "rope_theta"},
        {"llama", "\"eos_token_id\": \"end\"", "eos_token_id"},
        {"gpt2", "\"add_cross_attention\": true", "add_cross_attention"},
        {"gpt2", "\"activation_function\": \"tanh\"", "activation_function"},
        {"gpt2", "\"n_head\": 5", "n_embd"},
        {"gpt2", "\"n_positions\": 4611686018427387904", "n_positions"},
        {"gpt2", "\"resid_pdrop\": 2", "resid_pdrop"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        wk_model *model = load_with(refused[i].model, refused[i].settings);
        if (!wk_failed(model)) fail_msg("%s was not refused", refused[i].settings);
        assert_refused(model, WK_ERROR_FORMAT, "config.json", refused[i].named);
    }
}

TEST(weights_that_do_not_fit_are_named) {
    assert_refused(load_with("llama", "\"num_hidden_layers\": 4096"), WK_ERROR_FORMAT, "model.layers.2.");
    assert_refused(load_with("llama", "\"tie_word_embeddings\": false"), WK_ERROR_FORMAT, "lm_head.weight");
    assert_refused(load_with("llama", "\"head_dim\": 16777216"), WK_ERROR_SHAPE, "q_proj.weight", "[24, 24]");
    assert_refused(load_with("gpt2", "\"vocab_size\": 16777216"), WK_ERROR_SHAPE, "wte.weight", "[288, 12]");
}

TEST(an_untrained_model_too_large_for_memory_is_an_error) {
    const char text[] = "{\"model_type\": \"llama\", \"vocab_size\": 16777216, \"hidden_size\": 16777216}";
    assert_refused(wk_model_new(wk_config_parse(text, sizeof text - 1), wk_weights_new(WK_F32, NULL)), WK_ERROR_MEMORY,
                   "memory");
}

TEST(what_is_left_out_gets_a_warning) {
    const char *warnings = gather_warnings();
    assert_ok(load_with("llama-untied", "\"mlp_bias\": false"));
    assert_non_null(strstr(warnings, "6 weights unused, such as model.layers.0.mlp."));

    warnings = gather_warnings();
    const char *folder = tiny_copy("llama", NULL);
    put_file(folder, "generation_config.json", "{\"num_beams\": 4, \"min_length\": 0}");
    assert_ok(wk_model_load(folder, WK_AUTO, NULL));
    assert_string_equal(warnings, "generation_config.json: num_beams is not supported, and is ignored\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(other_spellings_give_the_same_model),
        CASE(no_setting_is_ignored),
        CASE(what_wick_lacks_and_what_cannot_be_is_refused_by_name),
        CASE(weights_that_do_not_fit_are_named),
        CASE(an_untrained_model_too_large_for_memory_is_an_error),
        CASE(what_is_left_out_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
