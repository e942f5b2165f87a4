/* Choosing the next token from a model's logits, with the settings that transformers defines. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double temperature, top_p, repetition_penalty;
    int64_t top_k;
} sampling;

/* Always the likeliest token. */
#define GREEDY ((sampling){.temperature = 0, .top_p = 1, .repetition_penalty = 1, .top_k = 0})

/* NULL, or a failure of `op` that names the setting which is out of range. */
void *sampling_check(sampling settings, const char *op);

typedef struct {
    sampling settings;
    int64_t count;
    float *logits;       /* filled by the caller before each choice */
    float *weights;      /* after a choice at a temperature above 0: each token's probability, times one constant */
    bool *seen;          /* set by the caller for the tokens that the repetition penalty applies to */
    int32_t *candidates; /* scratch space */
} sampler;

/* False if out of memory; sampler_free is due either way. */
bool sampler_init(sampler *self, sampling settings, int64_t vocabulary);
void sampler_free(sampler *self);

/* The token that `uniform`, in [0, 1), picks, in time linear in the vocabulary. -1 if the logits hold NaN or +infinity,
 * or nothing finite. */
int64_t sampler_choose(sampler *self, double uniform);
