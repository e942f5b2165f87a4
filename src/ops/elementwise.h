/* The driver of every elementwise operation: promotion, broadcasting, writing in place and recording the gradient.
 *
 * An operation is a formula in backend/formulas/, a declaration in a public header, and an entry like this one:
 *
 *     static wk_tensor *exp_gradient(const terms *t) { return wk_mul(t->grad, t->result); }
 *     static const elementwise exp_op = {FORMULA_exp, FLOAT_FUNCTION, {{exp_gradient, USES_RESULT}}};
 *     wk_tensor *wk_exp(const wk_tensor *input) { return APPLY("exp", exp_op, {input}); }
 *     wk_error *wk_exp_(wk_tensor *input) { return APPLY_IN_PLACE("exp_", exp_op, {input}); } */
#pragma once
#include "backend/formula.h"
#include "ops/op.h"

/* What becomes of the operands' promoted dtype. */
typedef enum {
    ANY_DTYPE,      /* the result has it */
    NO_BOOLS,       /* the same, but bool is refused */
    NO_FLOATS,      /* the same, but floats are refused */
    INTEGERS_ONLY,  /* the same, but both are refused */
    FLOAT_FUNCTION, /* integers and bools become f32 */
    GIVES_BOOLS,    /* the operands are converted to it, and the result is bool */
} dtype_rule;

/* What a gradient is written in: the formula's operands and parameters, its result, and the result's gradient. Only the
 * tensors that it says it uses are set. All are in f32 or f64, so that a narrow float's gradient is rounded once. */
typedef struct {
    const wk_tensor *grad, *a, *b, *c, *result;
    double p, q, r;
} terms;

enum {
    USES_A = SAVE_INPUT(0),
    USES_B = SAVE_INPUT(1),
    USES_C = SAVE_INPUT(2),
    USES_RESULT = SAVE_RESULT,
    AS_SAVED = SAVE_RESULT << 1, /* the terms keep their dtypes: for a gradient that rounds only once anyway */
};

/* The gradient of one operand. A term is saved only if an operand that requires a gradient uses it. */
typedef struct {
    wk_tensor *(*function)(const terms *t);
    unsigned uses;
} partial_gradient;

/* What the driver is about to run. */
typedef struct {
    mapping map;
    wk_dtype result;
    wk_dtype factor_dtype; /* WK_AUTO if no factor was given */
} evaluation;

typedef struct {
    int formula;
    dtype_rule dtypes;
    partial_gradient gradients[MAP_INPUTS]; /* needed for each operand that may be a float, if the result may be */

    /* The rest is optional. */
    const char *operands[MAP_INPUTS]; /* their names in messages, if not "input", or "lhs" and "rhs" */
    unsigned unpromoted;              /* bit i: operand i has no say in the dtype */
    unsigned lone;                    /* bit i: operand i is one value for all elements, and has no say in the shape */

    /* Runs once the dtype is known, to refuse the call or to change what is evaluated. */
    bool (*prepare)(op_call *call, evaluation *what);
} elementwise;

typedef struct {
    const wk_tensor *inputs[MAP_INPUTS]; /* as many as the formula has */
    double parameters[MAP_PARAMETERS];   /* for integers, cut toward zero and held within the dtype's range */
    const wk_tensor *factor;             /* if not NULL, a number that takes the place of the first parameter */
} elementwise_arguments;

wk_tensor *elementwise_apply(const char *name, const elementwise *op, const elementwise_arguments *given);

/* Writes the result over the first input. */
wk_error *elementwise_apply_in_place(const char *name, const elementwise *op, const elementwise_arguments *given);

#define APPLY(name, op, ...) elementwise_apply(name, &(op), &(const elementwise_arguments){__VA_ARGS__})
#define APPLY_IN_PLACE(name, op, ...)                                                                                  \
    elementwise_apply_in_place(name, &(op), &(const elementwise_arguments){__VA_ARGS__})

/* ---- For writing gradients ---- */

static inline wk_tensor *times(const wk_tensor *t, double factor) { return wk_mul(t, wk_float(factor)); }
static inline wk_tensor *plus(const wk_tensor *t, double term) { return wk_add(t, wk_float(term)); }
static inline wk_tensor *one_minus(const wk_tensor *t) { return wk_sub(wk_int(1), t); }

/* These choose rather than multiply, so that an infinite or NaN value is dropped too. */
static inline wk_tensor *only_where(const wk_tensor *mask, const wk_tensor *t) { return wk_where(mask, t, wk_int(0)); }
static inline wk_tensor *except_where(const wk_tensor *mask, const wk_tensor *t) {
    return wk_where(mask, wk_int(0), t);
}

/* The gradients of an operand that is added to the result, and of one that the result is flat in. */
wk_tensor *unchanged_gradient(const terms *t);
wk_tensor *zero_gradient(const terms *t);
/* clang-format off */
#define UNCHANGED {unchanged_gradient, AS_SAVED}
#define FLAT {zero_gradient, AS_SAVED}
/* clang-format on */
