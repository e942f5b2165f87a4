/* out = formula(a, b, c), from the formulas that the CPU runs. */
#include "values.h"

#ifdef REAL_BITS
#define FOR_REAL(text) text
#define FOR_INTEGER(text)
#else
#define FOR_REAL(text)
#define FOR_INTEGER(text) text
#endif

/* A formula's name is pasted at once, since an API may have a macro of that name. */
#define CASE(formula, expression)                                                                                      \
    case formula: return (value)(expression);

STEERED_FUNCTION value evaluate(int formula, value a, value b, value c, value p, value q, value r) {
    switch (formula) {
        /* clang-format off */
#define ANY(name, arity, expression) CASE(FORMULA_##name, expression)
#define PREDICATE ANY
#define REAL(name, arity, expression) FOR_REAL(CASE(FORMULA_##name, expression))
#define INTEGER(name, arity, expression) FOR_INTEGER(CASE(FORMULA_##name, expression))
#define BOTH(name, arity, floats, integers) CASE(FORMULA_##name, FOR_REAL(floats) FOR_INTEGER(integers))
#define DIVISION(name, arity, floats, integers) CASE(FORMULA_##name, FOR_REAL(floats) FOR_INTEGER(b ? integers : 0))
#include "backend/formulas/all.def"
    default: return a;
        /* clang-format on */
    }
}

FORMULA_FUNCTION bool refuses_zero(int formula) {
    switch (formula) {
        /* clang-format off */
#define ANY(name, arity, expression)
#define PREDICATE ANY
#define REAL ANY
#define INTEGER ANY
#define BOTH(name, arity, for_floats, for_integers)
#define DIVISION(name, arity, for_floats, for_integers) FOR_INTEGER(case FORMULA_##name: return true;)
#include "backend/formulas/all.def"
    default: return false;
        /* clang-format on */
    }
}

FORMULA_FUNCTION value input(operand from, int64_t index, int through, uint64_t otherwise) {
    return from.dtype ? load_through(from, index, through) : value_of_bits(otherwise);
}

/* All of a worker's loads come before its stores, which could otherwise hold them up: `out` may be an input. */
enum { AT_ONCE = SPECIALIZED ? MAP_SPAN / GROUP : 1 };

KERNEL(map_arguments) {
    const int formula = CHOICE(MAP_FORMULA), through = CHOICE(MAP_DTYPE);
    const int64_t start = GROUP_NUMBER * MAP_SPAN, end = least_of(start + MAP_SPAN, args.count);
    for (int64_t first = start + WORKER; first < end; first += AT_ONCE * GROUP) {
        value a[AT_ONCE], b[AT_ONCE], c[AT_ONCE];
        int64_t to[AT_ONCE];
        UNROLLED for (int i = 0; i < AT_ONCE; i++) {
            place here = locate(args.loops, CHOICE(MAP_RANK), first + i * GROUP < end ? first + i * GROUP : first);
            to[i] = here.at[0];
            a[i] =
                formula == FORMULA_iota ? (value)here.at[1] : input(OPERAND(1), here.at[1], through, args.constants[0]);
            b[i] = input(OPERAND(2), here.at[2], through, args.constants[1]);
            c[i] = input(OPERAND(3), here.at[3], through, args.constants[2]);
        }
        UNROLLED for (int i = 0; i < AT_ONCE; i++) {
            if (first + i * GROUP >= end) break;
            if (refuses_zero(formula) && b[i] == 0) fault->zero_divisor_call = args.call;
            else
                store(OPERAND(0), to[i],
                      evaluate(formula, a[i], b[i], c[i], value_of_bits(args.parameters[0]),
                               value_of_bits(args.parameters[1]), value_of_bits(args.parameters[2])));
        }
    }
}
