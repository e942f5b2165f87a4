/* The vectors that kernels are written over: the compiler's generic ones, as wide as the instruction set allows.
 *
 * Arithmetic, comparisons and casts are the compiler's. An instruction set's header adds what those cannot say:
 *
 *   vector_fill(x)                      x in every lane
 *   vector_fma(a, b, c), doubles_fma    a * b + c, fused where the processor can
 *   vector_max(a, b)                    b if either is NaN
 *   vector_sum(v), vector_highest(v)    over the lanes
 *   vector_sum_each(a, b, c, d)         four such sums at once
 *   vector_load_bf16, vector_load_f16   LANES elements, widened
 *   vector_load_bytes, _store_bytes     the first 1 to VECTOR_BYTES bytes (a store: whole floats); a load zeroes the
 * rest vector_transpose(rows)              of LANES vectors, in place
 *
 * No pointer needs more than its element's alignment. */
#pragma once
#include "base/integers.h"
#include <string.h>
#include <wick/types.h>

/* For a function whose constant arguments must be folded into its loops; a loop whose arrays must be registers; and a
 * loop that unrolling would only make larger. */
#define SPECIALIZED static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#define VECTOR_HEADER "vector_avx512.h"
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#define VECTOR_HEADER "vector_avx2.h"
#elif defined(WICK_NEON)
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#define VECTOR_HEADER "vector_neon.h"
#else
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#define VECTOR_HEADER "vector_portable.h"
#endif

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vector_bits __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vector_mask __attribute__((vector_size(VECTOR_BYTES))); /* what a comparison gives */
typedef float four_floats __attribute__((vector_size(16)));

#include VECTOR_HEADER

enum { LANES = VECTOR_BYTES / 4, CACHE_LINE = 64 };

static inline vector vector_load(const void *from) {
    vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

static inline void vector_store(void *to, vector v) { memcpy(to, &v, sizeof v); }

/* `yes` in the lanes where a comparison held, else `no`. */
static inline vector vector_choose(vector_mask mask, vector yes, vector no) {
    return (vector)((mask & (vector_mask)yes) | (~mask & (vector_mask)no));
}

/* The first `count` floats, or LANES if that is fewer; a load gives zeros for the rest. */
static inline vector vector_load_first(const float *from, int64_t count) {
    return count >= LANES ? vector_load(from) : vector_load_bytes(from, count * 4);
}

static inline void vector_store_first(float *to, vector v, int64_t count) {
    if (count >= LANES) vector_store(to, v);
    else vector_store_bytes(to, v, count * 4);
}

/* The first `count` lanes of `v`, and `rest` in the others. */
static inline vector vector_keep_first(vector v, int64_t count, float rest) {
    static const float positions[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vector_choose(vector_load(positions) < (float)count, v, vector_fill(rest));
}

/* These take f32, bf16 or f16. */
SPECIALIZED int64_t widened_size(wk_dtype dtype) { return dtype == WK_F32 ? 4 : 2; }

SPECIALIZED vector vector_widen(const void *from, wk_dtype dtype) {
    return dtype == WK_BF16 ? vector_load_bf16(from) : dtype == WK_F16 ? vector_load_f16(from) : vector_load(from);
}

SPECIALIZED vector vector_widen_first(const void *from, wk_dtype dtype, int64_t count) {
    if (count >= LANES) return vector_widen(from, dtype);
    vector part = vector_load_bytes(from, count * widened_size(dtype));
    return vector_widen(&part, dtype);
}
