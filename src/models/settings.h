/* Reading the settings that architectures share. Each function records what it refuses in the config, and then still
 * gives a value that is safe to compute with. */
#pragma once
#include <wick/wick.h>

enum { MOST_LAYERS = 1 << 12, LARGEST_WIDTH = 1 << 24, LONGEST_CONTEXT = INT32_MAX };

/* An integer from 1 to `most`. */
int64_t setting_size(const wk_config *config, const char *key, int64_t fallback, int64_t most);

/* A number of heads, which must divide `whole`; `whole_name` is the setting that it came from. */
int64_t setting_divisor(const wk_config *config, const char *key, int64_t fallback, int64_t whole,
                        const char *whole_name);

/* A number from 0 to 1: an epsilon or a dropout probability. */
double setting_fraction(const wk_config *config, const char *key, double fallback);

/* Refuses a switch that is not at `supported`, which is also its default. */
void setting_fixed(const wk_config *config, const char *key, bool supported);

/* An activation, under any of transformers' names for it. */
wk_activation_kind setting_activation(const wk_config *config, const char *key, const char *fallback);

/* Refuses what transformers honours in any model and wick lacks: quantization, and attention that is not causal or is
 * cut into chunks shorter than the `context`. */
void refuse_unsupported_settings(const wk_config *config, int64_t context);

/* For an architecture in which every layer sees all `context` positions: refuses a sliding window. */
void refuse_windows(const wk_config *config, int64_t context);
