/* Comparisons, logic and operations on bits. */
#include "ops/elementwise.h"

/* ---- Comparisons ---- */

static const elementwise eq_op = {FORMULA_eq, GIVES_BOOLS};
wk_tensor *wk_eq(const wk_tensor *input, const wk_tensor *other) { return APPLY("eq", eq_op, {input, other}); }

static const elementwise ne_op = {FORMULA_ne, GIVES_BOOLS};
wk_tensor *wk_ne(const wk_tensor *input, const wk_tensor *other) { return APPLY("ne", ne_op, {input, other}); }

static const elementwise lt_op = {FORMULA_lt, GIVES_BOOLS};
wk_tensor *wk_lt(const wk_tensor *input, const wk_tensor *other) { return APPLY("lt", lt_op, {input, other}); }

static const elementwise le_op = {FORMULA_le, GIVES_BOOLS};
wk_tensor *wk_le(const wk_tensor *input, const wk_tensor *other) { return APPLY("le", le_op, {input, other}); }

static const elementwise gt_op = {FORMULA_gt, GIVES_BOOLS};
wk_tensor *wk_gt(const wk_tensor *input, const wk_tensor *other) { return APPLY("gt", gt_op, {input, other}); }

static const elementwise ge_op = {FORMULA_ge, GIVES_BOOLS};
wk_tensor *wk_ge(const wk_tensor *input, const wk_tensor *other) { return APPLY("ge", ge_op, {input, other}); }

static const elementwise isnan_op = {FORMULA_isnan, GIVES_BOOLS};
wk_tensor *wk_isnan(const wk_tensor *input) { return APPLY("isnan", isnan_op, {input}); }

static const elementwise isinf_op = {FORMULA_isinf, GIVES_BOOLS};
wk_tensor *wk_isinf(const wk_tensor *input) { return APPLY("isinf", isinf_op, {input}); }

static const elementwise isfinite_op = {FORMULA_isfinite, GIVES_BOOLS};
wk_tensor *wk_isfinite(const wk_tensor *input) { return APPLY("isfinite", isfinite_op, {input}); }

static bool prepare_isclose(op_call *call, evaluation *what) {
    double rtol = what->map.parameters[0].real, atol = what->map.parameters[1].real;
    if (!(rtol >= 0)) return op_fail(call, WK_ERROR_ARGUMENT, "rtol must not be negative, but is %g", rtol);
    if (!(atol >= 0)) return op_fail(call, WK_ERROR_ARGUMENT, "atol must not be negative, but is %g", atol);
    what->map.dtype = dtype_or_float(what->map.dtype);
    return true;
}

static const elementwise isclose_op = {FORMULA_isclose, GIVES_BOOLS, .prepare = prepare_isclose};
wk_tensor *wk_isclose(const wk_tensor *input, const wk_tensor *other, double rtol, double atol, bool equal_nan) {
    return APPLY("isclose", isclose_op, {input, other}, {rtol, atol, equal_nan});
}

wk_tensor *wk_allclose(const wk_tensor *input, const wk_tensor *other, double rtol, double atol, bool equal_nan) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *close = APPLY("allclose", isclose_op, {input, other}, {rtol, atol, equal_nan});
    return wk_scope_return(scope, wk_all(close, WK_ALL_DIMS, false));
}

/* ---- Logic ---- */

static const elementwise logical_not_op = {FORMULA_logical_not, GIVES_BOOLS};
wk_tensor *wk_logical_not(const wk_tensor *input) { return APPLY("logical_not", logical_not_op, {input}); }

static const elementwise logical_and_op = {FORMULA_logical_and, GIVES_BOOLS};
wk_tensor *wk_logical_and(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("logical_and", logical_and_op, {input, other});
}

static const elementwise logical_or_op = {FORMULA_logical_or, GIVES_BOOLS};
wk_tensor *wk_logical_or(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("logical_or", logical_or_op, {input, other});
}

static const elementwise logical_xor_op = {FORMULA_logical_xor, GIVES_BOOLS};
wk_tensor *wk_logical_xor(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("logical_xor", logical_xor_op, {input, other});
}

/* ---- Bits ---- */

static bool negate_bools(op_call *call, evaluation *what) {
    (void)call;
    if (what->result == WK_BOOL) what->map.formula = FORMULA_logical_not;
    return true;
}

static const elementwise bitwise_not_op = {FORMULA_bitwise_not, NO_FLOATS, .prepare = negate_bools};
wk_tensor *wk_bitwise_not(const wk_tensor *input) { return APPLY("bitwise_not", bitwise_not_op, {input}); }

static const elementwise bitwise_and_op = {FORMULA_bitwise_and, NO_FLOATS};
wk_tensor *wk_bitwise_and(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("bitwise_and", bitwise_and_op, {input, other});
}
wk_error *wk_bitwise_and_(wk_tensor *input, const wk_tensor *other) {
    return APPLY_IN_PLACE("bitwise_and_", bitwise_and_op, {input, other});
}

static const elementwise bitwise_or_op = {FORMULA_bitwise_or, NO_FLOATS};
wk_tensor *wk_bitwise_or(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("bitwise_or", bitwise_or_op, {input, other});
}
wk_error *wk_bitwise_or_(wk_tensor *input, const wk_tensor *other) {
    return APPLY_IN_PLACE("bitwise_or_", bitwise_or_op, {input, other});
}

static const elementwise bitwise_xor_op = {FORMULA_bitwise_xor, NO_FLOATS};
wk_tensor *wk_bitwise_xor(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("bitwise_xor", bitwise_xor_op, {input, other});
}
wk_error *wk_bitwise_xor_(wk_tensor *input, const wk_tensor *other) {
    return APPLY_IN_PLACE("bitwise_xor_", bitwise_xor_op, {input, other});
}

static const elementwise bitwise_left_shift_op = {FORMULA_bitwise_left_shift, INTEGERS_ONLY};
wk_tensor *wk_bitwise_left_shift(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("bitwise_left_shift", bitwise_left_shift_op, {input, other});
}
wk_error *wk_bitwise_left_shift_(wk_tensor *input, const wk_tensor *other) {
    return APPLY_IN_PLACE("bitwise_left_shift_", bitwise_left_shift_op, {input, other});
}

static const elementwise bitwise_right_shift_op = {FORMULA_bitwise_right_shift, INTEGERS_ONLY};
wk_tensor *wk_bitwise_right_shift(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("bitwise_right_shift", bitwise_right_shift_op, {input, other});
}
wk_error *wk_bitwise_right_shift_(wk_tensor *input, const wk_tensor *other) {
    return APPLY_IN_PLACE("bitwise_right_shift_", bitwise_right_shift_op, {input, other});
}
