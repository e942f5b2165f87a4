/* The filters, tests, methods and functions that a template can call. Each is a row in a table. */
#pragma once
#include "text/jinja/operators.h"

enum { MAX_PARAMETERS = 4 };

/* What a builtin is called with. */
typedef struct {
    const char *name;
    int variant;
    value subject;            /* what is filtered or tested, or a method's receiver */
    value at[MAX_PARAMETERS]; /* by parameter; VALUE_ABSENT if not given */
    value positional, named;  /* a list and a dict, for a builtin that takes ANY_ARGUMENTS */
} invocation;

enum { ANY_ARGUMENTS = -1 };

typedef struct builtin {
    const char *name;
    value (*run)(engine *e, const invocation *call); /* NULL: Python has it and wick does not */
    int variant;                                     /* tells rows that share a function apart */
    int required;                                    /* how many of the parameters, or ANY_ARGUMENTS */
    const char *parameters[MAX_PARAMETERS];
} builtin;

/* Each table ends with a row that has no name. */
extern const builtin scalar_filters[], sequence_filters[], predicates[], string_methods[];

/* NULL if the table has no such row. */
const builtin *builtin_find(const builtin *table, span name);

value builtin_call(engine *e, const builtin *function, value subject, value positional, value named);
value apply_filter(engine *e, span name, value subject, value positional, value named);
value apply_test(engine *e, span name, value subject, value positional, value named);

/* range, namespace and the like; undefined for another name. */
value global_function(engine *e, span name);

/* A method bound to its receiver; VALUE_ABSENT if the type has none of this name. */
value method_of(engine *e, value receiver, span name);

/* A builtin that fails when it is called, if `name` is one of the words in `names`; else NULL. */
const builtin *builtin_lacking(engine *e, const char *names, span name);

/* Whether `name` is one of the words in `names`, which have one space between them. */
bool is_one_of(const char *names, span name);

void namespace_set(engine *e, value owner, value name, value item);

/* str.strip, for the method and the filter: `variant` is a string_side. */
value run_strip(engine *e, const invocation *call);

/* str.lower and its kin, likewise: `variant` is a letter_case. */
value run_change_case(engine *e, const invocation *call);
