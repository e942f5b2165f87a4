/* Generation against transformers' greedy output; stopping, seeds, caches, threads and faults. */
#include "models/tiny.h"
#include <pthread.h>

enum { MOST_TOKENS = 80 };

typedef struct {
    int64_t ids[MOST_TOKENS], count;
    char text[MOST_TOKENS * 16];
    size_t length;
    wk_finish_reason finish;
} output;

/* It asserts nothing, so other threads may call it. */
static output drain(wk_generation *generation) {
    output out = {0};
    for (wk_token token; out.count < MOST_TOKENS && wk_generation_next(generation, &token);
         out.length += token.length) {
        out.ids[out.count++] = token.id;
        memcpy(out.text + out.length, token.text, token.length);
    }
    out.finish = wk_generation_finish_reason(generation);
    return out;
}

static wk_generation_options limited(void) {
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.max_tokens = TINY_NEW_TOKENS;
    return options;
}

static wk_tokenizer *tokenizer(void) { return wk_tokenizer_open(tiny_folder("llama")); }
static wk_tensor *prompt(void) { return expected("llama", "prompt_ids"); }
static wk_tensor *ids_of(output out) { return wk_from_data(out.ids, WK_DIMS(out.count), WK_I64, NULL); }
static int64_t greedy_id(int64_t index) {
    return (int64_t)wk_item(wk_select(expected("llama", "greedy_ids"), 0, index));
}
static bool same_ids(output a, output b) { return a.count == b.count && memcmp(a.ids, b.ids, sizeof a.ids) == 0; }

static output generate(const wk_model *model, wk_generation_options options) {
    wk_generation *generation = wk_generate(model, tokenizer(), prompt(), &options);
    output out = drain(generation);
    assert_ok(wk_generation_error(generation));
    return out;
}

TEST(greedy_output_is_that_of_transformers) {
    assert_close(wk_tokenizer_encode(tokenizer(), TINY_PROMPT, strlen(TINY_PROMPT), NULL), prompt(), 0);
    const int32_t chunks[] = {512, 1, 4};
    for (int i = 0; i < TINY_COUNT * 3; i++) {
        const char *name = tiny_names[i / 3];
        wk_generation_options options = limited();
        options.prefill_chunk = chunks[i % 3];
        output out = generate(tiny_model(name), options);
        assert_close(ids_of(out), expected(name, "greedy_ids"), 0);
        assert_close(wk_from_data(out.text, WK_DIMS((int64_t)out.length), WK_U8, NULL), expected(name, "greedy_text"),
                     0);
        assert_int_equal(out.finish, WK_FINISH_MAX_TOKENS);
        options.repetition_penalty = 1.7;
        assert_close(ids_of(generate(tiny_model(name), options)), expected(name, "penalized_ids"), 0);
    }
}

TEST(pieces_join_to_the_whole_text_wherever_it_ends) {
    wk_model *model = tiny_model("llama");
    wk_generation_options options = limited();
    options.temperature = 5;
    for (options.seed = 0; options.seed < 12; options.seed++) {
        output out = generate(model, options);
        wk_text *whole = wk_tokenizer_decode(tokenizer(), ids_of(out), true);
        assert_int_equal(out.length, wk_text_length(whole));
        assert_memory_equal(out.text, wk_text_data(whole), out.length);
    }
}

TEST(a_chat_prompt_is_that_of_transformers) {
    const wk_chat_message messages[] = {{"system", "be brief"}, {"user", TINY_PROMPT}};
    wk_chat_template *chat = wk_chat_template_open(tiny_folder("llama"), NULL);
    assert_close(wk_chat_prompt_ids(chat, tokenizer(), messages, 2, NULL), expected("llama", "chat_prompt_ids"), 0);
    assert_refused(wk_chat_prompt_ids(NULL, tokenizer(), messages, 2, NULL), WK_ERROR_ARGUMENT, "plain text");
    assert_refused(wk_chat_prompt_ids(wk_fail(WK_ERROR_IO, "mine", "the first cause"), tokenizer(), messages, 2, NULL),
                   WK_ERROR_IO, "the first cause");
}

