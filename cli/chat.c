/* wick chat: holds a conversation. */
#include "answer.h"
#include "interrupt.h"
#include "loading.h"
#include "messages.h"
#include "output.h"
#include "verbs.h"
#include <inttypes.h>
#include <string.h>

#define COMMANDS "/clear forgets the conversation, and /exit or Ctrl-D ends it."

/* Ctrl-C waits for a chunk of the prompt, and cannot be forced, so the chunks are short. */
enum { PREFILL_CHUNK = 128 };

typedef struct {
    const char *name;
    bool json, statistics, on_terminal;
    placement where;
    wk_conversation_options settings;
    wk_generation_options options;

    wk_model *model;
    wk_tokenizer *tokenizer;
    wk_chat_template *chat_template;
    wk_conversation *conversation; /* kept */
} session;

static int start_afresh(session *self) {
    wk_release(self->conversation);
    self->conversation =
        wk_keep(wk_conversation_new(self->model, self->tokenizer, self->chat_template, &self->settings));
    return wk_failed(self->conversation) ? report_failure(self->conversation) : STATUS_OK;
}

static void tell_of_dropped(int64_t turns) {
    if (turns == 1) fputs("(the context is full: the oldest turn was dropped)\n", stderr);
    if (turns > 1) fprintf(stderr, "(the context is full: the %" PRId64 " oldest turns were dropped)\n", turns);
}

static void tell_of_ending(const session *self, const wk_generation *generation) {
    static const char *const notices[WK_FINISH_ERROR + 1] = {
        [WK_FINISH_MAX_TOKENS] = "(stopped at --max-tokens)\n",
        [WK_FINISH_CONTEXT] = "(stopped because the context is full; the next message makes room)\n",
        [WK_FINISH_CANCELLED] = "(interrupted)\n"};
    const char *notice = notices[wk_generation_finish_reason(generation)];
    if (self->statistics) print_statistics(generation);
    else if (notice) fputs(notice, stderr);
}

static int answer(session *self, const char *message) {
    wk_generation *generation = wk_conversation_ask(self->conversation, message, &self->options);
    if (wk_failed(generation)) return report_failure(generation);
    tell_of_dropped(wk_conversation_dropped(self->conversation));
    wk_tensor *prompt_ids = wk_conversation_prompt_ids(self->conversation);
    (self->on_terminal ? outlast_interrupts : catch_interrupt)(generation);
    int status = self->json ? print_answer_json(generation, prompt_ids, self->options.seed) : print_answer(generation);
    if (flush_output() && status == STATUS_OK && !self->json) tell_of_ending(self, generation);
    if (self->on_terminal) outlast_interrupts(NULL);
    else stop_catching_interrupt();
    self->options.seed = (self->options.seed + 1) & LARGEST_SEED;
    return status == STATUS_OK && was_interrupted() ? STATUS_INTERRUPTED : status;
}

/* At a terminal the user sees what went wrong with a turn and can go on. A script would go on unaware, so it ends. */
static int converse(session *self, message_reader *input) {
    for (const char *message; flush_output() && (message = messages_next(input));) {
        if (strcmp(message, "/exit") == 0) break;
        wk_scope scope = wk_scope_begin();
        int status = strcmp(message, "/clear") == 0 ? start_afresh(self) : answer(self, message);
        wk_scope_end(scope);
        if (!self->on_terminal && status != STATUS_OK) return status;
        if (self->on_terminal) fputc('\n', stderr);
    }
    return input->failed ? STATUS_FAILED : STATUS_OK;
}

static int run_session(session *self) {
    if (wk_failed(self->model = load_model(self->name, self->where))) return report_failure(self->model);
    self->tokenizer = wk_tokenizer_open(wk_model_path(self->model));
    if (!(self->chat_template = wk_chat_template_open(wk_model_path(self->model), NULL))) {
        complain("%s has no chat template; `wick run` continues a text with it", self->name);
        return STATUS_FAILED;
    }
    int status = start_afresh(self);
    if (status != STATUS_OK) return status;
    message_reader input = messages_open();
    if ((self->on_terminal = input.on_terminal)) {
        outlast_interrupts(NULL);
        fputs("Ctrl-C stops an answer.\n" COMMANDS "\n", stderr);
    }
    status = converse(self, &input);
    messages_close(&input);
    return status;
}

int verb_chat(int count, char **arguments) {
    session self = {.settings = WK_CONVERSATION_DEFAULTS, .options = WK_GENERATION_DEFAULTS};
    self.options.seed = fresh_seed();
    self.options.prefill_chunk = PREFILL_CHUNK;
    const option options[] = {
        {"--system", "TEXT", "a system message, which is never dropped", .text = &self.settings.system},
        {"--variables", "JSON", "for the chat template, such as '{\"enable_thinking\": false}'",
         .text = &self.settings.variables},
        {"--context", "N", "the most tokens to remember (default: the model's context)",
         .integer = &self.settings.context, .least = 1, .most = INT32_MAX},
        {"--max-tokens", "N", "the most tokens of an answer (default: no limit)", .integer = &self.options.max_tokens,
         .least = 1, .most = INT32_MAX},
        SAMPLING_OPTIONS(&self.options),
        ADAPTER_OPTION(&self.where),
        PLACEMENT_OPTIONS(&self.where),
        {"--stats", NULL, "print the tokens and their speed after each answer", .flag = &self.statistics},
        {"--json", NULL, "print one JSON object for each answer", .flag = &self.json},
    };
    const syntax chat = {"chat", "MODEL",
                         "Holds a conversation. Each line of standard input is a message, and goes on in the next\n"
                         "if it ends with a backslash. " COMMANDS "\n" MODEL_HELP "\n" SAMPLING_HELP,
                         options, COUNT_OF(options)};
    int status;
    if (!parse_arguments(&chat, count, arguments, &self.name, &status)) return status;
    status = run_session(&self);
    wk_release(self.conversation);
    return status;
}
