/* Jinja's tests: what follows `is`. */
#include "text/jinja/builtins.h"

#define KIND(name) (1 << VALUE_##name)
enum {
    /* An undefined value has a length and items in Jinja, and can be called, if only to fail. */
    SEQUENCE_KINDS = KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(RANGE) | KIND(DICT),
    ITERABLE_KINDS = SEQUENCE_KINDS | KIND(VIEW) | KIND(ITERATOR) | KIND(LOOP),
    CALLABLE_KINDS = KIND(UNDEFINED) | KIND(LOOP) | KIND(MACRO) | KIND(BUILTIN),
};

static value is_of_kind(engine *e, const invocation *call) {
    (void)e;
    return bool_value(call->variant >> call->subject.kind & 1);
}

static value is_truth(engine *e, const invocation *call) {
    (void)e;
    return bool_value(call->subject.kind == VALUE_BOOL && call->subject.integer == call->variant);
}

static value has_remainder(engine *e, const invocation *call) {
    value divisor = call->at[0].kind == VALUE_ABSENT ? integer_value(2) : call->at[0];
    value remainder = value_combine(e, OPERATOR_REMAINDER, call->subject, divisor);
    return bool_value(value_equal(e, remainder, integer_value(call->variant)));
}

static value compares(engine *e, const invocation *call) {
    return bool_value(value_compare(e, (operator_kind)call->variant, call->subject, call->at[0]));
}

/* Which other values are one object is an accident of Python's. */
static value is_same(engine *e, const invocation *call) {
    value other = call->at[0];
    if (other.kind != VALUE_NONE && other.kind != VALUE_BOOL)
        engine_refuse(e, "sameas is supported only with true, false and none");
    return bool_value(other.kind == call->subject.kind && value_equal(e, other, call->subject));
}

const builtin predicates[] = {
    {"defined", is_of_kind, ~KIND(UNDEFINED)},
    {"undefined", is_of_kind, KIND(UNDEFINED)},
    {"none", is_of_kind, KIND(NONE)},
    {"boolean", is_of_kind, KIND(BOOL)},
    {"integer", is_of_kind, KIND(INTEGER)},
    {"float", is_of_kind, KIND(FLOAT)},
    {"number", is_of_kind, KIND(BOOL) | KIND(INTEGER) | KIND(FLOAT)},
    {"string", is_of_kind, KIND(STRING)},
    {"mapping", is_of_kind, KIND(DICT)},
    {"sequence", is_of_kind, SEQUENCE_KINDS},
    {"iterable", is_of_kind, ITERABLE_KINDS},
    {"callable", is_of_kind, CALLABLE_KINDS},
    {"true", is_truth, true},
    {"false", is_truth, false},
    {"even", has_remainder, 0},
    {"odd", has_remainder, 1},
    {"divisibleby", has_remainder, 0, 1, {"num"}},
    {"sameas", is_same, 0, 1, {"other"}},
    {"in", compares, OPERATOR_IN, 1, {"seq"}},
    {"==", compares, OPERATOR_EQUAL, 1, {"other"}},
    {"eq", compares, OPERATOR_EQUAL, 1, {"other"}},
    {"equalto", compares, OPERATOR_EQUAL, 1, {"other"}},
    {"!=", compares, OPERATOR_UNEQUAL, 1, {"other"}},
    {"ne", compares, OPERATOR_UNEQUAL, 1, {"other"}},
    {"<", compares, OPERATOR_LESS, 1, {"other"}},
    {"lt", compares, OPERATOR_LESS, 1, {"other"}},
    {"lessthan", compares, OPERATOR_LESS, 1, {"other"}},
    {"<=", compares, OPERATOR_AT_MOST, 1, {"other"}},
    {"le", compares, OPERATOR_AT_MOST, 1, {"other"}},
    {">", compares, OPERATOR_GREATER, 1, {"other"}},
    {"gt", compares, OPERATOR_GREATER, 1, {"other"}},
    {"greaterthan", compares, OPERATOR_GREATER, 1, {"other"}},
    {">=", compares, OPERATOR_AT_LEAST, 1, {"other"}},
    {"ge", compares, OPERATOR_AT_LEAST, 1, {"other"}},
    {NULL},
};
