/* Elementwise operations: edge values, dtypes, errors and writing in place. Expected values are PyTorch's, or follow
 * from two's complement where PyTorch is undefined. */
#include "support/support.h"

#define VECTOR(dtype, ...) TENSOR(dtype, WK_DIMS(COUNT_OF(((double[]){__VA_ARGS__}))), __VA_ARGS__)
#define LONGS(...) wk_from_data((int64_t[]){__VA_ARGS__}, WK_DIMS(COUNT_OF(((int64_t[]){__VA_ARGS__}))), WK_I64, NULL)

static void assert_same_integers(const wk_tensor *actual, const wk_tensor *expected) {
    int64_t got[8] = {0}, wanted[8] = {0};
    assert_ok(wk_read(actual, got, (size_t)wk_numel(expected), WK_I64));
    assert_ok(wk_read(expected, wanted, (size_t)wk_numel(expected), WK_I64));
    assert_memory_equal(got, wanted, sizeof got);
}

TEST(numbers_and_scalars_promote_only_across_kinds) {
    wk_tensor *halves = VECTOR(WK_F16, 1, 2), *bytes = VECTOR(WK_U8, 3, 200), *truths = VECTOR(WK_BOOL, 1, 0);
    assert_tensor(wk_add(halves, wk_float(1)), WK_F16, WK_DIMS(2));
    assert_tensor(wk_add(halves, TENSOR(WK_F64, WK_NO_DIMS, 1)), WK_F16, WK_DIMS(2));
    assert_tensor(wk_add(halves, VECTOR(WK_BF16, 1)), WK_F32, WK_DIMS(2));
    assert_tensor(wk_add(bytes, wk_float(1)), WK_F32, WK_DIMS(2));
    assert_tensor(wk_add(truths, wk_int(1)), WK_I64, WK_DIMS(2));
    assert_tensor(wk_add(wk_int(1), wk_float(2.5)), WK_F32, WK_NO_DIMS);
    assert_tensor(wk_div(bytes, bytes), WK_F32, WK_DIMS(2));
    assert_tensor(wk_square(truths), WK_I64, WK_DIMS(2));
    assert_tensor(wk_where(truths, wk_int(1), wk_float(2)), WK_F32, WK_DIMS(2));
    assert_tensor(wk_masked_fill(bytes, truths, wk_float(1.5)), WK_U8, WK_DIMS(2));
    assert_values(wk_add(bytes, wk_int(100)), 103, 44);
    assert_values(wk_add(truths, truths), 1, 0);
    assert_values(wk_bitwise_not(truths), 0, 1);
}

TEST(a_number_is_rounded_to_a_narrow_float_except_as_a_scale) {
    wk_tensor *x = VECTOR(WK_BF16, 0.1, 9);
    assert_values(wk_eq(x, wk_float(0.1)), 1, 0);
    assert_values(wk_mul(x, wk_float(0.1)), 0.010009765625, 0.8984375);
    assert_values(wk_mul(wk_float(0.1), x), 0.010009765625, 0.8984375);
    assert_values(wk_mul(x, VECTOR(WK_BF16, 0.1, 0.1)), 0.010009765625, 0.90234375);
    assert_values(wk_div(VECTOR(WK_F16, 35008), wk_int(70016)), 0.5);
    assert_values(wk_lerp(VECTOR(WK_BF16, 1024), VECTOR(WK_BF16, 0), wk_float(0.999)), 1.0234375);
}

TEST(integer_division_follows_the_signs) {
    wk_tensor *a = LONGS(11, -11, 11, -11, -12, INT64_MIN), *b = LONGS(4, 4, -4, -4, 4, -1);
    assert_same_integers(wk_floor_divide(a, b), LONGS(2, -3, -3, 2, -3, INT64_MIN));
    assert_same_integers(wk_div_rounded(a, b, WK_ROUNDING_TRUNC), LONGS(2, -2, -2, 2, -3, INT64_MIN));
    assert_same_integers(wk_remainder(a, b), LONGS(3, 1, -1, -3, 0, 0));
    assert_same_integers(wk_fmod(a, b), LONGS(3, -3, 3, -3, 0, 0));
    assert_values(wk_floor_divide(VECTOR(WK_F64, 1, -1, 1, 0), VECTOR(WK_F64, 0.1, INFINITY, 0, 0)), 9, -1, INFINITY,
                  NAN);
}