/* The position of the first greedy token after position 2 that has not occurred before. */
static int64_t fresh_position(void) {
    for (int64_t at = 3;; at++) {
        bool repeated = false;
        for (int64_t before = 0; before < at; before++) repeated |= greedy_id(before) == greedy_id(at);
        if (!repeated) return at;
    }
}

TEST(stop_tokens_come_from_the_caller_and_from_both_files) {
    int64_t at = fresh_position(), stop = greedy_id(at);
    wk_generation_options options = limited(), ignoring = limited();
    options.stop_ids = &stop;
    options.stop_count = 1;
    ignoring.ignore_eos = 1;
    wk_model *in_config =
        wk_model_load(tiny_copy("llama", formatted("\"eos_token_id\": %d", (int)stop)), WK_AUTO, NULL);
    const char *folder = tiny_copy("llama", NULL);
    put_file(folder, "generation_config.json", formatted("{\"eos_token_id\": [-1, 9999, %d]}", (int)stop));
    const output outputs[] = {generate(tiny_model("llama"), options), generate(in_config, limited()),
                              generate(wk_model_load(folder, WK_AUTO, NULL), limited())};
    wk_tensor *greedy = expected("llama", "greedy_ids");
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        assert_close(ids_of(outputs[i]), wk_narrow(greedy, 0, 0, at + 1), 0);
        assert_string_equal(outputs[i].text,
                            wk_text_data(wk_tokenizer_decode(tokenizer(), wk_narrow(greedy, 0, 0, at), true)));
        assert_int_equal(outputs[i].finish, WK_FINISH_STOP);
    }
    assert_close(ids_of(generate(in_config, ignoring)), greedy, 0);
}

TEST(it_ends_when_the_context_is_full) {
    wk_model *model = tiny_model("gpt2");
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.ignore_eos = 1;
    output out = generate(model, options);
    assert_int_equal(out.finish, WK_FINISH_CONTEXT);
    assert_int_equal(wk_numel(prompt()) + out.count, 64 + 1); /* the last token needs no position */
    assert_int_equal(drain(wk_generate(model, NULL, wk_ones(WK_DIMS(64), WK_I32, NULL), &options)).count, 1);
    assert_refused(wk_generate(model, NULL, wk_ones(WK_DIMS(65), WK_I32, NULL), &options), WK_ERROR_LIMIT, "65", "64");
    options.max_tokens = 0;
    out = generate(model, options);
    assert_int_equal(out.count, 0);
    assert_int_equal(out.finish, WK_FINISH_MAX_TOKENS);
}

TEST(a_seed_repeats_the_draws) {
    wk_model *model = tiny_model("llama");
    wk_generation_options options = limited();
    options.temperature = 2;
    options.ignore_eos = 1;
    wk_manual_seed(3);
    output unseeded = generate(model, options);
    assert_false(same_ids(generate(model, options), unseeded));
    wk_manual_seed(3);
    assert_true(same_ids(generate(model, options), unseeded));

    options.seed = 7;
    output seeded = generate(model, options);
    assert_true(same_ids(generate(model, options), seeded));
    options.seed = 8;
    assert_false(same_ids(generate(model, options), seeded));
    options.top_k = 1;
    assert_close(ids_of(generate(model, options)), expected("llama", "greedy_ids"), 0);
    options.top_k = 0;
    options.top_p = 1e-9;
    assert_close(ids_of(generate(model, options)), expected("llama", "greedy_ids"), 0);
}

