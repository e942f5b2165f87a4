/* wick run: generates text. */
#include "input.h"
#include "interrupt.h"
#include "json.h"
#include "loading.h"
#include "output.h"
#include "verbs.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Every reader of JSON holds integers up to this exactly, so a seed that was printed can be given back. */
#define LARGEST_SEED ((INT64_C(1) << 53) - 1)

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
    return wk_chat_prompt_ids(chat, tokenizer, messages + skipped, COUNT_OF(messages) - skipped);
}

static double rate(int64_t tokens, double seconds) { return seconds > 0 ? (double)tokens / seconds : 0; }

/* Text that goes to a pipe or a file stays exact. */
static int stream_text(wk_generation *generation) {
    bool on_terminal = isatty(STDOUT_FILENO), line_is_open = false;
    for (wk_token token; wk_generation_next(generation, &token);) {
        if (on_terminal) write_escaped(stdout, token.text, token.length, true);
        else fwrite(token.text, 1, token.length, stdout);
        line_is_open |= token.length > 0;
        if (!flush_output()) return STATUS_OK;
    }
    wk_error *error = wk_generation_error(generation);
    if (line_is_open || !error) putchar('\n');
    if (error) return report_failure(error);
    if (!flush_output()) return STATUS_OK;

    static const char *const endings[] = {[WK_FINISH_STOP] = "",
                                          [WK_FINISH_MAX_TOKENS] = "; stopped at --max-tokens",
                                          [WK_FINISH_CONTEXT] = "; stopped because the context is full",
                                          [WK_FINISH_CANCELLED] = "; interrupted"};
    wk_generation_timing timing = wk_generation_timing_of(generation);
    fprintf(stderr, "prefill: %" PRId64 " tokens, %.1f a second; decode: %" PRId64 " tokens, %.1f a second%s\n",
            timing.prefill_tokens, rate(timing.prefill_tokens, timing.prefill_seconds), timing.decode_tokens,
            rate(timing.decode_tokens, timing.decode_seconds), endings[wk_generation_finish_reason(generation)]);
    return STATUS_OK;
}

/* A stream that gathers bytes in memory. */
typedef struct {
    FILE *stream;
    char *bytes;
    size_t length;
} gathered;

static bool finish_gathering(gathered *self) {
    bool sound = self->stream && !ferror(self->stream);
    return self->stream && fclose(self->stream) == 0 && sound;
}

static void print_object(const request *self, const wk_generation *generation, const int64_t *prompt, size_t count,
                         const gathered *ids, const gathered *text) {
    static const char *const reasons[] = {[WK_FINISH_STOP] = "stop",
                                          [WK_FINISH_MAX_TOKENS] = "max_tokens",
                                          [WK_FINISH_CONTEXT] = "context",
                                          [WK_FINISH_CANCELLED] = "cancelled"};
    wk_generation_timing timing = wk_generation_timing_of(generation);
    json_begin_object(NULL);
    json_integers("prompt_ids", prompt, count);
    json_integers("output_ids", (const void *)ids->bytes, ids->length / sizeof(int64_t));
    json_bytes("text", text->bytes, text->length);
    json_string("finish_reason", reasons[wk_generation_finish_reason(generation)]);
    json_integer("seed", self->options.seed);
    json_number("prefill_tokens_per_second", rate(timing.prefill_tokens, timing.prefill_seconds));
    json_number("decode_tokens_per_second", rate(timing.decode_tokens, timing.decode_seconds));
    json_end_object();
}

/* Nothing is printed until all is known, so that a failure never leaves half an object. */
static int print_json(const request *self, wk_generation *generation, const wk_tensor *prompt_ids) {
    gathered ids = {0}, text = {0};
    ids.stream = open_memstream(&ids.bytes, &ids.length);
    text.stream = open_memstream(&text.bytes, &text.length);
    for (wk_token token; ids.stream && text.stream && wk_generation_next(generation, &token);) {
        fwrite(&token.id, sizeof token.id, 1, ids.stream);
        fwrite(token.text, 1, token.length, text.stream);
    }
    bool has_ids = finish_gathering(&ids), has_text = finish_gathering(&text);
    void *prompt = NULL;
    wk_error *error = wk_generation_error(generation);
    if (!error) error = wk_data(prompt_ids, &prompt);
    if (!error && !(has_ids && has_text)) error = wk_fail(WK_ERROR_MEMORY, "run", "out of memory");
    if (!error) print_object(self, generation, prompt, (size_t)wk_numel(prompt_ids), &ids, &text);
    free(ids.bytes);
    free(text.bytes);
    return error ? report_failure(error) : STATUS_OK;
}

static int generate(const request *self) {
    wk_model *model = load_model(self->model, self->where);
    if (wk_failed(model)) return report_failure(model);
    wk_tokenizer *tokenizer = wk_tokenizer_open(wk_model_folder(model));
    wk_tensor *prompt_ids = encode_prompt(self, wk_model_folder(model), tokenizer);
    wk_generation *generation = wk_generate(model, tokenizer, prompt_ids, &self->options);
    if (wk_failed(generation)) return report_failure(generation);
    catch_interrupt(generation);
    int status = self->json ? print_json(self, generation, prompt_ids) : stream_text(generation);
    stop_catching_interrupt();
    return status == STATUS_OK && was_interrupted() ? STATUS_INTERRUPTED : status;
}

static int64_t fresh_seed(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return ((int64_t)time.tv_sec * 1000000000 + time.tv_nsec + ((int64_t)getpid() << 30)) & LARGEST_SEED;
}

static bool parse_request(request *self, int count, char **arguments, int *status) {
    wk_generation_options *o = &self->options;
    const option options[] = {
        {"--prompt", "TEXT", "the prompt (default: standard input)", .text = &self->prompt},
        {"--raw", NULL, "continue the prompt as it is, without the chat template", .flag = &self->raw},
        {"--system", "TEXT", "a system message for the chat template", .text = &self->system},
        {"--max-tokens", "N", "the most new tokens (default: 512)", .integer = &o->max_tokens, .most = INT32_MAX},
        {"--temperature", "T", "how random the choice is; 0 takes the likeliest token", .number = &o->temperature,
         .most = 1e6},
        {"--top-k", "K", "choose among the K likeliest tokens; 0 is off", .integer = &o->top_k, .most = INT32_MAX},
        {"--top-p", "P", "choose among the likeliest tokens that add up to P; 1 is off", .number = &o->top_p,
         .most = 1},
        {"--repetition-penalty", "R", "above 1, discourages tokens that have occurred; 1 is off",
         .number = &o->repetition_penalty, .least = 1e-6, .most = 1e6},
        {"--seed", "S", "makes the random choices repeatable", .integer = &o->seed, .most = (double)LARGEST_SEED},
        ADAPTER_OPTION(&self->where),
        PLACEMENT_OPTIONS(&self->where),
        JSON_OPTION(&self->json),
    };
    const syntax run = {"run", "MODEL",
                        "Generates text, and prints it as it comes.\n" MODEL_HELP "\n"
                        "Sampling follows the model's generation_config.json, and is otherwise greedy.",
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
