/* Roots, exponentials, logarithms and functions of angles. */
#include "ops/elementwise.h"

/* ---- Roots ---- */

static wk_tensor *sqrt_gradient(const terms *t) { return wk_div(t->grad, times(t->result, 2)); }
static const elementwise sqrt_op = {FORMULA_sqrt, FLOAT_FUNCTION, {{sqrt_gradient, USES_RESULT}}};
wk_tensor *wk_sqrt(const wk_tensor *input) { return APPLY("sqrt", sqrt_op, {input}); }
wk_error *wk_sqrt_(wk_tensor *input) { return APPLY_IN_PLACE("sqrt_", sqrt_op, {input}); }

static wk_tensor *rsqrt_gradient(const terms *t) { return wk_mul(times(t->grad, -0.5), wk_pow(t->result, wk_int(3))); }
static const elementwise rsqrt_op = {FORMULA_rsqrt, FLOAT_FUNCTION, {{rsqrt_gradient, USES_RESULT}}};
wk_tensor *wk_rsqrt(const wk_tensor *input) { return APPLY("rsqrt", rsqrt_op, {input}); }
wk_error *wk_rsqrt_(wk_tensor *input) { return APPLY_IN_PLACE("rsqrt_", rsqrt_op, {input}); }

static wk_tensor *hypot_a_gradient(const terms *t) { return wk_mul(t->grad, wk_div(t->a, t->result)); }
static wk_tensor *hypot_b_gradient(const terms *t) { return wk_mul(t->grad, wk_div(t->b, t->result)); }
static const elementwise hypot_op = {
    FORMULA_hypot,
    FLOAT_FUNCTION,
    {{hypot_a_gradient, USES_A | USES_RESULT}, {hypot_b_gradient, USES_B | USES_RESULT}}};
wk_tensor *wk_hypot(const wk_tensor *input, const wk_tensor *other) { return APPLY("hypot", hypot_op, {input, other}); }

/* ---- Exponentials and logarithms ---- */

static wk_tensor *exp_gradient(const terms *t) { return wk_mul(t->grad, t->result); }
static const elementwise exp_op = {FORMULA_exp, FLOAT_FUNCTION, {{exp_gradient, USES_RESULT | AS_SAVED}}};
wk_tensor *wk_exp(const wk_tensor *input) { return APPLY("exp", exp_op, {input}); }
wk_error *wk_exp_(wk_tensor *input) { return APPLY_IN_PLACE("exp_", exp_op, {input}); }

static wk_tensor *exp2_gradient(const terms *t) { return times(wk_mul(t->grad, t->result), M_LN2); }
static const elementwise exp2_op = {FORMULA_exp2, FLOAT_FUNCTION, {{exp2_gradient, USES_RESULT}}};
wk_tensor *wk_exp2(const wk_tensor *input) { return APPLY("exp2", exp2_op, {input}); }

static wk_tensor *expm1_gradient(const terms *t) { return wk_mul(t->grad, plus(t->result, 1)); }
static const elementwise expm1_op = {FORMULA_expm1, FLOAT_FUNCTION, {{expm1_gradient, USES_RESULT}}};
wk_tensor *wk_expm1(const wk_tensor *input) { return APPLY("expm1", expm1_op, {input}); }

static wk_tensor *log_gradient(const terms *t) { return wk_div(t->grad, t->a); }
static const elementwise log_op = {FORMULA_log, FLOAT_FUNCTION, {{log_gradient, USES_A | AS_SAVED}}};
wk_tensor *wk_log(const wk_tensor *input) { return APPLY("log", log_op, {input}); }
wk_error *wk_log_(wk_tensor *input) { return APPLY_IN_PLACE("log_", log_op, {input}); }

static wk_tensor *log2_gradient(const terms *t) { return wk_div(t->grad, times(t->a, M_LN2)); }
static const elementwise log2_op = {FORMULA_log2, FLOAT_FUNCTION, {{log2_gradient, USES_A}}};
wk_tensor *wk_log2(const wk_tensor *input) { return APPLY("log2", log2_op, {input}); }

static wk_tensor *log10_gradient(const terms *t) { return wk_div(t->grad, times(t->a, M_LN10)); }
static const elementwise log10_op = {FORMULA_log10, FLOAT_FUNCTION, {{log10_gradient, USES_A}}};
wk_tensor *wk_log10(const wk_tensor *input) { return APPLY("log10", log10_op, {input}); }