TEST(unset_options_come_from_the_generation_config) {
    const char *folder = tiny_copy("llama", NULL);
    put_file(folder, "generation_config.json", "{\"temperature\": 3, \"repetition_penalty\": 1.7}");
    assert_close(ids_of(generate(wk_model_load(folder, WK_AUTO, NULL), limited())), expected("llama", "penalized_ids"),
                 0);

    put_file(folder, "generation_config.json",
             "{\"do_sample\": true, \"temperature\": 3, \"top_k\": 9, \"top_p\": 0.6}");
    wk_model *model = wk_model_load(folder, WK_AUTO, NULL);
    wk_generation_options options = limited();
    options.seed = 1;
    output from_file = generate(model, options);
    options.temperature = 3;
    options.top_k = 9;
    options.top_p = 0.6;
    assert_true(same_ids(generate(tiny_model("llama"), options), from_file));
    options.temperature = 0;
    assert_close(ids_of(generate(model, options)), expected("llama", "greedy_ids"), 0);
}

TEST(a_cache_carries_over_to_the_next_turn) {
    wk_model *model = tiny_model("llama");
    wk_tensor *greedy = expected("llama", "greedy_ids");
    wk_generation_options options = limited();
    options.cache = wk_cache_new();
    options.max_tokens = 10;
    generate(model, options);
    assert_int_equal(wk_cache_length(options.cache), wk_numel(prompt()) + 9);
    assert_refused(wk_generate(model, NULL, prompt(), &options), WK_ERROR_ARGUMENT, "truncate");

    wk_generation *next = wk_generate(model, NULL, wk_cat(WK_LIST(prompt(), wk_narrow(greedy, 0, 0, 12)), 0), &options);
    assert_close(ids_of(drain(next)), wk_narrow(greedy, 0, 12, 10), 0);
    wk_generation_timing timing = wk_generation_timing_of(next);
    assert_int_equal(timing.prefill_tokens, 3);
    assert_int_equal(timing.decode_tokens, 9);
    assert_true(timing.prefill_seconds > 0 && timing.decode_seconds > 0);

    assert_ok(wk_cache_truncate(options.cache, wk_numel(prompt())));
    assert_close(ids_of(generate(model, options)), wk_narrow(greedy, 0, 0, 10), 0);
}

static void *cancel(void *generation) {
    wk_generation_cancel(generation);
    return NULL;
}

TEST(another_thread_can_cancel) {
    for (int taken = 0; taken < 3; taken++) {
        wk_generation *generation = wk_generate(tiny_model("llama"), NULL, prompt(), NULL);
        for (int i = 0; i < taken; i++) assert_true(wk_generation_next(generation, NULL));
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, cancel, generation), 0);
        pthread_join(thread, NULL);
        output out = drain(generation);
        assert_int_equal(out.count, 0);
        assert_int_equal(out.finish, WK_FINISH_CANCELLED);
        assert_null(wk_generation_error(generation));
    }
}

typedef struct {
    const wk_model *model;
    const wk_tokenizer *tokenizer;
    const wk_tensor *prompt;
    output out;
} job;

static void *generate_job(void *context) {
    job *self = context;
    wk_generation_options options = limited();
    wk_generation *generation = wk_generate(self->model, self->tokenizer, self->prompt, &options); /* with no scope */
    self->out = drain(generation);
    wk_release(generation);
    return NULL;
}

TEST(threads_share_one_model) {
    job jobs[4] = {{tiny_model("llama"), tokenizer(), prompt()}};
    pthread_t threads[COUNT_OF(jobs)];
    for (size_t i = 1; i < COUNT_OF(jobs); i++) jobs[i] = jobs[0];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, generate_job, &jobs[i]), 0);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) assert_close(ids_of(jobs[i].out), expected("llama", "greedy_ids"), 0);
}

