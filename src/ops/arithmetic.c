/* Sums, products, quotients and powers of elements. */
#include "ops/elementwise.h"

/* ---- Adding and subtracting ---- */

static bool refuse_bool_operands(op_call *call, evaluation *what) {
    if (dtype_of(what->map.inputs[0]) != WK_BOOL && dtype_of(what->map.inputs[1]) != WK_BOOL) return true;
    return op_fail(call, WK_ERROR_DTYPE, "cannot subtract with a bool; use wk_logical_xor or wk_logical_not");
}

static wk_tensor *negated_gradient(const terms *t) { return wk_neg(t->grad); }
static wk_tensor *scaled_gradient(const terms *t) { return times(t->grad, t->p); }
static wk_tensor *negated_scaled_gradient(const terms *t) { return times(t->grad, -t->p); }

static const elementwise add_op = {FORMULA_add, ANY_DTYPE, {UNCHANGED, UNCHANGED}};
wk_tensor *wk_add(const wk_tensor *input, const wk_tensor *other) { return APPLY("add", add_op, {input, other}); }
wk_error *wk_add_(wk_tensor *input, const wk_tensor *other) { return APPLY_IN_PLACE("add_", add_op, {input, other}); }

static const elementwise sub_op = {
    FORMULA_sub, ANY_DTYPE, {UNCHANGED, {negated_gradient, AS_SAVED}}, .prepare = refuse_bool_operands};
wk_tensor *wk_sub(const wk_tensor *input, const wk_tensor *other) { return APPLY("sub", sub_op, {input, other}); }
wk_error *wk_sub_(wk_tensor *input, const wk_tensor *other) { return APPLY_IN_PLACE("sub_", sub_op, {input, other}); }

static bool check_alpha(op_call *call, evaluation *what) {
    if (what->map.formula == FORMULA_sub_scaled && !refuse_bool_operands(call, what)) return false;
    if (what->factor_dtype == WK_BOOL && what->result != WK_BOOL)
        return op_fail(call, WK_ERROR_DTYPE, "alpha may be a bool only if the result is");
    if (what->factor_dtype != WK_AUTO && dtype_is_float(what->factor_dtype) && !dtype_is_float(what->result))
        return op_fail(call, WK_ERROR_DTYPE, "alpha is a float, but the result is %s", dtype_name(what->result));
    if (what->result == WK_BOOL) what->map.parameters[0].integer = what->map.parameters[0].integer != 0;
    return true;
}

static const elementwise add_scaled_op = {
    FORMULA_add_scaled, ANY_DTYPE, {UNCHANGED, {scaled_gradient, AS_SAVED}}, .prepare = check_alpha};
wk_tensor *wk_add_scaled(const wk_tensor *input, const wk_tensor *other, const wk_tensor *alpha) {
    return APPLY("add", add_scaled_op, {input, other}, {1}, alpha);
}
wk_error *wk_add_scaled_(wk_tensor *input, const wk_tensor *other, const wk_tensor *alpha) {
    return APPLY_IN_PLACE("add_", add_scaled_op, {input, other}, {1}, alpha);
}

static const elementwise sub_scaled_op = {
    FORMULA_sub_scaled, ANY_DTYPE, {UNCHANGED, {negated_scaled_gradient, AS_SAVED}}, .prepare = check_alpha};
wk_tensor *wk_sub_scaled(const wk_tensor *input, const wk_tensor *other, const wk_tensor *alpha) {
    return APPLY("sub", sub_scaled_op, {input, other}, {1}, alpha);
}
wk_error *wk_sub_scaled_(wk_tensor *input, const wk_tensor *other, const wk_tensor *alpha) {
    return APPLY_IN_PLACE("sub_", sub_scaled_op, {input, other}, {1}, alpha);
}

/* ---- Multiplying and dividing ---- */

/* As in PyTorch, a scale for narrow floats is not first rounded to their few digits. */
static bool keep_scale_precise(op_call *call, evaluation *what) {
    (void)call;
    if (!dtype_is_narrow_float(what->result)) return true;
    const wk_tensor *lhs = what->map.inputs[0], *rhs = what->map.inputs[1];
    if ((dtype_of(lhs) == what->result && count_of(rhs) == 1) || (dtype_of(rhs) == what->result && is_number(lhs)))
        what->map.dtype = WK_F32;
    return true;
}

static wk_tensor *times_b_gradient(const terms *t) { return wk_mul(t->grad, t->b); }
static wk_tensor *times_a_gradient(const terms *t) { return wk_mul(t->grad, t->a); }
static const elementwise mul_op = {FORMULA_mul,
                                   ANY_DTYPE,
                                   {{times_b_gradient, USES_B | AS_SAVED}, {times_a_gradient, USES_A | AS_SAVED}},
                                   .prepare = keep_scale_precise};
