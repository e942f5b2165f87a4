/* wk_model_loss against the cross-entropy of transformers' logits, and wk_model_save. */
#include "base/file.h"
#include "models/tiny.h"

static wk_tensor *loss_of_logits(const wk_tensor *logits, const wk_tensor *labels) {
    int64_t count = wk_size(labels, 1) - 1;
    return wk_cross_entropy(wk_flatten(wk_narrow(logits, 1, 0, count), 0, 1),
                            wk_flatten(wk_narrow(labels, 1, 1, count), 0, 1), NULL);
}

static wk_tensor *some_labels(const wk_tensor *ids) {
    return wk_where(wk_eq(wk_remainder(ids, wk_int(3)), wk_int(0)), wk_int(WK_NO_LABEL), ids);
}

TEST(the_loss_is_that_of_transformers_logits) {
    for (int i = 0; i < TINY_COUNT; i++) {
        const char *name = tiny_names[i];
        wk_tensor *ids = expected(name, "input_ids"), *logits = expected(name, "logits"), *labels = some_labels(ids);
        assert_close(wk_model_loss(tiny_model(name), ids, NULL), loss_of_logits(logits, ids), 1e-5);
        assert_close(wk_model_loss(tiny_model(name), ids, wk_cast(labels, WK_I32)), loss_of_logits(logits, labels),
                     1e-5);
        wk_tensor *narrow = wk_model_loss(wk_model_load(tiny_folder(name), WK_BF16, NULL), ids, NULL);
        assert_tensor(narrow, WK_F32, WK_NO_DIMS);
        assert_close(narrow, loss_of_logits(logits, ids), 2e-2);
    }
}

static void check_gradients(const wk_model *model, const wk_tensor *ids) {
    wk_list *parameters = wk_weights_trainable(wk_model_weights(model));
    wk_tensor *labels = some_labels(ids), *whole = loss_of_logits(wk_model_forward(model, ids, NULL, 0), labels);
    wk_tensor *chunked = wk_model_loss(model, ids, labels);
    assert_close(chunked, whole, 1e-12);
    /* The two gradients add up to nothing. */
    assert_ok(wk_backward(whole));
    for (size_t i = 0; i < wk_list_count(parameters); i++)
        assert_true(wk_item(wk_amax(wk_abs(wk_grad_of(wk_list_get(parameters, i))), WK_ALL_DIMS, false)) > 1e-7);
    assert_ok(wk_backward(wk_neg(chunked)));
    for (size_t i = 0; i < wk_list_count(parameters); i++)
        assert_values_near(wk_amax(wk_abs(wk_grad_of(wk_list_get(parameters, i))), WK_ALL_DIMS, false), 1e-12, 0);
}

TEST(its_gradients_are_those_of_whole_logits) {
    for (int i = 0; i < TINY_COUNT; i++) {
        wk_model *model = wk_model_load(tiny_folder(tiny_names[i]), WK_F64, NULL);
        assert_ok(wk_weights_set_trainable(wk_model_weights(model), "*.weight", true));
        check_gradients(model, expected(tiny_names[i], "input_ids"));
    }
}

TEST(a_head_with_an_adapter_counts_too) {
    wk_model *model = wk_model_load(tiny_folder("llama"), WK_F64, NULL);
    wk_weights *weights = wk_model_weights(model);
    wk_lora_options options = WK_LORA_DEFAULTS;
    options.targets = "lm_head";
    assert_ok(wk_lora_add(weights, &options));
    assert_ok(wk_normal_(wk_detach(wk_weights_get_raw(weights, "lm_head.lora_B.weight")), 0, 1, NULL));
    check_gradients(model, wk_cast(sample(WK_DIMS(3, 50), WK_F32, 0, TINY_VOCABULARY - 1, 1), WK_I64));
}

TEST(bad_labels_are_refused) {
    wk_model *model = tiny_model("llama");
    wk_tensor *ids = expected("llama", "input_ids");
    assert_refused(wk_model_loss(model, ids, wk_t(ids)), WK_ERROR_SHAPE, "[2, 7]", "[7, 2]");
    assert_refused(wk_model_loss(model, ids, wk_cast(ids, WK_F32)), WK_ERROR_DTYPE, "f32");
    assert_refused(wk_model_loss(model, ids, wk_add(ids, wk_int(TINY_VOCABULARY))), WK_ERROR_INDEX, "288");
    assert_refused(wk_model_loss(model, NULL, ids), WK_ERROR_ARGUMENT, "input_ids");
    assert_refused(wk_model_loss(model, wk_zeros(WK_DIMS(1, 601), WK_I64, NULL), NULL), WK_ERROR_LIMIT, "600");
    assert_values(wk_model_loss(model, wk_narrow(ids, 1, 0, 1), NULL), NAN);
}

