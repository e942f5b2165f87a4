/* Dtypes, promotion and the strict policies: the traps of other tensor libraries. */
#include "support/support.h"
#include "tensor/dtype.h"

static wk_tensor *ones(wk_dims shape, wk_dtype dtype) { return wk_ones(shape, dtype, NULL); }

static int warnings;

static void count_warning(const char *message, void *user) { (void)message, (void)user, warnings++; }

TEST(names_and_sizes) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++)
        assert_int_equal(wk_dtype_from_name(wk_dtype_name(dtype)), dtype);
    assert_int_equal(wk_dtype_from_name("bfloat16"), WK_BF16);
    assert_int_equal(wk_dtype_from_name("complex64"), WK_AUTO);
    assert_int_equal(wk_dtype_size(WK_F8E5M2), 1);
    assert_int_equal(wk_dtype_size((wk_dtype)99), 0);
    assert_refused(wk_zeros(WK_DIMS(1), (wk_dtype)99, NULL), WK_ERROR_DTYPE, "99 is not a dtype");
    assert_refused(wk_cast(wk_int(1), WK_AUTO), WK_ERROR_DTYPE, "WK_AUTO");
}

TEST(promotion_of_pairs) {
    const wk_dtype cases[][3] = {
        {WK_F32, WK_F64, WK_F64},       {WK_I32, WK_I64, WK_I64},      {WK_F16, WK_BF16, WK_F32},
        {WK_U8, WK_I8, WK_I16},         {WK_U8, WK_I16, WK_I16},       {WK_U16, WK_I8, WK_I32},
        {WK_U32, WK_I32, WK_I64},       {WK_U32, WK_I64, WK_I64},      {WK_U8, WK_U64, WK_U64},
        {WK_U64, WK_I8, WK_AUTO},       {WK_U64, WK_I64, WK_AUTO},     {WK_BOOL, WK_U64, WK_U64},
        {WK_F8E4M3, WK_F8E5M2, WK_F16}, {WK_F8E4M3, WK_BF16, WK_BF16}, {WK_I64, WK_F8E5M2, WK_F8E5M2},
        {WK_U64, WK_F16, WK_F16},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(wk_promote_types(cases[i][0], cases[i][1]), cases[i][2]);
        assert_int_equal(wk_promote_types(cases[i][1], cases[i][0]), cases[i][2]);
    }
    assert_refused(wk_add(ones(WK_DIMS(2), WK_U64), ones(WK_DIMS(2), WK_I8)), WK_ERROR_DTYPE, "u64", "i8", "wk_cast");
}

TEST(numbers_and_0d_tensors_widen_only_across_categories) {
    assert_tensor(wk_add(ones(WK_DIMS(2), WK_BF16), wk_float(1)), WK_BF16, WK_DIMS(2));
    assert_tensor(wk_add(ones(WK_DIMS(2), WK_U8), wk_int(1)), WK_U8, WK_DIMS(2));
    assert_tensor(wk_add(ones(WK_DIMS(2), WK_I8), wk_float(1)), WK_F32, WK_DIMS(2));
    assert_tensor(wk_add(ones(WK_DIMS(2), WK_BOOL), wk_int(1)), WK_I64, WK_DIMS(2));
    assert_tensor(wk_add(ones(WK_DIMS(2), WK_F16), ones(WK_NO_DIMS, WK_F64)), WK_F16, WK_DIMS(2));
    assert_tensor(wk_add(ones(WK_DIMS(2), WK_I32), ones(WK_NO_DIMS, WK_F64)), WK_F64, WK_DIMS(2));
    assert_tensor(wk_add(ones(WK_NO_DIMS, WK_F16), wk_float(1)), WK_F16, WK_NO_DIMS);
    assert_tensor(wk_add(wk_int(1), wk_float(1)), WK_F32, WK_NO_DIMS);
}

TEST(an_f32_prediction_meets_an_f64_label) {
    wk_tensor *prediction = TENSOR(WK_F32, WK_DIMS(2), 0.5, 1.5), *label = ones(WK_DIMS(2), WK_F64);
    wk_tensor *loss = wk_mse_loss(prediction, label, WK_REDUCE_MEAN);
    assert_tensor(wk_sub(prediction, label), WK_F64, WK_DIMS(2));
    assert_tensor(loss, WK_F64, WK_NO_DIMS);
    assert_values(loss, 0.25);
    assert_refused(wk_linear(label, ones(WK_DIMS(4, 2), WK_F32), NULL), WK_ERROR_DTYPE, "f64", "f32",
                   "wk_cast(x, WK_F32)");
    assert_refused(wk_linear(prediction, ones(WK_DIMS(4, 2), WK_F32), ones(WK_DIMS(4), WK_F64)), WK_ERROR_DTYPE,
                   "cast the bias");
    assert_refused(wk_matmul(ones(WK_DIMS(2), WK_F16), ones(WK_DIMS(2), WK_BF16)), WK_ERROR_DTYPE, "f16", "bf16");
}

