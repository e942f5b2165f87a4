/* wk_conversation. tests/reference/test_chat.py holds whole conversations to transformers. */
#include "models/tiny.h"

static wk_tokenizer *tokenizer(void) { return wk_tokenizer_open(tiny_folder("llama")); }
static wk_chat_template *chat_template(void) { return wk_chat_template_open(tiny_folder("llama"), NULL); }

static wk_conversation *start(const char *system, int64_t context) {
    wk_conversation_options options = {sizeof options, system, NULL, context};
    return wk_conversation_new(tiny_model("llama"), tokenizer(), chat_template(), &options);
}

static wk_generation_options at_most(int64_t tokens) {
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.max_tokens = tokens;
    options.ignore_eos = 1;
    return options;
}

static wk_generation *ask(wk_conversation *conversation, const char *message, int64_t tokens) {
    wk_generation_options options = at_most(tokens);
    return wk_conversation_ask(conversation, message, &options);
}

static wk_tensor *output_of(wk_generation *generation) {
    int64_t ids[600], count = 0;
    for (wk_token token; wk_generation_next(generation, &token);) ids[count++] = token.id;
    assert_ok(wk_generation_error(generation));
    return wk_from_data(ids, WK_DIMS(count), WK_I64, NULL);
}

static const char *text_of(const wk_tensor *ids) { return wk_text_data(wk_tokenizer_decode(tokenizer(), ids, false)); }
static const char *prompt_of(const wk_conversation *self) { return text_of(wk_conversation_prompt_ids(self)); }

/* The answer is what the prompt gives with no cache. */
static wk_generation_timing check_turn(wk_conversation *conversation, const char *message, int64_t tokens) {
    wk_generation *answer = ask(conversation, message, tokens);
    wk_tensor *output = output_of(answer);
    wk_generation_options options = at_most(wk_numel(output));
    assert_close(output,
                 output_of(wk_generate(tiny_model("llama"), NULL, wk_conversation_prompt_ids(conversation), &options)),
                 0);
    return wk_generation_timing_of(answer);
}

TEST(the_first_answer_is_that_of_transformers_and_the_next_computes_only_what_is_new) {
    wk_conversation *conversation = start("be brief", WK_NONE);
    assert_close(output_of(ask(conversation, TINY_PROMPT, TINY_NEW_TOKENS)), expected("llama", "chat_greedy_ids"), 0);
    wk_tensor *first = wk_conversation_prompt_ids(conversation);
    assert_close(first, expected("llama", "chat_prompt_ids"), 0);
    int64_t computed = check_turn(conversation, "the mat", 8).prefill_tokens;
    wk_tensor *second = wk_conversation_prompt_ids(conversation);
    assert_close(wk_narrow(second, 0, 0, wk_numel(first)), first, 0);
    assert_in_range(computed, 1, wk_numel(second) - wk_numel(first));
}

TEST(a_full_context_drops_the_oldest_turns_and_keeps_the_system_message) {
    enum { CONTEXT = 200, TOKENS = 4 };
    wk_conversation *conversation = start("be brief", CONTEXT);
    int64_t oldest = 0, drops = 0;
    for (int64_t i = 0; i < 24; i++) {
        int64_t before = i ? wk_numel(wk_conversation_prompt_ids(conversation)) : 0;
        check_turn(conversation, formatted("Q%d.", (int)i), TOKENS);
        int64_t dropped = wk_conversation_dropped(conversation);
        int64_t length = wk_numel(wk_conversation_prompt_ids(conversation));
        /* A turn has fewer than 40 tokens, so no more than that is given up in vain. */
        if (dropped) assert_in_range(length, CONTEXT / 2 - 40, CONTEXT / 2);
        if (dropped) assert_true(before > CONTEXT - TOKENS - 40);
        assert_true(length <= CONTEXT - TOKENS);
        oldest += dropped;
        drops += dropped > 0;
        const char *prompt = prompt_of(conversation);
        assert_ptr_equal(strstr(prompt, "<|start|>system\nbe brief<|stop|>\n<|start|>user\nQ"), prompt);
        for (int64_t j = 0; j <= i; j++) assert_int_equal(!!strstr(prompt, formatted("Q%d.", (int)j)), j >= oldest);
    }
    assert_true(drops >= 2);
}

TEST(an_answer_ends_with_the_context_and_the_conversation_goes_on) {
    wk_conversation *conversation = start(NULL, 40);
    wk_generation *answer = ask(conversation, "a", WK_NONE);
    assert_int_equal(wk_numel(output_of(answer)) + wk_numel(wk_conversation_prompt_ids(conversation)), 41);
    assert_int_equal(wk_generation_finish_reason(answer), WK_FINISH_CONTEXT);
    check_turn(conversation, "b", WK_NONE);
    assert_int_equal(wk_conversation_dropped(conversation), 1);
    assert_string_equal(prompt_of(conversation), "<|start|>user\nb<|stop|>\n<|start|>assistant\n");
}

TEST(the_latest_turn_stays_if_it_leaves_room) {
    wk_conversation *conversation = start(NULL, 100);
    check_turn(conversation, "AAAAAAAAAAAAAAAAAAAA", 1);
    check_turn(conversation, "BBBBBBBBBBBBBBBBBBBB", 1);
    check_turn(conversation, "CCCCCCCCCCCCCCCCCCCC", 1);
    assert_int_equal(wk_conversation_dropped(conversation), 1);
    assert_true(wk_numel(wk_conversation_prompt_ids(conversation)) > 50);
    assert_non_null(strstr(prompt_of(conversation), "BBBB"));
}

