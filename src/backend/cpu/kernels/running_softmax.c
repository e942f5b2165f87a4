/* The softmax inside blocked attention. Each lane is one query, so nothing is ever summed across a vector. */
#include "backend/cpu/attention.h"
#include "vector_exp.h"

static void hide_keys(float *scores, int64_t stride, int64_t keys, vector in_sight) {
    for (int64_t key = 0; key < keys; key++) {
        float *row = scores + key * stride;
        vector_store(row, vector_choose(in_sight > (float)key, vector_load(row), vector_fill(-INFINITY)));
    }
}

/* NaN is passed over here, and shows in the total. */
static vector highest_score(const float *scores, int64_t stride, int64_t keys, vector highest) {
    vector other = highest;
    for (int64_t key = 0; key < keys; key += 2) {
        highest = vector_max(vector_load(scores + key * stride), highest);
        other = vector_max(vector_load(scores + smaller(key + 1, keys - 1) * stride), other);
    }
    return vector_max(highest, other);
}

/* Turns `keys` rows of scores into e^(score - shift), and returns their sum. */
SPECIALIZED vector exponentiate(float *scores, int64_t stride, int keys, vector shift) {
    vector weights[EXP_VECTORS];
    UNROLLED for (int i = 0; i < keys; i++) weights[i] = vector_load(scores + i * stride) - shift;
    vectors_exp(weights, keys, EXP_SUBNORMAL_BELOW);
    UNROLLED for (int i = 0; i < keys; i++) vector_store(scores + i * stride, weights[i]);
    UNROLLED for (int i = 1; i < keys; i++) weights[0] += weights[i];
    return weights[0];
}

static void weigh(const running_softmax *state, float *scores, int64_t keys, const float *in_sight) {
    const running_softmax s = *state;
    for (int64_t j = 0; j < s.columns; j += LANES) {
        if (in_sight) hide_keys(scores + j, s.columns, keys, vector_load(in_sight + j));
        vector before = vector_load(s.highest + j), highest = highest_score(scores + j, s.columns, keys, before);
        vector shift = vector_choose(highest == -INFINITY, vector_fill(0), highest), total = vector_fill(0);
        int64_t key = 0;
        for (; key + EXP_VECTORS <= keys; key += EXP_VECTORS)
            total += exponentiate(scores + key * s.columns + j, s.columns, EXP_VECTORS, shift);
        for (; key < keys; key++) total += exponentiate(scores + key * s.columns + j, s.columns, 1, shift);
        vector fade = vector_exp(before - shift, EXP_SUBNORMAL_BELOW);
        vector_store(s.highest + j, highest);
        vector_store(s.total + j, vector_fma(vector_load(s.total + j), fade, total));
        for (int64_t i = 0; i < s.value_width; i++)
            vector_store(s.sums + i * s.columns + j, vector_load(s.sums + i * s.columns + j) * fade);
    }
}

static void finish(const running_softmax *state) {
    const running_softmax s = *state;
    for (int64_t j = 0; j < s.columns; j += LANES) {
        vector total = vector_load(s.total + j), share = 1 / total;
        for (int64_t i = 0; i < s.value_width; i++) {
            float *sums = s.sums + i * s.columns + j;
            vector_store(sums, vector_choose(total == 0, vector_fill(0), vector_load(sums) * share));
        }
    }
}

const attention_kernels ISA_NAME(attention_f32) = {weigh, finish};
