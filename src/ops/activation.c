/* Activation functions.
 *
 * Those that training spends time in have a gradient of one pass: a private operation, named _backward, whose a is the
 * result's gradient. It has gradients of its own, for the second order, or else gives way to a composition then. */
#include "ops/elementwise.h"
#include "ops/fused.h"

static wk_tensor *above(const wk_tensor *t, double bound) { return wk_gt(t, wk_float(bound)); }
static wk_tensor *below(const wk_tensor *t, double bound) { return wk_lt(t, wk_float(bound)); }
static wk_tensor *between(const wk_tensor *t, double low, double high) {
    return wk_logical_and(above(t, low), below(t, high));
}

/* A _backward formula of the result's gradient and the operands, for when may_fuse_gradient. */
static wk_tensor *in_one_pass(int formula, const terms *t, double p, double q, double r) {
    const elementwise op = {formula, FLOAT_FUNCTION};
    return APPLY("backward", op, {t->grad, t->a, t->b}, {p, q, r});
}

/* ---- Rectifiers ---- */

static const elementwise threshold_backward_op;
static wk_tensor *threshold_backward_gradient(const terms *t) {
    return APPLY("threshold_backward", threshold_backward_op, {t->grad, t->b}, {t->p});
}
static const elementwise threshold_backward_op = {
    FORMULA_threshold_backward, FLOAT_FUNCTION, {{threshold_backward_gradient, USES_B | AS_SAVED}, FLAT}};

static wk_tensor *relu_gradient(const terms *t) {
    return APPLY("threshold_backward", threshold_backward_op, {t->grad, t->result});
}
static const elementwise relu_op = {FORMULA_relu, NO_BOOLS, {{relu_gradient, USES_RESULT | AS_SAVED}}};
wk_tensor *wk_relu(const wk_tensor *input) { return APPLY("relu", relu_op, {input}); }
wk_error *wk_relu_(wk_tensor *input) { return APPLY_IN_PLACE("relu_", relu_op, {input}); }

static bool check_threshold(op_call *call, evaluation *what) {
    wk_tensor *value = wk_float(what->map.parameters[1].real);
    return op_ok(call, value) && op_number_fits(call, value, what->result) &&
           op_parameter(call, value, &what->map.parameters[1]);
}

static wk_tensor *threshold_gradient(const terms *t) {
    return APPLY("threshold_backward", threshold_backward_op, {t->grad, t->a}, {t->p});
}
static const elementwise threshold_op = {
    FORMULA_threshold, NO_BOOLS, {{threshold_gradient, USES_A | AS_SAVED}}, .prepare = check_threshold};
wk_tensor *wk_threshold(const wk_tensor *input, double threshold, double value) {
    return APPLY("threshold", threshold_op, {input}, {threshold, value});
}

static wk_tensor *leaky_relu_gradient(const terms *t) {
    if (may_fuse_gradient()) return in_one_pass(FORMULA_leaky_relu_backward, t, t->p, 0, 0);
    return wk_where(above(t->a, 0), t->grad, times(t->grad, t->p));
}
static const elementwise leaky_relu_op = {
    FORMULA_leaky_relu, FLOAT_FUNCTION, {{leaky_relu_gradient, USES_A | AS_SAVED}}};
wk_tensor *wk_leaky_relu(const wk_tensor *input, double negative_slope) {
    return APPLY("leaky_relu", leaky_relu_op, {input}, {negative_slope});
}

static wk_tensor *prelu_gradient(const terms *t) { return wk_where(above(t->a, 0), t->grad, wk_mul(t->grad, t->b)); }
static wk_tensor *slope_gradient(const terms *t) { return except_where(above(t->a, 0), wk_mul(t->grad, t->a)); }
static const elementwise prelu_op = {
    FORMULA_prelu, FLOAT_FUNCTION, {{prelu_gradient, USES_A | USES_B}, {slope_gradient, USES_A}}};

