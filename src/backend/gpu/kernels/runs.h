/* Loading RUN neighboring elements at once. A run starts at a multiple of RUN, counted from the start of its memory. */
#pragma once
#include "values.h"

#if SPECIALIZED && COMPUTE == WK_F32
FORMULA_FUNCTION void unpack_words(OWN value *run, uint4 words, int dtype) {
    uint32_t each[4] = {words.x, words.y, words.z, words.w};
    UNROLLED for (int i = 0; i < 4; i++) {
        if (dtype == WK_F32) {
            run[i] = f32_of_bits(each[i]);
        } else {
            run[2 * i] = widened(each[i] & 0xffffu, dtype);
            run[2 * i + 1] = widened(each[i] >> 16, dtype);
        }
    }
}

/* False for a dtype with no fast way. */
FORMULA_FUNCTION bool load_whole_run(OWN value *run, operand from, int64_t index) {
    if (from.dtype != WK_F32 && from.dtype != WK_F16 && from.dtype != WK_BF16) return false;
    GLOBAL uint4 *words = (GLOBAL uint4 *)(from.data + index * size_of(from.dtype));
    unpack_words(run, words[0], from.dtype);
    if (from.dtype == WK_F32) unpack_words(run + 4, words[1], WK_F32);
    return true;
}
#else
#define load_whole_run(run, from, index) false
#endif

/* With `whole` the elements form a run. Otherwise they lie `stride` apart, and those past the first `count` are 0. */
FORMULA_FUNCTION void load_run(OWN value *run, operand from, int64_t index, int64_t stride, int64_t count, bool whole) {
    if (whole && load_whole_run(run, from, index)) return;
    UNROLLED for (int i = 0; i < RUN; i++) run[i] = whole || i < count ? load(from, index + i * stride) : 0;
}
