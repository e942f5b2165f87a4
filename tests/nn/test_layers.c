/* Convolutions, norms with statistics, dropout and sequentials: values worked out from their formulas, and refusals. */
#include "support/support.h"

static wk_weights *new_weights(void) { return wk_weights_new(WK_F64, NULL); }
static wk_tensor *named(wk_weights *weights, const char *name) { return wk_weights_get_raw(weights, name); }
static double total(const wk_tensor *t) { return wk_item(wk_sum(t, WK_ALL_DIMS, false)); }

static wk_layer *padded_conv(wk_weights *weights, wk_pad_mode mode) {
    wk_conv_options options = WK_CONV_DEFAULTS;
    options.padding_mode = mode;
    return wk_nn_conv1d(weights, 1, 1, WK_DIMS(2), WK_DIMS(1), WK_DIMS(1), &options);
}

TEST(convolutions_pad_in_each_mode) {
    wk_weights *weights = new_weights();
    assert_ok(wk_weights_set(weights, "weight", TENSOR(WK_F64, WK_DIMS(1, 1, 2), 10, 1)));
    assert_ok(wk_weights_set(weights, "bias", TENSOR(WK_F64, WK_DIMS(1), 100)));
    wk_tensor *x = TENSOR(WK_F64, WK_DIMS(1, 3), 1, 2, 3);
    assert_values(wk_forward(padded_conv(weights, WK_PAD_CONSTANT), x), 101, 112, 123, 130);
    assert_values(wk_forward(padded_conv(weights, WK_PAD_REFLECT), x), 121, 112, 123, 132);
    assert_values(wk_forward(padded_conv(weights, WK_PAD_REPLICATE), x), 111, 112, 123, 133);
    assert_values(wk_forward(padded_conv(weights, WK_PAD_CIRCULAR), x), 131, 112, 123, 131);
    wk_layer *transposed = wk_nn_conv_transpose1d(weights, 1, 1, WK_DIMS(2), WK_DIMS(2), WK_DIMS(0), NULL);
    assert_values(wk_forward(transposed, x), 110, 101, 120, 102, 130, 103);
}

#define CONV(in, out, kernel, stride, padding, options)                                                                \
    wk_nn_conv2d(new_weights(), in, out, kernel, WK_DIMS(stride), WK_DIMS(padding), options)
#define TRANSPOSED(padding, options)                                                                                   \
    wk_nn_conv_transpose2d(new_weights(), 2, 2, WK_DIMS(3), WK_DIMS(1), WK_DIMS(padding), options)

TEST(bad_convolutions_are_refused_when_they_are_made) {
    wk_dims three = WK_DIMS(3);
    assert_refused(CONV(-1, 2, three, 1, 0, NULL), WK_ERROR_ARGUMENT, "nn_conv2d", "negative");
    assert_refused(CONV(2, 2, WK_DIMS(3, 3, 3), 1, 0, NULL), WK_ERROR_ARGUMENT, "kernel_size", "2 spatial axes");
    assert_refused(CONV(2, 2, WK_DIMS(3, 0), 1, 0, NULL), WK_ERROR_ARGUMENT, "kernel_size", "[3, 0]");
    assert_refused(CONV(2, 2, three, 0, 0, NULL), WK_ERROR_ARGUMENT, "stride");
    assert_refused(CONV(2, 2, three, 1, -2, NULL), WK_ERROR_ARGUMENT, "padding");
    assert_refused(CONV(2, 2, three, 2, WK_PADDING_SAME, NULL), WK_ERROR_ARGUMENT, "stride of 1");
    assert_refused(TRANSPOSED(WK_PADDING_SAME, NULL), WK_ERROR_ARGUMENT, "WK_PADDING_SAME");
    assert_refused(CONV(2, 2, three, 1, 0, &(wk_conv_options){0}), WK_ERROR_ARGUMENT, "size");
    wk_conv_options options = WK_CONV_DEFAULTS;
    options.padding_mode = WK_PAD_REFLECT;
    assert_refused(TRANSPOSED(0, &options), WK_ERROR_ARGUMENT, "only with zeros");
    options.groups = 2;
    assert_refused(CONV(4, 3, three, 1, 0, &options), WK_ERROR_ARGUMENT, "groups (2)", "out_channels (3)");
    options.output_padding = WK_DIMS(1);
    assert_refused(CONV(2, 2, three, 1, 0, &options), WK_ERROR_ARGUMENT, "output_padding");
    assert_refused(padded_conv(new_weights(), (wk_pad_mode)4), WK_ERROR_ARGUMENT, "not a wk_pad_mode");
}