wk_tensor *wk_prelu(const wk_tensor *input, const wk_tensor *weight) {
    op_call call;
    wk_dtype dtype;
    if (!OP_BEGIN(&call, "prelu", {"input", input}, {"weight", weight}) ||
        !op_promote(&call, (const wk_tensor *[]){input, weight}, 2, &dtype))
        return op_end(&call, NULL);
    int rank = rank_of(input);
    int64_t slopes = count_of(weight), channels = rank > 1 ? size_of(input, 1) : 1;
    if (rank_of(weight) > 1) return op_refuse(&call, WK_ERROR_SHAPE, "the weight must be a scalar or a vector");
    if (slopes != 1 && slopes != channels)
        return op_refuse(&call, WK_ERROR_SHAPE, "the weight has %lld slopes, but the input's channels number %lld",
                         (long long)slopes, (long long)channels);
    if (rank_of(weight) == 1) {
        wk_dims shape = {rank};
        for (int axis = 0; axis < rank; axis++) shape.at[axis] = axis == 1 ? slopes : 1;
        weight = wk_reshape(wk_cast(weight, dtype), shape);
    }
    return op_end(&call, APPLY("prelu", prelu_op, {input, weight}));
}

/* The exponential never sees the positive side, where it could overflow and spoil the second order. */
static wk_tensor *elu_gradient(const terms *t) {
    if (may_fuse_gradient()) return in_one_pass(FORMULA_elu_backward, t, t->p, t->q, t->r);
    wk_tensor *positive = above(t->a, 0);
    wk_tensor *slope = times(wk_exp(times(except_where(positive, t->a), t->r)), t->p * t->r);
    return wk_mul(t->grad, wk_where(positive, wk_float(t->q), slope));
}
static const elementwise elu_op = {FORMULA_elu, FLOAT_FUNCTION, {{elu_gradient, USES_A}}};
wk_tensor *wk_elu(const wk_tensor *input, double alpha) { return APPLY("elu", elu_op, {input}, {alpha, 1, 1}); }

/* The constants are from Klambauer et al., "Self-Normalizing Neural Networks". */
wk_tensor *wk_selu(const wk_tensor *input) {
    const double alpha = 1.6732632423543772848, scale = 1.0507009873554804934;
    return APPLY("selu", elu_op, {input}, {alpha * scale, scale, 1});
}

static bool prepare_celu(op_call *call, evaluation *what) {
    double alpha = what->map.parameters[0].real;
    if (alpha == 0) return op_fail(call, WK_ERROR_ARGUMENT, "alpha must not be 0");
    what->map.parameters[2] = real_parameter(1 / alpha);
    return true;
}

static const elementwise celu_op = {FORMULA_elu, FLOAT_FUNCTION, {{elu_gradient, USES_A}}, .prepare = prepare_celu};
wk_tensor *wk_celu(const wk_tensor *input, double alpha) { return APPLY("celu", celu_op, {input}, {alpha, 1}); }

/* ---- The sigmoid and its kin ---- */

static const elementwise sigmoid_backward_op;
static wk_tensor *sigmoid_backward(const wk_tensor *grad, const wk_tensor *result) {
    return APPLY("sigmoid_backward", sigmoid_backward_op, {grad, result});
}
static wk_tensor *sigmoid_backward_gradient(const terms *t) { return sigmoid_backward(t->grad, t->b); }
static wk_tensor *sigmoid_second_gradient(const terms *t) {
    return wk_mul(wk_mul(t->grad, t->a), one_minus(times(t->b, 2)));
}
static const elementwise sigmoid_backward_op = {
    FORMULA_sigmoid_backward,
    FLOAT_FUNCTION,
    {{sigmoid_backward_gradient, USES_B}, {sigmoid_second_gradient, USES_A | USES_B}}};

static wk_tensor *sigmoid_gradient(const terms *t) { return sigmoid_backward(t->grad, t->result); }
static const elementwise sigmoid_op = {FORMULA_sigmoid, FLOAT_FUNCTION, {{sigmoid_gradient, USES_RESULT | AS_SAVED}}};
wk_tensor *wk_sigmoid(const wk_tensor *input) { return APPLY("sigmoid", sigmoid_op, {input}); }
wk_error *wk_sigmoid_(wk_tensor *input) { return APPLY_IN_PLACE("sigmoid_", sigmoid_op, {input}); }

