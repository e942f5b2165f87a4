/* The inner loops of gather and scatter: by element size for moves, and by compute type for the rest. */
#include "backend/cpu/spread.h"
#include "backend/cpu/convert.h"
#include "backend/cpu/kernels/combine.h"
#include <string.h>

static inline int64_t place(spread s, int64_t j) { return (s.picks ? s.picks[j] * s.pick_stride : 0) + j * s.stride; }

static inline bool is_row(spread s) { return !s.picks && s.stride == 1; }
static inline bool picks_from_row(spread s) { return s.picks && s.pick_stride == 1 && s.stride == 0; }

/* Inlined for each size, so that memcpy is one move and the tests of `picks` leave the loops. */
static inline __attribute__((always_inline)) void move_sized(spread to, spread from, int64_t count, size_t size) {
    if (picks_from_row(from) && is_row(to)) {
#pragma GCC unroll 4
        for (int64_t j = 0; j < count; j++) memcpy(to.base + j * size, from.base + from.picks[j] * size, size);
    } else if (from.picks) {
        for (int64_t j = 0; j < count; j++)
            memcpy(to.base + j * to.stride * size, from.base + place(from, j) * size, size);
    } else if (to.picks) {
        for (int64_t j = 0; j < count; j++)
            memcpy(to.base + place(to, j) * size, from.base + j * from.stride * size, size);
    } else {
        for (int64_t j = 0; j < count; j++)
            memcpy(to.base + j * to.stride * size, from.base + j * from.stride * size, size);
    }
}

void move_spread(spread to, spread from, int64_t count, int size) {
    if (is_row(to) && is_row(from)) memcpy(to.base, from.base, (size_t)count * size);
    else if (size == 1) move_sized(to, from, count, 1);
    else if (size == 2) move_sized(to, from, count, 2);
    else if (size == 4) move_sized(to, from, count, 4);
    else move_sized(to, from, count, 8);
}

void convert_spread(spread to, wk_dtype to_dtype, spread from, wk_dtype from_dtype, int64_t count) {
    if (!to.picks) {
        cpu_convert(to.base, to_dtype, to.stride, from.base, from_dtype, from.stride, count);
        return;
    }
    uint64_t before[RUN_LENGTH], after[RUN_LENGTH];
    move_spread((spread){(char *)before, NULL, 0, 1}, from, count, dtype_size(from_dtype));
    cpu_convert(after, to_dtype, 1, before, from_dtype, 1, count);
    move_spread(to, (spread){(char *)after, NULL, 0, 1}, count, dtype_size(to_dtype));
}

/* `value` is an expression of the old element `a` and the new one `b`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define COMBINER(name, type, value)                                                                                    \
    static inline type name##_one(type a, type b) { return (value); }                                                  \
    static void name(spread to, spread from, int64_t count) {                                                          \
        type *out = (type *)to.base;                                                                                   \
        const type *in = (const type *)from.base;                                                                      \
        int64_t j = 0;                                                                                                 \
        if (picks_from_row(to) && is_row(from))                                                                        \
            for (; j < count; j++) out[to.picks[j]] = name##_one(out[to.picks[j]], in[j]);                             \
        for (; j < count; j++) out[place(to, j)] = name##_one(out[place(to, j)], in[j * from.stride]);                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

COMBINER(sum_f32, float, a + b)
COMBINER(sum_f64, double, a + b)
COMBINER(sum_wrapping, uint64_t, a + b)
COMBINER(product_f32, float, (a * b))
COMBINER(product_f64, double, (a * b))
COMBINER(product_wrapping, uint64_t, (a * b))
COMBINER(max_f32, float, b > a || b != b ? b : a)
COMBINER(max_f64, double, b > a || b != b ? b : a)
COMBINER(max_i64, int64_t, b > a ? b : a)
COMBINER(max_u64, uint64_t, b > a ? b : a)
COMBINER(min_f32, float, b < a || b != b ? b : a)
COMBINER(min_f64, double, b < a || b != b ? b : a)
COMBINER(min_i64, int64_t, b < a ? b : a)
COMBINER(min_u64, uint64_t, b < a ? b : a)

void combine_spread(combiner how, wk_dtype compute, spread to, spread from, int64_t count) {
    static void (*const table[][4])(spread, spread, int64_t) = {
        [COMBINE_SUM] = {sum_f32, sum_f64, sum_wrapping, sum_wrapping},
        [COMBINE_PRODUCT] = {product_f32, product_f64, product_wrapping, product_wrapping},
        [COMBINE_MAX] = {max_f32, max_f64, max_i64, max_u64},
        [COMBINE_MIN] = {min_f32, min_f64, min_i64, min_u64},
    };
    if (is_row(to) && is_row(from)) combine_kernels_for(compute)->fold_columns(how, to.base, from.base, 1, 0, count);
    else table[how][compute == WK_F32 ? 0 : compute == WK_F64 ? 1 : compute == WK_I64 ? 2 : 3](to, from, count);
}
