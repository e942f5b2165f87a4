/* wk_forward_normalized gives the bits, the gradients and the errors of the separate calls. */
#include "ops/op.h"
#include "support/support.h"

enum { CHANNELS = 11 };

static wk_layer *norm_of(wk_weights *weights, wk_dtype stored, bool affine) {
    static const char *const names[] = {"weight", "bias", "running_mean", "running_var"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_ok(wk_weights_set(weights, names[i], sample(WK_DIMS(CHANNELS), stored, i == 3 ? 0.5 : -1, 1, i)));
    wk_weights_set_training(weights, false);
    wk_batch_norm_options options = WK_BATCH_NORM_DEFAULTS;
    options.affine = affine;
    return wk_nn_batch_norm(weights, CHANNELS, &options);
}

static wk_tensor *image(uint64_t seed) { return sample(WK_DIMS(2, CHANNELS, 3, 5), WK_F32, -1, 1, seed); }

static void check_norm(const wk_layer *norm, const wk_tensor *x, const wk_tensor *residual) {
    wk_tensor *plain = wk_forward(norm, x), *sum = wk_add(plain, residual);
    wk_tensor *fused = wk_forward_normalized(norm, x, residual, WK_ACTIVATION_RELU);
    assert_tensor(fused, wk_dtype_of(sum), wk_shape_of(sum));
    assert_close(fused, wk_relu(sum), 0);
    assert_close(wk_forward_normalized(norm, x, NULL, WK_ACTIVATION_RELU), wk_relu(plain), 0);
    assert_close(wk_forward_normalized(norm, x, residual, WK_ACTIVATION_SILU), wk_silu(sum), 0);
}

TEST(the_values_are_those_of_the_separate_calls) {
    const wk_dims shapes[] = {WK_DIMS(3, CHANNELS),         WK_DIMS(2, CHANNELS, 7),    WK_DIMS(1, CHANNELS, 1, 1),
                              WK_DIMS(2, CHANNELS, 45, 41), WK_DIMS(0, CHANNELS, 4, 4), WK_DIMS(1, CHANNELS, 2, 3, 4)};
    wk_set_grad_enabled(false);
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        wk_layer *norm = norm_of(wk_weights_new(WK_F32, NULL), i % 4 == 0 ? WK_BF16 : WK_F32, i % 2 == 0);
        check_norm(norm, sample(shapes[i / 2], WK_F32, -1, 1, 5), sample(shapes[i / 2], WK_F32, -1, 1, 6));
    }
}

TEST(any_layer_and_any_operand_will_do) {
    wk_set_grad_enabled(false);
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    wk_layer *norm = norm_of(weights, WK_F32, true);
    wk_tensor *x = image(1), *odd = TENSOR(WK_F32, WK_DIMS(5), NAN, INFINITY, -INFINITY, 0, -1);
    check_norm(norm, wk_mul(x, odd), image(2));
    check_norm(norm, x, wk_expand(odd, wk_shape_of(x)));
    check_norm(norm, x, odd);
    check_norm(norm, x, wk_cast(image(2), WK_F64));
    check_norm(norm, wk_transpose(x, 2, 3), wk_transpose(image(2), 2, 3));
    check_norm(wk_nn_activation(wk_tanh), x, image(2));
    wk_weights_set_training(weights, true);
    check_norm(norm, x, image(2));
}

TEST(the_kernel_holds_no_intermediate_result) {
    wk_set_grad_enabled(false);
    wk_layer *norm = norm_of(wk_weights_new(WK_F32, NULL), WK_F32, true);
    wk_tensor *x = sample(WK_DIMS(1, CHANNELS, 32, 32), WK_F32, -1, 1, 1);
    size_t before = cpu_device.in_use;
    cpu_device.peak = before;
    assert_ok(wk_forward_normalized(norm, x, x, WK_ACTIVATION_RELU));
    assert_in_range(cpu_device.peak - before, wk_numel(x) * 4, wk_numel(x) * 5);
}

TEST(gradients_are_recorded) {
    wk_layer *norm = norm_of(wk_weights_new(WK_F32, NULL), WK_F32, false);
    wk_tensor *x = image(1), *residual = image(2);
    assert_ok(wk_requires_grad_(residual, true));
    wk_tensor *out = wk_forward_normalized(norm, x, residual, WK_ACTIVATION_RELU);
    assert_ok(wk_backward(wk_sum(out, WK_ALL_DIMS, false)));
    assert_close(wk_grad_of(residual), wk_cast(wk_gt(out, wk_int(0)), WK_F32), 0);
}

static const void *run_fused(void *norm) {
    wk_tensor *x = wk_ones(WK_DIMS(2, CHANNELS, 3), WK_F32, NULL);
    return wk_forward_normalized(norm, x, x, WK_ACTIVATION_RELU);
}

TEST(errors_are_those_of_the_separate_calls) {
    wk_set_grad_enabled(false);
    wk_layer *norm = norm_of(wk_weights_new(WK_F32, NULL), WK_F32, true);
    wk_tensor *x = image(1), *fewer = wk_narrow(x, 1, 0, 4);
    assert_refused(wk_forward_normalized(norm, fewer, NULL, WK_ACTIVATION_RELU), WK_ERROR_SHAPE, "(batch, 11, ...)");
    assert_refused(wk_forward_normalized(norm, x, fewer, WK_ACTIVATION_RELU), WK_ERROR_SHAPE, "add");
    assert_refused(wk_forward_normalized(norm, NULL, x, WK_ACTIVATION_RELU), WK_ERROR_ARGUMENT, "input is NULL");
    assert_refused(wk_forward_normalized(NULL, x, x, WK_ACTIVATION_RELU), WK_ERROR_ARGUMENT, "layer");
    assert_refused(wk_forward_normalized(norm, x, x, 4), WK_ERROR_ARGUMENT, "4 is no wk_activation_kind");
    assert_true(sweep_faults(FAULT_ALLOCATE, run_fused, norm) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_values_are_those_of_the_separate_calls), CASE(any_layer_and_any_operand_will_do),
        CASE(the_kernel_holds_no_intermediate_result),    CASE(gradients_are_recorded),
        CASE(errors_are_those_of_the_separate_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
