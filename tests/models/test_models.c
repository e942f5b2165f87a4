/* The models' logits against transformers', and the contract of wk_model_forward. */
#include "models/tiny.h"
#include <stdio.h>

#define F32_TOLERANCE 2e-5

static void check_logits(const wk_model *model, const char *name, double tolerance) {
    assert_close(wk_model_forward(model, expected(name, "input_ids"), NULL, 0), expected(name, "logits"), tolerance);
}

static wk_tensor *columns(const char *name, const char *tensor, int64_t start, int64_t length) {
    return wk_narrow(expected(name, tensor), 1, start, length);
}

TEST(logits_are_those_of_transformers) {
    for (int i = 0; i < TINY_COUNT; i++) {
        const char *name = tiny_names[i], *warnings = gather_warnings();
        wk_model *model = tiny_model(name);
        wk_tensor *ids = expected(name, "input_ids");
        check_logits(model, name, F32_TOLERANCE);
        assert_tensor(wk_model_forward(model, ids, NULL, 100), WK_F32, WK_DIMS(2, 7, TINY_VOCABULARY));
        assert_close(wk_model_forward(model, ids, NULL, 2), columns(name, "logits", 5, 2), F32_TOLERANCE);
        assert_close(wk_model_forward(model, expected(name, "long_ids"), NULL, 1), expected(name, "long_logits"), 1e-4);
        assert_string_equal(warnings, "");
    }
}

TEST(a_model_tells_what_it_is) {
    wk_model *model = tiny_model("llama");
    assert_string_equal(wk_model_type(model), "llama");
    assert_string_equal(wk_model_path(model), tiny_folder("llama"));
    assert_int_equal(wk_model_vocab_size(model), TINY_VOCABULARY);
    assert_int_equal(wk_model_context_length(model), 600);
    assert_int_equal(wk_weights_dtype(wk_model_weights(model)), WK_F32);
    wk_model *failed = wk_fail(WK_ERROR_IO, "mine", "the first cause");
    assert_string_equal(wk_model_type(failed), "");
    assert_string_equal(wk_model_path(failed), "");
    assert_int_equal(wk_model_vocab_size(failed) + wk_model_context_length(failed), 0);
    assert_refused(wk_model_weights(failed), WK_ERROR_IO, "the first cause");
}

TEST(bf16_weights_are_not_widened) {
    size_t before = wk_memory_in_use(NULL);
    wk_release(wk_model_forward(tiny_model("llama"), expected("llama", "input_ids"), NULL, 0));
    assert_in_range(wk_memory_in_use(NULL) - before, 0, 64); /* the rotary frequencies */
}

TEST(the_cache_gives_the_same_logits_in_any_steps) {
    for (int i = 0; i < TINY_COUNT; i++) {
        const char *name = tiny_names[i];
        wk_model *model = tiny_model(name);
        wk_cache *cache = wk_cache_new();
        const int64_t steps[][2] = {{0, 3}, {3, 1}, {4, 3}, {2, 1}, {3, 4}, {0, 1}}; /* start and length */
        for (size_t s = 0; s < COUNT_OF(steps); s++) {
            int64_t start = steps[s][0], length = steps[s][1];
            assert_ok(wk_cache_truncate(cache, start));
            assert_close(wk_model_forward(model, columns(name, "input_ids", start, length), cache, 0),
                         columns(name, "logits", start, length), F32_TOLERANCE);
            assert_int_equal(wk_cache_length(cache), start + length);
        }

        /* An emptied cache takes another batch size, and grows to the whole context. */
        assert_ok(wk_cache_truncate(cache, 0));
        wk_list *chunks = wk_split(expected(name, "long_ids"), 37, 1);
        wk_tensor *last = NULL;
        for (size_t c = 0; c < wk_list_count(chunks); c++)
            last = wk_model_forward(model, wk_list_get(chunks, c), cache, 1);
        assert_close(last, expected(name, "long_logits"), 1e-4);
        assert_refused(wk_model_forward(model, columns(name, "long_ids", 0, 1), cache, 1), WK_ERROR_LIMIT, "context");
    }
}

static double mean_error(const wk_tensor *logits, const wk_tensor *exact) {
    assert_ok(logits);
    return wk_item(wk_mean(wk_abs(wk_sub(logits, exact)), WK_ALL_DIMS, false));
}

TEST(every_float_dtype_computes) {
    for (int i = 0; i < TINY_COUNT * 2; i++) {
        const char *name = tiny_names[i / 2];
        wk_dtype dtype = i % 2 ? WK_BF16 : WK_F16;
        wk_model *model = wk_model_load(tiny_folder(name), dtype, NULL);
        double theirs = wk_item(expected(name, formatted("%s_error", wk_dtype_name(dtype))));
        wk_tensor *early = wk_model_forward(model, expected(name, "input_ids"), NULL, 0);
        assert_tensor(early, dtype, WK_DIMS(2, 7, TINY_VOCABULARY));
        assert_true(mean_error(early, expected(name, "logits")) < 1.5 * theirs);
        /* One position varies more than the mean of many. Positions that were rounded to bf16 would be far off. */
        wk_tensor *late = wk_model_forward(model, expected(name, "long_ids"), wk_cache_new(), 1);
        assert_true(mean_error(late, expected(name, "long_logits")) < 3 * theirs);
    }
    for (int i = 0; i < TINY_COUNT; i++)
        check_logits(wk_model_load(tiny_folder(tiny_names[i]), WK_F64, NULL), tiny_names[i], F32_TOLERANCE);
    assert_refused(wk_model_load(tiny_folder("llama"), WK_F8E4M3, NULL), WK_ERROR_DTYPE, "f8e4m3");
}

