/* Convolution, pooling and resizing: known values, edge cases and error texts. */
#include "support/support.h"

#define ONE WK_DIMS(1)
#define ZERO WK_DIMS(0)

static wk_tensor *leaf(wk_tensor *t) {
    assert_ok(wk_requires_grad_(t, true));
    return t;
}

static wk_tensor *total(const wk_tensor *t) { return wk_sum(t, WK_ALL_DIMS, false); }

TEST(every_dtype_convolves_and_pools) {
    for (wk_dtype dtype = WK_U8; dtype <= WK_F64; dtype++) {
        wk_tensor *x = TENSOR(dtype, WK_DIMS(1, 4), 1, 0, 2, 1), *weight = TENSOR(dtype, WK_DIMS(1, 1, 2), 1, 2);
        wk_tensor *bias = TENSOR(dtype, ONE, 1), *y = wk_conv1d(x, weight, bias, ONE, ZERO, ONE, 1);
        assert_tensor(y, dtype, WK_DIMS(1, 3));
        assert_values(y, 2, 5, 5);
        assert_values(wk_conv1d(x, weight, NULL, ONE, WK_DIMS(WK_PADDING_SAME), ONE, 1), 1, 4, 4, 1);
        assert_values(wk_conv_transpose1d(x, weight, bias, ONE, ZERO, ZERO, 1, ONE), 2, 3, 3, 6, 3);
        assert_values(wk_max_pool1d(x, WK_DIMS(2), NULL), 1, 2);
        assert_values(wk_avg_pool1d(x, WK_DIMS(4), NULL), 1);
        assert_values(wk_adaptive_avg_pool1d(x, WK_DIMS(3)), 0.5, 1, 1.5);
        wk_tensor *nearest = wk_interpolate(wk_unsqueeze(x, 0), WK_DIMS(2), WK_INTERPOLATE_NEAREST, NULL);
        assert_tensor(nearest, dtype, WK_DIMS(1, 1, 2));
        assert_values(nearest, 1, 2);
    }
}

/* By the definition, with two groups, a stride of 2 that leaves a row over, a padding of 1 and a dilation of (1, 2). */
TEST(convolution_follows_its_definition) {
    double x[2][4][6][7], weight[2][2][3][2], expected[2][2][3][4] = {0};
    wk_tensor *input = sample(WK_DIMS(2, 4, 6, 7), WK_F64, -1, 1, 1),
              *kernel = sample(WK_DIMS(2, 2, 3, 2), WK_F64, -1, 1, 2);
    assert_ok(wk_read(input, x, sizeof x / sizeof(double), WK_F64));
    assert_ok(wk_read(kernel, weight, sizeof weight / sizeof(double), WK_F64));
    for (int out = 0; out < 48; out++) {
        int n = out / 24, feature = out / 12 % 2, i = out / 4 % 3, j = out % 4;
        for (int tap = 0; tap < 12; tap++) {
            int channel = tap / 6, p = tap / 2 % 3, q = tap % 2, row = 2 * i + p - 1, column = 2 * j + 2 * q - 1;
            if (row >= 0 && row < 6 && column >= 0 && column < 7)
                expected[n][feature][i][j] += weight[feature][channel][p][q] * x[n][2 * feature + channel][row][column];
        }
    }
    wk_tensor *y = wk_conv2d(leaf(input), leaf(kernel), NULL, WK_DIMS(2), ONE, WK_DIMS(1, 2), 2);
    assert_close(y, wk_from_data(expected, WK_DIMS(2, 2, 3, 4), WK_F64, NULL), 1e-14);

    /* The loss is linear in each operand, so it equals that operand's product with its gradient. */
    wk_tensor *loss = total(wk_mul(y, sample(wk_shape_of(y), WK_F64, -1, 1, 3)));
    assert_ok(wk_backward(loss));
    assert_close(total(wk_mul(input, wk_grad_of(input))), loss, 1e-13);
    assert_close(total(wk_mul(kernel, wk_grad_of(kernel))), loss, 1e-13);
}

/* In bf16 itself, adding 0.75 stalls at 256. */
TEST(narrow_sums_are_rounded_once) {
    wk_tensor *x = wk_full(WK_DIMS(1, 1, 1024), wk_float(0.75), WK_BF16, NULL), *ones = wk_ones_like(x, WK_AUTO, NULL);
    assert_values(wk_conv1d(x, ones, NULL, ONE, ZERO, ONE, 1), 768);
    assert_values(wk_conv_transpose1d(x, ones, NULL, ONE, WK_DIMS(1023), ZERO, 1, ONE), 768);
    assert_values(wk_avg_pool1d(x, WK_DIMS(1024), NULL), 0.75);
    assert_values(wk_adaptive_avg_pool1d(x, WK_DIMS(3)), 0.75, 0.75, 0.75);
    assert_tensor(wk_conv1d(wk_cast(x, WK_F32), ones, NULL, ONE, ZERO, ONE, 1), WK_F32, WK_DIMS(1, 1, 1));
}

