/* Reading a rotary embedding's settings, and computing its frequencies. */
#include "models/rotary.h"
#include "base/failure.h"
#include "base/memory.h"
#include "models/settings.h"
#include <string.h>

#define TURN 6.283185307179586
#define ORIGINAL_CONTEXT "original_max_position_embeddings"

enum { YARN_FEW_TURNS = 1, YARN_MANY_TURNS = 32 };

/* ---- Settings ---- */

/* With a `fallback` of NaN the key is required. */
static double read_positive(const wk_config *rope, const char *key, double fallback) {
    double value = isnan(fallback) ? wk_config_float(rope, key) : wk_config_float_or(rope, key, fallback);
    if (value >= 1e-9 && value <= 1e9) return value;
    wk_config_refuse(rope, key, "it must be from 1e-9 to 1e9");
    return 1;
}

static rotary_kind read_kind(const wk_config *rope) {
    static const char *const names[] = {
        [ROTARY_PLAIN] = "default", [ROTARY_LINEAR] = "linear", [ROTARY_LLAMA3] = "llama3", [ROTARY_YARN] = "yarn"};
    const char *key = wk_config_has(rope, "rope_type") ? "rope_type" : "type";
    if (wk_config_has(rope, key)) return (rotary_kind)wk_config_choice(rope, key, names, COUNT_OF(names), NULL);
    /* With no type to say otherwise, any other key may be part of a scaling. */
    for (size_t i = 0, count = wk_config_count(rope, NULL); i < count; i++) {
        key = wk_config_key_at(rope, NULL, i);
        if (key && strcmp(key, "rope_theta") != 0 && strcmp(key, "partial_rotary_factor") != 0)
            wk_config_refuse(rope, key, "no rope_type says what it is for");
    }
    return ROTARY_PLAIN;
}

/* The value in `rope`, or else the one beside it. */
static double read_theta(const wk_config *config, const wk_config *rope) {
    const wk_config *place = wk_config_has(rope, "rope_theta") ? rope : config;
    double theta = wk_config_float_or(place, "rope_theta", 10000);
    if (!(theta >= 1 && theta <= 1e30)) wk_config_refuse(place, "rope_theta", "it must be from 1 to 1e30");
    return theta;
}

static double usual_attention_factor(double factor) { return factor > 1 ? 1 + 0.1 * log(factor) : 1; }

static void read_yarn(rotary_settings *self, const wk_config *rope) {
    self->few_turns = read_positive(rope, "beta_slow", YARN_FEW_TURNS);
    self->many_turns = read_positive(rope, "beta_fast", YARN_MANY_TURNS);
    if (self->many_turns < self->few_turns) wk_config_refuse(rope, "beta_fast", "it must not be below beta_slow");
    if (self->theta == 1) wk_config_refuse(rope, "rope_theta", "YaRN needs more than 1");
    self->truncate = wk_config_bool_or(rope, "truncate", true);
    self->attention_factor = read_positive(rope, "attention_factor", usual_attention_factor(self->factor));
    if (wk_config_has(rope, "mscale_all_dim"))
        wk_config_refuse(rope, "mscale_all_dim", "it is not supported; give attention_factor in its place");
}

static void read_llama3(rotary_settings *self, const wk_config *rope) {
    self->few_turns = read_positive(rope, "low_freq_factor", NAN);
    self->many_turns = read_positive(rope, "high_freq_factor", NAN);
    if (self->many_turns < self->few_turns)
        wk_config_refuse(rope, "high_freq_factor", "it must not be below low_freq_factor");
}

