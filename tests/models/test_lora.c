/* LoRA on the tiny models: PEFT's adapters (tests/fixtures/make_adapters.py), new ones, and merging. */
#include "base/file.h"
#include "models/tiny.h"

static const char *adapter_folder(const char *name) { return formatted(FIXTURES "/adapters/%s", name); }

static wk_model *adapted(const char *folder, const char *adapter) {
    wk_model *model = wk_model_load(folder, WK_AUTO, NULL);
    assert_ok(wk_lora_load(wk_model_weights(model), adapter, false));
    return model;
}

static void check_logits(const wk_model *model, const char *name, double tolerance) {
    wk_weights *file = wk_weights_open(formatted("%s/expected.safetensors", adapter_folder(name)), WK_F32, NULL);
    assert_close(wk_select(wk_model_forward(model, expected(name, "input_ids"), NULL, 1), 1, 0),
                 wk_weights_get_raw(file, "logits"), tolerance);
}

TEST(adapters_of_peft_give_its_logits_also_when_saved_again) {
    for (int i = 0; i < TINY_COUNT; i++) {
        const char *name = tiny_names[i];
        wk_model *model = adapted(tiny_folder(name), adapter_folder(name));
        check_logits(model, name, 2e-5);
        assert_int_equal(wk_list_count(wk_weights_trainable(wk_model_weights(model))), 0);
        assert_ok(wk_lora_save(wk_model_weights(model), scratch_path(name), NULL));
        check_logits(adapted(tiny_folder(name), scratch_path(name)), name, 2e-5);
    }
}

TEST(a_checkpoint_without_its_prefix_has_the_names_of_peft) {
    const char *bare = tiny_copy("gpt2", NULL);
    edit_weights(bare, (weight_edit){.prefix = "transformer."});
    wk_model *model = adapted(bare, adapter_folder("gpt2"));
    check_logits(model, "gpt2", 2e-5);
    assert_ok(wk_lora_save(wk_model_weights(model), scratch_path("out"), NULL));
    assert_true(wk_weights_has(wk_weights_open(scratch_path("out"), WK_F32, NULL),
                               "base_model.model.transformer.h.1.mlp.c_fc.lora_A.weight"));
}

TEST(merging_keeps_the_logits_and_leaves_a_plain_model) {
    for (int i = 0; i < TINY_COUNT; i++) {
        const char *name = tiny_names[i], *warnings = gather_warnings(), *listed;
        wk_model *model = adapted(tiny_folder(name), adapter_folder(name));
        wk_weights *weights = wk_model_weights(model);
        assert_ok(wk_lora_merge(weights));
        check_logits(model, name, 2e-5);
        for (size_t j = 0; (listed = wk_weights_name_at(weights, j)); j++) assert_null(strstr(listed, "lora"));
        assert_refused(wk_lora_merge(weights), WK_ERROR_ARGUMENT, "no LoRA adapters");
        assert_ok(wk_model_save(model, scratch_path(name), WK_AUTO));
        check_logits(wk_model_load(scratch_path(name), WK_AUTO, NULL), name, 2e-5);
        assert_string_equal(warnings, "");

        /* The file is as it was, and the model takes new adapters. */
        assert_close(wk_model_forward(tiny_model(name), expected(name, "input_ids"), NULL, 0), expected(name, "logits"),
                     2e-5);
        assert_ok(wk_lora_add(weights, NULL));
        check_logits(model, name, 2e-5);
    }
}

TEST(merging_into_a_tied_weight_is_refused) {
    wk_weights *weights = wk_model_weights(tiny_model("llama"));
    wk_lora_options options = WK_LORA_DEFAULTS;
    options.targets = "q_proj,lm_head";
    assert_ok(wk_lora_add(weights, &options));
    assert_refused(wk_lora_merge(weights), WK_ERROR_ARGUMENT, "lm_head.weight is tied to model.embed_tokens.weight");
    assert_true(wk_weights_has(weights, "model.layers.0.self_attn.q_proj.lora_A.weight"));
}

