/* Gradients of elementwise operations: against finite differences to the second order, and against PyTorch's values at
 * ties, zeros and infinities. */
#include "support/support.h"

static wk_tensor *tracked(wk_tensor *t) {
    assert_ok(wk_requires_grad_(t, true));
    return t;
}

#define LEAF(dtype, ...) tracked(TENSOR(dtype, WK_DIMS(COUNT_OF(((double[]){__VA_ARGS__}))), __VA_ARGS__))

/* The gradient of the result's sum. */
static wk_tensor *slope(const wk_tensor *result, const wk_tensor *input) {
    wk_backward_options options = WK_BACKWARD_DEFAULTS;
    options.retain_graph = true;
    return wk_list_get(wk_gradients(WK_LIST(wk_sum(result, WK_ALL_DIMS, false)), WK_LIST(input), &options), 0);
}

typedef struct {
    size_t index, count;
} choice;

/* x is of both signs, y and z are positive and broadcast, and u is between 0 and 1. */
static wk_list *one_operation(const wk_list *inputs, void *user) {
    const wk_tensor *x = wk_list_get(inputs, 0), *y = wk_list_get(inputs, 1), *z = wk_list_get(inputs, 2);
    const wk_tensor *u = wk_div(y, wk_int(4)), *k = wk_float(0.3), *mask = wk_gt(x, k);
    /* clang-format off */
    const wk_tensor *results[] = {
        wk_add(x, y), wk_sub(x, y), wk_mul(x, y), wk_div(x, y), wk_div(k, x), wk_add_scaled(x, y, k),
        wk_sub_scaled(x, y, k), wk_remainder(x, y), wk_fmod(x, y), wk_floor_divide(x, y), wk_pow(y, x), wk_pow(k, x),
        wk_pow(y, k), wk_pow(x, wk_int(3)), wk_pow(x, wk_int(1)), wk_pow(x, wk_int(-2)), wk_addcmul(x, y, z, k),
        wk_addcdiv(x, y, z, k), wk_lerp(x, y, z), wk_lerp(x, y, k), wk_neg(x), wk_abs(x), wk_sign(x), wk_square(x),
        wk_reciprocal(x), wk_round(x), wk_deg2rad(x), wk_maximum(x, y), wk_minimum(x, y), wk_clamp(x, z, y),
        wk_clamp_min(x, y), wk_clamp_max(x, k), wk_nan_to_num(x, 0, NAN, NAN), wk_where(mask, y, z),
        wk_masked_fill(x, mask, z), wk_sqrt(y), wk_rsqrt(y), wk_hypot(x, y), wk_exp(x), wk_exp2(x), wk_expm1(x),
        wk_log(y), wk_log2(y), wk_log10(y), wk_log1p(y), wk_logaddexp(x, y), wk_erf(x), wk_erfc(x), wk_sin(x),
        wk_cos(x), wk_tan(u), wk_asin(u), wk_acos(u), wk_atan(x), wk_atan2(x, y), wk_sinh(x), wk_cosh(x), wk_tanh(x),
        wk_asinh(x), wk_acosh(wk_exp(y)), wk_atanh(u), wk_relu(x), wk_relu6(x), wk_leaky_relu(x, 0.3), wk_prelu(x, y),
        wk_threshold(x, 0.3, 2), wk_elu(x, 0.3), wk_celu(x, 0.3), wk_selu(x), wk_gelu(x, WK_GELU_NONE),
        wk_gelu(x, WK_GELU_TANH), wk_sigmoid(x), wk_logsigmoid(x), wk_silu(x), wk_mish(x), wk_softplus(x, 2, 3),
        wk_softsign(x), wk_tanhshrink(x), wk_hardtanh(x, -1, 1), wk_hardsigmoid(x), wk_hardswish(x),
        wk_hardshrink(x, 0.5), wk_softshrink(x, 0.5), wk_glu(x, 0), wk_swiglu(x, y),
    };
    /* clang-format on */
    choice *chosen = user;
    chosen->count = COUNT_OF(results);
    return WK_LIST(results[chosen->index]);
}

TEST(first_and_second_orders_match_finite_differences) {
    wk_list *inputs = WK_LIST(tracked(TENSOR(WK_F64, WK_DIMS(2, 2), -3.4, 0.2, -0.8, 3.3)), LEAF(WK_F64, 0.9, 2.6),
                              tracked(TENSOR(WK_F64, WK_NO_DIMS, 0.1)));
    wk_gradcheck_options options = WK_GRADCHECK_DEFAULTS;
    options.order = 2;
    options.atol = options.rtol = 1e-7;
    for (choice chosen = {0, 1}; chosen.index < chosen.count; chosen.index++) {
        wk_error *error = wk_gradcheck(one_operation, inputs, &chosen, &options);
        if (error) fail_msg("operation %zu: %s", chosen.index, wk_error_message(error));
    }
}