wk_tensor *wk_mul(const wk_tensor *input, const wk_tensor *other) { return APPLY("mul", mul_op, {input, other}); }
wk_error *wk_mul_(wk_tensor *input, const wk_tensor *other) { return APPLY_IN_PLACE("mul_", mul_op, {input, other}); }

static wk_tensor *dividend_gradient(const terms *t) { return wk_div(t->grad, t->b); }
/* Two divisions, since the divisor's square may overflow. */
static wk_tensor *divisor_gradient(const terms *t) { return wk_mul(wk_neg(t->grad), wk_div(wk_div(t->a, t->b), t->b)); }
static const elementwise div_op = {FORMULA_div,
                                   FLOAT_FUNCTION,
                                   {{dividend_gradient, USES_B | AS_SAVED}, {divisor_gradient, USES_A | USES_B}},
                                   .prepare = keep_scale_precise};
wk_tensor *wk_div(const wk_tensor *input, const wk_tensor *other) { return APPLY("div", div_op, {input, other}); }
wk_error *wk_div_(wk_tensor *input, const wk_tensor *other) { return APPLY_IN_PLACE("div_", div_op, {input, other}); }

static const elementwise trunc_divide_op = {
    FORMULA_trunc_divide, NO_BOOLS, {FLAT, FLAT}, .prepare = keep_scale_precise};
static const elementwise floor_divide_op = {
    FORMULA_floor_divide, NO_BOOLS, {FLAT, FLAT}, .prepare = keep_scale_precise};
wk_tensor *wk_floor_divide(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("floor_divide", floor_divide_op, {input, other});
}
wk_error *wk_floor_divide_(wk_tensor *input, const wk_tensor *other) {
    return APPLY_IN_PLACE("floor_divide_", floor_divide_op, {input, other});
}

static bool refuse_rounding(op_call *call, evaluation *what) {
    return op_fail(call, WK_ERROR_ARGUMENT,
                   "unknown rounding_mode %g; use WK_ROUNDING_NONE, WK_ROUNDING_TRUNC or WK_ROUNDING_FLOOR",
                   what->map.parameters[0].real);
}

static const elementwise *division(wk_rounding mode) {
    static const elementwise unknown = {FORMULA_div, FLOAT_FUNCTION, .prepare = refuse_rounding};
    switch (mode) {
    case WK_ROUNDING_NONE: return &div_op;
    case WK_ROUNDING_TRUNC: return &trunc_divide_op;
    case WK_ROUNDING_FLOOR: return &floor_divide_op;
    }
    return &unknown;
}

wk_tensor *wk_div_rounded(const wk_tensor *input, const wk_tensor *other, wk_rounding rounding_mode) {
    return APPLY("div", *division(rounding_mode), {input, other}, {(int)rounding_mode});
}
wk_error *wk_div_rounded_(wk_tensor *input, const wk_tensor *other, wk_rounding rounding_mode) {
    return APPLY_IN_PLACE("div_", *division(rounding_mode), {input, other}, {(int)rounding_mode});
}

static wk_tensor *remainder_gradient(const terms *t) { return wk_mul(wk_neg(t->grad), wk_floor_divide(t->a, t->b)); }
static const elementwise remainder_op = {
    FORMULA_remainder, NO_BOOLS, {UNCHANGED, {remainder_gradient, USES_A | USES_B}}};
wk_tensor *wk_remainder(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("remainder", remainder_op, {input, other});
}
wk_error *wk_remainder_(wk_tensor *input, const wk_tensor *other) {
    return APPLY_IN_PLACE("remainder_", remainder_op, {input, other});
}

static wk_tensor *fmod_gradient(const terms *t) {
    return wk_mul(wk_neg(t->grad), wk_div_rounded(t->a, t->b, WK_ROUNDING_TRUNC));
}
static const elementwise fmod_op = {FORMULA_fmod, NO_BOOLS, {UNCHANGED, {fmod_gradient, USES_A | USES_B}}};
wk_tensor *wk_fmod(const wk_tensor *input, const wk_tensor *other) { return APPLY("fmod", fmod_op, {input, other}); }
wk_error *wk_fmod_(wk_tensor *input, const wk_tensor *other) {
    return APPLY_IN_PLACE("fmod_", fmod_op, {input, other});
}

/* ---- Powers ---- */

