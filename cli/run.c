/* wick run: generates text. */
#include "answer.h"
#include "input.h"
#include "interrupt.h"
#include "loading.h"
#include "output.h"
#include "verbs.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *model, *prompt, *system;
    bool raw, json;
    placement where;
    wk_generation_options options;
} request;

static wk_tensor *encode_prompt(const request *self, const char *folder, const wk_tokenizer *tokenizer) {
    wk_chat_template *chat = self->raw ? NULL : wk_chat_template_open(folder, NULL);
    if (!chat && self->system)
        return wk_fail(WK_ERROR_ARGUMENT, "run", "--system needs a chat template, and this model has none");
    if (!chat) return wk_tokenizer_encode(tokenizer, self->prompt, strlen(self->prompt), NULL);
    const wk_chat_message messages[] = {{"system", self->system}, {"user", self->prompt}};
    size_t skipped = self->system ? 0 : 1;
    return wk_chat_prompt_ids(chat, tokenizer, messages + skipped, COUNT_OF(messages) - skipped, NULL);
}

static int generate(const request *self) {
    wk_model *model = load_model(self->model, self->where);
    if (wk_failed(model)) return report_failure(model);
    wk_tokenizer *tokenizer = wk_tokenizer_open(wk_model_path(model));
    wk_tensor *prompt_ids = encode_prompt(self, wk_model_path(model), tokenizer);
    wk_generation *generation = wk_generate(model, tokenizer, prompt_ids, &self->options);
    if (wk_failed(generation)) return report_failure(generation);
    catch_interrupt(generation);
    int status = self->json ? print_answer_json(generation, prompt_ids, self->options.seed) : print_answer(generation);
    stop_catching_interrupt();
    if (!self->json && status == STATUS_OK && flush_output()) print_statistics(generation);
    return status == STATUS_OK && was_interrupted() ? STATUS_INTERRUPTED : status;
}

static bool parse_request(request *self, int count, char **arguments, int *status) {
    wk_generation_options *o = &self->options;
    const option options[] = {
        {"--prompt", "TEXT", "the prompt (default: standard input)", .text = &self->prompt},
        {"--raw", NULL, "continue the prompt as it is, without the chat template", .flag = &self->raw},
        {"--system", "TEXT", "a system message for the chat template", .text = &self->system},
        {"--max-tokens", "N", "the most new tokens (default: 512)", .integer = &o->max_tokens, .most = INT32_MAX},
        SAMPLING_OPTIONS(o),
        ADAPTER_OPTION(&self->where),
        PLACEMENT_OPTIONS(&self->where),
        JSON_OPTION(&self->json),
    };
    const syntax run = {"run", "MODEL", "Generates text, and prints it as it comes.\n" MODEL_HELP "\n" SAMPLING_HELP,
                        options, COUNT_OF(options)};
    return parse_arguments(&run, count, arguments, &self->model, status);
}

int verb_run(int count, char **arguments) {
    request self = {.options = WK_GENERATION_DEFAULTS};
    self.options.max_tokens = 512;
    self.options.seed = fresh_seed();
    int status;
    if (!parse_request(&self, count, arguments, &status)) return status;
    if (self.raw && self.system) {
        complain("--system needs the chat template, which --raw skips");
        return STATUS_USAGE;
    }
    if (self.prompt) return generate(&self);

    char *piped = NULL;
    if (!isatty(STDIN_FILENO) && !(piped = read_standard_input())) return STATUS_FAILED;
    self.prompt = piped;
    if (piped && *piped) {
        status = generate(&self);
    } else {
        complain("there is no prompt: give --prompt TEXT, or text on standard input");
        status = STATUS_USAGE;
    }
    free(piped);
    return status;
}
