/* Running a generation to its end, and printing it. */
#include "answer.h"
#include "json.h"
#include "output.h"
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int64_t fresh_seed(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return ((int64_t)time.tv_sec * 1000000000 + time.tv_nsec + ((int64_t)getpid() << 30)) & LARGEST_SEED;
}

static double rate(int64_t tokens, double seconds) { return seconds > 0 ? (double)tokens / seconds : 0; }

int print_answer(wk_generation *generation) {
    bool on_terminal = isatty(STDOUT_FILENO), line_is_open = false;
    for (wk_token token; wk_generation_next(generation, &token);) {
        if (on_terminal) write_escaped(stdout, token.text, token.length, true);
        else fwrite(token.text, 1, token.length, stdout);
        line_is_open |= token.length > 0;
        if (!flush_output()) return STATUS_OK;
    }
    wk_error *error = wk_generation_error(generation);
    if (line_is_open || !error) putchar('\n');
    flush_output();
    return error ? report_failure(error) : STATUS_OK;
}

void print_statistics(const wk_generation *generation) {
    static const char *const endings[] = {[WK_FINISH_STOP] = "",
                                          [WK_FINISH_MAX_TOKENS] = "; stopped at --max-tokens",
                                          [WK_FINISH_CONTEXT] = "; stopped because the context is full",
                                          [WK_FINISH_CANCELLED] = "; interrupted"};
    wk_generation_timing timing = wk_generation_timing_of(generation);
    fprintf(stderr, "prefill: %" PRId64 " tokens, %.1f a second; decode: %" PRId64 " tokens, %.1f a second%s\n",
            timing.prefill_tokens, rate(timing.prefill_tokens, timing.prefill_seconds), timing.decode_tokens,
            rate(timing.decode_tokens, timing.decode_seconds), endings[wk_generation_finish_reason(generation)]);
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

static void print_object(const wk_generation *generation, int64_t seed, const int64_t *prompt, size_t count,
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
    json_integer("seed", seed);
    json_integer("prefill_tokens", timing.prefill_tokens);
    json_number("prefill_tokens_per_second", rate(timing.prefill_tokens, timing.prefill_seconds));
    json_number("decode_tokens_per_second", rate(timing.decode_tokens, timing.decode_seconds));
    json_end_object();
}

/* Nothing is printed until all is known, so that a failure never leaves half an object. */
int print_answer_json(wk_generation *generation, const wk_tensor *prompt_ids, int64_t seed) {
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
    if (!error) print_object(generation, seed, prompt, (size_t)wk_numel(prompt_ids), &ids, &text);
    free(ids.bytes);
    free(text.bytes);
    return error ? report_failure(error) : STATUS_OK;
}
