/* The frequencies of a rotary embedding (Su et al., 2021), and the ways to stretch them over a longer context. */
#pragma once
#include <wick/wick.h>

typedef enum {
    ROTARY_PLAIN,
    ROTARY_LINEAR, /* all frequencies are divided by the factor */
    ROTARY_LLAMA3, /* only the low ones are, with a ramp that is linear in the frequency */
    ROTARY_YARN,   /* Peng et al., 2023: likewise, with a ramp that is linear in the pair's number */
} rotary_kind;

typedef struct {
    rotary_kind kind;
    double theta, factor;
    /* The ramp: a pair that turns `few_turns` times or less in the original context is slowed by the whole factor, and
     * one that turns `many_turns` times or more is left alone. */
    int64_t original_context;
    double few_turns, many_turns;
    bool truncate;           /* YaRN's ramp starts and ends at whole pairs */
    double attention_factor; /* multiplies queries and keys; 1 but for YaRN */
} rotary_settings;

/* From rope_parameters, or the older rope_theta and rope_scaling. What it refuses is recorded in the config. */
rotary_settings rotary_read_settings(const wk_config *config, int64_t context);

/* Whether a YaRN has the paper's settings in all but its factor and original context. */
bool rotary_is_usual_yarn(const rotary_settings *self);

/* What each of the (width / 2) plain frequencies is divided by, in f64 on the CPU. */
wk_tensor *rotary_divisors(const rotary_settings *self, int64_t width);

/* The (width / 2) frequencies for a model on these weights, in f32 at least. It leaves handles in the caller's scope.
 */
wk_tensor *rotary_frequencies(const rotary_settings *self, int64_t width, const wk_weights *weights);
