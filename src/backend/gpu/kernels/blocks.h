/* Weights, which may have a block dtype. Their index counts elements all the same. */
#pragma once
#include "runs.h"

#if COMPUTE == WK_F32
#define BLOCK_SPACE GLOBAL
#define f32_of_f16 widen_f16
#include "backend/block_formats.h"

FORMULA_FUNCTION bool is_block(int dtype) { return dtype >= WK_Q8_0; }

#define DECODE_CASE(name, dtype, length, bytes)                                                                        \
    case dtype: {                                                                                                      \
        BLOCK_BYTES block = from.data + (uint64_t)index / (length) * (bytes);                                          \
        const int at = (int)(index & ((length)-1)), part = at / BLOCK_RUN;                                             \
        const float scale = name##_scale(block, part), lowered = name##_floor(block, part);                            \
        UNROLLED for (int i = 0; i < count; i++) {                                                                     \
            out[i] = scale * (float)name##_code(block, part, at % BLOCK_RUN + i) - lowered;                            \
        }                                                                                                              \
        break;                                                                                                         \
    }

/* One element, or a run. */
STEERED_FUNCTION void decode(OWN value *out, operand from, int64_t index, int count) {
    switch (from.dtype) { BLOCK_FORMATS(DECODE_CASE) }
}

FORMULA_FUNCTION value load_weight(operand from, int64_t index) {
    if (!is_block(from.dtype)) return load(from, index);
    value x = 0;
    decode(&x, from, index, 1);
    return x;
}

FORMULA_FUNCTION void load_weight_run(OWN value *run, operand from, int64_t index, int64_t stride, int64_t count,
                                      bool whole) {
    if (is_block(from.dtype)) decode(run, from, index, RUN); /* blocks always lie in runs */
    else load_run(run, from, index, stride, count, whole);
}
#else
#define load_weight load
#define load_weight_run load_run
#endif
