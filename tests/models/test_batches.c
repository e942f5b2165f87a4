/* Generations that share their steps: each must give what transformers gives for its sequence alone. */
#include "models/tiny.h"

enum { CROWD = 20 }; /* more than one step takes */

typedef struct {
    int64_t ids[TINY_NEW_TOKENS], count;
    char text[TINY_NEW_TOKENS * 16];
    size_t length;
} output;

static wk_tensor *ids_of(const output *out) { return wk_from_data(out->ids, WK_DIMS(out->count), WK_I64, NULL); }

static size_t step(wk_generation **generations, size_t count, output *outputs) {
    wk_token tokens[CROWD];
    size_t given = wk_generation_next_batch(generations, count, tokens), real = 0;
    for (size_t i = 0; i < count; i++) {
        if (tokens[i].id < 0) {
            assert_string_equal(tokens[i].text, "");
            continue;
        }
        real++;
        outputs[i].ids[outputs[i].count++] = tokens[i].id;
        memcpy(outputs[i].text + outputs[i].length, tokens[i].text, tokens[i].length);
        outputs[i].length += tokens[i].length;
    }
    assert_int_equal(given, real);
    return given;
}

/* transformers' greedy output after its first `skipped` tokens, which go into the prompt. */
static wk_tensor *rest_of(const char *name, int64_t skipped) {
    return wk_narrow(expected(name, "greedy_ids"), 0, skipped, TINY_NEW_TOKENS - skipped);
}

static wk_generation *continuing(const wk_model *model, const char *name, int64_t skipped, wk_cache *cache) {
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.max_tokens = TINY_NEW_TOKENS - skipped;
    options.cache = cache;
    wk_tensor *start = wk_narrow(expected(name, "greedy_ids"), 0, 0, skipped);
    wk_tensor *prompt = wk_cat(WK_LIST(expected(name, "prompt_ids"), start), 0);
    return wk_generate(model, wk_tokenizer_open(tiny_folder(name)), prompt, &options);
}

TEST(sequences_of_different_lengths_give_the_tokens_of_transformers) {
    for (int m = 0; m < TINY_COUNT; m++) {
        const char *name = tiny_names[m];
        wk_model *model = tiny_model(name);
        wk_generation *generations[CROWD];
        output outputs[CROWD] = {0};
        for (int i = 0; i < CROWD; i++) generations[i] = continuing(model, name, i, NULL);
        while (step(generations, CROWD, outputs)) continue;
        for (int i = 0; i < CROWD; i++) {
            assert_ok(wk_generation_error(generations[i]));
            assert_close(ids_of(&outputs[i]), rest_of(name, i), 0);
            assert_int_equal(wk_generation_finish_reason(generations[i]), WK_FINISH_MAX_TOKENS);
            assert_int_equal(wk_generation_timing_of(generations[i]).decode_tokens, TINY_NEW_TOKENS - i - 1);
        }
        wk_tensor *text = wk_from_data(outputs[0].text, WK_DIMS((int64_t)outputs[0].length), WK_U8, NULL);
        assert_close(text, expected(name, "greedy_text"), 0);
    }
}

TEST(each_keeps_its_own_model_options_and_seed) {
    wk_model *llama = tiny_model("llama"), *gpt2 = tiny_model("gpt2");
    wk_generation_options plain = WK_GENERATION_DEFAULTS;
    plain.max_tokens = TINY_NEW_TOKENS;
    wk_generation_options penalized = plain, sampled = plain;
    penalized.repetition_penalty = 1.7;
    sampled.temperature = 1;
    sampled.seed = 5;
    sampled.ignore_eos = 1;
    wk_tensor *prompt = expected("llama", "prompt_ids");
    wk_generation *generations[] = {wk_generate(llama, NULL, prompt, &penalized),
                                    continuing(gpt2, "gpt2", 0, NULL),
                                    wk_generate(llama, NULL, expected("llama", "chat_prompt_ids"), &plain),
                                    continuing(gpt2, "gpt2", 5, NULL),
                                    wk_generate(llama, NULL, prompt, &sampled),
                                    wk_generate(llama, NULL, prompt, &sampled)};
    output outputs[COUNT_OF(generations)] = {0};
    while (step(generations, 5, outputs)) continue;
    while (step(generations + 5, 1, outputs + 5)) continue;
    assert_close(ids_of(&outputs[0]), expected("llama", "penalized_ids"), 0);
    assert_close(ids_of(&outputs[1]), rest_of("gpt2", 0), 0);
    assert_close(ids_of(&outputs[2]), expected("llama", "chat_greedy_ids"), 0);
    assert_close(ids_of(&outputs[3]), rest_of("gpt2", 5), 0);
    assert_int_equal(outputs[4].count, TINY_NEW_TOKENS);
    assert_close(ids_of(&outputs[4]), ids_of(&outputs[5]), 0);
}

