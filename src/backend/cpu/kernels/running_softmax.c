/* The softmax inside blocked attention. Each lane is one query, so nothing is ever summed across a vector. */
#include "backend/cpu/attention.h"
#include "vector_exp.h"

static void hide(float *scores, int64_t keys, int64_t columns, const float *in_sight) {
    for (int64_t j = 0; j < columns; j += LANES) {
        vector limit = vector_load(in_sight + j);
        for (int64_t key = 0; key < keys; key++) {
            float *row = scores + key * columns + j;
            vector_store(row, vector_choose(limit > (float)key, vector_load(row), vector_fill(-INFINITY)));
        }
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

static void weigh(const running_softmax *state, float *scores, int64_t keys) {
    const running_softmax s = *state;
    for (int64_t j = 0; j < s.columns; j += LANES) {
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

typedef struct {
    vector weights, weighted_slopes;
} totals;

SPECIALIZED void add_keys(totals *sums, float *scores, const float *slopes, int64_t stride, int keys, vector shift) {
    sums->weights += exponentiate(scores, stride, keys, shift);
    vector dot = vector_fill(0);
    UNROLLED for (int i = 0; i < keys; i++) dot =
        vector_fma(vector_load(scores + i * stride), vector_load(slopes + i * stride), dot);
    sums->weighted_slopes += dot;
}

static void differentiate_lanes(float *scores, float *slopes, int64_t keys, int64_t stride) {
    enum { CHAIN_KEYS = 128 }; /* of one running sum */
    vector highest = highest_score(scores, stride, keys, vector_fill(-INFINITY));
    vector shift = vector_choose(highest == -INFINITY, vector_fill(0), highest), total = {0}, mean = {0};
    for (int64_t key = 0; key < keys;) {
        totals sums = {{0}};
        int64_t end = smaller(keys, key + CHAIN_KEYS);
        for (; key + EXP_VECTORS <= end; key += EXP_VECTORS)
            add_keys(&sums, scores + key * stride, slopes + key * stride, stride, EXP_VECTORS, shift);
        for (; key < end; key++) add_keys(&sums, scores + key * stride, slopes + key * stride, stride, 1, shift);
        total += sums.weights;
        mean += sums.weighted_slopes;
    }
    vector share = vector_choose(total == 0, vector_fill(0), 1 / total);
    mean *= share;
    for (int64_t at = 0; at < keys * stride; at += stride) {
        /* A weight too small to matter is dropped, since subnormal numbers would slow down the products. */
        vector weight = vector_load(scores + at);
        weight = vector_choose(weight < 0x1p-80F, vector_fill(0), weight) * share;
        vector_store(scores + at, weight);
        vector_store(slopes + at, weight * (vector_load(slopes + at) - mean));
    }
}

static void differentiate(float *scores, float *slopes, int64_t keys, int64_t columns) {
    for (int64_t j = 0; j < columns; j += LANES) differentiate_lanes(scores + j, slopes + j, keys, columns);
}

const attention_kernels ISA_NAME(attention_f32) = {hide, weigh, finish, differentiate};
