/* Python's operators on values: arithmetic, comparison, attributes, items and slices. */
#pragma once
#include "text/jinja/value.h"

typedef enum {
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_FLOOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_POWER,
    OPERATOR_JOIN, /* ~ */
    OPERATOR_EQUAL,
    OPERATOR_UNEQUAL,
    OPERATOR_LESS,
    OPERATOR_AT_MOST,
    OPERATOR_GREATER,
    OPERATOR_AT_LEAST,
    OPERATOR_IN,
    OPERATOR_NOT_IN,
} operator_kind;

extern const char *const operator_symbols[OPERATOR_NOT_IN + 1];

/* Up to OPERATOR_JOIN. */
value value_combine(engine *e, operator_kind operation, value a, value b);

/* From OPERATOR_EQUAL on. */
bool value_compare(engine *e, operator_kind operation, value a, value b);

value value_negate(engine *e, value v);

/* The list `items` in the order of the list `keys`. Items with equal keys keep their order. */
value sorted_by(engine *e, value items, value keys, bool reverse);

/* owner.name looks for an attribute and then for an item, and owner[key] the other way round. What is not there is
 * undefined; only an owner that is undefined itself is refused. */
value value_attribute(engine *e, value owner, span name);
value value_item(engine *e, value owner, value key);

/* owner[start:stop:step], each an integer or None. */
value value_slice(engine *e, value owner, value start, value stop, value step);
