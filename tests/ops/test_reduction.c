/* Reductions, scans, sorting and softmax: known values, edge cases, gradients and errors. */
#include "ops/op.h"
#include "support/support.h"

#define VECTOR(dtype, ...) TENSOR(dtype, WK_DIMS(COUNT_OF(((double[]){__VA_ARGS__}))), __VA_ARGS__)

static wk_tensor *leaf(wk_tensor *t) {
    assert_ok(wk_requires_grad_(t, true));
    return t;
}

/* The gradient of the sum of `y`. */
static wk_tensor *slope(const wk_tensor *y, const wk_tensor *x) {
    return wk_list_get(wk_gradients(WK_LIST(wk_sum(y, WK_ALL_DIMS, false)), WK_LIST(x), NULL), 0);
}

TEST(results_have_their_shapes_and_dtypes) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) {
        wk_tensor *x = TENSOR(dtype, WK_DIMS(2, 1, 2), 1, 0, 1, 1);
        wk_dtype total = wk_dtype_is_float(dtype) ? dtype : WK_I64, real = wk_dtype_is_float(dtype) ? dtype : WK_F32;
        assert_tensor(wk_sum(x, WK_DIMS(-1, 0), true), total, WK_DIMS(1, 1, 1));
        assert_tensor(wk_cumprod(x, 1), total, WK_DIMS(2, 1, 2));
        assert_tensor(wk_std(x, WK_DIMS(0), 1, false), real, WK_DIMS(1, 2));
        assert_tensor(wk_argmax(x, WK_NONE, true), WK_I64, WK_DIMS(1, 1, 1));
        assert_tensor(wk_median(x, 2, false).values, dtype, WK_DIMS(2, 1));
        assert_tensor(wk_any(x, WK_NO_DIMS, false), dtype == WK_U8 ? WK_U8 : WK_BOOL, WK_DIMS(2, 1, 2));
        assert_values(wk_sum(x, WK_NO_DIMS, false), 3);
        assert_values(wk_mean(x, WK_ALL_DIMS, false), 0.75);
        assert_values(wk_prod(x, WK_DIMS(0), false), 1, 0);
        assert_values(wk_all(x, WK_DIMS(2), false), 0, 1);
        assert_values(wk_var(x, WK_ALL_DIMS, 1, false), 0.25);
        assert_values(wk_cummin(x, 2).values, 1, 0, 1, 1);
        assert_values(wk_argsort(x, 2, false), 1, 0, 0, 1);
        assert_values(wk_softmax(wk_select(x, 0, 1), -1), 0.5, 0.5);
    }
}

TEST(a_dtype_argument_converts_the_elements_first) {
    wk_tensor *x = VECTOR(WK_F32, 100.9, 100.9, -0.9);
    assert_values(wk_sum_as(x, WK_ALL_DIMS, false, WK_I8), -56);
    assert_values(wk_cumsum_as(x, 0, WK_I32), 100, 200, 200);
    assert_values(wk_prod_as(x, WK_ALL_DIMS, false, WK_BOOL), 1);
    assert_values(wk_sum_as(VECTOR(WK_F32, 257, -256), WK_ALL_DIMS, false, WK_BF16), 0);
    assert_values(wk_sum_as(VECTOR(WK_F32, 0x1p24, 1), WK_ALL_DIMS, false, WK_F64), 0x1p24 + 1);
    assert_values(wk_any(VECTOR(WK_F64, 1e-300, -1e-300), WK_ALL_DIMS, false), 1);
}

TEST(narrow_floats_round_once) {
    wk_tensor *x = wk_full(WK_DIMS(6144, 2), wk_float(0.75), WK_BF16, NULL);
    assert_values(wk_sum(x, WK_DIMS(0), false), 4608, 4608);
    assert_values(wk_select(wk_cumsum(x, 0), 0, -1), 4608, 4608);
    assert_values(wk_mean(wk_full(WK_DIMS(512), wk_float(1000), WK_F16, NULL), WK_ALL_DIMS, false), 1000);
    assert_values(wk_std(VECTOR(WK_F16, -1000, 1000), WK_ALL_DIMS, 0, false), 1000);
}