TEST(no_dtype_is_a_hole) {
    for (wk_dtype dtype = WK_U8; dtype <= WK_F64; dtype++) {
        wk_tensor *m = ones(WK_DIMS(2, 2), dtype);
        assert_tensor(wk_matmul(m, m), dtype, WK_DIMS(2, 2));
        assert_values(wk_matmul(m, m), 2, 2, 2, 2);
        assert_values(wk_add(m, m), 2, 2, 2, 2);
        assert_tensor(wk_exp(m), dtype_or_float(dtype), WK_DIMS(2, 2));
        for (wk_dtype other = WK_BOOL; other <= WK_F64; other++) assert_values(wk_cast(m, other), 1, 1, 1, 1);
    }
    assert_values_near(wk_exp(TENSOR(WK_U32, WK_DIMS(2), 1, 2)), 1e-6, 2.718281828, 7.389056099);
    wk_tensor *long_dot = wk_linear(ones(WK_DIMS(1, 1001), WK_F32), ones(WK_DIMS(1, 1001), WK_BF16), NULL);
    assert_tensor(long_dot, WK_F32, WK_DIMS(1, 1));
    assert_values(long_dot, 1001);
}

TEST(a_number_must_fit_a_fill) {
    assert_refused(wk_full(WK_DIMS(1), wk_int(128), WK_I8, NULL), WK_ERROR_ARGUMENT, "128", "i8");
    assert_refused(wk_full(WK_DIMS(1), wk_float(NAN), WK_I32, NULL), WK_ERROR_ARGUMENT, "i32");
    assert_refused(wk_full(WK_DIMS(1), wk_float(1e5), WK_F16, NULL), WK_ERROR_ARGUMENT, "f16");
    assert_values(wk_full(WK_DIMS(1), wk_int(-1), WK_U8, NULL), 255);
    assert_values(wk_full(WK_DIMS(1), wk_float(-INFINITY), WK_F16, NULL), -INFINITY);
    uint64_t largest = 0;
    assert_ok(wk_read(wk_full(WK_DIMS(1), wk_uint(UINT64_MAX), WK_U64, NULL), &largest, 1, WK_AUTO));
    assert_true(largest == UINT64_MAX);
}

TEST(strict_policies_refuse_the_users_own_call) {
    wk_tensor *x = ones(WK_DIMS(2, 3), WK_F32), *bias = ones(WK_DIMS(3), WK_F32), *wide = ones(WK_DIMS(2, 3), WK_F64);
    wk_set_promotion(WK_REFUSE);
    wk_set_broadcasting(WK_REFUSE);
    assert_refused(wk_sub(x, wide), WK_ERROR_DTYPE, "f32[2, 3]", "f64[2, 3]", "strict");
    assert_refused(wk_mse_loss(x, wide, WK_REDUCE_MEAN), WK_ERROR_DTYPE, "mse_loss", "strict");
    assert_refused(wk_cat(WK_LIST(x, wide), 0), WK_ERROR_DTYPE, "cat", "strict");
    assert_refused(wk_add(x, bias), WK_ERROR_SHAPE, "[2, 3]", "[3]", "strict");
    assert_refused(wk_matmul(ones(WK_DIMS(1, 2, 2), WK_F32), ones(WK_DIMS(3, 2, 2), WK_F32)), WK_ERROR_SHAPE, "strict");

    assert_ok(wk_add(x, wk_broadcast_to(bias, wk_shape_of(x))));
    assert_ok(wk_softmax(wk_add(x, wk_float(1)), -1));
    assert_ok(wk_linear(x, ones(WK_DIMS(3, 3), WK_BF16), bias));
    assert_ok(wk_matmul(ones(WK_DIMS(4, 2, 2), WK_F32), x));
    assert_ok(wk_requires_grad_(x, true));
    assert_ok(wk_backward(wk_sum(wk_layer_norm(x, WK_DIMS(3), bias, bias, 1e-5), WK_ALL_DIMS, false)));
}

TEST(a_policy_warns_once_for_each_description) {
    wk_set_log_function(count_warning, NULL);
    wk_set_promotion(WK_WARN);
    warnings = 0;
    for (int i = 0; i < 6; i++) assert_ok(wk_sub(ones(WK_DIMS(1 + i % 2), WK_F32), ones(WK_DIMS(1 + i % 2), WK_F64)));
    assert_int_equal(warnings, 2);
}

TEST(a_loss_that_broadcasts_warns) {
    wk_set_log_function(count_warning, NULL);
    warnings = 0;
    assert_values(wk_mse_loss(TENSOR(WK_F32, WK_DIMS(2, 1), 0, 2), TENSOR(WK_F32, WK_DIMS(2), 0, 2), WK_REDUCE_MEAN),
                  2);
    assert_int_equal(warnings, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(names_and_sizes),
        CASE(promotion_of_pairs),
        CASE(numbers_and_0d_tensors_widen_only_across_categories),
        CASE(an_f32_prediction_meets_an_f64_label),
        CASE(no_dtype_is_a_hole),
        CASE(a_number_must_fit_a_fill),
        CASE(strict_policies_refuse_the_users_own_call),
        CASE(a_policy_warns_once_for_each_description),
        CASE(a_loss_that_broadcasts_warns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
