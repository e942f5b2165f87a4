/* What every kernel starts from: its compute type, its operands and its loops.
 *
 * The host first defines COMPUTE, HAS_F64, SPECIALIZED, DTYPES, CHOSEN and the constants of its enums. An API's prelude
 * then defines:
 *
 *     the integer types of stdint.h, INFINITY and NAN
 *     GLOBAL, LOCAL, OWN, GIVEN     where a pointer leads: the device's memory, the group's, the worker's, `args`
 *     SHARED                        declares a variable of the group
 *     FORMULA_FUNCTION, CALLED_FUNCTION    a function that is always inlined, or never
 *     KERNEL(type)                  the head of the entry point, with memory0 to memory4, fault, head and args
 *     WORKER, GROUP_NUMBER          the worker's place, for the entry point alone
 *     wait_for_group(), claim(word)
 *     multiply_add, widen_f16, and the casts between floats and their bits */
#pragma once
#include "arguments.h"

#if COMPUTE == WK_F32
#define REAL_BITS 32
typedef float real;
typedef real value;
#define value_of_bits(bits) f32_of_bits((uint32_t)(bits))
#elif COMPUTE == WK_F64
#define REAL_BITS 64
typedef double real;
typedef real value;
#define value_of_bits(bits) f64_of_bits(bits)
#elif COMPUTE == WK_I64
#define INTEGER_SIGNED 1
typedef int64_t integer;
#else
#define INTEGER_SIGNED 0
typedef uint64_t integer;
#endif

#ifdef REAL_BITS
#include "backend/formulas/real.h"
#define sum_of(x, y) ((x) + (y))
#define product_of(x, y) ((x) * (y))
#define add_product(x, y, sum) multiply_add(x, y, sum)
#else
#include "backend/formulas/integer.h"
typedef integer value;
#define value_of_bits(bits) ((value)(bits))
#define sum_of wrapping_add
#define product_of wrapping_multiply
#define add_product(x, y, sum) wrapping_add(wrapping_multiply(x, y), sum)
#endif

/* A general kernel is kept small, since it must compile quickly. */
#if SPECIALIZED
#define STEERED_FUNCTION FORMULA_FUNCTION
#define UNROLLED _Pragma("unroll")
#define UNROLLED_IN_PART _Pragma("unroll 4")
#else
#define STEERED_FUNCTION CALLED_FUNCTION
#define UNROLLED _Pragma("unroll 1")
#define UNROLLED_IN_PART UNROLLED
#endif

#define CHOICE(number) ((int)(CHOSEN >> 8 * (number)&255))
#define ELEMENT_NUMBER (GROUP_NUMBER * GROUP + WORKER)

typedef struct {
    GLOBAL uint8_t *data;
    int dtype; /* 0 if it is absent */
} operand;

FORMULA_FUNCTION operand operand_at(GLOBAL uint8_t *data, int dtype) {
    operand made = {data, dtype};
    return made;
}

#define OPERAND(number) operand_at(memory##number + head.offsets[number], (int)(DTYPES >> 8 * (number)&255))

/* Neither is negative. A GPU divides 64-bit numbers in software, many times more slowly. */
FORMULA_FUNCTION int64_t quotient_of(int64_t x, int64_t y) {
    return (x | y) >> 32 ? x / y : (int64_t)((uint32_t)x / (uint32_t)y);
}

FORMULA_FUNCTION int64_t least_of(int64_t x, int64_t y) { return x < y ? x : y; }

/* Each operand's offset in elements. */
typedef struct {
    int64_t at[LOOP_OPERANDS];
} place;

/* At step number `position` of a nest of at least one loop. */
FORMULA_FUNCTION place locate(GIVEN loop *loops, int rank, int64_t position) {
    place found = {{0, 0, 0, 0}};
    UNROLLED for (int i = 0; i < rank; i++) {
        int64_t outer = i + 1 < rank ? quotient_of(position, loops[i].size) : 0;
        int64_t index = position - outer * loops[i].size;
        for (int v = 0; v < LOOP_OPERANDS; v++) found.at[v] += index * loops[i].strides[v];
        position = outer;
    }
    return found;
}