static wk_tensor *log1p_gradient(const terms *t) { return wk_div(t->grad, plus(t->a, 1)); }
static const elementwise log1p_op = {FORMULA_log1p, FLOAT_FUNCTION, {{log1p_gradient, USES_A}}};
wk_tensor *wk_log1p(const wk_tensor *input) { return APPLY("log1p", log1p_op, {input}); }

static wk_tensor *logaddexp_a_gradient(const terms *t) { return wk_mul(t->grad, wk_sigmoid(wk_sub(t->a, t->b))); }
static wk_tensor *logaddexp_b_gradient(const terms *t) { return wk_mul(t->grad, wk_sigmoid(wk_sub(t->b, t->a))); }
static const elementwise logaddexp_op = {
    FORMULA_logaddexp,
    FLOAT_FUNCTION,
    {{logaddexp_a_gradient, USES_A | USES_B}, {logaddexp_b_gradient, USES_A | USES_B}}};
wk_tensor *wk_logaddexp(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("logaddexp", logaddexp_op, {input, other});
}

static wk_tensor *erf_gradient(const terms *t) {
    return wk_mul(times(wk_exp(wk_neg(wk_square(t->a))), M_2_SQRTPI), t->grad);
}
static const elementwise erf_op = {FORMULA_erf, FLOAT_FUNCTION, {{erf_gradient, USES_A}}};
wk_tensor *wk_erf(const wk_tensor *input) { return APPLY("erf", erf_op, {input}); }

static wk_tensor *erfc_gradient(const terms *t) { return wk_neg(erf_gradient(t)); }
static const elementwise erfc_op = {FORMULA_erfc, FLOAT_FUNCTION, {{erfc_gradient, USES_A}}};
wk_tensor *wk_erfc(const wk_tensor *input) { return APPLY("erfc", erfc_op, {input}); }

/* ---- Angles ---- */

static wk_tensor *sin_gradient(const terms *t) { return wk_mul(t->grad, wk_cos(t->a)); }
static const elementwise sin_op = {FORMULA_sin, FLOAT_FUNCTION, {{sin_gradient, USES_A}}};
wk_tensor *wk_sin(const wk_tensor *input) { return APPLY("sin", sin_op, {input}); }

static wk_tensor *cos_gradient(const terms *t) { return wk_mul(t->grad, wk_neg(wk_sin(t->a))); }
static const elementwise cos_op = {FORMULA_cos, FLOAT_FUNCTION, {{cos_gradient, USES_A}}};
wk_tensor *wk_cos(const wk_tensor *input) { return APPLY("cos", cos_op, {input}); }

static wk_tensor *tan_gradient(const terms *t) { return wk_mul(t->grad, plus(wk_square(t->result), 1)); }
static const elementwise tan_op = {FORMULA_tan, FLOAT_FUNCTION, {{tan_gradient, USES_RESULT}}};
wk_tensor *wk_tan(const wk_tensor *input) { return APPLY("tan", tan_op, {input}); }

static wk_tensor *asin_gradient(const terms *t) { return wk_mul(t->grad, wk_rsqrt(one_minus(wk_square(t->a)))); }
static const elementwise asin_op = {FORMULA_asin, FLOAT_FUNCTION, {{asin_gradient, USES_A}}};
wk_tensor *wk_asin(const wk_tensor *input) { return APPLY("asin", asin_op, {input}); }

static wk_tensor *acos_gradient(const terms *t) { return wk_neg(asin_gradient(t)); }
static const elementwise acos_op = {FORMULA_acos, FLOAT_FUNCTION, {{acos_gradient, USES_A}}};
wk_tensor *wk_acos(const wk_tensor *input) { return APPLY("acos", acos_op, {input}); }

static wk_tensor *atan_gradient(const terms *t) { return wk_div(t->grad, plus(wk_square(t->a), 1)); }
static const elementwise atan_op = {FORMULA_atan, FLOAT_FUNCTION, {{atan_gradient, USES_A}}};
wk_tensor *wk_atan(const wk_tensor *input) { return APPLY("atan", atan_op, {input}); }