/* A plain exponent is also kept as p, with q set, for the gradient. The common ones have cheaper formulas. */
static bool prepare_pow(op_call *call, evaluation *what) {
    static const struct {
        double exponent;
        int formula;
    } shortcuts[] = {{1, FORMULA_copy},
                     {2, FORMULA_square},
                     {3, FORMULA_cube},
                     {0.5, FORMULA_sqrt},
                     {-0.5, FORMULA_rsqrt},
                     {-1, FORMULA_reciprocal},
                     {-2, FORMULA_reciprocal_square}};
    mapping *map = &what->map;
    if (!is_number(map->inputs[1])) return true;
    if (!op_parameter(call, map->inputs[1], &map->parameters[0])) return false;
    map->parameters[1] = real_parameter(1);
    double exponent = map->parameters[0].real;
    if (!dtype_is_float(map->dtype) && exponent < 0)
        return op_fail(call, WK_ERROR_ARGUMENT,
                       "cannot raise integers to a negative integer power; make the exponent a float: wk_float(%g)",
                       exponent);
    if (!op_number_fits(call, map->inputs[1], map->dtype)) return false;
    for (size_t i = 0; i < COUNT_OF(shortcuts) && dtype_of(map->inputs[0]) == map->dtype; i++) {
        if (shortcuts[i].exponent != exponent) continue;
        map->formula = shortcuts[i].formula;
        map->inputs[1] = NULL;
    }
    return true;
}

/* A power of 0 is constant, even at a base of 0. */
static wk_tensor *base_gradient(const terms *t) {
    if (t->q == 0)
        return except_where(wk_eq(t->b, wk_int(0)), wk_mul(t->grad, wk_mul(t->b, wk_pow(t->a, plus(t->b, -1)))));
    if (t->p == 0) return zero_gradient(t);
    return wk_mul(t->grad, times(wk_pow(t->a, wk_float(t->p - 1)), t->p));
}

/* Powers of a base of 0 are taken as constant in any exponent that is not negative. */
static wk_tensor *exponent_gradient(const terms *t) {
    wk_tensor *constant = wk_logical_and(wk_eq(t->a, wk_int(0)), wk_ge(t->b, wk_int(0)));
    return wk_mul(t->grad, except_where(constant, wk_mul(t->result, wk_log(t->a))));
}

static const elementwise pow_op = {
    FORMULA_pow,
    ANY_DTYPE,
    {{base_gradient, USES_A | USES_B}, {exponent_gradient, USES_A | USES_B | USES_RESULT}},
    .prepare = prepare_pow};
wk_tensor *wk_pow(const wk_tensor *input, const wk_tensor *exponent) { return APPLY("pow", pow_op, {input, exponent}); }
wk_error *wk_pow_(wk_tensor *input, const wk_tensor *exponent) {
    return APPLY_IN_PLACE("pow_", pow_op, {input, exponent});
}

static bool count_bools(op_call *call, evaluation *what) {
    (void)call;
    if (what->result == WK_BOOL) what->result = WK_I64;
    return true;
}

static wk_tensor *square_gradient(const terms *t) { return wk_mul(t->grad, times(t->a, 2)); }
static const elementwise square_op = {FORMULA_square, ANY_DTYPE, {{square_gradient, USES_A}}, .prepare = count_bools};
wk_tensor *wk_square(const wk_tensor *input) { return APPLY("square", square_op, {input}); }

static wk_tensor *reciprocal_gradient(const terms *t) { return wk_mul(wk_neg(t->grad), wk_square(t->result)); }
static const elementwise reciprocal_op = {FORMULA_reciprocal, FLOAT_FUNCTION, {{reciprocal_gradient, USES_RESULT}}};
wk_tensor *wk_reciprocal(const wk_tensor *input) { return APPLY("reciprocal", reciprocal_op, {input}); }
wk_error *wk_reciprocal_(wk_tensor *input) { return APPLY_IN_PLACE("reciprocal_", reciprocal_op, {input}); }

/* ---- Three operands ---- */

static wk_tensor *addcmul_b_gradient(const terms *t) { return wk_mul(t->grad, times(t->c, t->p)); }
static wk_tensor *addcmul_c_gradient(const terms *t) { return wk_mul(t->grad, times(t->b, t->p)); }
static const elementwise addcmul_op = {FORMULA_addcmul,
                                       NO_BOOLS,
                                       {UNCHANGED, {addcmul_b_gradient, USES_C}, {addcmul_c_gradient, USES_B}},
                                       {"input", "tensor1", "tensor2"}};
wk_tensor *wk_addcmul(const wk_tensor *input, const wk_tensor *tensor1, const wk_tensor *tensor2,
                      const wk_tensor *value) {
    return APPLY("addcmul", addcmul_op, {input, tensor1, tensor2}, {1}, value);
}
wk_error *wk_addcmul_(wk_tensor *input, const wk_tensor *tensor1, const wk_tensor *tensor2, const wk_tensor *value) {
    return APPLY_IN_PLACE("addcmul_", addcmul_op, {input, tensor1, tensor2}, {1}, value);
}