TEST(the_strict_policies_do_not_judge_a_model) {
    const wk_dtype dtypes[] = {WK_F32, WK_BF16};
    for (int i = 0; i < TINY_COUNT * 2; i++) {
        wk_set_promotion(WK_REFUSE);
        wk_set_broadcasting(WK_REFUSE);
        const char *name = tiny_names[i / 2];
        wk_model *model = wk_model_load(tiny_folder(name), dtypes[i % 2], NULL);
        assert_ok(wk_model_forward(model, expected(name, "input_ids"), wk_cache_new(), 0));
        assert_int_equal(wk_set_promotion(WK_ALLOW), WK_REFUSE);
        assert_int_equal(wk_set_broadcasting(WK_ALLOW), WK_REFUSE);
    }
}

TEST(checkpoints_load_with_or_without_their_prefix) {
    const char *warnings = gather_warnings(), *gpt2 = tiny_copy("gpt2", NULL), *llama = tiny_copy("llama", NULL);
    wk_tensor *mask = wk_ones(WK_DIMS(1, 1, 64, 64), WK_F32, NULL);
    edit_weights(gpt2, (weight_edit){.prefix = "transformer.", .added = "h.0.attn.bias", .tensor = mask});
    edit_weights(llama, (weight_edit){.prefix = "model."});
    check_logits(wk_model_load(gpt2, WK_AUTO, NULL), "gpt2", F32_TOLERANCE);
    check_logits(wk_model_load(llama, WK_AUTO, NULL), "llama", F32_TOLERANCE);
    assert_string_equal(warnings, "");
}

TEST(a_stored_head_serves_as_the_tied_embedding) {
    const char *folder = tiny_copy("llama", NULL), *embedding = "model.embed_tokens.weight";
    wk_tensor *table = wk_weights_get_raw(wk_weights_open(tiny_folder("llama"), WK_F32, NULL), embedding);
    edit_weights(folder, (weight_edit){.dropped = embedding, .added = "lm_head.weight", .tensor = table});
    check_logits(wk_model_load(folder, WK_AUTO, NULL), "llama", F32_TOLERANCE);
}

TEST(a_named_weights_file_is_the_one_loaded) {
    const char *folder = tiny_copy("gpt2", NULL), *path = formatted("%s/best.safetensors", folder);
    assert_int_equal(rename(formatted("%s/model.safetensors", folder), path), 0);
    put_file(folder, "model.safetensors", "not these");
    check_logits(wk_model_load(path, WK_AUTO, NULL), "gpt2", F32_TOLERANCE);
}

TEST(a_model_runs_on_meta) {
    wk_model *model = wk_model_load(tiny_folder("llama"), WK_AUTO, wk_device_open("meta"));
    assert_tensor(wk_model_forward(model, expected("llama", "input_ids"), wk_cache_new(), 1), WK_F32,
                  WK_DIMS(2, 1, TINY_VOCABULARY));
}

TEST(an_untrained_model_has_the_checkpoints_parameters_and_learns) {
    for (int i = 0; i < TINY_COUNT; i++) {
        const char *name = tiny_names[i];
        wk_weights *weights = wk_weights_new(WK_F32, NULL);
        wk_model *model = wk_model_new(wk_config_open(tiny_folder(name)), weights);
        assert_ok(wk_weights_load(weights, tiny_folder(name)));
        assert_true(wk_weights_set_training(weights, false));
        check_logits(model, name, F32_TOLERANCE);

        wk_tensor *logits = wk_model_forward(model, expected(name, "input_ids"), NULL, 0);
        assert_ok(wk_backward(wk_sum(wk_mul(logits, logits), WK_ALL_DIMS, false)));
        wk_list *parameters = wk_weights_trainable(weights);
        assert_true(wk_list_count(parameters) >= 20);
        for (size_t p = 0; p < wk_list_count(parameters); p++) assert_non_null(wk_grad_of(wk_list_get(parameters, p)));
    }
}

TEST(dropout_acts_only_in_training_and_without_a_cache) {
    wk_model *model = tiny_model("gpt2");
    wk_weights_set_training(wk_model_weights(model), true);
    wk_tensor *ids = expected("gpt2", "input_ids"), *logits = expected("gpt2", "logits");
    assert_true(wk_item(wk_amax(wk_sub(wk_model_forward(model, ids, NULL, 0), logits), WK_ALL_DIMS, false)) > 0.1);
    assert_close(wk_model_forward(model, ids, wk_cache_new(), 0), logits, F32_TOLERANCE);
}

