/* Llama 3, Mistral, Qwen2 and Qwen3 against transformers, on the models of tests/fixtures/make_decoders.py. */
#include "base/file.h"
#include "models/tiny.h"

#define LLAMA3 "../decoders/llama3"
#define MISTRAL "../decoders/mistral"
#define QWEN2 "../decoders/qwen2"
#define QWEN3 "../decoders/qwen3"

enum { PROMPT_TOKENS = 3, STRIDE = 50 };
static const char *const names[] = {LLAMA3, MISTRAL, QWEN2, QWEN3};

static wk_model *load(const char *path) { return wk_model_load(path, WK_AUTO, NULL); }

static wk_tensor *logits_in_steps(const wk_model *model, const wk_tensor *ids, wk_dims steps) {
    wk_cache *cache = wk_cache_new();
    wk_list *logits = wk_list_of(NULL, 0);
    for (int i = 0; i < steps.count; i++) {
        wk_tensor *step = wk_narrow(ids, 1, wk_cache_length(cache), steps.at[i]);
        assert_ok(wk_list_append(logits, wk_model_forward(model, step, cache, 0)));
    }
    return wk_cat(logits, 1);
}

TEST(logits_are_those_of_transformers_whole_and_through_the_cache) {
    const char *warnings = gather_warnings();
    for (const char *const *name = names; name < names + COUNT_OF(names); name++) {
        wk_model *model = tiny_model(*name);
        wk_tensor *ids = expected(*name, "input_ids"), *logits = expected(*name, "logits");
        assert_close(wk_model_forward(model, ids, NULL, 0), logits, 2e-5);
        assert_close(wk_model_forward(model, ids, NULL, 2), wk_narrow(logits, 1, 12, 2), 2e-5);
        assert_close(logits_in_steps(model, ids, WK_DIMS(4, 1, 1, 1, 2, 5)), logits, 2e-5);
    }
    assert_string_equal(warnings, "");
}

TEST(greedy_output_past_the_window_is_that_of_transformers_in_a_batch) {
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.max_tokens = TINY_NEW_TOKENS;
    options.prefill_chunk = 2;
    for (const char *const *name = names; name < names + COUNT_OF(names); name++) {
        wk_model *model = tiny_model(*name);
        wk_tensor *prompts = wk_narrow(expected(*name, "input_ids"), 1, 0, PROMPT_TOKENS);
        wk_generation *both[] = {wk_generate(model, NULL, wk_select(prompts, 0, 0), &options),
                                 wk_generate(model, NULL, wk_select(prompts, 0, 1), &options)};
        int64_t output[2][TINY_NEW_TOKENS] = {{0}};
        size_t counts[2] = {0};
        /* The second starts late, so that one step has a sequence within the window and one past it. */
        for (wk_token tokens[2]; wk_generation_next_batch(both, counts[0] < 5 ? 1 : 2, tokens);)
            for (size_t i = counts[0] < 5 ? 1 : 2; i-- > 0;)
                if (tokens[i].id >= 0) output[i][counts[i]++] = tokens[i].id;
        assert_close(wk_from_data(output, WK_DIMS(2, TINY_NEW_TOKENS), WK_I64, NULL), expected(*name, "greedy_ids"), 0);
    }
}

TEST(the_loss_and_every_gradient_are_those_of_transformers) {
    for (const char *const *name = names; name < names + COUNT_OF(names); name++) {
        wk_model *model = tiny_model(*name);
        wk_weights *weights = wk_model_weights(model), *stored = wk_weights_open(tiny_folder(*name), WK_F32, NULL);
        assert_ok(wk_weights_set_trainable(weights, "*", true));
        wk_tensor *loss = wk_model_loss(model, expected(*name, "input_ids"), NULL);
        assert_close(loss, expected(*name, "loss"), 1e-5);
        assert_ok(wk_backward(loss));
        const char *path;
        size_t count = 0;
        for (; (path = wk_weights_name_at(stored, count)); count++) {
            wk_tensor *grad = wk_grad_of(wk_weights_get(weights, path, WK_ALL_DIMS));
            int64_t columns = wk_size(grad, -1);
            wk_tensor *ramp = wk_div(wk_arange(wk_int(1), wk_int(columns + 1), NULL, WK_F32, NULL), wk_int(columns));
            assert_close(wk_dim(grad) == 2 ? wk_matmul(grad, ramp) : grad, expected(*name, formatted("grad.%s", path)),
                         1e-5);
        }
        assert_true(count >= 20);
    }
}

