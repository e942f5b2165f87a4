/* Initialisers: their moments and structure, and refusals. */
#include "support/support.h"

static wk_tensor *parameter(wk_dims shape) {
    wk_tensor *t = wk_full(shape, wk_float(NAN), WK_F32, NULL);
    assert_ok(wk_requires_grad_(t, true));
    return t;
}

static double mean_of(const wk_tensor *t) { return wk_item(wk_mean(t, WK_ALL_DIMS, false)); }
static double largest(const wk_tensor *t) { return wk_item(wk_amax(t, WK_ALL_DIMS, false)); }

static void assert_spread(const wk_tensor *t, double variance, bool uniform) {
    assert_float_equal(mean_of(wk_square(t)) / variance, 1, 0.04); /* five deviations of 32,000 normal values */
    assert_int_equal(largest(wk_abs(t)) <= sqrt(3 * variance) * (1 + 1e-6), uniform);
    assert_true(wk_is_leaf(t) && wk_requires_grad(t));
}

TEST(the_variance_follows_the_fans) {
    wk_manual_seed(1);
    wk_tensor *t = parameter(WK_DIMS(200, 40, 4)); /* fan-in 160, fan-out 800 */
    assert_ok(wk_init_xavier_uniform_(t, 3, NULL));
    assert_spread(t, 9 * 2.0 / 960, true);
    assert_ok(wk_init_xavier_normal_(t, 1, NULL));
    assert_spread(t, 2.0 / 960, false);
    assert_ok(wk_init_kaiming_uniform_(t, 2, WK_FAN_IN, WK_NONLINEARITY_LEAKY_RELU, NULL));
    assert_spread(t, 2.0 / 5 / 160, true);
    assert_ok(wk_init_kaiming_normal_(t, 2, WK_FAN_OUT, WK_NONLINEARITY_RELU, NULL));
    assert_spread(t, 2.0 / 800, false);
}

TEST(a_normal_cut_at_its_mean_is_half_normal) {
    wk_manual_seed(1);
    wk_tensor *t = parameter(WK_DIMS(70000));
    assert_ok(wk_init_trunc_normal_(t, 1, 2, -INFINITY, 1, NULL));
    assert_true(largest(t) <= 1);
    assert_float_equal(mean_of(t), 1 - 2 * sqrt(2 / acos(-1)), 0.025);
}

TEST(orthogonal_and_identity_weights) {
    wk_tensor *tall = parameter(WK_DIMS(9, 5)), *matrix = parameter(WK_DIMS(2, 3)),
              *kernel = parameter(WK_DIMS(2, 1, 3));
    assert_ok(wk_init_orthogonal_(tall, 2, NULL));
    assert_close(wk_mm(wk_t(tall), tall), wk_mul(wk_eye(5, 5, WK_F32, NULL), wk_float(4)), 1e-5);
    assert_ok(wk_init_eye_(matrix));
    assert_values(matrix, 1, 0, 0, 0, 1, 0);
    assert_ok(wk_init_dirac_(kernel, 2));
    assert_values(kernel, 0, 1, 0, 0, 1, 0);
    assert_ok(wk_init_constant_(matrix, 7));
    assert_values(matrix, 7, 7, 7, 7, 7, 7);
}

static const void *fill_in_each_way(void *t) {
    wk_error *error = wk_init_kaiming_normal_(t, 0, WK_FAN_IN, WK_NONLINEARITY_RELU, NULL);
    if (!error) error = wk_init_trunc_normal_(t, 0, 1, -9, 9, NULL);
    if (!error) error = wk_init_orthogonal_(t, 1, NULL);
    return error ? error : wk_init_dirac_(t, 1);
}

TEST(empty_tensors_meta_and_lack_of_memory_do_no_harm) {
    assert_ok(fill_in_each_way(parameter(WK_DIMS(0, 2, 3))));
    assert_ok(fill_in_each_way(wk_empty(WK_DIMS(2, 2, 3), WK_BF16, wk_device_open("meta"))));
    assert_true(sweep_faults(FAULT_ALLOCATE, fill_in_each_way, parameter(WK_DIMS(3, 2, 3))) > 50);
}