TEST(empty_axes_give_identities_or_are_refused) {
    wk_tensor *x = leaf(wk_ones(WK_DIMS(2, 3), WK_F32, NULL)), *none = wk_narrow(x, 1, 1, 0);
    wk_dims axis = WK_DIMS(1);
    assert_values(wk_sum(none, axis, false), 0, 0);
    assert_values(wk_prod(none, axis, false), 1, 1);
    assert_values(wk_mean(none, axis, false), NAN, NAN);
    assert_values(wk_var(none, axis, 0, false), NAN, NAN);
    assert_values(wk_logsumexp(none, axis, false), -INFINITY, -INFINITY);
    assert_values(wk_any(none, axis, false), 0, 0);
    assert_values(wk_all(none, axis, false), 1, 1);
    assert_values(wk_median_all(none), NAN);
    assert_tensor(wk_amax(none, WK_DIMS(0), false), WK_F32, WK_DIMS(0));
    assert_tensor(wk_topk(x, 0, 1, true).indices, WK_I64, WK_DIMS(2, 0));
    const wk_tensor *results[] = {wk_prod(none, axis, false),   wk_prod(none, WK_DIMS(0), false),
                                  wk_std(none, axis, 1, false), wk_cumprod(none, 0),
                                  wk_softmax(none, 1),          wk_sort(none, 1, false).values};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        wk_backward_options options = WK_BACKWARD_DEFAULTS;
        options.retain_graph = 1;
        wk_list *grads = wk_gradients(WK_LIST(wk_sum(results[i], WK_ALL_DIMS, false)), WK_LIST(x), &options);
        assert_values(wk_list_get(grads, 0), 0, 0, 0, 0, 0, 0);
    }
    assert_refused(wk_amax(none, axis, false), WK_ERROR_SHAPE, "amax: axis 1 is empty", "f32[2, 0]");
    assert_refused(wk_argmin(none, WK_NONE, false), WK_ERROR_SHAPE, "axis 1 is empty");
    assert_refused(wk_median(none, 1, false).indices, WK_ERROR_SHAPE, "median: axis 1 is empty");
    assert_refused(wk_median_all(wk_cast(none, WK_I32)), WK_ERROR_SHAPE, "no NaN");
}

TEST(a_scalar_is_its_own_axis) {
    wk_tensor *x = leaf(TENSOR(WK_F32, WK_NO_DIMS, 3));
    const wk_tensor *results[] = {wk_sum(x, WK_DIMS(-1), true),
                                  wk_prod(x, WK_DIMS(0), false),
                                  wk_max(x, 0, true).values,
                                  wk_cumprod(x, 0),
                                  wk_topk(x, 1, 0, true).values,
                                  wk_median_all(x),
                                  wk_median(x, 0, true).values,
                                  wk_logsumexp(x, WK_DIMS(0), false),
                                  wk_cumsum(x, 0)};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        assert_tensor(results[i], WK_F32, WK_NO_DIMS);
        assert_values(results[i], 3);
        assert_values(slope(results[i], x), 1);
    }
    assert_values(wk_softmax(x, 0), 1);
}

TEST(nan_and_zeros_keep_their_places) {
    wk_tensor *x = VECTOR(WK_F32, 0, NAN, -0.0, INFINITY, -NAN, -INFINITY);
    assert_values(wk_argsort(x, 0, false), 5, 0, 2, 3, 1, 4);
    assert_values(wk_argsort(x, 0, true), 1, 4, 3, 0, 2, 5);
    assert_true(signbit(wk_item(wk_select(wk_sort(x, 0, false).values, 0, 2))));
    assert_values(wk_median(x, 0, false).indices, 1);
    assert_values(wk_cummax(x, 0).indices, 0, 1, 1, 1, 4, 4);
    assert_values(wk_argmax(wk_full(WK_DIMS(40, 9), wk_float(-INFINITY), WK_F32, NULL), 0, false), 0, 0, 0, 0, 0, 0, 0,
                  0, 0);
    wk_tensor *wide = wk_from_data((const uint64_t[]){UINT64_MAX - 1, 1, UINT64_MAX}, WK_DIMS(3), WK_U64, NULL);
    assert_values(wk_argsort(wide, 0, false), 1, 0, 2);
    assert_values(wk_argmax(wide, 0, false), 2);
    assert_values(wk_argsort(wk_cast(wide, WK_I64), 0, false), 0, 2, 1);
}