static wk_tensor *logsigmoid_gradient(const terms *t) { return wk_mul(t->grad, wk_sigmoid(wk_neg(t->a))); }
static const elementwise logsigmoid_op = {FORMULA_logsigmoid, FLOAT_FUNCTION, {{logsigmoid_gradient, USES_A}}};
wk_tensor *wk_logsigmoid(const wk_tensor *input) { return APPLY("logsigmoid", logsigmoid_op, {input}); }

static const elementwise silu_backward_op;
static wk_tensor *silu_backward(const wk_tensor *grad, const wk_tensor *input) {
    return APPLY("silu_backward", silu_backward_op, {grad, input});
}
static wk_tensor *silu_backward_gradient(const terms *t) { return silu_backward(t->grad, t->b); }
/* With s = sigmoid(x), the second derivative is s (1 - s) (2 + x (1 - 2s)). */
static wk_tensor *silu_second_gradient(const terms *t) {
    wk_tensor *s = wk_sigmoid(t->b);
    return wk_mul(sigmoid_backward(wk_mul(t->grad, t->a), s), plus(wk_mul(t->b, one_minus(times(s, 2))), 2));
}
static const elementwise silu_backward_op = {
    FORMULA_silu_backward, FLOAT_FUNCTION, {{silu_backward_gradient, USES_B}, {silu_second_gradient, USES_A | USES_B}}};

static wk_tensor *silu_gradient(const terms *t) { return silu_backward(t->grad, t->a); }
static const elementwise silu_op = {FORMULA_silu, FLOAT_FUNCTION, {{silu_gradient, USES_A | AS_SAVED}}};
wk_tensor *wk_silu(const wk_tensor *input) { return APPLY("silu", silu_op, {input}); }

static wk_tensor *softplus_gradient(const terms *t) {
    if (may_fuse_gradient()) return in_one_pass(FORMULA_softplus_backward, t, t->p, t->q, 0);
    wk_tensor *scaled = times(t->a, t->p);
    return wk_where(above(scaled, t->q), t->grad, wk_mul(t->grad, wk_sigmoid(scaled)));
}
static const elementwise softplus_op = {FORMULA_softplus, FLOAT_FUNCTION, {{softplus_gradient, USES_A}}};
wk_tensor *wk_softplus(const wk_tensor *input, double beta, double threshold) {
    return APPLY("softplus", softplus_op, {input}, {beta, threshold});
}

static wk_tensor *mish_gradient(const terms *t) {
    wk_tensor *gate = wk_tanh(wk_softplus(t->a, 1, 20));
    return wk_mul(t->grad, wk_addcmul(gate, wk_mul(t->a, wk_sigmoid(t->a)), one_minus(wk_square(gate)), NULL));
}
static const elementwise mish_op = {FORMULA_mish, FLOAT_FUNCTION, {{mish_gradient, USES_A}}};
wk_tensor *wk_mish(const wk_tensor *input) { return APPLY("mish", mish_op, {input}); }

static wk_tensor *softsign_gradient(const terms *t) { return wk_div(t->grad, wk_square(plus(wk_abs(t->a), 1))); }
static const elementwise softsign_op = {FORMULA_softsign, FLOAT_FUNCTION, {{softsign_gradient, USES_A}}};
wk_tensor *wk_softsign(const wk_tensor *input) { return APPLY("softsign", softsign_op, {input}); }

static wk_tensor *tanhshrink_gradient(const terms *t) { return wk_mul(t->grad, wk_square(wk_tanh(t->a))); }
static const elementwise tanhshrink_op = {FORMULA_tanhshrink, FLOAT_FUNCTION, {{tanhshrink_gradient, USES_A}}};
wk_tensor *wk_tanhshrink(const wk_tensor *input) { return APPLY("tanhshrink", tanhshrink_op, {input}); }

/* ---- GELU ---- */

static const elementwise gelu_backward_op, gelu_tanh_backward_op;

static wk_tensor *gelu_backward_gradient(const terms *t) {
    return APPLY("gelu_backward", gelu_backward_op, {t->grad, t->b});
}
/* The second derivative is the normal density times 2 - x^2. */
static wk_tensor *gelu_second_gradient(const terms *t) {
    wk_tensor *square = wk_square(t->b);
    wk_tensor *density = times(wk_exp(times(square, -0.5)), M_2_SQRTPI * M_SQRT1_2 / 2);
    return wk_mul(wk_mul(t->grad, t->a), wk_mul(density, wk_sub(wk_int(2), square)));
}
static const elementwise gelu_backward_op = {
    FORMULA_gelu_backward, FLOAT_FUNCTION, {{gelu_backward_gradient, USES_B}, {gelu_second_gradient, USES_A | USES_B}}};