TEST(new_adapters_change_nothing_and_leave_the_weights_mapped) {
    wk_model *model = tiny_model("llama");
    wk_weights *weights = wk_model_weights(model);
    assert_ok(wk_lora_add(weights, NULL));
    assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 2 * 7 * 2);
    assert_false(wk_weights_has(weights, "lm_head.lora_A.weight"));
    wk_tensor *ids = expected("llama", "input_ids");
    assert_close(wk_model_forward(model, ids, NULL, 0), expected("llama", "logits"), 2e-5);
    assert_ok(wk_backward(wk_model_loss(model, ids, NULL)));
    assert_int_equal(wk_dtype_of(wk_weights_get_raw(weights, "model.layers.1.mlp.up_proj.weight")), WK_BF16);
    assert_int_equal(wk_dtype_of(wk_weights_get_raw(weights, "lm_head.weight")), WK_BF16);
    assert_refused(wk_lora_add(weights, NULL), WK_ERROR_ARGUMENT, "already");

    assert_ok(wk_lora_save(weights, scratch_path("out"), "org/name"));
    wk_config *config = wk_config_open(scratch_path("out/adapter_config.json"));
    assert_string_equal(wk_config_string(config, "task_type"), "CAUSAL_LM");
    assert_string_equal(wk_config_string(config, "base_model_name_or_path"), "org/name");
    assert_int_equal(wk_config_count(config, "target_modules"), 7);
}

/* The adapter of the llama, in whose config `settings` win. */
static wk_error *load_altered(wk_weights *weights, const char *settings) {
    const char *folder = scratch_path("altered");
    assert_ok(wk_lora_save(wk_model_weights(adapted(tiny_folder("llama"), adapter_folder("llama"))), folder, NULL));
    const char *config = wk_text_data(read_whole(formatted("%s/adapter_config.json", folder)));
    put_file(folder, "adapter_config.json",
             formatted("%.*s, %s}", (int)(strrchr(config, '}') - config), config, settings));
    return wk_lora_load(weights, folder, true);
}

TEST(what_does_not_fit_is_refused_with_no_change) {
    wk_weights *weights = wk_model_weights(tiny_model("llama"));
    assert_refused(wk_lora_load(weights, adapter_folder("gpt2"), false), WK_ERROR_FORMAT, "no linear layer for");
    assert_refused(wk_lora_load(weights, tiny_folder("llama"), false), WK_ERROR_IO, "adapter_config.json");
    assert_refused(load_altered(weights, "\"use_dora\": true"), WK_ERROR_FORMAT, "use_dora");
    assert_refused(load_altered(weights, "\"peft_type\": \"IA3\""), WK_ERROR_FORMAT, "IA3");
    assert_refused(load_altered(weights, "\"init_lora_weights\": \"pissa\""), WK_ERROR_FORMAT, "pissa");
    assert_refused(load_altered(weights, "\"r\": 4"), WK_ERROR_SHAPE, "rank 4");
    assert_refused(load_altered(weights, "\"modules_to_save\": \"head\""), WK_ERROR_FORMAT, "modules_to_save");
    assert_refused(load_altered(weights, "\"lora_alpha\": 1e999"), WK_ERROR_FORMAT, "lora_alpha", "finite");
    wk_lora_options options = WK_LORA_DEFAULTS;
    options.targets = "q_proj,query";
    assert_refused(wk_lora_add(weights, &options), WK_ERROR_ARGUMENT, "\"query\"");
    assert_ok(load_altered(weights, "\"a_later_option\": null"));
    assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 2 * 7 * 2);
}

static const void *add_save_load_merge(void *folder) {
    wk_weights *first = wk_weights_new(WK_F32, NULL), *second = wk_weights_new(WK_F32, NULL);
    wk_error *error = wk_error_of(wk_nn_linear(wk_weights_sub(first, "layer"), 3, 2, true));
    if (!error) error = wk_error_of(wk_nn_linear(wk_weights_sub(second, "layer"), 3, 2, true));
    if (!error) error = wk_lora_add(first, NULL);
    if (!error) error = wk_lora_save(first, folder, "base");
    if (!error) error = wk_lora_load(second, folder, true);
    return error ? error : wk_lora_merge(second);
}

TEST(any_allocation_or_write_may_fail) {
    assert_true(sweep_faults(FAULT_ALLOCATE, add_save_load_merge, (void *)scratch_path("out")) > 0);
    assert_true(sweep_faults(FAULT_WRITE, add_save_load_merge, (void *)scratch_path("out")) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(adapters_of_peft_give_its_logits_also_when_saved_again),
        CASE(a_checkpoint_without_its_prefix_has_the_names_of_peft),
        CASE(merging_keeps_the_logits_and_leaves_a_plain_model),
        CASE(merging_into_a_tied_weight_is_refused),
        CASE(new_adapters_change_nothing_and_leave_the_weights_mapped),
        CASE(what_does_not_fit_is_refused_with_no_change),
        CASE(any_allocation_or_write_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