static bool refuse_integer_quotient(op_call *call, evaluation *what) {
    if (dtype_is_float(dtype_of(what->map.inputs[1])) || dtype_is_float(dtype_of(what->map.inputs[2]))) return true;
    return op_fail(call, WK_ERROR_DTYPE, "cannot divide an integer by an integer; cast one: wk_cast(x, WK_F32)");
}

static wk_tensor *addcdiv_b_gradient(const terms *t) { return wk_div(times(t->grad, t->p), t->c); }
static wk_tensor *addcdiv_c_gradient(const terms *t) {
    return wk_mul(times(t->grad, -t->p), wk_div(wk_div(t->b, t->c), t->c));
}
static const elementwise addcdiv_op = {FORMULA_addcdiv,
                                       FLOAT_FUNCTION,
                                       {UNCHANGED, {addcdiv_b_gradient, USES_C}, {addcdiv_c_gradient, USES_B | USES_C}},
                                       {"input", "tensor1", "tensor2"},
                                       .prepare = refuse_integer_quotient};
wk_tensor *wk_addcdiv(const wk_tensor *input, const wk_tensor *tensor1, const wk_tensor *tensor2,
                      const wk_tensor *value) {
    return APPLY("addcdiv", addcdiv_op, {input, tensor1, tensor2}, {1}, value);
}
wk_error *wk_addcdiv_(wk_tensor *input, const wk_tensor *tensor1, const wk_tensor *tensor2, const wk_tensor *value) {
    return APPLY_IN_PLACE("addcdiv_", addcdiv_op, {input, tensor1, tensor2}, {1}, value);
}

/* In bf16 a weight of 0.999 would be 1, and a moving average would never move. */
static bool keep_weight_precise(op_call *call, evaluation *what) {
    (void)call;
    if (is_number(what->map.inputs[2])) what->map.dtype = dtype_compute(what->result);
    return true;
}

static wk_tensor *start_gradient(const terms *t) { return wk_mul(t->grad, one_minus(t->c)); }
static wk_tensor *end_gradient(const terms *t) { return wk_mul(t->grad, t->c); }
static wk_tensor *weight_gradient(const terms *t) { return wk_mul(t->grad, wk_sub(t->b, t->a)); }
static const elementwise lerp_op = {
    FORMULA_lerp,
    FLOAT_FUNCTION,
    {{start_gradient, USES_C}, {end_gradient, USES_C | AS_SAVED}, {weight_gradient, USES_A | USES_B}},
    {"input", "end", "weight"},
    .prepare = keep_weight_precise};
wk_tensor *wk_lerp(const wk_tensor *input, const wk_tensor *end, const wk_tensor *weight) {
    return APPLY("lerp", lerp_op, {input, end, weight});
}
wk_error *wk_lerp_(wk_tensor *input, const wk_tensor *end, const wk_tensor *weight) {
    return APPLY_IN_PLACE("lerp_", lerp_op, {input, end, weight});
}

/* ---- Signs and fixed scales ---- */

static const elementwise neg_op = {FORMULA_neg, NO_BOOLS, {{negated_gradient, AS_SAVED}}};
wk_tensor *wk_neg(const wk_tensor *input) { return APPLY("neg", neg_op, {input}); }
wk_error *wk_neg_(wk_tensor *input) { return APPLY_IN_PLACE("neg_", neg_op, {input}); }

static wk_tensor *abs_gradient(const terms *t) { return wk_mul(t->grad, wk_sign(t->a)); }
static const elementwise abs_op = {FORMULA_abs, NO_BOOLS, {{abs_gradient, USES_A | AS_SAVED}}};
wk_tensor *wk_abs(const wk_tensor *input) { return APPLY("abs", abs_op, {input}); }
wk_error *wk_abs_(wk_tensor *input) { return APPLY_IN_PLACE("abs_", abs_op, {input}); }

static const elementwise sign_op = {FORMULA_sign, ANY_DTYPE, {FLAT}};
wk_tensor *wk_sign(const wk_tensor *input) { return APPLY("sign", sign_op, {input}); }

static const elementwise scale_op = {FORMULA_scale, FLOAT_FUNCTION, {{scaled_gradient, AS_SAVED}}};
wk_tensor *wk_deg2rad(const wk_tensor *input) { return APPLY("deg2rad", scale_op, {input}, {M_PI / 180}); }
wk_tensor *wk_rad2deg(const wk_tensor *input) { return APPLY("rad2deg", scale_op, {input}, {180 / M_PI}); }