static wk_tensor *gelu_tanh_backward_gradient(const terms *t) {
    return APPLY("gelu_backward", gelu_tanh_backward_op, {t->grad, t->b});
}
/* The function is x s, with s = sigmoid(u) and u = k (x + m x^3). Its second derivative is
 * s (1 - s) (2 u' + x ((1 - 2s) u'^2 + u'')). */
static wk_tensor *gelu_tanh_second_gradient(const terms *t) {
    const double k = 2 * M_2_SQRTPI * M_SQRT1_2, m = 0.044715;
    const wk_tensor *x = t->b, *square = wk_square(x);
    wk_tensor *s = wk_sigmoid(wk_mul(x, plus(times(square, k * m), k)));
    wk_tensor *slope = plus(times(square, 3 * k * m), k);
    wk_tensor *bend = wk_addcmul(times(x, 6 * k * m), one_minus(times(s, 2)), wk_square(slope), NULL);
    return wk_mul(sigmoid_backward(wk_mul(t->grad, t->a), s), wk_addcmul(times(slope, 2), x, bend, NULL));
}
static const elementwise gelu_tanh_backward_op = {
    FORMULA_gelu_tanh_backward,
    FLOAT_FUNCTION,
    {{gelu_tanh_backward_gradient, USES_B}, {gelu_tanh_second_gradient, USES_A | USES_B}}};

/* p is the approximation. */
static bool choose_gelu(op_call *call, evaluation *what) {
    double approximate = what->map.parameters[0].real;
    if (approximate == WK_GELU_TANH) what->map.formula = FORMULA_gelu_tanh;
    return approximate == WK_GELU_NONE || approximate == WK_GELU_TANH ||
           op_fail(call, WK_ERROR_ARGUMENT, "unknown approximation %g; use WK_GELU_NONE or WK_GELU_TANH", approximate);
}

static wk_tensor *gelu_gradient(const terms *t) {
    return APPLY("gelu_backward", *(t->p == WK_GELU_TANH ? &gelu_tanh_backward_op : &gelu_backward_op),
                 {t->grad, t->a});
}
static const elementwise gelu_op = {
    FORMULA_gelu, FLOAT_FUNCTION, {{gelu_gradient, USES_A | AS_SAVED}}, .prepare = choose_gelu};
wk_tensor *wk_gelu(const wk_tensor *input, wk_gelu_approximation approximate) {
    return APPLY("gelu", gelu_op, {input}, {(int)approximate});
}

/* ---- Piecewise linear functions. Each has a gradient of 0 at a corner next to a flat piece. ---- */

static bool check_bounds(op_call *call, evaluation *what) {
    double low = what->map.parameters[0].real, high = what->map.parameters[1].real;
    return !(low > high) || op_fail(call, WK_ERROR_ARGUMENT, "min_val %g is above max_val %g", low, high);
}

static wk_tensor *hardtanh_gradient(const terms *t) {
    if (may_fuse_gradient()) return in_one_pass(FORMULA_between_backward, t, t->p, t->q, 1);
    return only_where(between(t->a, t->p, t->q), t->grad);
}
static const elementwise hardtanh_op = {
    FORMULA_hardtanh, NO_BOOLS, {{hardtanh_gradient, USES_A}}, .prepare = check_bounds};
wk_tensor *wk_hardtanh(const wk_tensor *input, double min_val, double max_val) {
    return APPLY("hardtanh", hardtanh_op, {input}, {min_val, max_val});
}
wk_tensor *wk_relu6(const wk_tensor *input) { return APPLY("relu6", hardtanh_op, {input}, {0, 6}); }

static wk_tensor *hardsigmoid_gradient(const terms *t) {
    if (may_fuse_gradient()) return in_one_pass(FORMULA_between_backward, t, -3, 3, 1.0 / 6);
    return only_where(between(t->a, -3, 3), times(t->grad, 1.0 / 6));
}
static const elementwise hardsigmoid_op = {FORMULA_hardsigmoid, FLOAT_FUNCTION, {{hardsigmoid_gradient, USES_A}}};
wk_tensor *wk_hardsigmoid(const wk_tensor *input) { return APPLY("hardsigmoid", hardsigmoid_op, {input}); }

