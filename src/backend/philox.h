/* Random numbers as pure functions of a counter, so that any thread or device can compute any element.
 *
 * The bits are Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011). The
 * key is the seed, and the counter is the block's number and then the stream. A block gives four f32 values, or two
 * values of 64 bits. The f32 functions use only +, *, / and sqrt, which round alike everywhere, and vectorize. */
#pragma once
#include <math.h>
#include <stdint.h>

typedef struct {
    uint32_t a, b, c, d;
} philox_block;

static inline philox_block philox(uint64_t seed, uint64_t stream, uint64_t number) {
    philox_block x = {(uint32_t)number, (uint32_t)(number >> 32), (uint32_t)stream, (uint32_t)(stream >> 32)};
    uint32_t low_key = (uint32_t)seed, high_key = (uint32_t)(seed >> 32);
    for (int i = 0; i < 10; i++) {
        uint64_t first = (uint64_t)0xD2511F53u * x.a, second = (uint64_t)0xCD9E8D57u * x.c;
        x.a = (uint32_t)(second >> 32) ^ x.b ^ low_key;
        x.b = (uint32_t)second;
        x.c = (uint32_t)(first >> 32) ^ x.d ^ high_key;
        x.d = (uint32_t)first;
        low_key += 0x9E3779B9u;
        high_key += 0xBB67AE85u;
    }
    return x;
}

static inline uint64_t join_words(uint32_t low, uint32_t high) { return (uint64_t)high << 32 | low; }

/* In [0, 1), from as many of the high bits as the type holds exactly. */
static inline float uniform_f32(uint32_t bits) { return (float)(int32_t)(bits >> 8) * 0x1p-24f; }

/* -2 log(u) for u in (0, 1]. With u = m 2^e and m within a factor sqrt(2) of 1, log(m) = 2 atanh((m - 1) / (m + 1)). */
static inline float squared_radius_f32(float u) {
    union {
        float real;
        uint32_t bits;
    } m = {u};
    const uint32_t root_half = 0x3F3504F3u, one = 0x3F800000u;
    uint32_t shifted = m.bits + (one - root_half);
    float minus_exponent = (float)(127 - (int32_t)(shifted >> 23));
    m.bits = (shifted & 0x7FFFFFu) + root_half;
    float s = (m.real - 1) / (m.real + 1), q = s * s;
    float series = 1 + q * (1.0f / 3 + q * (1.0f / 5 + q * (1.0f / 7 + q * (1.0f / 9))));
    return minus_exponent * 1.38629436f - 4 * s * series; /* 2 log(2) */
}

typedef struct {
    float first, second;
} pair_f32;

/* Two normal values, by Box and Muller's method; the tails reach 6.6 standard deviations. The angle is drawn within
 * pi / 4 of 0, where short Taylor series serve, and two more bits reflect it into one of the circle's quarters. */
static inline pair_f32 normal_pair_f32(uint32_t radius_bits, uint32_t angle_bits) {
    float radius = sqrtf(squared_radius_f32(((float)(int32_t)(radius_bits >> 1) + 0.5f) * 0x1p-31f));
    float x = (uniform_f32(angle_bits) - 0.5f + 0x1p-25f) * 1.57079633f, q = x * x;
    float sine = x * (1 + q * (-1.0f / 6 + q * (1.0f / 120 + q * (-1.0f / 5040 + q * (1.0f / 362880)))));
    float cosine = 1 + q * (-1.0f / 2 + q * (1.0f / 24 + q * (-1.0f / 720 + q * (1.0f / 40320))));
    float along = (angle_bits & 1 ? -radius : radius) * cosine, across = radius * sine;
    pair_f32 pair = {angle_bits & 2 ? across : along, angle_bits & 2 ? along : across};
    return pair;
}

#ifndef PHILOX_WITHOUT_F64
static inline double uniform_f64(uint64_t bits) { return (double)(int64_t)(bits >> 11) * 0x1p-53; }

typedef struct {
    double first, second;
} pair_f64;

static inline pair_f64 normal_pair_f64(uint64_t radius_bits, uint64_t angle_bits) {
    double radius = sqrt(-2 * log(1 - uniform_f64(radius_bits))), angle = 6.283185307179586 * uniform_f64(angle_bits);
    pair_f64 pair = {radius * cos(angle), radius * sin(angle)};
    return pair;
}
#endif
