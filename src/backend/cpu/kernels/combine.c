/* The combining kernels of one instruction set, for each compute type. */
#include "backend/cpu/kernels/combine.h"
#include "backend/cpu/kernels/vector.h"
#include <math.h>

/* Ones in the last `count` bytes of a vector. */
static inline vector_bits last_bytes(int64_t count) {
    typedef int8_t bytes __attribute__((vector_size(VECTOR_BYTES)));
    static const uint32_t words[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    bytes positions = (bytes)((vector_bits)vector_load(words) * 0x04040404 + 0x03020100);
    return (vector_bits)(positions >= (int8_t)(VECTOR_BYTES - count));
}

#define TYPED(name) name##_f32
#define ELEMENT float
#define ARITHMETIC float
#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#define IS_NAN(x) ((x) != (x))
#include "backend/cpu/kernels/combine_typed.h"

#define TYPED(name) name##_f64
#define ELEMENT double
#define ARITHMETIC double
#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#define IS_NAN(x) ((x) != (x))
#include "backend/cpu/kernels/combine_typed.h"

#define TYPED(name) name##_i64
#define ELEMENT int64_t
#define ARITHMETIC uint64_t
#define LOWEST INT64_MIN
#define HIGHEST INT64_MAX
#define IS_NAN(x) 0
#include "backend/cpu/kernels/combine_typed.h"

#define TYPED(name) name##_u64
#define ELEMENT uint64_t
#define ARITHMETIC uint64_t
#define LOWEST 0
#define HIGHEST UINT64_MAX
#define IS_NAN(x) 0
#include "backend/cpu/kernels/combine_typed.h"

#define TYPED(name) name##_i32
#define ELEMENT int32_t
#define ARITHMETIC uint32_t
#define LOWEST INT32_MIN
#define HIGHEST INT32_MAX
#define IS_NAN(x) 0
#include "backend/cpu/kernels/combine_typed.h"

#define TYPED(name) name##_u8
#define ELEMENT uint8_t
#define ARITHMETIC uint8_t
#define LOWEST 0
#define HIGHEST UINT8_MAX
#define IS_NAN(x) 0
#include "backend/cpu/kernels/combine_typed.h"

const combine_kernel_table ISA_NAME(combine_table) = {&kernels_f32, &kernels_f64, &kernels_i64,
                                                      &kernels_u64, &kernels_i32, &kernels_u8};