TEST(quantizing_at_load_gives_the_logits_of_the_rounded_weights) {
    for (const char *const *name = names; name < names + COUNT_OF(names); name++) {
        wk_model *model =
            wk_model_load_with(tiny_folder(*name), &(wk_model_options){sizeof(wk_model_options), .quantize = WK_Q8_0});
        wk_tensor *ids = expected(*name, "input_ids"), *exact = expected(*name, "q8_0_logits");
        assert_ok(wk_model_save(model, scratch_path("rounded"), WK_F32));
        assert_close(wk_model_forward(load(scratch_path("rounded")), ids, NULL, 0), exact, 2e-5);
        /* The products also round their inputs to 8 bits, which costs what it costs in transformers. */
        wk_tensor *errors = wk_abs(wk_sub(wk_model_forward(model, ids, NULL, 0), exact));
        double ratio = wk_item(wk_mean(errors, WK_ALL_DIMS, false)) / wk_item(expected(*name, "q8_0_error"));
        if (!(ratio < 1.5)) fail_msg("%s has %g times the error", *name, ratio);
    }
}

/* ---- Other settings on the same weights, over 600 positions ---- */

static void check_long_logits(const char *name, size_t variant, const wk_model *model, wk_dims steps) {
    wk_tensor *logits = logits_in_steps(model, expected(name, "long_ids"), steps);
    logits = wk_select(wk_unflatten(logits, 1, WK_DIMS(-1, STRIDE)), 2, STRIDE - 1);
    assert_ok(logits);
    double error =
        wk_item(wk_amax(wk_abs(wk_sub(logits, expected(name, formatted("variant.%zu", variant)))), WK_ALL_DIMS, false));
    if (!(error < 5e-4)) fail_msg("variant %zu of %s is off by %g in %s", variant, name, error, wk_model_path(model));
}

static void check_variant(const char *name, size_t index, const wk_config *variant) {
    wk_scope scope = wk_scope_begin();
    wk_text *braced = wk_config_to_text(variant, "settings");
    int length = (int)wk_text_length(braced) - 2;
    const char *folder = tiny_copy(name, length ? formatted("%.*s", length, wk_text_data(braced) + 1) : NULL);
    check_long_logits(name, index, load(folder), WK_DIMS(600));
    check_long_logits(name, index, load(folder), WK_DIMS(7, 292, 1, 300));

    const char *gguf = formatted("%s/model.gguf", folder), *refusal = wk_config_string(variant, "not_in_gguf");
    gather_warnings();
    if (*refusal) {
        assert_refused(wk_convert(folder, gguf, NULL), WK_ERROR_FORMAT, refusal, "in GGUF cannot have");
        assert_false(file_exists(gguf));
    } else {
        assert_ok(wk_convert(folder, gguf, NULL));
        const char *back = formatted("%s/back", folder), *again = formatted("%s/again.gguf", folder);
        const char *warnings = gather_warnings(), *places[] = {gguf, back, again};
        assert_ok(wk_convert(gguf, back, NULL));
        assert_ok(wk_model_save(load(gguf), again, WK_AUTO));
        for (size_t i = 0; i < COUNT_OF(places); i++) check_long_logits(name, index, load(places[i]), WK_DIMS(600));
        assert_string_equal(warnings, "");
    }
    wk_scope_end(scope);
}

TEST(each_window_and_scaling_is_right_and_goes_through_gguf_or_is_refused) {
    for (const char *const *name = names; name < names + COUNT_OF(names); name++) {
        wk_config *list = wk_config_open(formatted("%s/variants.json", tiny_folder(*name)));
        size_t count = wk_config_count(list, "variants");
        assert_true(count >= 5);
        for (size_t i = 0; i < count; i++) check_variant(*name, i, wk_config_at(list, "variants", i));
    }
}

/* ---- Settings ---- */

static wk_model *untrained(const char *settings, const char *device) {
    const char *text =
        formatted("{\"vocab_size\": 8, \"num_hidden_layers\": 1, \"intermediate_size\": 8, %s}", settings);
    return wk_model_new(wk_config_parse(text, strlen(text)), wk_weights_new(WK_F32, wk_device_open(device)));
}

