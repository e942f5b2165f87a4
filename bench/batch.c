/* batch MODEL together|apart STEPS PROMPT...: continues the prompts greedily, in shared steps or one after another, and
 * prints their tokens and the seconds that the steps after the prompts took, as JSON. */
#include "clock.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>

enum { MOST_PROMPTS = 64, MOST_STEPS = 256, FIRST_PROMPT = 4 };

static int64_t outputs[MOST_PROMPTS][MOST_STEPS];

static double decode(wk_generation **generations, int first, int count, int steps) {
    wk_token tokens[MOST_PROMPTS];
    wk_generation_next_batch(generations + first, (size_t)count, NULL); /* the prompts */
    double start = now();
    for (int step = 0; step < steps; step++) {
        wk_generation_next_batch(generations + first, (size_t)count, tokens);
        for (int i = 0; i < count; i++) outputs[first + i][step] = tokens[i].id;
    }
    return now() - start;
}

static int measure(const char *name, bool together, int steps, char **prompts, int count) {
    wk_model *model = wk_model_load(name, WK_AUTO, NULL);
    wk_tokenizer *tokenizer = wk_tokenizer_open(wk_model_path(model));
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.temperature = 0;
    options.ignore_eos = 1;
    wk_generation *generations[MOST_PROMPTS];
    for (int i = 0; i < count; i++)
        generations[i] = wk_generate(model, tokenizer,
                                     wk_tokenizer_encode(tokenizer, prompts[i], strlen(prompts[i]), NULL), &options);
    double seconds = 0;
    for (int size = together ? count : 1, first = 0; first < count; first += size)
        seconds += decode(generations, first, size, steps);
    for (int i = 0; i < count; i++) {
        wk_error *error = wk_generation_error(generations[i]);
        if (error) return fprintf(stderr, "%s\n", wk_error_message(error)), 1;
    }
    printf("{\"seconds\": %f, \"output_ids\": [", seconds);
    for (int i = 0; i < count * steps; i++) printf("%s%" PRId64, i ? ", " : "", outputs[i / steps][i % steps]);
    puts("]}");
    return 0;
}

int main(int argc, char **argv) {
    int count = argc - FIRST_PROMPT;
    long steps = count > 0 ? strtol(argv[3], NULL, 10) : 0;
    if (count > MOST_PROMPTS || steps < 1 || steps > MOST_STEPS) return 2;
    wk_scope scope = wk_scope_begin();
    int status = measure(argv[1], strcmp(argv[2], "together") == 0, (int)steps, argv + FIRST_PROMPT, count);
    wk_scope_end(scope);
    return status;
}
