/* Random values, one block of 128 bits for each worker. */
#include "backend/philox.h"
#include "bits.h"

KERNEL(random_arguments) {
    const operand out = OPERAND(0);
    const int kind = CHOICE(RANDOM_KIND), count = out.dtype == WK_F32 ? 4 : 2;
    const int64_t first = ELEMENT_NUMBER * count;
    if (first >= args.count) return;
    philox_block x = philox(args.seed, args.stream, (uint64_t)ELEMENT_NUMBER);
    uint64_t bits[4] = {join_words(x.a, x.b), join_words(x.c, x.d), 0, 0};
    if (out.dtype == WK_F32) {
        pair_f32 low = {uniform_f32(x.a), uniform_f32(x.b)}, high = {uniform_f32(x.c), uniform_f32(x.d)};
        if (kind == RANDOM_NORMAL) low = normal_pair_f32(x.a, x.b), high = normal_pair_f32(x.c, x.d);
        bits[0] = bits_of_f32(low.first), bits[1] = bits_of_f32(low.second);
        bits[2] = bits_of_f32(high.first), bits[3] = bits_of_f32(high.second);
    }
#if HAS_F64
    if (out.dtype == WK_F64) {
        pair_f64 pair = {uniform_f64(bits[0]), uniform_f64(bits[1])};
        if (kind == RANDOM_NORMAL) pair = normal_pair_f64(bits[0], bits[1]);
        bits[0] = bits_of_f64(pair.first), bits[1] = bits_of_f64(pair.second);
    }
#endif
    UNROLLED for (int i = 0; i < count; i++) {
        if (first + i < args.count) store_bits(out, first + i, bits[i]);
    }
}