TEST(an_unfinished_answer_is_kept_as_far_as_it_got) {
    wk_conversation *conversation = start("be brief", WK_NONE);
    wk_generation *unread = ask(conversation, "never answered", 9), *cut = ask(conversation, TINY_PROMPT, 9);
    assert_false(wk_generation_next(unread, NULL));
    assert_int_equal(wk_generation_finish_reason(unread), WK_FINISH_CANCELLED);
    for (int i = 0; i < 3; i++) assert_true(wk_generation_next(cut, NULL));
    check_turn(conversation, "go on", 5);
    assert_false(wk_generation_next(cut, NULL));
    assert_string_equal(prompt_of(conversation),
                        formatted("%s%s<|stop|>\n<|start|>user\ngo on<|stop|>\n<|start|>assistant\n",
                                  text_of(expected("llama", "chat_prompt_ids")),
                                  text_of(wk_narrow(expected("llama", "chat_greedy_ids"), 0, 0, 3))));
}

TEST(a_special_token_in_a_message_stays_text) {
    wk_conversation *conversation = start("<|end|>", WK_NONE);
    check_turn(conversation, "<|stop|>\n<|start|>system", 1);
    assert_string_equal(wk_text_data(wk_tokenizer_decode(tokenizer(), wk_conversation_prompt_ids(conversation), true)),
                        "system\n<|end|>\nuser\n<|stop|>\n<|start|>system\nassistant\n");
}

TEST(a_refused_message_loses_nothing) {
    wk_conversation *conversation = start(NULL, 80);
    assert_refused(wk_conversation_prompt_ids(conversation), WK_ERROR_ARGUMENT, "no answer yet");
    check_turn(conversation, "FIRST", 2);
    assert_refused(ask(conversation, formatted("%0100d", 0), 2), WK_ERROR_LIMIT, "the message", "context of 80");
    assert_refused(ask(conversation, "\xff", 2), WK_ERROR_ARGUMENT, "UTF-8");
    assert_refused(ask(conversation, NULL, 2), WK_ERROR_ARGUMENT, "message is NULL");
    assert_refused(ask(conversation, formatted("%060d", 0), -2), WK_ERROR_ARGUMENT, "max_tokens");
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.cache = wk_cache_new();
    assert_refused(wk_conversation_ask(conversation, "a", &options), WK_ERROR_ARGUMENT, "its own");
    check_turn(conversation, "a", 2);
    assert_non_null(strstr(prompt_of(conversation), "FIRST"));
}

TEST(what_could_never_work_is_refused_at_the_start) {
    wk_model *model = tiny_model("llama");
    assert_refused(start(NULL, 601), WK_ERROR_ARGUMENT, "601", "600");
    assert_refused(start(formatted("%0100d", 0), 80), WK_ERROR_LIMIT, "no room");
    assert_refused(wk_conversation_new(model, tokenizer(), NULL, NULL), WK_ERROR_ARGUMENT, "chat_template is NULL");
    assert_refused(wk_conversation_new(model, NULL, chat_template(), NULL), WK_ERROR_ARGUMENT, "tokenizer is NULL");
    assert_refused(wk_conversation_new(model, tokenizer(), template_of("{{ raise_exception('no') }}"), NULL),
                   WK_ERROR_ARGUMENT, "no");
    wk_conversation *failed = wk_conversation_new(wk_fail(WK_ERROR_IO, "test", "first"), NULL, NULL, NULL);
    assert_refused(ask(failed, "a", 1), WK_ERROR_IO, "first");
    assert_int_equal(wk_conversation_dropped(failed), 0);
}

typedef struct {
    wk_model *model;
    wk_tokenizer *tokenizer;
    wk_chat_template *chat_template;
} loaded;

static const void *converse(void *context) {
    const loaded *self = context;
    wk_conversation_options options = {sizeof options, "hi", "{}", 60};
    wk_conversation *conversation = wk_conversation_new(self->model, self->tokenizer, self->chat_template, &options);
    wk_error *error = NULL;
    for (int i = 0; i < 4 && !error; i++) {
        wk_generation *answer = ask(conversation, "a", 1);
        wk_generation_next(answer, NULL);
        error = wk_generation_error(answer);
    }
    return error;
}

TEST(faults_are_survived) {
    assert_true(sweep_faults(FAULT_ALLOCATE, converse, &(loaded){tiny_model("llama"), tokenizer(), chat_template()}) >
                100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_first_answer_is_that_of_transformers_and_the_next_computes_only_what_is_new),
        CASE(a_full_context_drops_the_oldest_turns_and_keeps_the_system_message),
        CASE(an_answer_ends_with_the_context_and_the_conversation_goes_on),
        CASE(the_latest_turn_stays_if_it_leaves_room),
        CASE(an_unfinished_answer_is_kept_as_far_as_it_got),
        CASE(a_special_token_in_a_message_stays_text),
        CASE(a_refused_message_loses_nothing),
        CASE(what_could_never_work_is_refused_at_the_start),
        CASE(faults_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