TEST(u64_is_unsigned_throughout) {
    wk_tensor *x = wk_cast(LONGS(-1, 7), WK_U64), *top = wk_uint(UINT64_MAX);
    assert_values(wk_gt(x, wk_int(8)), 1, 0);
    assert_values(wk_sign(x), 1, 1);
    assert_same_integers(wk_floor_divide(x, top), LONGS(1, 0));
    assert_same_integers(wk_bitwise_right_shift(x, wk_int(1)), LONGS(INT64_MAX, 3));
    assert_same_integers(wk_abs(x), x);
    assert_same_integers(wk_relu(x), x);
    assert_same_integers(wk_clamp(x, wk_int(-5), top), x);
    assert_same_integers(wk_hardtanh(x, -1, 1e30), x);
}

TEST(integers_wrap) {
    wk_tensor *ends = LONGS(INT64_MAX, INT64_MIN);
    assert_same_integers(wk_add(ends, wk_int(1)), LONGS(INT64_MIN, INT64_MIN + 1));
    assert_same_integers(wk_sub(ends, wk_int(1)), LONGS(INT64_MAX - 1, INT64_MAX));
    assert_same_integers(wk_mul(ends, ends), LONGS(1, 0));
    assert_same_integers(wk_abs(ends), ends);
    assert_same_integers(wk_neg(ends), LONGS(-INT64_MAX, INT64_MIN));
    assert_same_integers(wk_pow(LONGS(2, 3, 1, -1, -1, 2, 0), LONGS(64, 41, -5, -3, -2, -1, 0)),
                         LONGS(0, -420491770248316829, 1, -1, 1, 0, 1));
    wk_tensor *counts = VECTOR(WK_I8, -1, 0, 6, 8, 64, 127);
    assert_values(wk_bitwise_left_shift(VECTOR(WK_I8, -3), counts), 0, -3, 64, 0, 0, 0);
    assert_values(wk_bitwise_right_shift(VECTOR(WK_I8, -100), counts), -1, -100, -2, -1, -1, -1);
}

TEST(nan_passes_through_choices) {
    wk_tensor *x = VECTOR(WK_F32, NAN, 1, -INFINITY), *y = VECTOR(WK_F32, 1, NAN, 2);
    assert_values(wk_maximum(x, y), NAN, NAN, 2);
    assert_values(wk_minimum(x, y), NAN, NAN, -INFINITY);
    assert_values(wk_clamp(x, wk_int(0), y), NAN, NAN, 0);
    assert_values(wk_relu(x), NAN, 1, 0);
    assert_values(wk_relu6(x), NAN, 1, 0);
    assert_values(wk_threshold(x, 1, 5), NAN, 5, 5);
    assert_values(wk_hardshrink(x, 1), NAN, 0, -INFINITY);
    assert_values(wk_softshrink(x, 1), NAN, 0, -INFINITY);
    assert_values(wk_sign(x), 0, 1, -1);
    assert_values(wk_nan_to_num(wk_cast(x, WK_F16), 3, NAN, NAN), 3, 1, -65504);
    assert_values(wk_isclose(x, x, 0, 0, false), 0, 1, 1);
    assert_values(wk_allclose(x, x, 0, 0, true), 1);
}

TEST(large_arguments_do_not_overflow_on_the_way) {
    for (wk_dtype dtype = WK_F32; dtype <= WK_F64; dtype++) {
        wk_tensor *x = VECTOR(dtype, -1000, 1000);
        assert_values(wk_sigmoid(x), 0, 1);
        assert_values(wk_logsigmoid(x), -1000, 0);
        assert_values(wk_softplus(x, 1, 20), 0, 1000);
        assert_values(wk_elu(x, 1), -1, 1000);
        const wk_tensor *rectified[] = {wk_silu(x), wk_mish(x), wk_gelu(x, WK_GELU_NONE), wk_gelu(x, WK_GELU_TANH)};
        for (size_t i = 0; i < COUNT_OF(rectified); i++) assert_values(rectified[i], 0, 1000);
        assert_values(wk_logaddexp(VECTOR(dtype, 1000, INFINITY, -INFINITY), VECTOR(dtype, 0, INFINITY, -INFINITY)),
                      1000, INFINITY, -INFINITY);
    }
}

TEST(rounding_and_bounds) {
    assert_values(wk_round(VECTOR(WK_F32, 0.5, 1.5, 2.5, -2.5)), 0, 2, 2, -2);
    assert_values(wk_round_decimals(VECTOR(WK_F64, 1.2345, 1500), 2), 1.23, 1500);
    assert_values(wk_round_decimals(VECTOR(WK_F64, 1499, 2500), -3), 1000, 2000);
    assert_values(wk_clamp(VECTOR(WK_U8, 3, 200), wk_int(-1), wk_int(300)), 3, 200);
    assert_values(wk_clamp(VECTOR(WK_I8, -3, 100), wk_int(-300), wk_int(5)), -3, 5);
    assert_values(wk_clamp(VECTOR(WK_I8, -3, 100), wk_int(0), wk_int(300)), 0, 100);
    assert_values(wk_clamp_max(LONGS(-3, 100), wk_uint((uint64_t)1 << 63)), -3, 100);
    assert_values(wk_clamp(VECTOR(WK_F32, 0, 9), wk_int(5), wk_int(2)), 2, 2);
    assert_values(wk_hardtanh(VECTOR(WK_I32, 3, -2), -1.5, 1.5), 1, -1);
}