TEST(a_refusal_leaves_the_tensor_as_it_was) {
    wk_tensor *row = wk_ones(WK_DIMS(2), WK_F32, NULL), *matrix = wk_unsqueeze(row, 0);
    assert_refused(wk_init_xavier_normal_(row, 1, NULL), WK_ERROR_SHAPE, "at least 2 axes");
    assert_refused(wk_init_xavier_uniform_(matrix, NAN, NULL), WK_ERROR_ARGUMENT, "gain");
    assert_refused(wk_init_orthogonal_(matrix, NAN, NULL), WK_ERROR_ARGUMENT, "gain");
    assert_refused(wk_init_kaiming_normal_(matrix, 0, 7, WK_NONLINEARITY_RELU, NULL), WK_ERROR_ARGUMENT, "wk_fan_mode");
    assert_refused(wk_init_kaiming_normal_(matrix, 0, WK_FAN_IN, 7, NULL), WK_ERROR_ARGUMENT, "wk_nonlinearity");
    assert_refused(wk_init_trunc_normal_(row, 0, 0, -1, 1, NULL), WK_ERROR_ARGUMENT, "std (0)");
    assert_refused(wk_init_trunc_normal_(row, 0, 1, 1, -1, NULL), WK_ERROR_ARGUMENT, "a (1) must be under b (-1)");
    assert_refused(wk_init_trunc_normal_(row, 0, 1e-9, 1, 2, NULL), WK_ERROR_ARGUMENT, "million deviations");
    assert_refused(wk_init_eye_(row), WK_ERROR_SHAPE, "matrix");
    assert_refused(wk_init_dirac_(wk_unsqueeze(matrix, 0), 2), WK_ERROR_ARGUMENT, "groups (2)");
    assert_values(row, 1, 1);
    assert_refused(wk_init_normal_(wk_ones(WK_DIMS(2), WK_I32, NULL), 0, 1, NULL), WK_ERROR_DTYPE, "float");
    assert_refused(wk_init_uniform_(NULL, 0, 1, NULL), WK_ERROR_ARGUMENT, "NULL");
}

/* The mean of a standard normal from a to b. */
static double truncated_mean(double a, double b) {
    return (exp(-a * a / 2) - exp(-b * b / 2)) * sqrt(2 / acos(-1)) / (erfc(a / sqrt(2)) - erfc(b / sqrt(2)));
}

TEST(a_normal_cut_to_a_short_range_or_a_far_tail_has_its_mean) {
    wk_manual_seed(1);
    wk_tensor *t = parameter(WK_DIMS(20000)); /* either deviation is under 0.29, so that of the mean is 0.002 */
    assert_ok(wk_init_trunc_normal_(t, 0, 1, 0, 1, NULL));
    assert_float_equal(mean_of(t), truncated_mean(0, 1), 0.01);
    assert_ok(wk_init_trunc_normal_(t, 0, 1, 3, INFINITY, NULL));
    assert_float_equal(mean_of(t), truncated_mean(3, INFINITY), 0.01);
}

TEST(the_gains_are_those_of_pytorch) {
    assert_true(wk_init_gain(WK_NONLINEARITY_TANH, 0) == 5.0 / 3 && wk_init_gain(WK_NONLINEARITY_SELU, 0) == 0.75);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_variance_follows_the_fans),         CASE(a_normal_cut_at_its_mean_is_half_normal),
        CASE(orthogonal_and_identity_weights),       CASE(empty_tensors_meta_and_lack_of_memory_do_no_harm),
        CASE(a_refusal_leaves_the_tensor_as_it_was), CASE(a_normal_cut_to_a_short_range_or_a_far_tail_has_its_mean),
        CASE(the_gains_are_those_of_pytorch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
