/* Decoding and encoding blocks in GGUF's layout. */
#include "backend/cpu/block_kernels.h"
#include "backend/cpu/narrow.h"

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

enum { LENGTH = 32 };

/* The bits of the largest magnitude. A NaN's are above all others', so it reaches the scale and is not lost. */
FORMULA_FUNCTION uint32_t largest_magnitude(const float *x) {
    int32_t most = 0;
#pragma omp simd reduction(max : most)
    for (int i = 0; i < LENGTH; i++) {
        int32_t own = (int32_t)(bits_of_f32(x[i]) & ~F32_SIGN);
        most = own > most ? own : most;
    }
    return (uint32_t)most;
}

/* Stores the scale, and returns what turns a value into steps of it. */
FORMULA_FUNCTION float put_scale(uint8_t *to, float scale) {
    uint16_t half = f16_of_f32(scale);
    to[0] = (uint8_t)half;
    to[1] = (uint8_t)(half >> 8);
    return scale == 0 ? 0 : 1 / scale;
}

/* NaN gives `low`. */
FORMULA_FUNCTION float clamped(float x, float low, float high) {
    x = x > low ? x : low;
    return x < high ? x : high;
}

/* The largest magnitude is 127 steps, and halves round away from zero. */
static void encode_q8_0(uint8_t *restrict to, const float *restrict from, int64_t count) {
    for (; count > 0; count--, from += LENGTH, to += 2 + LENGTH) {
        float inverse = put_scale(to, f32_of_bits(largest_magnitude(from)) / 127);
#pragma omp simd
        for (int i = 0; i < LENGTH; i++) {
            float steps = clamped(from[i] * inverse, -127, 127);
            to[2 + i] = (uint8_t)(int32_t)(steps + copysignf(0x1.fffffep-2f, steps));
        }
    }
}

/* The first value of the largest magnitude is -8 steps, whatever its sign. */
static void encode_q4_0(uint8_t *restrict to, const float *restrict from, int64_t count) {
    for (; count > 0; count--, from += LENGTH, to += 2 + LENGTH / 2) {
        uint32_t most = largest_magnitude(from);
        int first = LENGTH;
#pragma omp simd reduction(min : first)
        for (int i = 0; i < LENGTH; i++) {
            int own = (bits_of_f32(from[i]) & ~F32_SIGN) == most ? i : LENGTH;
            first = own < first ? own : first;
        }
        float inverse = put_scale(to, from[first] / -8);
#pragma omp simd
        for (int i = 0; i < LENGTH / 2; i++) {
            int32_t low = (int32_t)clamped(from[i] * inverse + 8.5f, 0, 15);
            int32_t high = (int32_t)clamped(from[LENGTH / 2 + i] * inverse + 8.5f, 0, 15);
            to[2 + i] = (uint8_t)(low | high << 4);
        }
    }
}

#define DECODER_ENTRY(name, dtype, length, bytes) [dtype] = decode_##name,

const block_codec_kernels ISA_NAME(block_codecs) = {
    .decode = {BLOCK_FORMATS(DECODER_ENTRY)},
    .encode = {[WK_Q8_0] = encode_q8_0, [WK_Q4_0] = encode_q4_0},
};