TEST(errors_name_the_operands_and_the_cause) {
    wk_tensor *x = wk_ones(WK_DIMS(2, 3), WK_F32, NULL), *i = LONGS(1, 0), *truths = VECTOR(WK_BOOL, 1, 0, 1);
    assert_string_equal(wk_error_message(wk_add(x, VECTOR(WK_F32, 1, 2))),
                        "add: cannot broadcast axis -1: 3 against 2 (lhs f32[2, 3], rhs f32[2])");
    assert_refused(wk_add(x, NULL), WK_ERROR_ARGUMENT, "rhs is NULL");
    assert_refused(wk_add(i, wk_cast(i, WK_U64)), WK_ERROR_DTYPE, "i64", "u64");
    assert_refused(wk_sub(x, truths), WK_ERROR_DTYPE, "sub:", "wk_logical_xor");
    assert_refused(wk_neg(truths), WK_ERROR_DTYPE, "neg: not defined for bools");
    assert_refused(wk_bitwise_and(i, wk_float(1)), WK_ERROR_DTYPE, "not defined for floats");
    assert_refused(wk_add_scaled(i, i, wk_float(2)), WK_ERROR_DTYPE, "alpha is a float");
    assert_refused(wk_add_scaled(i, i, wk_bool(true)), WK_ERROR_DTYPE, "alpha may be a bool only");
    assert_refused(wk_add_scaled(x, x, wk_neg(truths)), WK_ERROR_DTYPE, "neg:");
    assert_refused(wk_remainder(i, i), WK_ERROR_ARGUMENT, "remainder: integer division by zero");
    assert_refused(wk_div_rounded(x, x, (wk_rounding)7), WK_ERROR_ARGUMENT, "rounding_mode 7");
    assert_refused(wk_pow(i, wk_int(-1)), WK_ERROR_ARGUMENT, "negative integer power", "wk_float(-1)");
    assert_refused(wk_addcdiv(i, i, i, NULL), WK_ERROR_DTYPE, "tensor1 i64[2]");
    assert_refused(wk_round_decimals(i, 1), WK_ERROR_DTYPE, "decimals must be 0");
    assert_refused(wk_clamp(x, NULL, NULL), WK_ERROR_ARGUMENT, "neither min nor max");
    assert_refused(wk_clamp_max(wk_cast(i, WK_U8), wk_int(-1)), WK_ERROR_ARGUMENT, "max is -1", "u8");
    assert_refused(wk_where(x, x, x), WK_ERROR_DTYPE, "the condition must be bool");
    assert_refused(wk_masked_fill(x, truths, i), WK_ERROR_SHAPE, "masked_fill:");
    assert_refused(wk_masked_fill(wk_cast(x, WK_F16), truths, wk_float(-1e9)), WK_ERROR_ARGUMENT,
                   "does not fit in f16");
    assert_refused(wk_isclose(x, x, -1, 0, false), WK_ERROR_ARGUMENT, "rtol");
    assert_refused(wk_gelu(x, (wk_gelu_approximation)2), WK_ERROR_ARGUMENT, "WK_GELU_TANH");
    assert_refused(wk_celu(x, 0), WK_ERROR_ARGUMENT, "alpha must not be 0");
    assert_refused(wk_hardtanh(x, 1, -1), WK_ERROR_ARGUMENT, "min_val 1 is above max_val -1");
    assert_refused(wk_softshrink(x, -1), WK_ERROR_ARGUMENT, "lambd");
    assert_refused(wk_glu(x, 1), WK_ERROR_SHAPE, "odd length 3");
    assert_refused(wk_prelu(x, VECTOR(WK_F32, 1, 2)), WK_ERROR_SHAPE, "2 slopes", "3");
}

TEST(strict_policies_judge_the_users_call_alone) {
    wk_tensor *x = wk_ones(WK_DIMS(2, 3), WK_F32, NULL), *row = VECTOR(WK_F32, 1, 2, 3), *wide = wk_cast(x, WK_F64);
    wk_set_promotion(WK_REFUSE);
    wk_set_broadcasting(WK_REFUSE);
    assert_refused(wk_mul(x, row), WK_ERROR_SHAPE, "broadcasting");
    assert_refused(wk_mul_(x, wide), WK_ERROR_DTYPE, "mul_:", "promotion");
    assert_ok(wk_mul(wk_int(2), x));
    assert_ok(wk_where(wk_gt(x, wk_int(0)), x, wk_float(1)));
    assert_ok(wk_prelu(x, row));
}