TEST(generations_come_and_go_and_fail_alone) {
    wk_model *model = tiny_model("llama");
    wk_cache *spoiled = wk_cache_new();
    wk_generation *first = continuing(model, "llama", 0, NULL);
    wk_generation *generations[] = {first,
                                    NULL,
                                    continuing(model, "llama", 1, spoiled),
                                    wk_ref(first),
                                    wk_generate(model, NULL, NULL, NULL),
                                    continuing(model, "llama", 2, NULL)};
    output outputs[COUNT_OF(generations)] = {0};
    for (int i = 0; i < 3; i++) assert_int_equal(step(generations, COUNT_OF(generations), outputs), 3);

    generations[1] = continuing(model, "llama", 3, NULL);
    wk_generation_cancel(generations[5]);
    wk_tensor *ids = wk_zeros(WK_DIMS(1, wk_cache_length(spoiled)), WK_I64, NULL);
    assert_ok(wk_cache_truncate(spoiled, 0));
    assert_ok(wk_model_forward(tiny_model("gpt2"), ids, spoiled, 1));
    while (step(generations, COUNT_OF(generations), outputs)) continue;

    assert_close(ids_of(&outputs[0]), rest_of("llama", 0), 0);
    assert_close(ids_of(&outputs[1]), rest_of("llama", 3), 0);
    assert_refused(wk_generation_error(generations[2]), WK_ERROR_SHAPE, "one cache for each model");
    assert_int_equal(outputs[3].count + outputs[4].count, 0);
    assert_int_equal(outputs[5].count, 3);
    assert_int_equal(wk_generation_finish_reason(generations[5]), WK_FINISH_CANCELLED);
    assert_int_equal(wk_generation_next_batch(NULL, 3, NULL) + wk_generation_next_batch(generations, 0, NULL), 0);
}

typedef struct {
    const wk_model *model;
    const wk_tensor *prompt;
    int64_t greedy[TINY_NEW_TOKENS];
} faulty_batch;

static const void *run_two(void *context) {
    const faulty_batch *self = context;
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.max_tokens = 3;
    wk_generation *generations[2];
    output outputs[2] = {0};
    for (int i = 0; i < 2; i++) generations[i] = wk_generate(self->model, NULL, self->prompt, &options);
    while (step(generations, 2, outputs)) continue;
    const void *failure = NULL;
    for (int i = 0; i < 2; i++) {
        wk_error *error = wk_generation_error(generations[i]);
        if (wk_failed(error)) failure = error;
        else assert_int_equal(outputs[i].count, 3);
        assert_memory_equal(outputs[i].ids, self->greedy, (size_t)outputs[i].count * sizeof(int64_t));
    }
    return failure;
}

TEST(a_lack_of_memory_never_gives_a_wrong_token) {
    faulty_batch batch = {tiny_model("llama"), expected("llama", "prompt_ids")};
    assert_ok(wk_read(expected("llama", "greedy_ids"), batch.greedy, TINY_NEW_TOKENS, WK_I64));
    assert_true(sweep_faults(FAULT_ALLOCATE, run_two, &batch) > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(sequences_of_different_lengths_give_the_tokens_of_transformers),
        CASE(each_keeps_its_own_model_options_and_seed),
        CASE(generations_come_and_go_and_fail_alone),
        CASE(a_lack_of_memory_never_gives_a_wrong_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