TEST(variance_survives_offsets_and_extreme_scales) {
    assert_values(wk_var(VECTOR(WK_F32, 1e7 + 1, 1e7 + 2, 1e7 + 6), WK_ALL_DIMS, 1, false), 7);
    assert_values(wk_std(VECTOR(WK_F32, 0x1p100, -0x1p100), WK_ALL_DIMS, 0, false), 0x1p100);
    assert_values(wk_std(VECTOR(WK_F32, 0x1p-100, -0x1p-100), WK_ALL_DIMS, 0, false), 0x1p-100);
    assert_values(wk_std(VECTOR(WK_F32, 0x1p127, -0x1p127), WK_ALL_DIMS, 0, false), 0x1p127);
    assert_values(wk_var(VECTOR(WK_F32, 1, 2), WK_ALL_DIMS, 5, false), INFINITY);
    assert_values(wk_var(VECTOR(WK_F32, 1, INFINITY), WK_ALL_DIMS, 1, false), NAN);
    wk_tensor *flat = leaf(wk_full(WK_DIMS(7), wk_float(0.1), WK_F32, NULL));
    assert_values(wk_var(flat, WK_ALL_DIMS, 1, false), 0);
    assert_values(slope(wk_std(flat, WK_ALL_DIMS, 1, false), flat), 0, 0, 0, 0, 0, 0, 0);
}

TEST(a_norm_counts_squares_too_small_for_f32) {
    for (int exponent = -76; exponent <= 0; exponent += 38) {
        wk_tensor *x = wk_full(WK_DIMS(68 * 68), wk_float(ldexp(1, exponent)), WK_F32, NULL);
        assert_true(wk_item(wk_vector_norm(x, 2, WK_ALL_DIMS, false, WK_AUTO)) == ldexp(68, exponent));
    }
}

TEST(exponentials_do_not_overflow) {
    wk_tensor *x = TENSOR(WK_F32, WK_DIMS(4, 2), 1000, 1000, -1000, 1000, -INFINITY, -INFINITY, INFINITY, 0);
    for (int fused = 0; fused < 2; fused++) {
        op_fusion_enabled = fused;
        assert_values(wk_softmax(x, 1), 0.5, 0.5, 0, 1, NAN, NAN, NAN, NAN);
        assert_values_near(wk_log_softmax(x, 1), 1e-7, -M_LN2, -M_LN2, -2000, 0, NAN, NAN, NAN, NAN);
    }
    assert_values_near(wk_logsumexp(x, WK_DIMS(1), false), 1e-7, 1000 + M_LN2, 1000, -INFINITY, INFINITY);
    assert_values_near(wk_softmin(VECTOR(WK_U8, 0, 200), 0), 1e-30, 1, 0);
}

TEST(ties_share_the_gradient_or_give_it_to_one) {
    wk_tensor *x = leaf(VECTOR(WK_F32, 1, 3, 3, 2, 2)), *spoiled = leaf(VECTOR(WK_F32, 1, NAN));
    assert_values(slope(wk_amax(x, WK_ALL_DIMS, false), x), 0, 0.5, 0.5, 0, 0);
    assert_values(slope(wk_max(x, 0, false).values, x), 0, 1, 0, 0, 0);
    assert_values(slope(wk_median_all(x), x), 0, 0, 0, 0.5, 0.5);
    assert_values(slope(wk_median(x, 0, false).values, x), 0, 0, 0, 0, 1);
    assert_values(slope(wk_cummax(x, 0).values, x), 1, 1, 3, 0, 0);
    assert_values(slope(wk_topk(x, 3, 0, true).values, x), 0, 1, 1, 1, 0);
    assert_values(slope(wk_max_all(spoiled), spoiled), 0, 1);
}

TEST(products_have_gradients_at_zeros) {
    wk_tensor *one = leaf(VECTOR(WK_F32, 2, 0, 3, 5)), *two = leaf(VECTOR(WK_F32, 2, 0, 3, 0, 7));
    assert_values(slope(wk_prod(one, WK_ALL_DIMS, false), one), 0, 30, 0, 0);
    assert_values(slope(wk_prod(two, WK_ALL_DIMS, false), two), 0, 0, 0, 0, 0);
    assert_values(slope(wk_cumprod(one, 0), one), 1, 38, 0, 0);
    assert_values(slope(wk_cumprod(two, 0), two), 1, 8, 0, 0, 0);
}

static wk_list *products(const wk_list *inputs, void *user) {
    (void)user;
    wk_tensor *x = wk_list_get(inputs, 0);
    return WK_LIST(wk_cumprod(x, 0), wk_cumprod(x, 1), wk_prod(x, WK_DIMS(1), false), wk_prod(x, WK_ALL_DIMS, true));
}