TEST(batch_norm_moves_its_statistics_only_in_training_mode) {
    wk_weights *weights = new_weights();
    wk_batch_norm_options options = WK_BATCH_NORM_DEFAULTS;
    options.eps = 7;
    options.momentum = 1.0 / 17;
    wk_layer *norm = wk_nn_batch_norm(weights, 1, &options);
    assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 2);
    wk_tensor *x = TENSOR(WK_F64, WK_DIMS(2, 1), 14, 20); /* mean 17; variance 9, or unbiased 18 */
    assert_values_near(wk_forward(norm, x), 1e-12, -0.75, 0.75);
    wk_weights_set_training(weights, false);
    assert_values_near(wk_forward(norm, x), 1e-12, 13.0 / 3, 19.0 / 3);
    assert_values_near(named(weights, "running_mean"), 1e-12, 1);
    assert_values_near(named(weights, "running_var"), 1e-12, 2);
    assert_tensor(named(weights, "num_batches_tracked"), WK_I64, WK_NO_DIMS);
    assert_values(named(weights, "num_batches_tracked"), 1);
}

TEST(a_refused_batch_is_not_counted_in_the_average_of_all) {
    wk_weights *weights = new_weights();
    wk_batch_norm_options options = WK_BATCH_NORM_DEFAULTS;
    options.momentum = NAN;
    wk_layer *norm = wk_nn_batch_norm(weights, 1, &options);
    assert_ok(wk_forward(norm, TENSOR(WK_F64, WK_DIMS(2, 1), 1, 3)));
    assert_true(wk_failed(wk_forward(norm, TENSOR(WK_F64, WK_DIMS(1, 1), 100)))); /* one value has no variance */
    assert_ok(wk_forward(norm, TENSOR(WK_F64, WK_DIMS(2, 1), 8, 12)));
    assert_values_near(named(weights, "running_mean"), 1e-12, 6);
    assert_values_near(named(weights, "running_var"), 1e-12, 5);
}

TEST(a_checkpoint_without_the_count_of_batches_opens) {
    wk_weights *old = new_weights();
    const char *names[] = {"weight", "bias", "running_mean", "running_var"}, *path = scratch_path("old.safetensors");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_ok(wk_weights_set(old, names[i], TENSOR(WK_F64, WK_DIMS(1), 4)));
    assert_ok(wk_weights_save(old, path));
    wk_layer *norm = wk_nn_batch_norm(wk_weights_open(path, WK_F64, NULL), 1, NULL);
    assert_values_near(wk_forward(norm, TENSOR(WK_F64, WK_DIMS(1, 1), 10)), 1e-5, 16);
}

TEST(bad_norms_are_refused) {
    wk_batch_norm_options negative = WK_BATCH_NORM_DEFAULTS;
    negative.eps = -1;
    assert_refused(wk_nn_batch_norm(new_weights(), 2, &negative), WK_ERROR_ARGUMENT, "eps");
    assert_refused(wk_nn_group_norm(new_weights(), 2, 5, 1e-5, true), WK_ERROR_ARGUMENT, "num_groups (2)", "(5)");
    assert_refused(wk_nn_group_norm(new_weights(), 0, 5, 1e-5, true), WK_ERROR_ARGUMENT, "num_groups (0)");
    wk_tensor *x = wk_ones(WK_DIMS(2, 3, 4), WK_F64, NULL);
    assert_refused(wk_forward(wk_nn_instance_norm1d(new_weights(), 5, NULL), x), WK_ERROR_SHAPE, "(batch, 5, ...)");
    assert_refused(wk_forward(wk_nn_instance_norm3d(new_weights(), 3, NULL), x), WK_ERROR_SHAPE, "5 axes");
    assert_refused(wk_forward(wk_nn_instance_norm2d(new_weights(), 3, NULL), wk_select(x, 0, 0)), WK_ERROR_SHAPE,
                   "4 axes");
}