rotary_settings rotary_read_settings(const wk_config *config, int64_t context) {
    const wk_config *newer = wk_config_sub(config, "rope_parameters"), *older = wk_config_sub(config, "rope_scaling");
    const wk_config *rope = wk_config_count(older, NULL) ? older : newer;
    rotary_settings self = {.kind = read_kind(rope), .factor = 1, .attention_factor = 1};
    self.theta = read_theta(config, rope);
    /* transformers would drop this theta without a word, which nobody who adds a scaling means. */
    if (wk_config_has(newer, "rope_theta") && !wk_config_has(rope, "rope_theta") &&
        read_theta(config, newer) != self.theta)
        wk_config_refuse(newer, "rope_theta", "rope_scaling replaces rope_parameters; merge the two");
    const wk_config *place = wk_config_has(rope, "partial_rotary_factor") ? rope : config;
    if (wk_config_float_or(place, "partial_rotary_factor", 1) != 1)
        wk_config_refuse(place, "partial_rotary_factor", "only 1 is supported");
    setting_fixed(config, "rope_interleaved", false);
    if (self.kind == ROTARY_PLAIN) return self;

    place = wk_config_has(config, ORIGINAL_CONTEXT) ? config : rope;
    self.original_context = setting_size(place, ORIGINAL_CONTEXT, context, LONGEST_CONTEXT);
    double stretch = (double)context / (double)self.original_context;
    self.factor = read_positive(rope, "factor", self.kind == ROTARY_YARN ? stretch : NAN);
    if (self.kind == ROTARY_LLAMA3) read_llama3(&self, rope);
    if (self.kind == ROTARY_YARN) read_yarn(&self, rope);
    return self;
}

bool rotary_is_usual_yarn(const rotary_settings *self) {
    return self->few_turns == YARN_FEW_TURNS && self->many_turns == YARN_MANY_TURNS && self->truncate &&
           fabs(self->attention_factor - usual_attention_factor(self->factor)) < 1e-6;
}

/* ---- Frequencies ---- */

/* The number of the pair that turns so often in the original context. */
static double pair_with_turns(const rotary_settings *self, int64_t width, double turns) {
    return (double)width / 2 * log((double)self->original_context / (turns * TURN)) / log(self->theta);
}

/* How far along the ramp a pair is; 0 or less where it is left alone, and 1 or more where it is slowed in full. */
static double slowing(const rotary_settings *self, int64_t width, int64_t pair) {
    if (self->kind == ROTARY_LLAMA3) {
        double turns = (double)self->original_context * pow(self->theta, -2.0 * (double)pair / (double)width) / TURN;
        return turns >= self->many_turns ? 0 : (self->many_turns - turns) / (self->many_turns - self->few_turns);
    }
    if (self->kind != ROTARY_YARN) return 1;
    double first = pair_with_turns(self, width, self->many_turns), last = pair_with_turns(self, width, self->few_turns);
    first = fmax(self->truncate ? floor(first) : first, 0);
    last = fmin(self->truncate ? ceil(last) : last, (double)width - 1);
    return ((double)pair - first) / (last == first ? 0.001 : last - first);
}

wk_tensor *rotary_divisors(const rotary_settings *self, int64_t width) {
    double *divisors = memory_zeroed((size_t)width / 2, sizeof *divisors);
    if (!divisors) return fail_out_of_memory();
    for (int64_t pair = 0; pair < width / 2; pair++) {
        double share = fmin(fmax(slowing(self, width, pair), 0), 1);
        divisors[pair] = 1 / (1 - share + share / self->factor);
    }
    wk_tensor *result = wk_from_data(divisors, WK_DIMS(width / 2), WK_F64, NULL);
    memory_free(divisors);
    return result;
}

wk_tensor *rotary_frequencies(const rotary_settings *self, int64_t width, const wk_weights *weights) {
    /* The steps are transformers' own: a late position multiplies any difference in rounding by thousands. */
    wk_dtype dtype = wk_promote_types(wk_weights_dtype(weights), WK_F32);
    wk_device *device = wk_weights_device(weights);
    wk_tensor *even = wk_arange(NULL, wk_int(width), wk_int(2), dtype, device);
    wk_tensor *plain = wk_reciprocal(wk_pow(wk_float(self->theta), wk_div(even, wk_int(width))));
    if (self->kind == ROTARY_PLAIN) return plain;
    return wk_div(plain, wk_to_device(wk_cast(rotary_divisors(self, width), dtype), device));
}
