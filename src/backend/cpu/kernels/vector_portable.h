/* vector.h for any processor, in the compiler's generic vectors alone. */
#pragma once

static inline vector vector_fill(float x) { return (vector){x, x, x, x}; }
static inline vector vector_fma(vector a, vector b, vector c) { return a * b + c; }
static inline doubles doubles_fma(doubles a, doubles b, doubles c) { return a * b + c; }

static inline vector vector_max(vector a, vector b) {
    vector_mask above = a > b;
    return (vector)((above & (vector_mask)a) | (~above & (vector_mask)b));
}

static inline float vector_sum(vector v) { return (v[0] + v[2]) + (v[1] + v[3]); }

static inline float vector_highest(vector v) {
    v = vector_max(v, (vector){v[2], v[3], v[0], v[1]});
    return v[0] > v[1] ? v[0] : v[1];
}

SPECIALIZED void vector_transpose(vector rows[4]) {
    vector a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    UNROLLED for (int i = 0; i < 4; i++) rows[i] = (vector){a[i], b[i], c[i], d[i]};
}

static inline four_floats vector_sum_each(vector a, vector b, vector c, vector d) {
    vector rows[4] = {a, b, c, d};
    vector_transpose(rows);
    return (rows[0] + rows[2]) + (rows[1] + rows[3]);
}

static inline vector_bits load_halves(const void *from) {
    typedef uint16_t halves __attribute__((vector_size(8)));
    halves loaded;
    memcpy(&loaded, from, sizeof loaded);
    return __builtin_convertvector(loaded, vector_bits);
}

static inline vector vector_load_bf16(const void *from) { return (vector)(load_halves(from) << 16); }

/* Moves the exponent's bias from 15 to 127, or to all ones. A subnormal is its fraction times 2^-24. */
static inline vector vector_load_f16(const void *from) {
    vector_bits half = load_halves(from), magnitude = half & 0x7fff;
    vector_bits special = (vector_bits)((vector_mask)magnitude >= 0x7c00);
    vector_bits tiny = (vector_bits)((vector_mask)magnitude < 0x400);
    vector_bits normal = ((magnitude << 13) + (112U << 23)) | (special & 0x7f800000);
    vector_bits subnormal = (vector_bits)(__builtin_convertvector((vector_mask)magnitude, vector) * 0x1p-24F);
    return (vector)((tiny & subnormal) | (~tiny & normal) | (half & 0x8000) << 16);
}

/* Out of line, since they are rare and a copy of any length is long. */
__attribute__((noinline, unused)) static vector vector_load_bytes(const void *from, int64_t bytes) {
    vector v = {0};
    memcpy(&v, from, (size_t)bytes);
    return v;
}

__attribute__((noinline, unused)) static void vector_store_bytes(void *to, vector v, int64_t bytes) {
    memcpy(to, &v, (size_t)bytes);
}