TEST(a_convolution_takes_bounded_memory) {
    wk_tensor *x = wk_ones(WK_DIMS(1, 1, 1 << 16), WK_F32, NULL), *weight = wk_ones(WK_DIMS(1, 1, 128), WK_F32, NULL);
    /* All its columns at once would take 32 MiB. */
    size_t limit = wk_set_memory_limit(NULL, 8 << 20);
    wk_tensor *y = wk_conv1d(x, weight, NULL, ONE, ZERO, ONE, 1);
    wk_set_memory_limit(NULL, limit);
    assert_values(wk_min_all(y), 128);
    assert_values(wk_max_all(y), 128);
}

TEST(padding_never_wins_a_maximum) {
    wk_pool_options options = WK_POOL_DEFAULTS;
    options.padding = ONE;
    wk_ranked found =
        wk_max_pool1d_with_indices(TENSOR(WK_F32, WK_DIMS(1, 5), -INFINITY, 3, 3, 9, NAN), WK_DIMS(2), &options);
    assert_values(found.values, -INFINITY, 3, NAN);
    assert_values(found.indices, 0, 1, 4);
    assert_values(wk_max_pool1d_with_indices(wk_zeros(WK_DIMS(1, 2), WK_U8, NULL), WK_DIMS(2), &options).indices, 0, 1);

    options.dilation = WK_DIMS(3);
    wk_tensor *x = leaf(wk_ones(WK_DIMS(1, 2), WK_F32, NULL));
    found = wk_max_pool1d_with_indices(x, WK_DIMS(2), &options);
    assert_values(found.indices, -1);
    assert_ok(wk_backward(total(found.values)));
    assert_values(wk_grad_of(x), 0, 0);
}

TEST(averages_count_what_they_are_told) {
    wk_tensor *x = TENSOR(WK_F32, WK_DIMS(1, 6), 3, 3, 3, 3, 3, 3);
    wk_pool_options options;
    wk_pool_options_init(&options, sizeof options);
    options.padding = ONE;
    options.ceil_mode = true;
    assert_values(wk_avg_pool1d(x, WK_DIMS(3), &options), 2, 3, 1.5);
    options.count_include_pad = false;
    assert_values(wk_avg_pool1d(x, WK_DIMS(3), &options), 3, 3, 3);
    options.divisor_override = 1;
    assert_values(wk_avg_pool1d(x, WK_DIMS(3), &options), 6, 9, 3);
    /* Windows of 2, 3 and 2 entries: the shorter ones take nothing from outside, not even times zero. */
    assert_values(wk_adaptive_avg_pool1d(TENSOR(WK_F32, WK_DIMS(1, 5), 1, 3, INFINITY, 5, INFINITY), WK_DIMS(3)), 2,
                  INFINITY, INFINITY);
}

TEST(resizing) {
    wk_tensor *x = TENSOR(WK_F32, WK_DIMS(1, 1, 2), 0, 12);
    wk_interpolate_options corners = WK_INTERPOLATE_DEFAULTS;
    corners.align_corners = true;
    assert_values(wk_interpolate_by(x, (double[]){2}, 1, WK_INTERPOLATE_LINEAR, NULL), 0, 3, 9, 12);
    assert_values(wk_interpolate(x, WK_DIMS(5), WK_INTERPOLATE_LINEAR, &corners), 0, 3, 6, 9, 12);
    assert_values(wk_interpolate(x, WK_DIMS(3), WK_INTERPOLATE_NEAREST, NULL), 0, 0, 12);
    assert_values(wk_interpolate(x, WK_DIMS(3), WK_INTERPOLATE_NEAREST_EXACT, NULL), 0, 12, 12);
    wk_tensor *edge =
        wk_interpolate(TENSOR(WK_U8, WK_DIMS(1, 1, 1, 2), 0, 255), WK_DIMS(1, 4), WK_INTERPOLATE_BICUBIC, NULL);
    assert_tensor(edge, WK_U8, WK_DIMS(1, 1, 1, 4));
    assert_values(edge, 0, 58, 197, 255);
    wk_tensor *planes = TENSOR(WK_I16, WK_DIMS(4, 1, 2), 0, 1, 2, 3, 4, 5, 6, 7);
    assert_values(wk_pixel_shuffle(planes, 2), 0, 2, 1, 3, 4, 6, 5, 7);
    assert_close(wk_pixel_unshuffle(wk_pixel_shuffle(planes, 2), 2), planes, 0);
}