TEST(dropout_follows_the_mode_of_the_whole_model) {
    wk_manual_seed(1);
    wk_weights *weights = new_weights(), *part = wk_weights_sub(weights, "part");
    wk_layer *each = wk_nn_dropout(part, 0.75), *channels = wk_nn_channel_dropout(part, 0.75);
    wk_tensor *x = wk_ones(WK_DIMS(40, 100, 2), WK_F64, NULL);
    wk_tensor *dropped = wk_forward(each, x), *whole = wk_forward(channels, x);
    assert_float_equal(total(wk_eq(dropped, wk_int(4))), 2000, 200); /* five deviations */
    assert_float_equal(total(wk_eq(whole, wk_int(4))), 2000, 280);
    assert_true(total(wk_ne(wk_select(dropped, 2, 0), wk_select(dropped, 2, 1))) > 1000);
    assert_close(wk_select(whole, 2, 0), wk_select(whole, 2, 1), 0);
    wk_weights_set_training(weights, false);
    assert_close(wk_forward(channels, wk_forward(each, x)), x, 0);
    assert_refused(wk_nn_dropout(weights, 1.5), WK_ERROR_ARGUMENT, "p must be from 0 to 1");
    assert_refused(wk_nn_channel_dropout(weights, NAN), WK_ERROR_ARGUMENT, "p must be from 0 to 1");
}

TEST(tied_layers_add_their_gradients_into_one_tensor) {
    wk_weights *weights = new_weights();
    assert_ok(wk_weights_tie(weights, "0.weight", "1.weight"));
    wk_layer *table = wk_nn_embedding(wk_weights_at(weights, 0), 2, 1, WK_NONE);
    wk_layer *net = WK_SEQUENTIAL(weights, table, wk_nn_linear(wk_weights_at(weights, 1), 1, 2, false));
    assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 1);
    assert_ok(wk_copy_(wk_detach(named(weights, "0.weight")), TENSOR(WK_F64, WK_DIMS(2, 1), 3, 5)));
    wk_tensor *logits = wk_forward(net, TENSOR(WK_I64, WK_DIMS(1), 0));
    assert_values(logits, 9, 15);
    assert_ok(wk_backward(wk_sum(logits, WK_ALL_DIMS, false))); /* a^2 + ab */
    assert_values(wk_grad_of(named(weights, "1.weight")), 11, 3);
}

TEST(freezing_stops_a_layers_gradient_but_not_the_one_through_it) {
    wk_weights *weights = new_weights();
    wk_layer *first = wk_nn_linear(wk_weights_at(weights, 0), 2, 2, true);
    wk_layer *net = WK_SEQUENTIAL(weights, first, wk_nn_batch_norm(wk_weights_at(weights, 1), 2, NULL));
    assert_ok(wk_weights_set_trainable(weights, "1.*", false));
    assert_ok(
        wk_backward(wk_sum(wk_exp(wk_forward(net, sample(WK_DIMS(4, 2), WK_F64, -1, 1, 1))), WK_ALL_DIMS, false)));
    assert_true(total(wk_abs(wk_grad_of(named(weights, "0.weight")))) > 0);
    assert_null(wk_grad_of(named(weights, "1.weight")));
    assert_ok(wk_weights_set_trainable(weights, "*", true));
    assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 4); /* no buffer */
}