/* 0 at the origin, where the angle has no slope. */
static wk_tensor *inverse_square_radius(const terms *t) {
    wk_tensor *square = wk_add(wk_square(t->a), wk_square(t->b));
    return except_where(wk_eq(square, wk_int(0)), wk_reciprocal(square));
}

static wk_tensor *atan2_a_gradient(const terms *t) { return wk_mul(wk_mul(t->grad, t->b), inverse_square_radius(t)); }
static wk_tensor *atan2_b_gradient(const terms *t) {
    return wk_mul(wk_mul(t->grad, wk_neg(t->a)), inverse_square_radius(t));
}
static const elementwise atan2_op = {
    FORMULA_atan2, FLOAT_FUNCTION, {{atan2_a_gradient, USES_A | USES_B}, {atan2_b_gradient, USES_A | USES_B}}};
wk_tensor *wk_atan2(const wk_tensor *input, const wk_tensor *other) { return APPLY("atan2", atan2_op, {input, other}); }

/* ---- Hyperbolic functions ---- */

static wk_tensor *sinh_gradient(const terms *t) { return wk_mul(t->grad, wk_cosh(t->a)); }
static const elementwise sinh_op = {FORMULA_sinh, FLOAT_FUNCTION, {{sinh_gradient, USES_A}}};
wk_tensor *wk_sinh(const wk_tensor *input) { return APPLY("sinh", sinh_op, {input}); }

static wk_tensor *cosh_gradient(const terms *t) { return wk_mul(t->grad, wk_sinh(t->a)); }
static const elementwise cosh_op = {FORMULA_cosh, FLOAT_FUNCTION, {{cosh_gradient, USES_A}}};
wk_tensor *wk_cosh(const wk_tensor *input) { return APPLY("cosh", cosh_op, {input}); }

/* a (1 - b^2), the gradient of tanh from its result b, in one pass. */
static wk_tensor *tanh_backward(const wk_tensor *grad, const wk_tensor *result);
static wk_tensor *tanh_backward_a_gradient(const terms *t) { return tanh_backward(t->grad, t->b); }
static wk_tensor *tanh_backward_b_gradient(const terms *t) { return wk_mul(wk_mul(t->grad, t->a), times(t->b, -2)); }
static wk_tensor *tanh_backward(const wk_tensor *grad, const wk_tensor *result) {
    static const elementwise op = {FORMULA_tanh_backward,
                                   FLOAT_FUNCTION,
                                   {{tanh_backward_a_gradient, USES_B}, {tanh_backward_b_gradient, USES_A | USES_B}}};
    return APPLY("tanh_backward", op, {grad, result});
}

static wk_tensor *tanh_gradient(const terms *t) { return tanh_backward(t->grad, t->result); }
static const elementwise tanh_op = {FORMULA_tanh, FLOAT_FUNCTION, {{tanh_gradient, USES_RESULT | AS_SAVED}}};
wk_tensor *wk_tanh(const wk_tensor *input) { return APPLY("tanh", tanh_op, {input}); }
wk_error *wk_tanh_(wk_tensor *input) { return APPLY_IN_PLACE("tanh_", tanh_op, {input}); }

static wk_tensor *asinh_gradient(const terms *t) { return wk_mul(t->grad, wk_rsqrt(plus(wk_square(t->a), 1))); }
static const elementwise asinh_op = {FORMULA_asinh, FLOAT_FUNCTION, {{asinh_gradient, USES_A}}};
wk_tensor *wk_asinh(const wk_tensor *input) { return APPLY("asinh", asinh_op, {input}); }

static wk_tensor *acosh_gradient(const terms *t) { return wk_mul(t->grad, wk_rsqrt(plus(wk_square(t->a), -1))); }
static const elementwise acosh_op = {FORMULA_acosh, FLOAT_FUNCTION, {{acosh_gradient, USES_A}}};
wk_tensor *wk_acosh(const wk_tensor *input) { return APPLY("acosh", acosh_op, {input}); }

static wk_tensor *atanh_gradient(const terms *t) { return wk_div(t->grad, one_minus(wk_square(t->a))); }
static const elementwise atanh_op = {FORMULA_atanh, FLOAT_FUNCTION, {{atanh_gradient, USES_A}}};
wk_tensor *wk_atanh(const wk_tensor *input) { return APPLY("atanh", atanh_op, {input}); }