static wk_tensor *hardswish_gradient(const terms *t) {
    if (may_fuse_gradient()) return in_one_pass(FORMULA_hardswish_backward, t, 0, 0, 0);
    wk_tensor *rising = wk_where(wk_ge(t->a, wk_int(3)), t->grad, wk_mul(t->grad, plus(times(t->a, 1.0 / 3), 0.5)));
    return except_where(wk_le(t->a, wk_int(-3)), rising);
}
static const elementwise hardswish_op = {FORMULA_hardswish, FLOAT_FUNCTION, {{hardswish_gradient, USES_A}}};
wk_tensor *wk_hardswish(const wk_tensor *input) { return APPLY("hardswish", hardswish_op, {input}); }

static wk_tensor *shrink_gradient(const terms *t) { return only_where(above(wk_abs(t->a), t->p), t->grad); }
static const elementwise hardshrink_op = {FORMULA_hardshrink, FLOAT_FUNCTION, {{shrink_gradient, USES_A}}};
wk_tensor *wk_hardshrink(const wk_tensor *input, double lambd) {
    return APPLY("hardshrink", hardshrink_op, {input}, {lambd});
}

static bool check_lambd(op_call *call, evaluation *what) {
    double lambd = what->map.parameters[0].real, highest = dtype_table[what->result].highest;
    return (lambd >= 0 && lambd <= highest) ||
           op_fail(call, WK_ERROR_ARGUMENT, "lambd must be from 0 to %g, but is %g", highest, lambd);
}

static const elementwise softshrink_op = {
    FORMULA_softshrink, FLOAT_FUNCTION, {{shrink_gradient, USES_A}}, .prepare = check_lambd};
wk_tensor *wk_softshrink(const wk_tensor *input, double lambd) {
    return APPLY("softshrink", softshrink_op, {input}, {lambd});
}

/* ---- Gates ---- */

static wk_tensor *gated_gradient(const terms *t) { return wk_mul(t->grad, wk_sigmoid(t->b)); }
static wk_tensor *glu_gate_gradient(const terms *t) {
    return sigmoid_backward(wk_mul(t->grad, t->a), wk_sigmoid(t->b));
}
static const elementwise glu_op = {
    FORMULA_glu, FLOAT_FUNCTION, {{gated_gradient, USES_B}, {glu_gate_gradient, USES_A | USES_B}}};

wk_tensor *wk_glu(const wk_tensor *input, int dim) {
    op_call call;
    int axis;
    if (!OP_BEGIN(&call, "glu", {"input", input}) || !op_axis(&call, dim, rank_of(input), &axis))
        return op_end(&call, NULL);
    if (rank_of(input) == 0) return op_refuse(&call, WK_ERROR_SHAPE, "a scalar has no axis to halve");
    int64_t length = size_of(input, axis), half = length / 2;
    if (length % 2 != 0)
        return op_refuse(&call, WK_ERROR_SHAPE, "cannot halve axis %d, of odd length %lld", dim, (long long)length);
    return op_end(&call, APPLY("glu", glu_op, {wk_narrow(input, axis, 0, half), wk_narrow(input, axis, half, half)}));
}

static wk_tensor *swiglu_gate_gradient(const terms *t) {
    if (may_fuse_gradient()) return in_one_pass(FORMULA_swiglu_backward, t, 0, 0, 0);
    return silu_backward(wk_mul(t->grad, t->b), t->a);
}
static wk_tensor *swiglu_up_gradient(const terms *t) { return wk_swiglu(t->a, t->grad); }
static const elementwise swiglu_op = {
    FORMULA_swiglu,
    FLOAT_FUNCTION,
    {{swiglu_gate_gradient, USES_A | USES_B}, {swiglu_up_gradient, USES_A | AS_SAVED}},
    {"gate", "up"}};
wk_tensor *wk_swiglu(const wk_tensor *gate, const wk_tensor *up) { return APPLY("swiglu", swiglu_op, {gate, up}); }
