/* wk_conversation. Each turn renders the whole conversation anew, since a template may rewrite earlier turns, and the
 * cache is kept as far as its ids agree with the new prompt's. */
#include "base/failure.h"
#include "base/integers.h"
#include "base/memory.h"
#include "base/options.h"
#include "models/generation.h"
#include "models/model.h"
#include <inttypes.h>
#include <string.h>

#define NEW "conversation_new"
#define ASK "conversation_ask"

typedef struct {
    char *message;
    char *answer; /* NULL until it is taken from the generation */
} turn;

typedef struct {
    object base;
    parts held; /* owns the four handles below */
    wk_model *model;
    wk_tokenizer *tokenizer;
    wk_chat_template *chat_template;
    wk_cache *cache;
    char *system, *variables; /* or NULL */
    int64_t context;

    turn *turns;
    size_t count, capacity, dropped;
    wk_generation *latest; /* kept, or NULL; the cache holds the start of its ids */
    wk_tensor *prompt;     /* of the latest, kept */
} conversation_object;

static void forget_turns(conversation_object *self, size_t first, size_t count) {
    if (!count) return;
    for (turn *each = self->turns + first; each < self->turns + first + count; each++) {
        memory_free(each->message);
        memory_free(each->answer);
    }
    self->count -= count;
    memmove(self->turns + first, self->turns + first + count, (self->count - first) * sizeof *self->turns);
}

static void destroy_conversation(void *conversation) {
    conversation_object *self = conversation;
    forget_turns(self, 0, self->count);
    memory_free(self->turns);
    memory_free(self->system);
    memory_free(self->variables);
    wk_release(self->latest);
    wk_release(self->prompt);
    parts_free(&self->held);
}

static const object_class conversation_class = {"conversation", sizeof(conversation_object), destroy_conversation};
static const wk_conversation_options default_options = WK_CONVERSATION_DEFAULTS;

void wk_conversation_options_init(wk_conversation_options *options, size_t size) {
    options_init(options, size, &default_options);
}

/* ---- Prompts ---- */

/* The ids of the turns from `first` on, and then of the message. */
static wk_tensor *prompt_from(const conversation_object *self, size_t first, const char *message) {
    wk_chat_message *messages = memory_zeroed(2 * (self->count - first) + 2, sizeof *messages), *next = messages;
    if (!messages) return fail_out_of_memory();
    if (self->system) *next++ = (wk_chat_message){"system", self->system};
    for (size_t i = first; i < self->count; i++) {
        *next++ = (wk_chat_message){"user", self->turns[i].message};
        *next++ = (wk_chat_message){"assistant", self->turns[i].answer};
    }
    *next++ = (wk_chat_message){"user", message};
    wk_tensor *ids =
        wk_chat_prompt_ids(self->chat_template, self->tokenizer, messages, (size_t)(next - messages), self->variables);
    memory_free(messages);
    return ids;
}

/* The prompt that leaves `room` for the answer if any does, and in `*first` the number of turns that it leaves out. */
static wk_tensor *fitted_prompt(const conversation_object *self, const char *message, int64_t room, size_t *first) {
    wk_tensor *prompt = prompt_from(self, *first = 0, message);
    if (is_failure(prompt) || wk_numel(prompt) <= self->context - room || !self->count) return prompt;
    prompt = prompt_from(self, *first = self->count - 1, message);
    if (is_failure(prompt)) return prompt;
    if (wk_numel(prompt) > self->context - room) return prompt_from(self, *first = self->count, message);
    for (size_t too_few = 0; too_few + 1 < *first;) {
        size_t middle = (too_few + *first) / 2;
        wk_tensor *longer = prompt_from(self, middle, message);
        if (is_failure(longer)) return longer;
        if (wk_numel(longer) > self->context / 2) {
            too_few = middle;
        } else {
            prompt = longer;
            *first = middle;
        }
    }
    return prompt;
}

/* The prompt, or the failure of one that has no turns to drop and leaves no room at all. */
static void *check_length(const conversation_object *self, wk_tensor *prompt, const char *op, const char *what) {
    if (is_failure(prompt) || wk_numel(prompt) < self->context) return prompt;
    return fail(WK_ERROR_LIMIT, op,
                "%s makes a prompt of %" PRId64 " tokens, which leaves no room for an answer in a context of %" PRId64,
                what, wk_numel(prompt), self->context);
}

/* ---- Starting ---- */

static bool copy_option(char **copy, const char *text) {
    return !text || (*copy = memory_copy_text(text, strlen(text)));
}

static void *start(const wk_model *model, const wk_tokenizer *tokenizer, const wk_chat_template *chat_template,
                   const wk_conversation_options *given) {
    wk_conversation_options options = default_options;
    void *failure = model_check_language(model, NEW);
    if (failure || (failure = options_read(&options, sizeof options, given, NEW))) return failure;
    if (!tokenizer) return fail(WK_ERROR_ARGUMENT, NEW, "tokenizer is NULL");
    if (!chat_template)
        return fail(WK_ERROR_ARGUMENT, NEW, "chat_template is NULL: a model that has none can only continue a text");
    int64_t longest = wk_model_context_length(model);
    if (options.context != WK_NONE && (options.context < 1 || options.context > longest))
        return fail(WK_ERROR_ARGUMENT, NEW, "the context is %" PRId64 ", but must be from 1 to the model's %" PRId64,
                    options.context, longest);

    wk_conversation *conversation = handle_new(object_new(&conversation_class));
    if (is_failure(conversation)) return conversation;
    conversation_object *self = handle_object(conversation);
    self->context = options.context == WK_NONE ? longest : options.context;
    self->model = parts_hold(&self->held, wk_ref(model));
    self->tokenizer = parts_hold(&self->held, wk_ref(tokenizer));
    self->chat_template = parts_hold(&self->held, wk_ref(chat_template));
    self->cache = parts_hold(&self->held, wk_cache_new());
    if (wk_failed(self->held.failure)) return self->held.failure;
    if (!copy_option(&self->system, options.system) || !copy_option(&self->variables, options.variables))
        return fail_out_of_memory();
    /* What would fail in every turn fails now. */
    failure = check_length(self, prompt_from(self, 0, "?"), NEW, "even the shortest message");
    return is_failure(failure) ? failure : conversation;
}

