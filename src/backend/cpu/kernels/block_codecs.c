/* Decoding and encoding blocks in GGUF's layout. */
#include "groups.h"

#include "backend/block_formats.h"

#define DECODER(name, dtype, length, bytes)                                                                            \
    static void decode_##name(float *restrict to, const uint8_t *restrict from, int64_t count) {                       \
        for (; count > 0; count--, from += (bytes))                                                                    \
            for (int run = 0; run < (length) / BLOCK_RUN; run++, to += BLOCK_RUN) {                                    \
                float scale = name##_scale(from, run), floor = name##_floor(from, run);                                \
                _Pragma("omp simd") for (int i = 0; i < BLOCK_RUN; i++) to[i] =                                        \
                    scale * (float)name##_code(from, run, i) - floor;                                                  \
            }                                                                                                          \
    }
BLOCK_FORMATS(DECODER)

/* What turns a value into steps of the scale. */
static inline vector inverse_of(vector scale) { return vector_choose(scale == 0, vector_fill(0), 1 / scale); }

static inline void put_scale(uint8_t *to, float scale) {
    uint16_t half = f16_of_f32(scale);
    to[0] = (uint8_t)half;
    to[1] = (uint8_t)(half >> 8);
}

/* NaN gives `low`. It is not lost, since it is also the scale. */
static inline vector clamped(vector x, float low, float high) {
    return -vector_max(-vector_max(x, vector_fill(low)), vector_fill(-high));
}

static inline vector_bits truncated(vector x) { return (vector_bits) __builtin_convertvector(x, vector_mask); }

/* The largest magnitude is 127 steps, and halves round away from zero. */
static void encode_q8_0(uint8_t *restrict to, const float *restrict from, int64_t count) {
    for (; count > 0; count -= LANES) {
        vector scale = largest_magnitudes(from, smaller(count, LANES)) / 127, inverse = inverse_of(scale);
        ROLLED for (int64_t g = 0; g < smaller(count, LANES); g++, from += GROUP_LENGTH, to += 2 + GROUP_LENGTH) {
            put_scale(to, scale[g]);
            UNROLLED for (int i = 0; i < GROUP_LENGTH; i += LANES) {
                vector steps = clamped(vector_load(from + i) * inverse[g], -127, 127);
                vector nearly_half = (vector)(((vector_bits)steps & F32_SIGN) | bits_of_f32(0x1.fffffep-2F));
                store_low_bytes(to + 2 + i, truncated(steps + nearly_half));
            }
        }
    }
}

/* Each group's first value of the largest magnitude. */
static vector extremes(const float *from, int64_t count) {
    vector_mask above = largest_bits(from, count, ~0U, 0), below = largest_bits(from, count, ~0U, F32_SIGN);
    vector found = vector_choose(above > below, (vector)above, -(vector)below);
    for (int64_t g = 0; g < count; g++) {
        if (above[g] != below[g]) continue;
        const float *first = from + g * GROUP_LENGTH;
        while ((bits_of_f32(*first) & ~F32_SIGN) != (uint32_t)above[g]) first++;
        found[g] = *first;
    }
    return found;
}

/* That value is -8 steps, whatever its sign. */
static void encode_q4_0(uint8_t *restrict to, const float *restrict from, int64_t count) {
    enum { HALF = GROUP_LENGTH / 2 };
    for (; count > 0; count -= LANES) {
        vector scale = extremes(from, smaller(count, LANES)) / -8, inverse = inverse_of(scale);
        ROLLED for (int64_t g = 0; g < smaller(count, LANES); g++, from += GROUP_LENGTH, to += 2 + HALF) {
            put_scale(to, scale[g]);
            UNROLLED for (int i = 0; i < HALF; i += LANES) {
                vector_bits low = truncated(clamped(vector_load(from + i) * inverse[g] + 8.5F, 0, 15));
                vector_bits high = truncated(clamped(vector_load(from + HALF + i) * inverse[g] + 8.5F, 0, 15));
                store_low_bytes(to + 2 + i, low | high << 4);
            }
        }
    }
}

#define DECODER_ENTRY(name, dtype, length, bytes) [dtype] = decode_##name,

const block_codec_kernels ISA_NAME(block_codecs) = {
    .decode = {BLOCK_FORMATS(DECODER_ENTRY)},
    .encode = {[WK_Q8_0] = encode_q8_0, [WK_Q4_0] = encode_q4_0},
};