/* ---- Saving ---- */

static const char *text_in(const char *folder, const char *file) {
    return wk_text_data(read_whole(formatted("%s/%s", folder, file)));
}

TEST(a_saved_model_loads_with_its_companions) {
    const char *folder = scratch_path("new/folder");
    for (int i = 0; i < TINY_COUNT; i++) {
        const char *name = tiny_names[i], *warnings = gather_warnings();
        assert_ok(wk_model_save(tiny_model(name), folder, WK_AUTO));
        assert_close(wk_model_forward(wk_model_load(folder, WK_AUTO, NULL), expected(name, "input_ids"), NULL, 0),
                     expected(name, "logits"), 2e-5);
        assert_string_equal(text_in(folder, "tokenizer.json"), text_in(tiny_folder(name), "tokenizer.json"));
        assert_string_equal(text_in(folder, "generation_config.json"),
                            text_in(tiny_folder(name), "generation_config.json"));
        /* Only the first has a template, which must not outlive it. */
        assert_int_equal(file_exists(formatted("%s/chat_template.jinja", folder)), i == 0);
        assert_string_equal(warnings, "");
    }
}

static void assert_saved_as(const char *folder, wk_dtype dtype, const char *torch_name) {
    wk_weights *saved = wk_weights_open(folder, WK_F32, NULL);
    assert_int_equal(wk_dtype_of(wk_weights_get_raw(saved, "model.embed_tokens.weight")), dtype);
    assert_int_equal(wk_dtype_of(wk_weights_get_raw(saved, "model.norm.weight")), dtype);
    assert_false(wk_weights_has(saved, "lm_head.weight"));
    assert_string_equal(wk_config_string(wk_config_open(folder), "dtype"), torch_name);
}

TEST(the_config_names_the_saved_dtype) {
    const char *folder = tiny_copy("llama", NULL), *other = scratch_path("other");
    const char *named = formatted("%s/additional_chat_templates/tool_use.jinja", folder);
    assert_ok(folders_make_for(named, "test"));
    write_whole(named, "tools", 5);
    wk_model *model = wk_model_load(folder, WK_AUTO, NULL);
    assert_ok(wk_model_save(model, other, WK_AUTO));
    assert_saved_as(other, WK_BF16, "bfloat16");
    assert_string_equal(text_in(other, "additional_chat_templates/tool_use.jinja"), "tools");
    assert_ok(wk_model_save(model, other, WK_F16));
    assert_saved_as(other, WK_F16, "float16");
    assert_ok(wk_weights_set_trainable(wk_model_weights(model), "model.norm.*", true));
    assert_ok(wk_model_save(model, folder, WK_AUTO));
    assert_saved_as(folder, WK_F32, "float32");
    assert_true(file_exists(formatted("%s/tokenizer.json", folder)));

    assert_refused(wk_model_save(model, other, WK_I8), WK_ERROR_DTYPE, "i8");
    assert_ok(wk_lora_add(wk_model_weights(model), NULL));
    assert_refused(wk_model_save(model, other, WK_AUTO), WK_ERROR_ARGUMENT, "wk_lora_merge");
}

static const char *sweep_folder;

static const void *save_again(void *model) { return wk_model_save(model, sweep_folder, WK_AUTO); }

static const void *take_loss(void *model) { return wk_model_loss(model, wk_ones(WK_DIMS(1, 3), WK_I64, NULL), NULL); }

TEST(any_allocation_or_write_may_fail) {
    gather_warnings();
    sweep_folder = scratch_path("saved");
    wk_model *model = wk_model_load(tiny_copy("llama", "\"num_hidden_layers\": 1"), WK_AUTO, NULL);
    assert_true(sweep_faults(FAULT_ALLOCATE, take_loss, model) > 0);
    assert_true(sweep_faults(FAULT_ALLOCATE, save_again, model) > 0);
    assert_true(sweep_faults(FAULT_WRITE, save_again, model) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_loss_is_that_of_transformers_logits), CASE(its_gradients_are_those_of_whole_logits),
        CASE(a_head_with_an_adapter_counts_too),       CASE(bad_labels_are_refused),
        CASE(a_saved_model_loads_with_its_companions), CASE(the_config_names_the_saved_dtype),
        CASE(any_allocation_or_write_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
