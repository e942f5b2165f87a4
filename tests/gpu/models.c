/* Models on a GPU: the tiny ones against what transformers computed, and training against the CPU. WICK_TEST_MODEL
 * names a real model whose greedy tokens and LoRA steps must also be the CPU's. */
#include "gpu/tested.h"
#include <stdio.h>

static const char *const tiny[] = {FIXTURES "/models/llama", FIXTURES "/models/llama-untied", FIXTURES "/models/gpt2"};

static wk_tensor *expected(const char *folder, const char *name) {
    char path[1024];
    snprintf(path, sizeof path, "%s/expected.safetensors", folder);
    wk_tensor *found = wk_weights_get_raw(wk_weights_open(path, WK_F32, NULL), name);
    assert_ok(found);
    return found;
}

static wk_tensor *greedy(const wk_model *model, const wk_tensor *prompt, int64_t count) {
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.max_tokens = count;
    options.temperature = 0;
    options.repetition_penalty = 1;
    options.ignore_eos = 1;
    wk_generation *generation = wk_generate(model, NULL, prompt, &options);
    int64_t ids[64], made = 0;
    for (wk_token token; made < (int64_t)COUNT_OF(ids) && wk_generation_next(generation, &token);)
        ids[made++] = token.id;
    assert_ok(wk_generation_error(generation));
    assert_int_equal(made, count);
    return wk_from_data(ids, WK_DIMS(made), WK_I64, NULL);
}

TEST(logits_and_greedy_tokens_are_those_of_transformers) {
    for (size_t i = 0; i < COUNT_OF(tiny); i++) {
        wk_model *model = wk_model_load(tiny[i], WK_F32, tested());
        wk_tensor *logits = wk_model_forward(model, expected(tiny[i], "input_ids"), NULL, 0);
        assert_close(logits, expected(tiny[i], "logits"), 2e-5);
        assert_string_equal(wk_device_name(wk_device_of(logits)), wk_device_name(tested()));
        wk_tensor *tokens = expected(tiny[i], "greedy_ids");
        assert_close(greedy(model, expected(tiny[i], "prompt_ids"), wk_numel(tokens)), tokens, 0);
    }
    assert_close(wk_model_forward(wk_model_load(tiny[0], WK_F32, tested()), expected(tiny[0], "long_ids"), NULL, 1),
                 expected(tiny[0], "long_logits"), 1e-4);
    assert_int_equal(tested_gpu()->counts.host_jobs, 0);
}

static double error_of(const wk_model *model, const char *folder) {
    wk_tensor *logits = wk_to_device(wk_model_forward(model, expected(folder, "input_ids"), NULL, 0), NULL);
    assert_ok(logits);
    return sqrt(wk_item(wk_mse_loss(wk_cast(logits, WK_F32), expected(folder, "logits"), WK_REDUCE_MEAN)));
}

TEST(narrow_floats_are_as_close_as_on_the_cpu) {
    for (size_t i = 0; i < COUNT_OF(tiny); i++)
        for (wk_dtype dtype = WK_F16; dtype <= WK_BF16; dtype++)
            assert_true(error_of(wk_model_load(tiny[i], dtype, tested()), tiny[i]) <
                        2 * error_of(wk_model_load(tiny[i], dtype, NULL), tiny[i]));
    assert_int_equal(wk_weights_dtype(wk_model_weights(wk_model_load(tiny[0], WK_AUTO, tested()))),
                     wk_device_preferred_dtype(tested()));
}

/* The loss before and after one step. */
static wk_tensor *lora_losses(const char *name, const wk_tensor *ids, const wk_device *where) {
    wk_scope scope = wk_scope_begin();
    wk_manual_seed(1);
    wk_model *model = wk_model_load(name, WK_F32, where);
    assert_ok(wk_lora_add(wk_model_weights(model), NULL));
    wk_optimizer *optimizer = wk_adamw(wk_weights_trainable(wk_model_weights(model)), NULL);
    wk_tensor *before = wk_model_loss(model, ids, NULL);
    assert_ok(wk_backward(before));
    assert_ok(wk_optimizer_step(optimizer));
    wk_set_grad_enabled(false);
    return wk_scope_return(scope, wk_to_device(wk_stack(WK_LIST(before, wk_model_loss(model, ids, NULL)), 0), NULL));
}

static void check_lora_step(const char *name, const wk_tensor *ids) {
    wk_tensor *ours = lora_losses(name, ids, tested()), *cpus = lora_losses(name, ids, NULL);
    assert_ok(ours);
    assert_ok(cpus);
    double before = wk_item(wk_select(ours, 0, 0)), after = wk_item(wk_select(ours, 0, 1));
    print_message("a LoRA step takes the loss from %.6f to %.6f; on the CPU, from %.6f to %.6f\n", before, after,
                  wk_item(wk_select(cpus, 0, 0)), wk_item(wk_select(cpus, 0, 1)));
    assert_close(ours, cpus, 1e-4);
    assert_true(after < before * (1 - 1e-3));
}

TEST(a_lora_step_gives_the_cpus_loss) {
    for (size_t i = 0; i < COUNT_OF(tiny); i++) check_lora_step(tiny[i], expected(tiny[i], "input_ids"));
}

TEST(a_real_model_is_as_on_the_cpu) {
    const char *name = getenv("WICK_TEST_MODEL");
    wk_tensor *prompt = TENSOR(WK_I64, WK_DIMS(8), 504, 3575, 282, 4649, 314, 7042, 28, 284);
    tested_gpu()->specializing = SPECIALIZE_WHEN_BUSY;
    wk_scope scope = wk_scope_begin();
    assert_close(greedy(wk_model_load(name, WK_F32, tested()), prompt, 16),
                 greedy(wk_model_load(name, WK_F32, NULL), prompt, 16), 0);
    wk_scope_end(scope);
    check_lora_step(name, wk_unsqueeze(prompt, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(logits_and_greedy_tokens_are_those_of_transformers),
        CASE(narrow_floats_are_as_close_as_on_the_cpu),
        CASE(a_lora_step_gives_the_cpus_loss),
    };
    const struct CMUnitTest real[] = {CASE(a_real_model_is_as_on_the_cpu)};
    return getenv("WICK_TEST_MODEL") ? cmocka_run_group_tests(real, NULL, NULL)
                                     : cmocka_run_group_tests(tests, NULL, NULL);
}