TEST(a_sequential_places_an_error_at_the_layers_number) {
    wk_weights *weights = wk_weights_sub(new_weights(), "net");
    wk_tensor *x = TENSOR(WK_F64, WK_DIMS(2), -1, 2);
    assert_values(wk_forward(wk_nn_sequential(weights, NULL, 0), x), -1, 2);
    assert_values(wk_forward(WK_SEQUENTIAL(weights, wk_nn_activation(wk_relu), wk_nn_activation(wk_neg)), x), 0, -2);
    wk_layer *net = WK_SEQUENTIAL(weights, wk_nn_activation(wk_relu), wk_nn_max_pool2d(WK_DIMS(2), NULL));
    assert_string_equal(wk_error_path(wk_forward(net, x)), "net.1");
    assert_refused(WK_SEQUENTIAL(weights, net, wk_nn_dropout(weights, 2)), WK_ERROR_ARGUMENT, "nn_dropout");
    assert_refused(WK_SEQUENTIAL(weights, net, NULL), WK_ERROR_ARGUMENT, "NULL");
    assert_refused(wk_nn_sequential(weights, NULL, 1), WK_ERROR_ARGUMENT, "layers is NULL");
}

static wk_tensor *add_a_row(const wk_tensor *input, void *user) {
    (void)user;
    return wk_add(input, TENSOR(WK_F64, WK_DIMS(2), 10, 20));
}

static wk_tensor *give_nothing(const wk_tensor *input, void *user) {
    (void)input, (void)user;
    return NULL;
}

static void count_release(void *count) { ++*(int *)count; }

TEST(the_users_function_runs_under_the_users_policies_and_is_released_once) {
    int released = 0;
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = TENSOR(WK_F64, WK_DIMS(2, 1), 1, 2);
    wk_layer *net = WK_SEQUENTIAL(new_weights(), wk_nn_function(add_a_row, &released, count_release));
    assert_values(wk_forward(net, x), 11, 21, 12, 22);
    wk_set_broadcasting(WK_REFUSE);
    assert_refused(wk_forward(net, x), WK_ERROR_SHAPE, "broadcast");
    assert_refused(wk_forward(wk_nn_function(give_nothing, NULL, NULL), x), WK_ERROR_ARGUMENT, "returned NULL");
    assert_refused(wk_nn_activation(NULL), WK_ERROR_ARGUMENT, "function is NULL");
    assert_refused(wk_nn_function(NULL, &released, count_release), WK_ERROR_ARGUMENT, "function is NULL");
    assert_int_equal(released, 1);
    wk_scope_end(scope);
    assert_int_equal(released, 2);
}

TEST(channel_dropout_needs_channels) {
    assert_refused(wk_forward(wk_nn_channel_dropout(new_weights(), 0.5), wk_ones(WK_DIMS(3), WK_F64, NULL)),
                   WK_ERROR_SHAPE, "(batch, channels, ...), not [3]");
}

TEST(pooling_layers_work_on_their_number_of_axes) {
    wk_tensor *cube = TENSOR(WK_F64, WK_DIMS(1, 2, 2, 2), 1, 2, 3, 4, 5, 6, 7, 8);
    assert_values(wk_forward(wk_nn_max_pool3d(WK_DIMS(2), NULL), cube), 8);
    assert_values(wk_forward(wk_nn_avg_pool2d(WK_DIMS(2), NULL), cube), 2.5, 6.5);
    assert_values(wk_forward(wk_nn_avg_pool3d(WK_DIMS(2), NULL), cube), 4.5);
    assert_values(wk_forward(wk_nn_adaptive_avg_pool3d(WK_DIMS(1, 1, 2)), cube), 4, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(convolutions_pad_in_each_mode),
        CASE(bad_convolutions_are_refused_when_they_are_made),
        CASE(batch_norm_moves_its_statistics_only_in_training_mode),
        CASE(a_refused_batch_is_not_counted_in_the_average_of_all),
        CASE(a_checkpoint_without_the_count_of_batches_opens),
        CASE(bad_norms_are_refused),
        CASE(dropout_follows_the_mode_of_the_whole_model),
        CASE(tied_layers_add_their_gradients_into_one_tensor),
        CASE(freezing_stops_a_layers_gradient_but_not_the_one_through_it),
        CASE(a_sequential_places_an_error_at_the_layers_number),
        CASE(the_users_function_runs_under_the_users_policies_and_is_released_once),
        CASE(channel_dropout_needs_channels),
        CASE(pooling_layers_work_on_their_number_of_axes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