TEST(products_have_second_derivatives_at_zeros) {
    wk_tensor *x = leaf(TENSOR(WK_F64, WK_DIMS(3, 5), 2, 0, 1.5, 0, -1, 0.5, 3, 0, -2, 1, 0, 0, 0, 1.25, 2));
    wk_gradcheck_options options = WK_GRADCHECK_DEFAULTS;
    options.order = 2;
    assert_ok(wk_gradcheck(products, WK_LIST(x), NULL, &options));
}

TEST(bad_arguments_are_refused) {
    wk_tensor *x = wk_ones(WK_DIMS(2, 3), WK_F32, NULL);
    assert_refused(wk_sum(x, WK_DIMS(2), false), WK_ERROR_SHAPE, "sum: ", "f32[2, 3]");
    assert_refused(wk_softmin(x, -3), WK_ERROR_SHAPE, "softmin: ");
    assert_refused(wk_var_mean(x, WK_DIMS(2), 1, false).mean, WK_ERROR_SHAPE, "var_mean: ");
    assert_refused(wk_mean_as(x, WK_ALL_DIMS, false, WK_I64), WK_ERROR_DTYPE, "must be a float, not i64");
    assert_refused(wk_cummax(NULL, 0).indices, WK_ERROR_ARGUMENT, "cummax: ", "NULL");
    assert_true(wk_failed(wk_amin(x, WK_DIMS(0, -2), false)));
    wk_ranked top = wk_topk(x, 4, 1, true);
    assert_refused(top.values, WK_ERROR_ARGUMENT, "topk: k is 4 but must be from 0 to 3");
    assert_refused(top.indices, WK_ERROR_ARGUMENT, "topk: k is 4");
}

/* `context` is the input. */
static const void *reduce_every_way(void *context) {
    const wk_tensor *x = context;
    wk_dims axis = WK_DIMS(0);
    wk_list *results =
        WK_LIST(wk_mean(x, axis, false), wk_prod(x, axis, false), wk_amax(x, axis, false), wk_min(x, 0, false).values,
                wk_std(x, axis, 1, false), wk_var_mean(x, axis, 1, false).var, wk_logsumexp(x, axis, false),
                wk_median(x, 0, false).values);
    wk_list *along = WK_LIST(wk_stack(results, 0), wk_softmin(x, 0), wk_log_softmax(x, 1), wk_cumprod(x, 0),
                             wk_cummax(x, 0).values, wk_topk(x, 2, 0, true).values, wk_mul(x, wk_median_all(x)),
                             wk_mul(wk_argsort(x, 0, true), wk_any(x, axis, false)));
    wk_tensor *total = wk_sum(wk_cat(along, 0), WK_ALL_DIMS, false);
    return wk_failed(total) ? (const void *)total : wk_gradients(WK_LIST(total), WK_LIST(x), NULL);
}

static const void *find_in_segments(void *context) { return wk_argmax(context, 0, false); }

TEST(lack_of_memory_is_an_error) {
    assert_true(sweep_faults(FAULT_ALLOCATE, reduce_every_way, leaf(sample(WK_DIMS(3, 2), WK_BF16, 1, 2, 1))) > 0);
    assert_true(sweep_faults(FAULT_ALLOCATE, find_in_segments, wk_ones(WK_DIMS(200000), WK_F32, NULL)) > 0);
}

TEST(meta_gives_shapes_and_gradients) {
    wk_tensor *x = leaf(wk_empty(WK_DIMS(3, 2), WK_BF16, wk_device_open("meta")));
    assert_tensor(wk_list_get(reduce_every_way(x), 0), WK_BF16, WK_DIMS(3, 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(results_have_their_shapes_and_dtypes),
        CASE(a_dtype_argument_converts_the_elements_first),
        CASE(narrow_floats_round_once),
        CASE(empty_axes_give_identities_or_are_refused),
        CASE(a_scalar_is_its_own_axis),
        CASE(nan_and_zeros_keep_their_places),
        CASE(variance_survives_offsets_and_extreme_scales),
        CASE(a_norm_counts_squares_too_small_for_f32),
        CASE(exponentials_do_not_overflow),
        CASE(ties_share_the_gradient_or_give_it_to_one),
        CASE(products_have_gradients_at_zeros),
        CASE(products_have_second_derivatives_at_zeros),
        CASE(bad_arguments_are_refused),
        CASE(lack_of_memory_is_an_error),
        CASE(meta_gives_shapes_and_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