TEST(writing_in_place) {
    wk_tensor *x = VECTOR(WK_F32, 1, 2, 3, 4), *square = wk_view(x, WK_DIMS(2, 2));
    assert_ok(wk_add_(wk_narrow(x, 0, 1, 3), wk_narrow(x, 0, 0, 3)));
    assert_values(x, 1, 3, 5, 7);
    assert_ok(wk_sub_(square, wk_t(square)));
    assert_values(x, 0, -2, 2, 0);
    assert_ok(wk_addcmul_(x, x, wk_select(x, 0, 2), wk_int(3)));
    assert_values(x, 0, -14, 14, 0);
    assert_ok(wk_mul_(wk_select(square, 1, 1), VECTOR(WK_F64, 0.5, 1)));
    assert_values(x, 0, -7, 14, 0);

    wk_tensor *i = LONGS(8, 9);
    assert_refused(wk_floor_divide_(i, LONGS(2, 0)), WK_ERROR_ARGUMENT, "floor_divide_: integer division by zero");
    assert_refused(wk_div_(i, i), WK_ERROR_DTYPE, "div_:", "f32");
    assert_refused(wk_exp_(i), WK_ERROR_DTYPE, "exp_:");
    assert_refused(wk_add_(i, wk_unsqueeze(i, 0)), WK_ERROR_SHAPE, "[1, 2]");
    assert_refused(wk_neg_(wk_expand(i, WK_DIMS(3, 2))), WK_ERROR_ARGUMENT, "share memory");
    assert_values(i, 8, 9);
}

TEST(results_keep_the_layout_of_their_largest_operand) {
    wk_tensor *turned = wk_t(wk_ones(WK_DIMS(3, 2), WK_F32, NULL)), *column = wk_ones(WK_DIMS(2, 1), WK_F32, NULL);
    assert_int_equal(wk_strides_of(wk_exp(turned)).at[0], 1);
    assert_int_equal(wk_strides_of(wk_add(column, turned)).at[0], 1);
}

TEST(empty_and_meta_tensors_have_shapes_only) {
    assert_tensor(wk_add(wk_empty(WK_DIMS(0, 1), WK_I8, NULL), VECTOR(WK_F16, 1, 2)), WK_F16, WK_DIMS(0, 2));
    wk_tensor *huge = wk_empty(WK_DIMS(1 << 20, 1 << 20), WK_BF16, wk_device_open("meta"));
    assert_tensor(wk_glu(wk_clamp(wk_pow(huge, wk_int(2)), wk_int(0), NULL), 0), WK_BF16, WK_DIMS(1 << 19, 1 << 20));
    assert_ok(wk_add_scaled_(huge, huge, wk_float(2)));
}

static const void *many_operations(void *context) {
    wk_tensor *x = wk_clone(context), *i = wk_cast(x, WK_U8);
    wk_error *error = wk_requires_grad_(x, true);
    if (!error) error = wk_remainder_(i, wk_clamp(i, wk_int(1), wk_int(300)));
    if (!error) error = wk_add_scaled_(i, wk_t(i), wk_int(2));
    if (error) return error;
    wk_tensor *y = wk_prelu(wk_threshold(wk_pow(x, wk_int(2)), 1, 2), wk_select(x, 0, 0));
    y = wk_clamp(wk_gelu(wk_where(wk_allclose(i, i, 0, 0, false), y, x), WK_GELU_TANH), wk_t(x), wk_float(9));
    error = wk_mul_(y, y);
    return error ? error : wk_backward(wk_sum(wk_glu(y, 1), WK_ALL_DIMS, false));
}

TEST(any_allocation_may_fail) {
    assert_true(sweep_faults(FAULT_ALLOCATE, many_operations, sample(WK_DIMS(2, 2), WK_BF16, 1, 3, 1)) > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(numbers_and_scalars_promote_only_across_kinds),
        CASE(a_number_is_rounded_to_a_narrow_float_except_as_a_scale),
        CASE(integer_division_follows_the_signs),
        CASE(u64_is_unsigned_throughout),
        CASE(integers_wrap),
        CASE(nan_passes_through_choices),
        CASE(large_arguments_do_not_overflow_on_the_way),
        CASE(rounding_and_bounds),
        CASE(errors_name_the_operands_and_the_cause),
        CASE(strict_policies_judge_the_users_call_alone),
        CASE(writing_in_place),
        CASE(results_keep_the_layout_of_their_largest_operand),
        CASE(empty_and_meta_tensors_have_shapes_only),
        CASE(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
