/* Random values for one instruction set. The loops vectorize across blocks. */
#include "backend/cpu/kernels/random.h"
#include "backend/philox.h"

static void fill_bits(void *out, uint64_t seed, uint64_t stream, int64_t first, int64_t count) {
    uint64_t *values = out;
    for (int64_t i = 0; i < count; i++) {
        philox_block x = philox(seed, stream, first + i);
        values[2 * i] = join_words(x.a, x.b);
        values[2 * i + 1] = join_words(x.c, x.d);
    }
}

static void fill_uniform_f32(void *out, uint64_t seed, uint64_t stream, int64_t first, int64_t count) {
    float *values = out;
    for (int64_t i = 0; i < count; i++) {
        philox_block x = philox(seed, stream, first + i);
        values[4 * i] = uniform_f32(x.a);
        values[4 * i + 1] = uniform_f32(x.b);
        values[4 * i + 2] = uniform_f32(x.c);
        values[4 * i + 3] = uniform_f32(x.d);
    }
}

static void fill_uniform_f64(void *out, uint64_t seed, uint64_t stream, int64_t first, int64_t count) {
    double *values = out;
    for (int64_t i = 0; i < count; i++) {
        philox_block x = philox(seed, stream, first + i);
        values[2 * i] = uniform_f64(join_words(x.a, x.b));
        values[2 * i + 1] = uniform_f64(join_words(x.c, x.d));
    }
}

static void fill_normal_f32(void *out, uint64_t seed, uint64_t stream, int64_t first, int64_t count) {
    float *values = out;
    for (int64_t i = 0; i < count; i++) {
        philox_block x = philox(seed, stream, first + i);
        pair_f32 low = normal_pair_f32(x.a, x.b), high = normal_pair_f32(x.c, x.d);
        values[4 * i] = low.first;
        values[4 * i + 1] = low.second;
        values[4 * i + 2] = high.first;
        values[4 * i + 3] = high.second;
    }
}

static void fill_normal_f64(void *out, uint64_t seed, uint64_t stream, int64_t first, int64_t count) {
    double *values = out;
    for (int64_t i = 0; i < count; i++) {
        philox_block x = philox(seed, stream, first + i);
        pair_f64 pair = normal_pair_f64(join_words(x.a, x.b), join_words(x.c, x.d));
        values[2 * i] = pair.first;
        values[2 * i + 1] = pair.second;
    }
}

const random_kernel_table ISA_NAME(random_kernels) = {fill_bits, fill_uniform_f32, fill_uniform_f64, fill_normal_f32,
                                                      fill_normal_f64};
