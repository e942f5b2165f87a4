/* Arithmetic, comparison and sorting. Integers have 64 bits, and overflow is an error. */
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"
#include <math.h>

const char *const operator_symbols[] = {"+",  "-",  "*", "/",  "//", "%",  "**", "~",
                                        "==", "!=", "<", "<=", ">",  ">=", "in", "not in"};

static value integer_power(engine *e, int64_t base, int64_t exponent) {
    int64_t result = 1;
    for (; exponent; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(result, base, &result)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return integer_overflow(e);
    return integer_value(result);
}

static value combine_integers(engine *e, operator_kind operation, int64_t a, int64_t b) {
    int64_t result = 0;
    bool overflow = false;
    if (operation == OPERATOR_POWER) return integer_power(e, a, b);
    if (operation == OPERATOR_ADD) overflow = __builtin_add_overflow(a, b, &result);
    else if (operation == OPERATOR_SUBTRACT) overflow = __builtin_sub_overflow(a, b, &result);
    else if (operation == OPERATOR_MULTIPLY) overflow = __builtin_mul_overflow(a, b, &result);
    else if (b == -1) overflow = operation == OPERATOR_FLOOR_DIVIDE && __builtin_mul_overflow(a, b, &result);
    else {
        bool rounded_up = a % b && (a % b < 0) != (b < 0);
        result = operation == OPERATOR_REMAINDER ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
    }
    return overflow ? integer_overflow(e) : integer_value(result);
}

static double floored_remainder(double a, double b) {
    double remainder = fmod(a, b);
    if (remainder == 0) return copysign(0, b);
    return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static value combine_floats(engine *e, operator_kind operation, double a, double b) {
    switch (operation) {
    case OPERATOR_ADD: return float_value(a + b);
    case OPERATOR_SUBTRACT: return float_value(a - b);
    case OPERATOR_MULTIPLY: return float_value(a * b);
    case OPERATOR_DIVIDE: return float_value(a / b);
    case OPERATOR_REMAINDER: return float_value(floored_remainder(a, b));
    case OPERATOR_FLOOR_DIVIDE: return float_value(copysign(round((a - floored_remainder(a, b)) / b), a / b));
    default:
        if (isfinite(a) && isfinite(b) && !isfinite(pow(a, b))) engine_refuse(e, "%g ** %g has no finite value", a, b);
        return float_value(pow(a, b));
    }
}

static value combine_numbers(engine *e, operator_kind operation, value a, value b) {
    if (operation >= OPERATOR_DIVIDE && operation <= OPERATOR_REMAINDER && value_real(b) == 0) {
        engine_refuse(e, "division by zero");
        return no_value();
    }
    bool whole = value_is_integer(a) && value_is_integer(b) && operation != OPERATOR_DIVIDE &&
                 (operation != OPERATOR_POWER || b.integer >= 0);
    return whole ? combine_integers(e, operation, a.integer, b.integer)
                 : combine_floats(e, operation, value_real(a), value_real(b));
}

static bool is_joinable(value v) { return v.kind == VALUE_STRING || v.kind == VALUE_LIST || v.kind == VALUE_TUPLE; }

/* `first` once, and then `rest` this many times; both are of one kind. */
static value concatenate(engine *e, value first, value rest, int64_t times) {
    if (!value_is_true(rest)) times = 0;
    if (first.kind == VALUE_STRING) {
        draft out = {0};
        draft_write(e, &out, first.text);
        for (; times > 0 && !e->failure; times--) draft_write(e, &out, rest.text);
        return string_value(draft_finish(e, &out));
    }
    value list = empty_value(first.kind);
    for (size_t i = 0; i < first.count; i++) value_append(e, &list, first.items[i]);
    for (; times > 0 && !e->failure; times--)
        for (size_t i = 0; i < rest.count; i++) value_append(e, &list, rest.items[i]);
    return list;
}

static value repeat(engine *e, value sequence, int64_t times) {
    return concatenate(e, sequence.kind == VALUE_STRING ? text_value("") : empty_value(sequence.kind), sequence, times);
}

value value_combine(engine *e, operator_kind operation, value a, value b) {
    if (operation == OPERATOR_JOIN)
        return concatenate(e, string_value(value_text(e, a)), string_value(value_text(e, b)), 1);
    if (value_is_number(a) && value_is_number(b)) return combine_numbers(e, operation, a, b);
    if (operation == OPERATOR_ADD && a.kind == b.kind && is_joinable(a)) return concatenate(e, a, b, 1);
    if (operation == OPERATOR_MULTIPLY && is_joinable(a) && value_is_integer(b)) return repeat(e, a, b.integer);
    if (operation == OPERATOR_MULTIPLY && is_joinable(b) && value_is_integer(a)) return repeat(e, b, a.integer);
    if (operation == OPERATOR_REMAINDER && a.kind == VALUE_STRING)
        engine_refuse(e, "formatting a string with %% is not supported");
    if (a.kind == VALUE_UNDEFINED || b.kind == VALUE_UNDEFINED)
        return refuse_value(e, "", a.kind == VALUE_UNDEFINED ? a : b);
    engine_refuse(e, "%s does not take %s and %s", operator_symbols[operation], value_type(a), value_type(b));
    return no_value();
}

value value_negate(engine *e, value v) {
    if (v.kind == VALUE_FLOAT) return float_value(-v.real);
    return value_is_integer(v) ? combine_integers(e, OPERATOR_SUBTRACT, 0, v.integer)
                               : refuse_value(e, "cannot negate", v);
}

static bool contains(engine *e, value container, value item) {
    if (container.kind == VALUE_STRING)
        return string_find(e, container.text, expect_string(e, item, "'in' on a string"), 0) != NOT_FOUND;
    if (container.kind == VALUE_DICT) return dict_find(e, container, item);
    value list = value_items(e, container);
    for (size_t i = 0; i < list.count && engine_step(e, 1); i++) {
        if (!value_equal(e, list.items[i], item)) continue;
        if (container.kind == VALUE_ITERATOR)
            *container.cell = (value){VALUE_LIST, .items = list.items + i + 1, .count = list.count - i - 1};
        return true;
    }
    return false;
}

bool value_compare(engine *e, operator_kind operation, value a, value b) {
    if (operation <= OPERATOR_UNEQUAL) return value_equal(e, a, b) == (operation == OPERATOR_EQUAL);
    if (operation >= OPERATOR_IN) return contains(e, b, a) == (operation == OPERATOR_IN);
    int order = value_order(e, a, b);
    if (order == 0) return operation == OPERATOR_AT_MOST || operation == OPERATOR_AT_LEAST;
    return order == (operation <= OPERATOR_AT_MOST ? -1 : 1);
}

/* A merge sort of positions, from the bottom up. */
value sorted_by(engine *e, value items, value keys, bool reverse) {
    size_t count = items.count, *from = engine_allocate(e, 2 * count * sizeof *from);
    value sorted = empty_value(VALUE_LIST);
    if (!from) return sorted;
    size_t *to = from + count;
    for (size_t i = 0; i < count; i++) from[i] = i;
    for (size_t width = 1; width < count && engine_step(e, count); width *= 2) {
        for (size_t start = 0; start < count; start += 2 * width) {
            size_t middle = start + width < count ? start + width : count;
            size_t end = middle + width < count ? middle + width : count;
            for (size_t at = start, left = start, right = middle; at < end; at++) {
                bool right_first =
                    left == middle || (right < end && value_order(e, keys.items[from[right]], keys.items[from[left]]) ==
                                                          (reverse ? 1 : -1));
                to[at] = from[right_first ? right++ : left++];
            }
        }
        memcpy(from, to, count * sizeof *from);
    }
    for (size_t i = 0; i < count; i++) value_append(e, &sorted, items.items[from[i]]);
    return sorted;
}
