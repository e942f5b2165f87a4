/* Turns the files in rows/ into the table. A row is
 *
 *     ROW(name, (arguments), rule, "operands", flags)
 *
 * for wk_name. BOTH also covers wk_name_, which takes the same arguments, and WRITES covers wk_name_ alone. UNARY and
 * BINARY are short for elementwise rows with no plain arguments. The rules are in rules.h and the flags in table.h.
 *
 * The arguments call the operands a to e. They wrap each integer or enum in N, each double in R and each list in DIMS,
 * so that a test can put extreme values in their place. An operand is a letter for its values:
 *
 *     v  any       p  positive    u  between 0 and 1    g  above 1    w  small whole numbers
 *     m  a mask    iX  indices under X                  sX  the same as a subscript, where bools would be a mask
 *     k  a mask where other dtypes would mean something else
 *     b  a float to add, or else a bool mask
 *     dX the same as sX, but all different along the last axis
 *     t  no tensor, but the dtype argument DTYPE
 *
 * then ? if it may be NULL, then a colon and a character for each axis, ":AB" if there is none. An axis is a digit, or
 * A, B, C (even) or H (even), whose lengths each test chooses. A capital letter is state that the call may write. */
#include "table/rules.h"

static bool is_replaced(arguments *given) { return given->replaced >> given->plain_count++ & 1; }
static int64_t integer_argument(arguments *given, int64_t usual) { return is_replaced(given) ? given->integer : usual; }
static double real_argument(arguments *given, double usual) { return is_replaced(given) ? given->real : usual; }

static wk_dims dims_argument(arguments *given, wk_dims usual) {
    for (int i = 0; i < usual.count; i++) usual.at[i] = integer_argument(given, usual.at[i]);
    usual.count = (int)integer_argument(given, usual.count);
    return usual;
}

static wk_dtype dtype_argument(arguments *given) {
    int position = 0;
    while (position + 1 < MOST_OPERANDS && given->dtypes[position + 1]) position++;
    return (wk_dtype)integer_argument(given, given->dtypes[position]);
}

static outcome gathered(outcome all) {
    for (int i = 0; i < all.count; i++)
        if (wk_failed(all.at[i])) return (outcome){.failure = all.at[i]};
    return all;
}

static outcome of_tensor(wk_tensor *t) { return gathered((outcome){NULL, 1, {t}, false}); }
static outcome of_ranked(wk_ranked r) { return gathered((outcome){NULL, 2, {r.values, r.indices}, true}); }
static outcome of_moments(wk_moments m) { return gathered((outcome){NULL, 2, {m.var, m.mean}, false}); }

static outcome of_list(wk_list *list) {
    outcome all = {.failure = wk_failed(list) ? list : NULL};
    for (; all.count < MOST_RESULTS && (size_t)all.count < wk_list_count(list); all.count++)
        all.at[all.count] = wk_list_get(list, (size_t)all.count);
    return gathered(all);
}

static outcome of_write(const wk_error *error, wk_tensor *target) {
    return wk_failed(error) ? (outcome){.failure = error} : of_tensor(target);
}

#define a (given->at[0])
#define b (given->at[1])
#define c (given->at[2])
#define d (given->at[3])
#define e (given->at[4])
#define A (given->sizes.rows)
#define B (given->sizes.columns)
#define C (given->sizes.width)
#define H (given->sizes.side)
#define N(value) integer_argument(given, value)
#define R(value) real_argument(given, value)
#define DIMS(...) dims_argument(given, WK_DIMS(__VA_ARGS__))
#define DTYPE dtype_argument(given)
#define DEVICE (given->device)
#define OPTIONS(type, ...) (&(const type){sizeof(type), __VA_ARGS__})

/* clang-format off */
#define OUTCOME(call) \
    _Generic((call), wk_tensor *: of_tensor, wk_list *: of_list, wk_ranked: of_ranked, wk_moments: of_moments)(call)
#define JOIN_(name, line) name##_##line
#define JOIN(name, line) JOIN_(name, line)
#define UNARY(form, name, rule, operand) form(name, (a), rule, operand, ELEMENTWISE)
#define BINARY(form, name, rule, operands) form(name, (a, b), rule, operands, ELEMENTWISE)

/* NOLINTBEGIN(bugprone-macro-parentheses): `call` is a list of arguments */
#define ROW(name, call, ...) \
    static outcome JOIN(plain_##name, __LINE__)(arguments *given) { return OUTCOME(wk_##name call); }
#define WRITES(name, call, ...) \
    static outcome JOIN(write_##name, __LINE__)(arguments *given) { return of_write(wk_##name##_ call, a); }
#define BOTH(...) ROW(__VA_ARGS__) WRITES(__VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */
#include "table/rows/all.def"
#undef ROW
#undef WRITES
#undef BOTH

#define ENTRY(name, call, rule, operands, flags, ...) {#name, __FILE__, __LINE__, flags, operands, rule, __VA_ARGS__},
#define ROW(name, ...) ENTRY(name, __VA_ARGS__, JOIN(plain_##name, __LINE__), NULL)
#define WRITES(name, ...) ENTRY(name, __VA_ARGS__, NULL, JOIN(write_##name, __LINE__))
#define BOTH(name, ...) ENTRY(name, __VA_ARGS__, JOIN(plain_##name, __LINE__), JOIN(write_##name, __LINE__))
const row rows[] = {
#include "table/rows/all.def" /* NOLINT(readability-duplicate-include): once for the functions, once for the table */
};
/* clang-format on */

const size_t row_count = COUNT_OF(rows);