TEST(results_never_share_the_input_s_memory) {
    wk_tensor *x = wk_ones(WK_DIMS(1, 1, 1, 2), WK_F32, NULL);
    wk_tensor *results[] = {wk_interpolate(x, WK_DIMS(1, 2), WK_INTERPOLATE_BILINEAR, NULL),
                            wk_pixel_shuffle(x, 1),
                            wk_adaptive_avg_pool2d(x, WK_DIMS(WK_NONE)),
                            wk_im2col(x, ONE, ONE, ZERO, ONE),
                            wk_avg_pool2d(x, ONE, NULL),
                            wk_max_pool2d(x, ONE, NULL)};
    for (size_t i = 0; i < COUNT_OF(results); i++) assert_ok(wk_zero_(results[i]));
    assert_values(x, 1, 1);
}

TEST(wrong_requests_are_refused) {
    wk_tensor *x = wk_ones(WK_DIMS(1, 2, 4, 4), WK_F32, NULL), *weight = wk_ones(WK_DIMS(2, 2, 3, 3), WK_F32, NULL);
    assert_refused(wk_conv2d(wk_cast(x, WK_F64), weight, NULL, ONE, ZERO, ONE, 1), WK_ERROR_DTYPE,
                   "conv2d: input is f64 but weight is f32");
    assert_refused(wk_conv2d(x, weight, NULL, ONE, ZERO, ONE, 2), WK_ERROR_SHAPE, "has 2 channels", "is for 4");
    assert_refused(wk_conv2d(x, weight, NULL, ONE, ZERO, WK_DIMS(2), 1), WK_ERROR_SHAPE, "the kernel spans 5");
    assert_refused(wk_conv2d(x, weight, NULL, ZERO, ZERO, ONE, 1), WK_ERROR_ARGUMENT, "stride must be at least 1");
    assert_refused(wk_conv2d(x, weight, NULL, ONE, WK_DIMS(INT64_MAX), ONE, 1), WK_ERROR_LIMIT, "padding");
    assert_refused(wk_conv2d(x, weight, NULL, WK_DIMS(2), WK_DIMS(WK_PADDING_SAME), ONE, 1), WK_ERROR_ARGUMENT,
                   "stride of 1");
    assert_refused(wk_conv_transpose2d(x, weight, NULL, ONE, ZERO, ONE, 1, ONE), WK_ERROR_ARGUMENT, "output_padding");
    assert_refused(wk_max_pool2d(x, WK_DIMS(2, 2, 2), NULL), WK_ERROR_ARGUMENT, "kernel_size has 3 entries for 2");
    assert_refused(wk_interpolate(x, ONE, WK_INTERPOLATE_LANCZOS, NULL), WK_ERROR_ARGUMENT, "needs antialias");
    assert_refused(wk_interpolate_by(x, (double[]){NAN}, 1, WK_INTERPOLATE_NEAREST, NULL), WK_ERROR_ARGUMENT,
                   "scale factor of nan");
    assert_refused(wk_pixel_shuffle(x, 2), WK_ERROR_SHAPE, "axis -3 is 2, which is not a multiple of 4");
}

static const void *convolve_and_differentiate(void *context) {
    wk_tensor *x = wk_clone(context), *weight = wk_clone(context), *bias = wk_ones(WK_DIMS(2), WK_F16, NULL);
    wk_error *error = wk_requires_grad_(x, true);
    if (!error) error = wk_requires_grad_(weight, true);
    if (error) return error;
    wk_pool_options options = WK_POOL_DEFAULTS;
    options.padding = ONE;
    wk_tensor *y = wk_conv2d(x, weight, bias, ONE, ONE, ONE, 1);
    y = wk_conv_transpose2d(y, weight, bias, WK_DIMS(2), ZERO, ONE, 1, ONE);
    y = wk_avg_pool2d(wk_max_pool2d(y, WK_DIMS(2), &options), WK_DIMS(2), &options);
    y = wk_adaptive_avg_pool2d(wk_interpolate(y, WK_DIMS(5), WK_INTERPOLATE_BICUBIC, NULL), WK_DIMS(3, 1));
    y = wk_col2im(wk_im2col(y, WK_DIMS(2), ONE, ONE, ONE), WK_DIMS(3, 1), WK_DIMS(2), ONE, ONE, ONE);
    return wk_backward(total(wk_pixel_shuffle(y, 1)));
}

TEST(memory_may_run_out_anywhere) {
    assert_true(sweep_faults(FAULT_ALLOCATE, convolve_and_differentiate, sample(WK_DIMS(2, 2, 2, 2), WK_F16, 0, 1, 1)) >
                100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(every_dtype_convolves_and_pools),
        CASE(convolution_follows_its_definition),
        CASE(narrow_sums_are_rounded_once),
        CASE(a_convolution_takes_bounded_memory),
        CASE(padding_never_wins_a_maximum),
        CASE(averages_count_what_they_are_told),
        CASE(resizing),
        CASE(results_never_share_the_input_s_memory),
        CASE(wrong_requests_are_refused),
        CASE(memory_may_run_out_anywhere),

    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
