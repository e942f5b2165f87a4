/* Shapes that hold no data, on "meta" or with an empty axis, cost no more for being huge. Those past the limit of a
 * tensor are refused. */
#include "support/capped.h"

#define POWER(exponent) ((int64_t)1 << (exponent))

static wk_tensor *on_meta(wk_dims shape, wk_dtype dtype) { return wk_empty(shape, dtype, wk_device_open("meta")); }

static wk_tensor *trained(wk_tensor *t) {
    assert_ok(wk_requires_grad_(t, true));
    return t;
}

static void assert_has_gradient(const wk_tensor *result, const wk_tensor *leaf) {
    assert_ok(wk_backward(wk_sum(result, WK_ALL_DIMS, false)));
    assert_tensor(wk_grad_of(leaf), WK_F32, wk_shape_of(leaf));
}

static void work_in_parts(const void *unused) {
    (void)unused;
    wk_dims few = WK_DIMS(4, 32), many = WK_DIMS(POWER(50), 32);
    for (int i = 0; i < 2; i++) {
        wk_tensor *input = trained(on_meta(i ? few : many, WK_F32)), *weight = trained(on_meta(i ? many : few, WK_F32));
        wk_tensor *target = on_meta(WK_DIMS(wk_size(input, 0)), WK_I64);
        assert_has_gradient(wk_linear_cross_entropy(input, weight, target, NULL, NULL), weight);
    }
    wk_tensor *input = trained(on_meta(few, WK_F32));
    assert_has_gradient(wk_linear(input, wk_cast(on_meta(many, WK_F32), WK_Q8_0), NULL), input);
}

TEST(work_that_goes_by_parts_is_one_part_on_meta) { run_capped(work_in_parts, NULL, 64, 5); }

static void resize_and_pool(const void *unused) {
    (void)unused;
    for (int batch = 0; batch < 2; batch++) {
        wk_dims small = WK_DIMS(batch, 2, 3), large = WK_DIMS(batch, 2, POWER(40));
        const wk_device *where = batch ? wk_device_open("meta") : NULL;
        wk_tensor *x = trained(wk_empty(small, WK_F32, where));
        wk_tensor *resized = wk_interpolate(x, WK_DIMS(POWER(40)), WK_INTERPOLATE_LINEAR, NULL);
        assert_tensor(resized, WK_F32, large);
        assert_tensor(wk_adaptive_avg_pool1d(x, WK_DIMS(POWER(40))), WK_F32, large);
        assert_tensor(wk_adaptive_avg_pool1d(resized, WK_DIMS(3)), WK_F32, small);
        wk_tensor *pooled = wk_avg_pool1d(resized, WK_DIMS(2), NULL);
        assert_tensor(pooled, WK_F32, WK_DIMS(batch, 2, POWER(39)));
        assert_has_gradient(pooled, x);
    }
}

TEST(resizing_and_pooling_need_no_tables_without_data) { run_capped(resize_and_pool, NULL, 64, 5); }

TEST(results_past_the_limit_are_refused) {
    wk_tensor *line = on_meta(WK_DIMS(1, 1, POWER(40)), WK_F32), *tap = on_meta(WK_DIMS(1, 1, 1), WK_F32);
    assert_refused(wk_conv_transpose1d(line, tap, NULL, WK_DIMS(POWER(30)), WK_DIMS(0), WK_DIMS(0), 1, WK_DIMS(1)),
                   WK_ERROR_LIMIT, "conv_transpose1d", "too large to address");
    assert_refused(wk_unfold(line, 2, POWER(39), 1), WK_ERROR_LIMIT, "unfold", "too many elements");
    assert_refused(wk_pixel_shuffle(on_meta(WK_DIMS(0, 1, POWER(50)), WK_F32), POWER(30)), WK_ERROR_LIMIT,
                   "pixel_shuffle", "too large to address");
    assert_refused(wk_unbind(line, 2), WK_ERROR_LIMIT, "the most is 16777216");
    assert_ok(on_meta(WK_DIMS(POWER(59) - 1), WK_F64));
    assert_refused(on_meta(WK_DIMS(POWER(59)), WK_BOOL), WK_ERROR_LIMIT, "too many elements");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(work_that_goes_by_parts_is_one_part_on_meta),
        CASE(resizing_and_pooling_need_no_tables_without_data),
        CASE(results_past_the_limit_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
