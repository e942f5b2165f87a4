/* vector.h for NEON on 64-bit ARM. */
#pragma once
#include <arm_neon.h>

static inline vector vector_fill(float x) { return (vector)vdupq_n_f32(x); }

static inline vector vector_fma(vector a, vector b, vector c) {
    return (vector)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

static inline doubles doubles_fma(doubles a, doubles b, doubles c) {
    return (doubles)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}

/* Neither of NEON's own will do: where `a` is NaN, FMAX gives NaN, and where `b` is, FMAXNM gives `a`. */
static inline vector vector_max(vector a, vector b) {
    return (vector)vbslq_f32((uint32x4_t)(a > b), (float32x4_t)a, (float32x4_t)b);
}

static inline float vector_sum(vector v) { return vaddvq_f32((float32x4_t)v); }
static inline float vector_highest(vector v) { return vmaxvq_f32((float32x4_t)v); }

static inline four_floats vector_sum_each(vector a, vector b, vector c, vector d) {
    float32x4_t ab = vpaddq_f32((float32x4_t)a, (float32x4_t)b), cd = vpaddq_f32((float32x4_t)c, (float32x4_t)d);
    return (four_floats)vpaddq_f32(ab, cd);
}

static inline vector vector_load_bf16(const void *from) {
    return (vector)vshll_n_u16(vreinterpret_u16_u8(vld1_u8(from)), 16);
}

static inline vector vector_load_f16(const void *from) {
    return (vector)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)));
}

/* NEON has no masked load or store. Out of line, since they are rare and a copy of any length is long. */
__attribute__((noinline, unused)) static vector vector_load_bytes(const void *from, int64_t bytes) {
    vector v = {0};
    memcpy(&v, from, (size_t)bytes);
    return v;
}

__attribute__((noinline, unused)) static void vector_store_bytes(void *to, vector v, int64_t bytes) {
    memcpy(to, &v, (size_t)bytes);
}

/* Interleaving rows two apart, twice over, transposes four of them. */
SPECIALIZED void vector_transpose(vector rows[4]) {
    float32x4x2_t even = vzipq_f32((float32x4_t)rows[0], (float32x4_t)rows[2]);
    float32x4x2_t odd = vzipq_f32((float32x4_t)rows[1], (float32x4_t)rows[3]);
    UNROLLED for (int i = 0; i < 2; i++) {
        rows[2 * i] = (vector)vzip1q_f32(even.val[i], odd.val[i]);
        rows[2 * i + 1] = (vector)vzip2q_f32(even.val[i], odd.val[i]);
    }
}