TEST(a_setting_that_is_left_out_has_the_default_of_its_family) {
    const struct {
        const char *settings;
        int64_t key_rows;
    } cases[] = {
        {"\"model_type\": \"mistral\"", 1024},
        {"\"model_type\": \"qwen2\", \"num_attention_heads\": 64", 2048},
        {"\"model_type\": \"qwen2\", \"num_attention_heads\": 64, \"num_key_value_heads\": null", 4096},
        {"\"model_type\": \"qwen3\", \"hidden_size\": 100", 4096},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        wk_weights *weights = wk_model_weights(untrained(cases[i].settings, "meta"));
        wk_tensor *key = wk_weights_get(weights, "model.layers.0.self_attn.k_proj.weight", WK_ALL_DIMS);
        assert_ok(key);
        assert_int_equal(wk_size(key, 0), cases[i].key_rows);
    }
    /* Mistral's window of 4096, which GGUF cannot hold. */
    wk_model *model = untrained("\"model_type\": \"mistral\", \"hidden_size\": 64", "cpu");
    assert_refused(wk_model_save(model, scratch_path("a.gguf"), WK_AUTO), WK_ERROR_FORMAT, "sliding_window");
}

TEST(what_cannot_be_is_refused_by_name) {
    const char *const cases[][3] = {
        {MISTRAL, "\"sliding_window\": 0", "sliding_window is 0"},
        {MISTRAL, "\"architectures\": [\"MistralForSequenceClassification\"]", "MistralForSequenceClassification"},
        {QWEN2, "\"layer_types\": [\"full_attention\"]", "one entry for each"},
        {QWEN2, "\"layer_types\": [\"full_attention\", \"linear_attention\"]", "linear_attention"},
        {QWEN2, "\"use_sliding_window\": false", "no sliding_window is in use"},
        {QWEN3, "\"rope_scaling\": {\"type\": \"yarn\", \"factor\": 4}", "rope_scaling replaces rope_parameters"},
        {QWEN3, "\"rope_parameters\": {\"rope_type\": \"yarn\", \"factor\": 0}", "factor is 0"},
        {QWEN3, "\"rope_parameters\": {\"rope_type\": \"yarn\", \"mscale_all_dim\": 1}", "mscale_all_dim"},
        {QWEN3, "\"rope_parameters\": {\"rope_type\": \"yarn\", \"beta_fast\": 0.5}", "beta_fast"},
        {LLAMA3, "\"rope_parameters\": {\"rope_type\": \"llama3\", \"factor\": 8}", "low_freq_factor is missing"},
        {LLAMA3, "\"rope_parameters\": {\"rope_type\": \"linear\"}", "factor is missing"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(load(tiny_copy(cases[i][0], cases[i][1])), WK_ERROR_FORMAT, "config.json", cases[i][2]);
    const char *const not_in_gguf[][2] = {
        {"\"model_type\": \"qwen3\", \"hidden_size\": 8, \"attention_bias\": true", "attention_bias"},
        {"\"model_type\": \"qwen2\", \"hidden_size\": 8, \"head_dim\": 2", "head_dim"},
    };
    for (size_t i = 0; i < COUNT_OF(not_in_gguf); i++)
        assert_refused(wk_model_save(untrained(not_in_gguf[i][0], "cpu"), scratch_path("a.gguf"), WK_AUTO),
                       WK_ERROR_FORMAT, not_in_gguf[i][1]);
}

static const void *load_and_run(void *path) {
    static const int64_t ids[9] = {0};
    return wk_model_forward(load(path), wk_from_data(ids, WK_DIMS(1, 9), WK_I64, NULL), NULL, 1);
}

TEST(faults_are_survived) {
    const char *folder = tiny_copy(QWEN3, "\"use_sliding_window\": true, \"sliding_window\": 4, \"layer_types\": "
                                          "[\"sliding_attention\", \"full_attention\"], "
                                          "\"rope_parameters\": {\"rope_type\": \"yarn\", \"factor\": 4}");
    assert_true(sweep_faults(FAULT_ALLOCATE, load_and_run, (void *)folder) > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(logits_are_those_of_transformers_whole_and_through_the_cache),
        CASE(greedy_output_past_the_window_is_that_of_transformers_in_a_batch),
        CASE(the_loss_and_every_gradient_are_those_of_transformers),
        CASE(quantizing_at_load_gives_the_logits_of_the_rounded_weights),
        CASE(each_window_and_scaling_is_right_and_goes_through_gguf_or_is_refused),
        CASE(a_setting_that_is_left_out_has_the_default_of_its_family),
        CASE(what_cannot_be_is_refused_by_name),
        CASE(faults_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