TEST(bad_calls_are_refused_and_leave_the_cache) {
    wk_model *model = tiny_model("llama");
    wk_cache *cache = wk_cache_new();
    wk_tensor *ids = columns("llama", "input_ids", 0, 4);
    assert_ok(wk_model_forward(model, ids, cache, 1));
    assert_refused(wk_model_forward(model, TENSOR(WK_I64, WK_DIMS(2, 1), 1, TINY_VOCABULARY), cache, 0), WK_ERROR_INDEX,
                   "288", "model.embed_tokens");
    assert_refused(wk_model_forward(model, wk_cast(ids, WK_F32), cache, 0), WK_ERROR_DTYPE, "f32");
    assert_refused(wk_model_forward(model, wk_select(ids, 0, 0), cache, 0), WK_ERROR_SHAPE, "(batch, seq)", "[4]");
    assert_refused(wk_model_forward(model, wk_narrow(ids, 1, 0, 0), cache, 0), WK_ERROR_SHAPE, "[2, 0]");
    assert_refused(wk_model_forward(model, wk_narrow(ids, 0, 0, 1), cache, 0), WK_ERROR_SHAPE, "the cache holds",
                   "model.layers.0");
    assert_refused(wk_model_forward(model, ids, cache, -1), WK_ERROR_ARGUMENT, "logits_to_keep");
    assert_refused(wk_model_forward(model, NULL, cache, 0), WK_ERROR_ARGUMENT, "input_ids");
    assert_refused(wk_model_forward(model, wk_zeros(WK_DIMS(2, 597), WK_I64, NULL), cache, 0), WK_ERROR_LIMIT, "600");
    assert_refused(wk_model_forward(tiny_model("gpt2"), ids, cache, 0), WK_ERROR_SHAPE, "one cache for each model");
    assert_close(wk_model_forward(model, columns("llama", "input_ids", 4, 3), cache, 0),
                 columns("llama", "logits", 4, 3), F32_TOLERANCE);

    gather_warnings();
    wk_cache *shallow = wk_cache_new();
    assert_ok(wk_model_forward(wk_model_load(tiny_copy("llama", "\"num_hidden_layers\": 1"), WK_AUTO, NULL), ids,
                               shallow, 1));
    assert_refused(wk_model_forward(model, ids, shallow, 1), WK_ERROR_ARGUMENT, "another model");
}

TEST(the_cache_survives_any_failed_allocation) {
    wk_model *model = tiny_model("llama-untied");
    wk_tensor *first = columns("llama-untied", "long_ids", 0, 1), *rest = columns("llama-untied", "long_ids", 1, 63);
    wk_tensor *logits = expected("llama-untied", "long_logits");
    int64_t failures = 0;
    for (int64_t nth = 1, reached = 1; reached; nth++) {
        wk_scope scope = wk_scope_begin();
        wk_cache *cache = wk_cache_new();
        assert_ok(wk_model_forward(model, first, cache, 1));
        fault_arm(FAULT_ALLOCATE, nth);
        wk_tensor *result = wk_model_forward(model, rest, cache, 1);
        reached = fault_disarm(FAULT_ALLOCATE);
        if (wk_failed(result)) {
            failures++;
            assert_int_equal(wk_error_kind_of(result), WK_ERROR_MEMORY);
            assert_int_equal(wk_cache_length(cache), 1);
            result = wk_model_forward(model, rest, cache, 1);
        }
        assert_close(result, logits, 1e-4);
        wk_scope_end(scope);
    }
    assert_true(failures > 50);
}

static const void *load(void *folder) { return wk_model_load(folder, WK_AUTO, NULL); }

TEST(loading_survives_any_fault) {
    for (int i = 0; i < TINY_COUNT; i += 2) {
        void *folder = (void *)tiny_folder(tiny_names[i]);
        assert_true(sweep_faults(FAULT_ALLOCATE, load, folder) > 100);
        assert_true(sweep_faults(FAULT_OPEN, load, folder) >= 3);
        assert_true(sweep_faults(FAULT_READ, load, folder) >= 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(logits_are_those_of_transformers),
        CASE(a_model_tells_what_it_is),
        CASE(bf16_weights_are_not_widened),
        CASE(the_cache_gives_the_same_logits_in_any_steps),
        CASE(every_float_dtype_computes),
        CASE(the_strict_policies_do_not_judge_a_model),
        CASE(checkpoints_load_with_or_without_their_prefix),
        CASE(a_stored_head_serves_as_the_tied_embedding),
        CASE(a_named_weights_file_is_the_one_loaded),
        CASE(a_model_runs_on_meta),
        CASE(an_untrained_model_has_the_checkpoints_parameters_and_learns),
        CASE(dropout_acts_only_in_training_and_without_a_cache),
        CASE(bad_calls_are_refused_and_leave_the_cache),
        CASE(the_cache_survives_any_failed_allocation),
        CASE(loading_survives_any_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
