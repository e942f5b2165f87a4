/* What the verbs that generate text share. */
#pragma once
#include "arguments.h"

/* Every reader of JSON holds integers up to this exactly, so a seed that was printed can be given back. */
#define LARGEST_SEED ((INT64_C(1) << 53) - 1)

int64_t fresh_seed(void);

/* clang-format off */
#define SAMPLING_OPTIONS(o) \
    {"--temperature", "T", "how random the choice is; 0 takes the likeliest token", .number = &(o)->temperature, \
     .most = 1e6}, \
    {"--top-k", "K", "choose among the K likeliest tokens; 0 is off", .integer = &(o)->top_k, .most = INT32_MAX}, \
    {"--top-p", "P", "choose among the likeliest tokens that add up to P; 1 is off", .number = &(o)->top_p, \
     .most = 1}, \
    {"--repetition-penalty", "R", "above 1, discourages tokens that have occurred; 1 is off", \
     .number = &(o)->repetition_penalty, .least = 1e-6, .most = 1e6}, \
    {"--seed", "S", "makes the random choices repeatable", .integer = &(o)->seed, .most = (double)LARGEST_SEED}
/* clang-format on */
#define SAMPLING_HELP "Sampling follows the model's generation_config.json, and is otherwise greedy."

/* Each runs the generation and returns the exit status. The first prints the text as it comes: escaped on a terminal,
 * and exact in a pipe or a file. It stops early once nobody reads. */
int print_answer(wk_generation *generation);
int print_answer_json(wk_generation *generation, const wk_tensor *prompt_ids, int64_t seed);

/* One line on standard error, for a generation that has ended and has not failed. */
void print_statistics(const wk_generation *generation);
