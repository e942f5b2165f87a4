/* wick bench: measures prefill and decode through the same calls that `wick run` makes. */
#include "interrupt.h"
#include "json.h"
#include "loading.h"
#include "output.h"
#include "verbs.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RUNS = 1000, UNSET = -1 };

typedef struct {
    const char *name, *option;
    bool is_prefill;
    int64_t tokens;          /* 0 skips the phase */
    double rates[MOST_RUNS]; /* tokens a second, for each run */
} phase;

/* A prompt of the phase's tokens and one new token; or a step for each token, the first of them on an empty cache. */
static wk_error *measure(const wk_model *model, const phase *self, double *rate) {
    wk_scope scope = wk_scope_begin();
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.max_tokens = self->is_prefill ? 1 : self->tokens;
    options.temperature = 0;
    options.repetition_penalty = 1;
    options.ignore_eos = 1;
    wk_dims shape = WK_DIMS(self->is_prefill ? self->tokens : 1);
    wk_tensor *prompt = wk_randint(0, wk_model_vocab_size(model), shape, wk_generator_new(0), WK_I64, NULL);
    wk_generation *generation = wk_generate(model, NULL, prompt, &options);
    catch_interrupt(generation);
    while (wk_generation_next(generation, NULL)) continue;
    stop_catching_interrupt();
    wk_generation_timing timing = wk_generation_timing_of(generation);
    *rate = (double)(timing.prefill_tokens + timing.decode_tokens) / (timing.prefill_seconds + timing.decode_seconds);
    wk_error *error = wk_generation_error(generation);
    if (!error && was_interrupted()) error = wk_fail(WK_ERROR_CANCELLED, "bench", "interrupted");
    return wk_scope_return(scope, error);
}

static int compare_rates(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

typedef struct {
    double least, median, most;
} spread;

static spread spread_of(const phase *self, int64_t runs) {
    double sorted[MOST_RUNS];
    memcpy(sorted, self->rates, sizeof sorted);
    qsort(sorted, (size_t)runs, sizeof *sorted, compare_rates);
    return (spread){sorted[0], (sorted[(runs - 1) / 2] + sorted[runs / 2]) / 2, sorted[runs - 1]};
}

static void print_phase_json(const phase *self, int64_t runs) {
    char key[64];
    json_integer(self->is_prefill ? "prompt_tokens" : "new_tokens", self->tokens);
    snprintf(key, sizeof key, "%s_tokens_per_second", self->name);
    json_number(key, self->tokens ? spread_of(self, runs).median : NAN);
    snprintf(key, sizeof key, "%s_runs", self->name);
    json_begin_array(key);
    for (int64_t run = 0; self->tokens && run < runs; run++) json_number(NULL, self->rates[run]);
    json_end_array();
}

static void print_results(const wk_model *model, const phase phases[2], int64_t runs, bool json) {
    wk_weights *weights = wk_model_weights(model);
    wk_device *device = wk_weights_device(weights);
    const char *dtype = wk_dtype_name(wk_weights_dtype(weights));
    const char *description = wk_text_data(wk_device_description(device));
    if (json) {
        json_begin_object(NULL);
        json_string("dtype", dtype);
        json_string("device", wk_device_name(device));
        json_string("device_description", description);
        json_integer("threads", wk_get_threads());
        for (int i = 0; i < 2; i++) print_phase_json(&phases[i], runs);
        json_end_object();
        return;
    }
    printf("%s in %s on %s (%s)\n", wk_model_type(model), dtype, wk_device_name(device), description);
    for (const phase *each = phases; each < phases + 2; each++) {
        if (!each->tokens) continue;
        spread rates = spread_of(each, runs);
        printf("%-7s %5" PRId64 " tokens  %9.1f tokens a second  (median of %" PRId64 "; %.1f to %.1f)\n", each->name,
               each->tokens, rates.median, runs, rates.least, rates.most);
    }
}

/* Gives a phase its default length, or as much of it as the context holds. False if the one asked for is too long. */
static bool fit_context(phase *self, int64_t context) {
    int64_t usual = self->is_prefill ? 512 : 128;
    if (self->tokens == UNSET) self->tokens = usual < context ? usual : context;
    if (self->tokens <= context) return true;
    complain("%s %" PRId64 " is more than the model's context of %" PRId64, self->option, self->tokens, context);
    return false;
}

int verb_bench(int count, char **arguments) {
    phase phases[2] = {{"prefill", "--prompt-tokens", true, UNSET}, {"decode", "--new-tokens", false, UNSET}};
    const char *name = NULL;
    int64_t runs = 3;
    placement where = {0};
    bool json = false;
    const option options[] = {
        {phases[0].option, "N", "the length of the prompt; 0 skips prefill (default: 512)",
         .integer = &phases[0].tokens, .most = INT32_MAX},
        {phases[1].option, "N", "tokens to decode; 0 skips decode (default: 128)", .integer = &phases[1].tokens,
         .most = INT32_MAX},
        {"--runs", "N", "timed runs, after one to warm up (default: 3)", .integer = &runs, .least = 1,
         .most = MOST_RUNS},
        PLACEMENT_OPTIONS(&where),
        ADAPTER_OPTION(&where),
        JSON_OPTION(&json),
    };
    const syntax bench = {"bench", "MODEL",
                          "Measures the tokens a second of prefill, and of decoding from an empty cache.\n" MODEL_HELP,
                          options, COUNT_OF(options)};
    int status;
    if (!parse_arguments(&bench, count, arguments, &name, &status)) return status;
    wk_model *model = load_model(name, where);
    if (wk_failed(model)) return report_failure(model);
    for (int i = 0; i < 2; i++)
        if (!fit_context(&phases[i], wk_model_context_length(model))) return STATUS_FAILED;

    /* The first timed run overwrites the figure of the warm-up. */
    for (int64_t run = -1; run < runs; run++) {
        for (phase *each = phases; each < phases + 2; each++) {
            wk_error *error = each->tokens ? measure(model, each, &each->rates[run < 0 ? 0 : run]) : NULL;
            if (error) return report_failure(error);
        }
    }
    print_results(model, phases, runs, json);
    return STATUS_OK;
}
