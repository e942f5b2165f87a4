/* Conversations as examples, with labels on the assistant's turns.
 *
 * A turn is what the template adds when it renders that message after the prompt for it, so any template serves, and
 * the model learns to stop. Some templates rewrite earlier turns, to drop their reasoning for one. Such a turn becomes
 * an example of its own, in the form in which the model would have written it. */
#include "base/memory.h"
#include "models/examples.h"

#include <string.h>

#define refuse(...) fail(WK_ERROR_FORMAT, CORPUS_OP, __VA_ARGS__)

static bool is_assistant(const json *message) { return json_equals(json_get(message, "role"), "assistant"); }

/* A weight of 0 keeps a turn as context only. */
static bool is_trained(const json *message) {
    double weight = 1;
    json_real(json_get(message, "weight"), &weight);
    return is_assistant(message) && weight != 0;
}

static void *check_message(const json *message, size_t number) {
    /* A misspelt "assistant" would silently lose its turn, so the roles are a closed list. */
    static const char *const roles[] = {"system", "developer", "user", "assistant", "tool", "function", "ipython"};
    if (!json_is(message, JSON_OBJECT))
        return refuse("message %zu is %s, not an object with \"role\" and \"content\"", number,
                      json_kind_name(json_kind_of(message)));
    const json *role = json_get(message, "role"), *content = json_get(message, "content");
    if (!json_string(role)) return refuse("message %zu has no \"role\" that is a string", number);
    size_t known = 0;
    while (known < COUNT_OF(roles) && !json_equals(role, roles[known])) known++;
    if (known == COUNT_OF(roles))
        return refuse("message %zu has the role \"%.40s\", not system, user, assistant or tool", number,
                      json_string(role));
    bool only_calls = !json_present(content) && json_present(json_get(message, "tool_calls"));
    if (!json_string(content) && !json_is(content, JSON_ARRAY) && !only_calls)
        return refuse("message %zu has no \"content\" that is a string", number);
    double weight = -1;
    if (json_present(json_get(message, "weight")) &&
        !(json_real(json_get(message, "weight"), &weight) && (weight == 0 || weight == 1)))
        return refuse("the \"weight\" of message %zu is neither 0 nor 1", number);
    return NULL;
}

static void *check_messages(const json *messages) {
    if (!json_is(messages, JSON_ARRAY))
        return refuse("\"messages\" is %s, not a list", json_kind_name(json_kind_of(messages)));
    size_t number = 0, answers = 0;
    for (const json *message = json_first(messages); message; message = json_next(message)) {
        void *failure = check_message(message, ++number);
        if (failure) return failure;
        answers += number > 1 && is_assistant(message);
    }
    return answers ? NULL : refuse("the conversation has no answer of the assistant, so nothing to learn");
}

/* The record's first `count` messages. */
static wk_text *render(const example_maker *self, const json *record, size_t count, bool as_prompt) {
    buffer variables = {0};
    buffer_append_text(&variables, "{\"messages\":[");
    const json *message = json_first(json_get(record, "messages")), *tools = json_get(record, "tools");
    for (size_t i = 0; i < count; i++, message = json_next(message)) {
        if (i) buffer_append_byte(&variables, ',');
        json_write(&variables, message);
    }
    buffer_append_byte(&variables, ']');
    if (json_present(tools)) {
        buffer_append_text(&variables, ",\"tools\":");
        json_write(&variables, tools);
    }
    buffer_append_byte(&variables, '}');
    wk_text *text = variables.failed ? fail_out_of_memory()
                                     : wk_chat_template_render(self->chat, NULL, 0, as_prompt, variables.data);
    buffer_free(&variables);
    return text;
}

static wk_tensor *encode(const example_maker *self, const wk_text *text) {
    wk_encode_options options = WK_ENCODE_DEFAULTS;
    options.add_special_tokens = 0;
    return wk_tokenizer_encode(self->tokenizer, wk_text_data(text), wk_text_length(text), &options);
}

static bool starts_with(const wk_text *text, const wk_text *start) {
    return wk_text_length(start) <= wk_text_length(text) &&
           memcmp(wk_text_data(text), wk_text_data(start), wk_text_length(start)) == 0;
}

/* The example that turns are being labelled in. */
typedef struct {
    wk_text *text; /* NULL before the first */
    wk_tensor *ids, *labels;
} draft;

/* Labels message number `index`, in `current` if that has it in the same form, or else in a new draft. */
static void *label_turn(const example_maker *self, const json *record, size_t index, draft *current) {
    wk_text *prompt = render(self, record, index, true), *answered = render(self, record, index + 1, false);
    if (is_failure(prompt) || is_failure(answered)) return is_failure(prompt) ? prompt : answered;
    /* A prompt may open the turn with more than an answer has, such as a tag for reasoning. */
    wk_text *before = starts_with(answered, prompt) ? prompt : render(self, record, index, false);
    if (is_failure(before)) return before;
    if (!starts_with(answered, before))
        return refuse("the chat template changes the earlier turns when message %zu answers them, so that its own "
                      "tokens cannot be told; write the record as \"prompt\" and \"completion\"",
                      index + 1);

    wk_tensor *prompt_ids = encode(self, prompt), *answered_ids = encode(self, answered);
    if (is_failure(prompt_ids) || is_failure(answered_ids)) return is_failure(prompt_ids) ? prompt_ids : answered_ids;
    if (!current->text || !starts_with(current->text, answered)) {
        void *failure = current->text ? examples_add(self->into, current->ids, current->labels) : NULL;
        if (failure) return failure;
        *current = (draft){answered, answered_ids, no_labels(answered_ids)};
    }
    return label_span(current->labels, current->ids, shared_ids(prompt_ids, current->ids),
                      shared_ids(answered_ids, current->ids));
}

void *add_conversation(const example_maker *self, const json *record) {
    const json *messages = json_get(record, "messages");
    void *failure = check_messages(messages);
    if (failure) return failure;
    if (!self->chat)
        return fail(WK_ERROR_ARGUMENT, CORPUS_OP,
                    "\"messages\" need a chat template, and this model has none; use its instruction-tuned version, "
                    "or records with \"prompt\" and \"completion\"");
    draft current = {0};
    for (size_t index = json_count(messages) - 1; !failure && index > 0; index--)
        if (is_trained(json_at(messages, index))) failure = label_turn(self, record, index, &current);
    if (!failure && !current.text) self->into->skipped++;
    return failure || !current.text ? failure : examples_add(self->into, current.ids, current.labels);
}
