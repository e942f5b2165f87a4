/* Layers: names, initial values, frozen weights, gradients and errors. */
#include "support/support.h"

static wk_weights *new_weights(void) { return wk_weights_new(WK_F32, NULL); }

static void put(wk_weights *weights, const char *name, const wk_tensor *t) {
    assert_ok(wk_weights_set(weights, name, t));
}

static double mean_of(const wk_tensor *t) { return wk_item(wk_mean(t, WK_ALL_DIMS, false)); }
static double largest_size(const wk_tensor *t) { return wk_item(wk_amax(wk_abs(t), WK_ALL_DIMS, false)); }
static double root_mean_square(const wk_tensor *t) { return sqrt(mean_of(wk_mul(t, t))); }

TEST(linear_layers_read_both_layouts) {
    wk_weights *weights = new_weights();
    wk_tensor *weight = TENSOR(WK_F32, WK_DIMS(3, 2), 1, 2, 3, 4, 5, 6), *bias = TENSOR(WK_F32, WK_DIMS(3), 10, 20, 30);
    put(weights, "plain.weight", weight);
    put(weights, "plain.bias", bias);
    put(weights, "turned.weight", wk_contiguous(wk_t(weight)));
    put(weights, "turned.bias", bias);
    wk_weights *plain = wk_weights_sub(weights, "plain"), *turned = wk_weights_sub(weights, "turned");
    wk_tensor *x = TENSOR(WK_F32, WK_DIMS(1, 1, 2), 1, -2);
    assert_tensor(wk_forward(wk_nn_linear(plain, 2, 3, true), x), WK_F32, WK_DIMS(1, 1, 3));
    assert_values(wk_forward(wk_nn_linear(plain, 2, 3, true), x), 7, 15, 23);
    assert_values(wk_forward(wk_nn_linear(plain, 2, 3, false), x), -3, -5, -7);
    assert_values(wk_forward(wk_nn_linear_transposed(turned, 2, 3, true), x), 7, 15, 23);
    assert_values(wk_forward(wk_nn_linear_transposed(turned, 2, 3, false), x), -3, -5, -7);
}

TEST(norms_apply_their_weight_bias_and_eps) {
    wk_weights *weights = new_weights();
    put(weights, "weight", TENSOR(WK_F32, WK_DIMS(2), 2, 4));
    put(weights, "bias", TENSOR(WK_F32, WK_DIMS(2), 10, 20));
    wk_tensor *x = TENSOR(WK_F32, WK_DIMS(1, 2), 1, 7); /* variance 9, mean square 25 */
    assert_values_near(wk_forward(wk_nn_layer_norm(weights, WK_DIMS(2), 7, true), x), 1e-6, 8.5, 23);
    assert_values_near(wk_forward(wk_nn_layer_norm(weights, WK_DIMS(2), 7, false), x), 1e-6, -1.5, 3);
    assert_values_near(wk_forward(wk_nn_rms_norm(weights, WK_DIMS(2), 39), x), 1e-6, 0.25, 3.5);
}

TEST(new_parameters_start_as_in_pytorch) {
    wk_manual_seed(1);
    wk_weights *weights = new_weights();
    assert_ok(wk_nn_linear(wk_weights_sub(weights, "linear"), 100, 400, true));
    assert_ok(wk_nn_linear_transposed(wk_weights_sub(weights, "turned"), 100, 400, true));
    assert_ok(wk_nn_embedding(wk_weights_sub(weights, "table"), 400, 100, -1));
    assert_ok(wk_nn_layer_norm(wk_weights_sub(weights, "layer"), WK_DIMS(2), 1e-5, true));
    assert_ok(wk_nn_rms_norm(wk_weights_sub(weights, "rms"), WK_DIMS(2), 1e-5));
    assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 8);

    /* Uniform over +-1/sqrt(in), whose deviation is that over sqrt(3). */
    wk_tensor *weight = wk_weights_get(weights, "linear.weight", WK_DIMS(400, 100));
    wk_tensor *bias = wk_weights_get(weights, "linear.bias", WK_DIMS(400));
    assert_float_equal(largest_size(weight), 0.1, 1e-3);
    assert_float_equal(largest_size(bias), 0.098, 0.002);
    assert_float_equal(root_mean_square(weight), 0.1 / sqrt(3), 1e-3);
    assert_float_equal(mean_of(weight), 0, 2e-3);
    assert_float_equal(root_mean_square(wk_weights_get(weights, "turned.weight", WK_DIMS(100, 400))), 0.02, 5e-4);
    assert_true(largest_size(wk_weights_get(weights, "turned.bias", WK_DIMS(400))) == 0);
    wk_tensor *table = wk_weights_get(weights, "table.weight", WK_DIMS(400, 100));
    assert_float_equal(root_mean_square(table), 1, 0.02);
    assert_true(largest_size(wk_select(table, 0, 399)) == 0);
    assert_values(wk_weights_get(weights, "layer.weight", WK_DIMS(2)), 1, 1);
    assert_values(wk_weights_get(weights, "layer.bias", WK_DIMS(2)), 0, 0);
    assert_values(wk_weights_get(weights, "rms.weight", WK_DIMS(2)), 1, 1);
}