#define assert_option_refused(field, value, kind)                                                                      \
    do {                                                                                                               \
        wk_generation_options options = WK_GENERATION_DEFAULTS;                                                        \
        options.field = value;                                                                                         \
        assert_refused(wk_generate(model, NULL, prompt(), &options), kind, #field);                                    \
    } while (0)

TEST(bad_requests_are_refused) {
    wk_model *model = tiny_model("llama");
    assert_option_refused(temperature, -1, WK_ERROR_ARGUMENT);
    assert_option_refused(temperature, INFINITY, WK_ERROR_ARGUMENT);
    assert_option_refused(top_k, -1, WK_ERROR_ARGUMENT);
    assert_option_refused(top_p, 1.5, WK_ERROR_ARGUMENT);
    assert_option_refused(repetition_penalty, 0, WK_ERROR_ARGUMENT);
    assert_option_refused(max_tokens, -1, WK_ERROR_ARGUMENT);
    assert_option_refused(prefill_chunk, 0, WK_ERROR_ARGUMENT);
    assert_option_refused(size, 0, WK_ERROR_ARGUMENT);
    assert_refused(wk_generate(model, NULL, wk_narrow(prompt(), 0, 0, 0), NULL), WK_ERROR_ARGUMENT, "empty");
    assert_refused(wk_generate(model, NULL, wk_unsqueeze(prompt(), 0), NULL), WK_ERROR_SHAPE, "one axis");
    assert_refused(wk_generate(model, NULL, wk_cast(prompt(), WK_F32), NULL), WK_ERROR_DTYPE, "f32");
    assert_refused(wk_generate(model, NULL, TENSOR(WK_I64, WK_DIMS(2), 1, 288), NULL), WK_ERROR_INDEX, "288");

    wk_generation *failed = wk_generate(wk_fail(WK_ERROR_IO, "mine", "the first cause"), NULL, prompt(), NULL);
    wk_generation_cancel(failed);
    assert_int_equal(drain(failed).finish, WK_FINISH_ERROR);
    assert_refused(wk_generation_error(failed), WK_ERROR_IO, "the first cause");
}

TEST(logits_that_are_not_numbers_are_an_error_that_is_never_lost) {
    const char *folder = tiny_copy("llama", NULL), *warnings = gather_warnings();
    wk_tensor *damaged = wk_full(WK_DIMS(24), wk_float(NAN), WK_F32, NULL);
    edit_weights(folder, (weight_edit){.added = "model.norm.weight", .tensor = damaged});
    wk_model *model = wk_model_load(folder, WK_AUTO, NULL);
    for (int reads = 1; reads >= 0; reads--) {
        wk_generation *generation = wk_generate(model, NULL, prompt(), NULL);
        assert_int_equal(drain(generation).finish, WK_FINISH_ERROR);
        if (reads) assert_refused(wk_generation_error(generation), WK_ERROR_FORMAT, "NaN");
        wk_release(generation);
        assert_int_equal(strstr(warnings, "never read") == NULL, reads);
    }
}

static const void *sample_two_tokens(void *context) {
    const job *self = context;
    wk_generation_options options = limited();
    options.max_tokens = 2;
    options.temperature = 1;
    options.seed = 1;
    wk_generation *generation = wk_generate(self->model, self->tokenizer, self->prompt, &options);
    output out = drain(generation);
    wk_error *error = wk_generation_error(generation);
    assert_memory_equal(out.ids, self->out.ids, sizeof(int64_t) * (size_t)out.count);
    assert_int_equal(out.count == 2, error == NULL);
    return error;
}

TEST(every_allocation_may_fail) {
    for (int i = 0; i < TINY_COUNT; i += 2) {
        wk_generation_options options = limited();
        options.temperature = 1;
        options.seed = 1;
        job work = {tiny_model(tiny_names[i]), tokenizer(), prompt()};
        work.out = generate(work.model, options);
        assert_true(sweep_faults(FAULT_ALLOCATE, sample_two_tokens, &work) > 100);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(greedy_output_is_that_of_transformers),
        CASE(pieces_join_to_the_whole_text_wherever_it_ends),
        CASE(a_chat_prompt_is_that_of_transformers),
        CASE(stop_tokens_come_from_the_caller_and_from_both_files),
        CASE(it_ends_when_the_context_is_full),
        CASE(a_seed_repeats_the_draws),
        CASE(unset_options_come_from_the_generation_config),
        CASE(a_cache_carries_over_to_the_next_turn),
        CASE(another_thread_can_cancel),
        CASE(threads_share_one_model),
        CASE(bad_requests_are_refused),
        CASE(logits_that_are_not_numbers_are_an_error_that_is_never_lost),
        CASE(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