TEST(ties_and_corners) {
    wk_tensor *x = LEAF(WK_F32, 0, 1, 1, 0, 2, 0), *low = LEAF(WK_F32, 0, 0, 1, 1, 1, 2),
              *high = LEAF(WK_F32, 1, 1, 1, 1, 1, 1);
    wk_tensor *clamped = wk_clamp(x, low, high);
    assert_values(slope(clamped, x), 0.5, 0.5, 1, 0, 0, 0);
    assert_values(slope(clamped, low), 0.5, 0, 0, 1, 0, 0);
    assert_values(slope(clamped, high), 0, 0.5, 0, 0, 1, 1);
    assert_values(slope(wk_clamp(x, wk_int(0), wk_int(2)), x), 0, 1, 1, 0, 0, 0);
    assert_values(slope(wk_clamp_min(x, wk_int(1)), x), 0, 0, 0, 0, 1, 0);
    assert_values(slope(wk_maximum(x, high), x), 0, 0.5, 0.5, 0, 1, 0);
    assert_values(slope(wk_minimum(x, high), high), 0, 0.5, 0.5, 0, 1, 0);

    wk_tensor *corners = LEAF(WK_F32, -3, 0, 3, NAN);
    assert_values(slope(wk_relu(corners), corners), 0, 0, 1, 1);
    assert_values(slope(wk_abs(corners), corners), -1, 0, 1, 0);
    assert_values(slope(wk_leaky_relu(corners, 0.25), corners), 0.25, 0.25, 1, 0.25);
    assert_values(slope(wk_hardtanh(corners, -3, 3), corners), 0, 1, 0, 0);
    assert_values(slope(wk_hardswish(corners), corners), 0, 0.5, 1, NAN);
    assert_values(slope(wk_atan2(corners, wk_int(0)), corners), 0, 0, 0, NAN);
}

TEST(powers_of_zero) {
    wk_tensor *base = LEAF(WK_F32, 0, 0, 0, 0, -1), *exponent = LEAF(WK_F32, 0, -1, 1, 2.5, 2);
    wk_tensor *power = wk_pow(base, exponent);
    assert_values(slope(power, base), 0, -INFINITY, 1, 0, -2);
    assert_values(slope(power, exponent), 0, -INFINITY, 0, 0, NAN);
    assert_values(slope(wk_pow(base, wk_int(0)), base), 0, 0, 0, 0, 0);
}

TEST(saturated_functions_have_finite_gradients) {
    for (wk_dtype dtype = WK_F16; dtype <= WK_F64; dtype++) {
        wk_tensor *x = LEAF(dtype, -1024, 1024);
        const wk_tensor *flat[] = {wk_sigmoid(x), wk_tanh(x), wk_erf(x), wk_hardsigmoid(x)};
        for (size_t i = 0; i < COUNT_OF(flat); i++) assert_values(slope(flat[i], x), 0, 0);
        const wk_tensor *rising[] = {wk_silu(x),
                                     wk_mish(x),
                                     wk_gelu(x, WK_GELU_NONE),
                                     wk_gelu(x, WK_GELU_TANH),
                                     wk_elu(x, 1),
                                     wk_softplus(x, 1, 20),
                                     wk_swiglu(x, wk_int(1)),
                                     wk_logaddexp(x, wk_int(0))};
        for (size_t i = 0; i < COUNT_OF(rising); i++) assert_values(slope(rising[i], x), 0, 1);
        assert_values(slope(wk_logsigmoid(x), x), 1, 0);
    }
}

TEST(each_gradient_has_its_inputs_dtype_and_the_results_precision) {
    wk_tensor *narrow = LEAF(WK_BF16, 3), *wide = LEAF(WK_F64, 2, 1);
    assert_tensor(slope(wk_mul(narrow, wide), narrow), WK_BF16, WK_DIMS(1));
    assert_values_near(slope(wk_pow(narrow, wide), wide), 1e-15, 9 * log(3), 3 * log(3));
    assert_values_near(slope(wk_pow(wk_float(0.1), wide), wide), 1e-15, 0.01 * log(0.1), 0.1 * log(0.1));
    assert_values_near(slope(wk_lerp(wide, wk_int(0), wk_float(0.1)), wide), 1e-15, 0.9, 0.9);
    /* The square of 300 is too large for f16. */
    wk_tensor *half = LEAF(WK_F16, 300);
    assert_values_near(slope(wk_asinh(half), half), 1e-6, 1 / sqrt(90001));
}

TEST(only_what_a_wanted_gradient_uses_is_saved) {
    wk_tensor *x = LEAF(WK_F32, 1, 2), *y = wk_clone(x), *scale = TENSOR(WK_F32, WK_DIMS(2), 3, 4);
    wk_tensor *product = wk_mul(y, scale);
    assert_ok(wk_add_(y, wk_int(1)));
    assert_values(slope(product, x), 3, 4);
    assert_ok(wk_add_(scale, wk_int(1)));
    assert_refused(slope(product, x), WK_ERROR_AUTOGRAD, "mul");
}

TEST(writes_in_place_are_differentiated) {
    wk_tensor *x = LEAF(WK_F32, 1, 2, -3), *y = wk_clone(x);
    assert_refused(wk_relu_(x), WK_ERROR_AUTOGRAD, "leaf");
    assert_ok(wk_relu_(y));
    assert_ok(wk_mul_(y, y));
    assert_ok(wk_add_(wk_narrow(y, 0, 1, 2), wk_narrow(y, 0, 0, 2)));
    assert_values(y, 1, 5, 4);
    assert_values(slope(y, x), 4, 8, 0);
    assert_refused(wk_add_scaled(x, x, wk_select(x, 0, 0)), WK_ERROR_AUTOGRAD, "factor");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(first_and_second_orders_match_finite_differences),
        CASE(ties_and_corners),
        CASE(powers_of_zero),
        CASE(saturated_functions_have_finite_gradients),
        CASE(each_gradient_has_its_inputs_dtype_and_the_results_precision),
        CASE(only_what_a_wanted_gradient_uses_is_saved),
        CASE(writes_in_place_are_differentiated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