static wk_weights *opened_bf16_matrix(void) {
    wk_weights *stored = wk_weights_new(WK_BF16, NULL);
    put(stored, "weight", TENSOR(WK_BF16, WK_DIMS(2, 2), 1, 2, 3, 4));
    const char *path = scratch_path("matrix.safetensors");
    assert_ok(wk_weights_save(stored, path));
    return wk_weights_open(path, WK_F32, NULL);
}

TEST(frozen_weights_stay_mapped_and_results_are_wide) {
    wk_weights *weights = opened_bf16_matrix();
    size_t before = wk_memory_in_use(NULL);
    wk_layer *linear = wk_nn_linear(weights, 2, 2, false), *embedding = wk_nn_embedding(weights, 2, 2, 1);
    assert_int_equal(wk_memory_in_use(NULL), before);
    wk_tensor *rows = wk_forward(embedding, TENSOR(WK_I32, WK_DIMS(1), 1));
    assert_tensor(rows, WK_F32, WK_DIMS(1, 2));
    assert_values(rows, 3, 4); /* a padding row that was loaded is not zeroed */
    assert_tensor(wk_forward(linear, rows), WK_F32, WK_DIMS(1, 2));
    assert_values(wk_forward(linear, rows), 11, 25);
}

TEST(a_weight_made_trainable_later_gets_its_gradient) {
    wk_weights *weights = opened_bf16_matrix();
    wk_layer *layer = wk_nn_linear_transposed(weights, 2, 2, false);
    assert_ok(wk_weights_set_trainable(weights, "*", true));
    assert_ok(wk_backward(wk_sum(wk_forward(layer, TENSOR(WK_F32, WK_DIMS(1, 2), 5, 7)), WK_ALL_DIMS, false)));
    assert_values(wk_grad_of(wk_weights_get(weights, "weight", WK_DIMS(2, 2))), 5, 5, 7, 7);
}

TEST(an_error_inside_names_the_layer) {
    wk_layer *layer = wk_nn_linear(wk_weights_sub(wk_weights_sub(new_weights(), "encoder"), "fc"), 2, 3, true);
    wk_tensor *result = wk_forward(layer, wk_ones(WK_DIMS(1, 5), WK_F32, NULL));
    assert_refused(result, WK_ERROR_SHAPE, "linear", "encoder.fc");
    assert_string_equal(wk_error_path(result), "encoder.fc");
    assert_string_equal(wk_error_path(wk_t(wk_ones(WK_DIMS(1, 1, 1), WK_F32, NULL))), "");
}

TEST(bad_arguments_are_refused) {
    wk_weights *weights = new_weights();
    assert_refused(wk_nn_linear(weights, -1, 3, true), WK_ERROR_ARGUMENT, "nn_linear", "negative");
    assert_refused(wk_nn_linear(NULL, 1, 3, true), WK_ERROR_ARGUMENT, "weights is NULL");
    assert_refused(wk_nn_embedding(weights, 4, 3, 4), WK_ERROR_INDEX, "padding_idx 4");
    assert_refused(wk_nn_rms_norm(weights, WK_ALL_DIMS, 0), WK_ERROR_ARGUMENT, "nn_rms_norm");
    assert_refused(wk_nn_linear(opened_bf16_matrix(), 2, 2, true), WK_ERROR_FORMAT, "bias");
    assert_refused(wk_nn_linear(opened_bf16_matrix(), 2, 3, false), WK_ERROR_SHAPE, "[2, 2]", "[3, 2]");
    wk_weights *failed = wk_fail(WK_ERROR_IO, "mine", "the first cause");
    assert_refused(wk_forward(wk_nn_linear(failed, 1, 1, true), wk_float(1)), WK_ERROR_IO, "the first cause");
    assert_refused(wk_forward(NULL, wk_float(1)), WK_ERROR_ARGUMENT, "layer");
    assert_refused(wk_forward(wk_nn_linear(weights, 1, 1, true), NULL), WK_ERROR_ARGUMENT, "input");
}

static const void *build_and_apply(void *context) {
    wk_weights *weights = new_weights();
    wk_tensor *x = wk_forward(wk_nn_embedding(wk_weights_sub(weights, "table"), 4, 3, 0), context);
    x = wk_forward(wk_nn_layer_norm(wk_weights_sub(weights, "norm"), WK_DIMS(3), 1e-5, true), x);
    return wk_forward(wk_nn_linear(wk_weights_sub(weights, "fc"), 3, 2, true), x);
}

TEST(every_allocation_may_fail) {
    assert_true(sweep_faults(FAULT_ALLOCATE, build_and_apply, TENSOR(WK_I64, WK_DIMS(2), 1, 3)) > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(linear_layers_read_both_layouts),
        CASE(norms_apply_their_weight_bias_and_eps),
        CASE(new_parameters_start_as_in_pytorch),
        CASE(frozen_weights_stay_mapped_and_results_are_wide),
        CASE(a_weight_made_trainable_later_gets_its_gradient),
        CASE(an_error_inside_names_the_layer),
        CASE(bad_arguments_are_refused),
        CASE(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
