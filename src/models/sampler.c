/* The repetition penalty, temperature, top-k and top-p. Both cuts are found by radix selection, with no sort. */
#include "models/sampler.h"
#include "base/failure.h"
#include "base/memory.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

void *sampling_check(sampling settings, const char *op) {
    if (!(settings.temperature >= 0 && isfinite(settings.temperature)))
        return fail(WK_ERROR_ARGUMENT, op, "temperature must be finite and at least 0, not %g", settings.temperature);
    if (settings.top_k < 0)
        return fail(WK_ERROR_ARGUMENT, op, "top_k must be at least 0, not %" PRId64, settings.top_k);
    if (!(settings.top_p >= 0 && settings.top_p <= 1))
        return fail(WK_ERROR_ARGUMENT, op, "top_p must be from 0 to 1, not %g", settings.top_p);
    if (!(settings.repetition_penalty > 0 && isfinite(settings.repetition_penalty)))
        return fail(WK_ERROR_ARGUMENT, op, "repetition_penalty must be finite and above 0, not %g",
                    settings.repetition_penalty);
    return NULL;
}

bool sampler_init(sampler *self, sampling settings, int64_t vocabulary) {
    size_t count = (size_t)vocabulary;
    *self = (sampler){settings,
                      vocabulary,
                      memory_zeroed(count, sizeof(float)),
                      memory_zeroed(count, sizeof(float)),
                      memory_zeroed(count, sizeof(bool)),
                      memory_zeroed(count, sizeof(int32_t))};
    return self->logits && self->weights && self->seen && self->candidates;
}

void sampler_free(sampler *self) {
    memory_free(self->logits);
    memory_free(self->weights);
    memory_free(self->seen);
    memory_free(self->candidates);
}

static void penalize(sampler *self) {
    double penalty = self->settings.repetition_penalty;
    for (int64_t i = 0; i < self->count; i++) {
        float logit = self->logits[i];
        if (!self->seen[i] || !isfinite(logit)) continue;
        self->logits[i] = (float)fmax(-FLT_MAX, fmin(FLT_MAX, logit < 0 ? logit * penalty : logit / penalty));
    }
}

/* The first of the largest logits, or -1 if they give no distribution. */
static int64_t likeliest(const sampler *self) {
    int64_t best = -1;
    float largest = -INFINITY;
    for (int64_t i = 0; i < self->count; i++) {
        if (self->logits[i] <= largest) continue;
        if (!isfinite(self->logits[i])) return -1;
        largest = self->logits[i];
        best = i;
    }
    return best;
}

/* An integer that is ordered as the float is. */
static uint32_t rank_of(float logit) {
    uint32_t bits;
    logit += 0.0F; /* -0 becomes +0 */
    memcpy(&bits, &logit, sizeof bits);
    return bits >> 31 ? ~bits : bits | 0x80000000U;
}

/* The highest rank whose tokens, with all those above, weigh at least `*needed`; that is left as the share which falls
 * to the tokens of this rank. Each round settles one byte of it, and keeps only the tokens that agree. The loops
 * that keep tokens have no branch, which would be mispredicted half the time. */
static uint32_t find_cut(const sampler *self, double *needed) {
    int32_t *candidates = self->candidates, count = 0;
    for (int32_t id = 0; id < self->count; id++) {
        candidates[count] = id;
        count += self->weights[id] > 0;
    }
    uint32_t cut = 0;
    for (int shift = 24; shift >= 0; shift -= 8) {
        double mass[256] = {0};
        for (int32_t i = 0; i < count; i++)
            mass[rank_of(self->logits[candidates[i]]) >> shift & 255] += self->weights[candidates[i]];
        /* Rounding may leave the sum just short, so the search stops at the lowest byte that has any weight. */
        uint32_t lowest = 0, byte = 255;
        while (lowest < 255 && mass[lowest] == 0) lowest++;
        for (; byte > lowest && (mass[byte] == 0 || mass[byte] < *needed); byte--) *needed -= mass[byte];
        cut |= byte << shift;
        int32_t kept = 0;
        for (int32_t i = 0; i < count; i++) {
            int32_t id = candidates[kept] = candidates[i];
            kept += (rank_of(self->logits[id]) >> shift & 255) == byte;
        }
        count = kept;
    }
    return cut;
}

static uint32_t top_k_cut(sampler *self) {
    if (self->settings.top_k == 0 || self->settings.top_k >= self->count) return 0;
    for (int64_t i = 0; i < self->count; i++) self->weights[i] = 1;
    double needed = (double)self->settings.top_k;
    return find_cut(self, &needed);
}

/* Sets the weights of the top k tokens, and returns their sum. */
static double weigh(sampler *self, double largest) {
    uint32_t cut = top_k_cut(self);
    double total = 0;
    for (int64_t i = 0; i < self->count; i++) {
        float logit = self->logits[i];
        self->weights[i] = rank_of(logit) < cut ? 0 : expf((float)((logit - largest) / self->settings.temperature));
        total += self->weights[i];
    }
    return total;
}

/* Zeroes the weights outside the top p, and returns the sum of the others. Of tied tokens the first ones stay. */
static double keep_top_p(sampler *self, double total) {
    double needed = self->settings.top_p * total, kept = 0, tied = 0;
    uint32_t cut = find_cut(self, &needed);
    for (int64_t i = 0; i < self->count; i++) {
        uint32_t rank = rank_of(self->logits[i]);
        if (rank < cut || (rank == cut && tied > 0 && tied >= needed)) self->weights[i] = 0;
        if (rank == cut) tied += self->weights[i];
        kept += self->weights[i];
    }
    return kept;
}

int64_t sampler_choose(sampler *self, double uniform) {
    if (self->settings.repetition_penalty != 1) penalize(self);
    int64_t best = likeliest(self);
    if (best < 0 || self->settings.temperature == 0) return best;
    double total = weigh(self, self->logits[best]);
    if (self->settings.top_p < 1) total = keep_top_p(self, total);
    double target = uniform * total, sum = 0;
    for (int64_t i = 0; i < self->count; i++) {
        sum += self->weights[i];
        if (sum > target) return i;
    }
    return best;
}