wk_conversation *wk_conversation_new(const wk_model *model, const wk_tokenizer *tokenizer,
                                     const wk_chat_template *chat_template, const wk_conversation_options *options) {
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, start(model, tokenizer, chat_template, options));
}

/* ---- A turn. Each function but the last returns NULL or a failure. ---- */

/* A message is a C string, so it goes without the NULs that a model may produce. */
static char *copy_without_nuls(const wk_text *text) {
    char *copy = memory_copy_text(wk_text_data(text), wk_text_length(text)), *end = copy;
    for (size_t i = 0; copy && i <= wk_text_length(text); i++)
        if (copy[i] || i == wk_text_length(text)) *end++ = copy[i];
    return copy;
}

static void *take_answer(conversation_object *self) {
    if (!self->count || self->turns[self->count - 1].answer) return NULL;
    generated_ids ids = generation_end(self->latest);
    int64_t count = ids.count - ids.prompt_count;
    if (count == 0) {
        forget_turns(self, self->count - 1, 1);
        return NULL;
    }
    count -= wk_generation_finish_reason(self->latest) == WK_FINISH_STOP;
    wk_tensor *output = wk_from_data(ids.at + ids.prompt_count, WK_DIMS(count), WK_I64, NULL);
    wk_text *text = wk_tokenizer_decode(self->tokenizer, output, true);
    if (is_failure(text)) return text;
    return (self->turns[self->count - 1].answer = copy_without_nuls(text)) ? NULL : fail_out_of_memory();
}

static void *trim_cache(conversation_object *self, const wk_tensor *prompt) {
    if (!self->latest) return NULL;
    void *data;
    wk_error *error = wk_data(prompt, &data);
    if (error) return error;
    generated_ids old = generation_end(self->latest);
    const int64_t *ids = data;
    int64_t shared = 0, most = smaller(old.count, wk_numel(prompt));
    while (shared < most && old.at[shared] == ids[shared]) shared++;
    return wk_cache_truncate(self->cache, shared);
}

static void *add_turn(conversation_object *self, const char *message, wk_generation *generation, wk_tensor *prompt) {
    wk_generation *kept = wk_ref(generation);
    wk_tensor *kept_prompt = wk_ref(prompt);
    if (is_failure(kept) || is_failure(kept_prompt) ||
        !memory_reserve(&self->turns, &self->capacity, self->count + 1, sizeof *self->turns))
        return fail_out_of_memory();
    self->turns[self->count] = (turn){memory_copy_text(message, strlen(message))};
    if (!self->turns[self->count].message) return fail_out_of_memory();
    self->count++;
    wk_release(self->latest);
    self->latest = wk_keep(kept);
    wk_replace(&self->prompt, kept_prompt);
    return NULL;
}

static void *ask(wk_conversation *conversation, const char *message, const wk_generation_options *given) {
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    void *failure = handle_check(conversation, &conversation_class, ASK, "conversation");
    if (failure) return failure;
    conversation_object *self = handle_object(conversation);
    self->dropped = 0;
    if ((failure = options_read(&options, sizeof options, given, ASK))) return failure;
    if (!message) return fail(WK_ERROR_ARGUMENT, ASK, "message is NULL");
    if (options.cache) return fail(WK_ERROR_ARGUMENT, ASK, "the options have a cache, but a conversation has its own");
    if ((failure = take_answer(self))) return failure;

    int64_t room = self->context / 4;
    if (options.max_tokens != WK_NONE) room = smaller(room, options.max_tokens);
    size_t first;
    wk_tensor *prompt = check_length(self, fitted_prompt(self, message, larger(room, 1), &first), ASK, "the message");
    if (is_failure(prompt)) return prompt;
    if ((failure = trim_cache(self, prompt))) return failure;
    options.cache = self->cache;
    wk_generation *generation = wk_generate(self->model, self->tokenizer, prompt, &options);
    if (is_failure(generation)) return generation;
    if ((failure = add_turn(self, message, generation, prompt))) return failure;
    generation_narrow_context(generation, self->context);
    forget_turns(self, 0, self->dropped = first);
    return generation;
}

wk_generation *wk_conversation_ask(wk_conversation *conversation, const char *message,
                                   const wk_generation_options *options) {
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, ask(conversation, message, options));
}

/* ---- Asking about it ---- */

int64_t wk_conversation_dropped(const wk_conversation *conversation) {
    if (!handle_is(conversation, &conversation_class)) return 0;
    return (int64_t)((const conversation_object *)handle_object(conversation))->dropped;
}

wk_tensor *wk_conversation_prompt_ids(const wk_conversation *conversation) {
    static const char op[] = "conversation_prompt_ids";
    void *failure = handle_check(conversation, &conversation_class, op, "conversation");
    if (failure) return failure;
    const conversation_object *self = handle_object(conversation);
    return self->prompt ? wk_ref(self->prompt) : fail(WK_ERROR_ARGUMENT, op, "the conversation has had no answer yet");
}
