/* A GGUF file's rotary embedding, as the rope_theta and rope_scaling of config.json. */
#include "base/integers.h"
#include "base/memory.h"
#include "io/gguf_folder.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define TURN 6.283185307179586

/* ---- Llama 3 ----
 *
 * The file has no keys for its scaling, only the divisor of each frequency. What is left of a frequency is a straight
 * line in that frequency, clipped to lie between 1 / factor and 1, so the settings can be read off the divisors. */

typedef struct {
    const char *divisors; /* f32 */
    int64_t count;
    double theta;
} scaled_pairs;

static double frequency_of(const scaled_pairs *self, int64_t pair) {
    return pow(self->theta, -(double)pair / (double)self->count);
}

static double share_left(const scaled_pairs *self, int64_t pair) {
    float divisor;
    memcpy(&divisor, self->divisors + (size_t)pair * sizeof divisor, sizeof divisor);
    return 1 / (double)divisor;
}

typedef struct {
    double factor, low, high; /* the last two are the frequencies at which the line is clipped */
} ramp;

/* The steepest step between neighbours lies on the line, or, if the ramp holds few pairs, on one that serves as well.
 */
static ramp fit_ramp(const scaled_pairs *pairs) {
    double least = share_left(pairs, pairs->count - 1), steepest = 0;
    ramp fit = {1 / least, 2, 3}; /* with no step at all, the ramp lies above the highest frequency, which is 1 */
    for (int64_t i = 1; i < pairs->count; i++) {
        double frequency = frequency_of(pairs, i), share = share_left(pairs, i);
        double slope = (share_left(pairs, i - 1) - share) / (frequency_of(pairs, i - 1) - frequency);
        if (!(slope > steepest)) continue;
        steepest = slope;
        fit.low = frequency - (share - least) / slope;
        fit.high = frequency + (1 - share) / slope;
    }
    return fit;
}

static bool ramp_fits(ramp fit, const scaled_pairs *pairs) {
    for (int64_t i = 0; i < pairs->count; i++) {
        double along = fmin(fmax((frequency_of(pairs, i) - fit.low) / (fit.high - fit.low), 0), 1);
        if (!(fabs((along + (1 - along) / fit.factor) / share_left(pairs, i) - 1) < 1e-4)) return false;
    }
    return fit.factor >= 1 && fit.factor <= 1e9 && fit.low > 0 && fit.high > fit.low && fit.high < 1e3;
}

/* Takes off the rounding of the f32 divisors, so that the settings of a published model come back as they were. */
static double tidy(double value) { return fabs(round(value) / value - 1) < 1e-5 ? round(value) : value; }

static void put_divisors(const gguf_translation *self, const file_tensor *stored, int64_t width, double theta,
                         int64_t context) {
    scaled_pairs pairs = {(const char *)self->file->gguf->mapping->data + stored->offset, width / 2, theta};
    if (stored->dtype != WK_F32 || stored->rank != 1 || stored->shape[0] != pairs.count || !pairs.count) {
        translation_refuse(self, "general.architecture", "its tensor %s must be %" PRId64 " values in f32",
                           stored->name, pairs.count);
        return;
    }
    ramp fit = fit_ramp(&pairs);
    if (!ramp_fits(fit, &pairs)) {
        translation_refuse(self, "general.architecture", "its tensor %s is not a scaling of Llama 3's kind",
                           stored->name);
        return;
    }
    /* Only its ratios to the two other settings matter. 8192 is that of all published models. */
    int64_t original = context > 8192 ? 8192 : larger(context / 4, 1);
    buffer_format(self->out,
                  ",\"rope_scaling\":{\"rope_type\":\"llama3\",\"factor\":%.14e,\"low_freq_factor\":%.14e,"
                  "\"high_freq_factor\":%.14e,\"original_max_position_embeddings\":%" PRId64 "}",
                  tidy(fit.factor), tidy(fit.low * (double)original / TURN), tidy(fit.high * (double)original / TURN),
                  original);
}

/* ---- The keys ---- */

static const file_tensor *find_divisors(const tensor_file *file) {
    for (const file_tensor *each = file->tensors; each < file->tensors + file->count; each++)
        if (strcmp(each->name, LLAMA_DIVISORS) == 0) return each;
    return NULL;
}

/* 0 is how writers say that there is none. */
static double factor_of_key(const gguf_translation *self, const char *key, double usual) {
    double factor = wk_config_float_or(self->settings, key, 0);
    if (factor != 0 && !(factor >= 1 && factor <= 1e9)) translation_refuse(self, key, "it must be from 1 to 1e9");
    return factor != 0 ? factor : usual;
}

static void require_usual(const gguf_translation *self, const char *key, double usual) {
    double value = wk_config_float_or(self->settings, key, 0);
    if (value != 0 && value != usual) translation_refuse(self, key, "only %g is supported", usual);
}

void translate_rotation(const gguf_translation *self, int64_t width, int64_t context) {
    enum { NONE, LINEAR, YARN };
    static const char *const types[] = {[NONE] = "none", [LINEAR] = "linear", [YARN] = "yarn"};
    double theta = wk_config_float_or(self->settings, FAMILY_KEY("rope.freq_base"), 10000);
    if (!(theta >= 1 && theta <= 1e30))
        translation_refuse(self, FAMILY_KEY("rope.freq_base"), "it must be from 1 to 1e30");
    buffer_format(self->out, ",\"rope_theta\":%.14e", theta);

    require_usual(self, FAMILY_KEY("rope.scaling.attn_factor"), 1);
    size_t type = wk_config_choice(self->settings, FAMILY_KEY("rope.scaling.type"), types, COUNT_OF(types), "linear");
    double factor =
        factor_of_key(self, FAMILY_KEY("rope.scaling.factor"), factor_of_key(self, FAMILY_KEY("rope.scale_linear"), 1));
    const file_tensor *divisors = find_divisors(self->file);
    if (type == NONE || factor == 1) {
        if (divisors) put_divisors(self, divisors, width, theta, context);
        return;
    }
    if (divisors)
        translation_refuse(self, FAMILY_KEY("rope.scaling.factor"), "the tensor %s scales too", divisors->name);
    buffer_format(self->out, ",\"rope_scaling\":{\"rope_type\":\"%s\",\"factor\":%.14e", types[type], factor);
    if (type == YARN) {
        require_usual(self, FAMILY_KEY("rope.scaling.yarn_beta_slow"), 1);
        require_usual(self, FAMILY_KEY("rope.scaling.yarn_beta_fast"), 32);
        require_usual(self, FAMILY_KEY("rope.scaling.yarn_attn_factor"), 1);
        translate_size(self, "original_max_position_embeddings", FAMILY_KEY("rope.scaling.original_context_length"),
                       context, INT32_MAX);
    }
    buffer_append_byte(self->out, '}');
}
