/* One pass over a parameter, its gradient and its states; tensor/backend.h has the formulas. */
#include "backend/cpu/kernels/update.h"

/* Inlined with constant flags, so that each variant is a loop with no branch. */
static inline __attribute__((always_inline)) void sweep(const update_rule *rule, const update_run *run,
                                                        update_kind kind, bool has_m, bool has_w) {
    const float rate = (float)rule->rate, decay = (float)rule->decay, shrink = (float)rule->shrink,
                momentum = (float)rule->momentum, gain = (float)rule->gain, keep = (float)rule->keep,
                square_gain = (float)rule->square_gain, scale = (float)rule->scale, eps = (float)rule->eps,
                ahead = rule->nesterov;
    float *p = run->p, *m = run->m, *v = run->v, *w = run->w;
    const float *grad = run->grad;
    const int64_t count = run->count;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        /* Without decay an infinite parameter must not turn its gradient into NaN. */
        float g = grad[i] + (decay != 0 ? decay * p[i] : 0), d = g;
        if (kind == UPDATE_MOMENTUM && has_m) {
            m[i] = momentum * m[i] + gain * g;
            d = ahead != 0 ? g + momentum * m[i] : m[i];
        }
        if (kind != UPDATE_MOMENTUM) v[i] = keep * v[i] + square_gain * g * g;
        if (kind == UPDATE_ADAM) {
            m[i] += gain * (g - m[i]);
            if (has_w) w[i] = w[i] > v[i] ? w[i] : v[i];
            d = m[i] / (sqrtf(has_w ? w[i] : v[i]) * scale + eps);
        }
        if (kind == UPDATE_RMS) {
            if (has_w) w[i] += square_gain * (g - w[i]);
            d = g / (sqrtf(has_w ? v[i] - w[i] * w[i] : v[i]) + eps);
            if (has_m) d = m[i] = momentum * m[i] + d;
        }
        p[i] = p[i] * shrink - rate * d;
    }
}

static void apply(const update_rule *rule, const update_run *run) {
    if (rule->kind == UPDATE_MOMENTUM) {
        if (run->m) sweep(rule, run, UPDATE_MOMENTUM, true, false);
        else sweep(rule, run, UPDATE_MOMENTUM, false, false);
    } else if (rule->kind == UPDATE_ADAM) {
        if (run->w) sweep(rule, run, UPDATE_ADAM, true, true);
        else sweep(rule, run, UPDATE_ADAM, true, false);
    } else if (run->m) {
        if (run->w) sweep(rule, run, UPDATE_RMS, true, true);
        else sweep(rule, run, UPDATE_RMS, true, false);
    } else {
        if (run->w) sweep(rule, run, UPDATE_RMS, false, true);
        else sweep(rule, run, UPDATE_RMS, false, false);
    }
}

const update_kernel_table ISA_NAME(update_kernels) = {apply};
