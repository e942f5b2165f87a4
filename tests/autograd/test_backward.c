/* The backward pass. Expected gradients are worked out by hand. */
#include "autograd/graphs.h"
#include <pthread.h>

TEST(gradients_accumulate_in_place_and_keep_their_dtype) {
    wk_tensor *x = leaf(TENSOR(WK_F32, WK_DIMS(2), 0.5, 2.5));
    assert_null(wk_grad_of(x));
    assert_ok(wk_backward(wk_mse_loss(x, wk_ones(WK_DIMS(2), WK_F64, NULL), WK_REDUCE_MEAN)));
    wk_tensor *grad = wk_grad_of(x);
    assert_tensor(grad, WK_F32, WK_DIMS(2));
    assert_values(grad, -0.5, 1.5);
    assert_ok(wk_backward(total(wk_mul(x, x))));
    assert_values(grad, 0.5, 6.5);
    assert_refused(wk_set_grad(x, VECTOR(1, 1)), WK_ERROR_DTYPE, "dtype");
    assert_ok(wk_set_grad(x, NULL));
    assert_null(wk_grad_of(x));
}

TEST(no_two_leaves_share_a_gradient_and_the_seed_is_untouched) {
    wk_tensor *a = LEAF(1, 2), *b = LEAF(3, 4), *seed = VECTOR(10, 20);
    wk_backward_options options = WK_BACKWARD_DEFAULTS;
    options.grad_outputs = WK_LIST(seed);
    for (int i = 0; i < 2; i++) assert_ok(wk_backward_with(WK_LIST(wk_add(wk_add(a, b), a)), &options));
    assert_values(wk_grad_of(a), 40, 80);
    assert_values(wk_grad_of(b), 20, 40);
    assert_values(seed, 10, 20);
}

TEST(no_grad_and_detach_record_nothing) {
    wk_tensor *x = LEAF(3);
    assert_ok(wk_backward(wk_mul(x, wk_detach(x))));
    assert_values(wk_grad_of(x), 3);
    assert_false(wk_requires_grad(wk_gt(x, wk_int(0))));
    assert_refused(wk_requires_grad_(wk_exp(x), false), WK_ERROR_AUTOGRAD, "no leaf");
    assert_refused(wk_requires_grad_(wk_ones(WK_DIMS(1), WK_I32, NULL), true), WK_ERROR_DTYPE, "float");
    wk_set_grad_enabled(false);
    assert_refused(wk_backward(wk_exp(x)), WK_ERROR_AUTOGRAD, "requires no gradient");
}

TEST(an_output_of_several_elements_needs_a_gradient) {
    wk_tensor *y = wk_exp(LEAF(1, 2));
    assert_refused(wk_backward(y), WK_ERROR_AUTOGRAD, "[2]", "grad_outputs");
    wk_backward_options options = {sizeof options, WK_LIST(VECTOR(1))};
    assert_refused(wk_backward_with(WK_LIST(y), &options), WK_ERROR_SHAPE, "[2]", "[1]");
}

TEST(a_second_pass_needs_the_graph_retained) {
    wk_tensor *x = LEAF(3), *y = wk_mul(x, x);
    assert_ok(wk_backward_with(WK_LIST(y), &retaining));
    assert_ok(wk_backward(y));
    assert_values(wk_grad_of(x), 12);
    assert_refused(wk_backward(y), WK_ERROR_AUTOGRAD, "mul saved", "retain_graph");
}

TEST(gradients_of_chosen_inputs) {
    wk_tensor *x = LEAF(2), *unused = LEAF(1), *square = wk_mul(x, x), *y = wk_mul(square, x);
    wk_list *grads = wk_gradients(WK_LIST(y), WK_LIST(square, x), &retaining);
    assert_values(wk_list_get(grads, 0), 2);
    assert_values(wk_list_get(grads, 1), 12);
    assert_null(wk_grad_of(x));
    assert_refused(wk_gradients(WK_LIST(y), WK_LIST(x, unused), &retaining), WK_ERROR_AUTOGRAD, "input 1",
                   "allow_unused");
    assert_null(wk_list_get(
        wk_gradients(WK_LIST(y), WK_LIST(x, unused), &(wk_backward_options){sizeof retaining, NULL, true, false, true}),
        1));
    assert_ok(wk_retain_grad(square));
    assert_ok(wk_backward(y));
    assert_values(wk_grad_of(square), 2);
}

TEST(gradients_of_any_order) {
    wk_tensor *x = LEAF(0.5), *y = wk_exp(wk_mul(x, wk_int(2)));
    for (int order = 1; order <= 4; order++) {
        y = first(wk_gradients(WK_LIST(y), WK_LIST(x), &recording));
        assert_values_near(y, 1e-14, exp(1) * (1 << order));
    }
}

TEST(saved_tensors_are_freed_as_backward_proceeds) {
    enum { COUNT = 10000, BYTES = COUNT * 8, STEPS = 50 };
    wk_tensor *x = leaf(wk_ones(WK_DIMS(COUNT), WK_F64, NULL));
    size_t start = wk_memory_in_use(NULL);
    wk_scope scope = wk_scope_begin();
    wk_tensor *y = x;
    for (int i = 0; i < STEPS; i++) y = wk_sin(y);
    wk_tensor *loss = wk_scope_return(scope, total(y));
    size_t full = wk_memory_in_use(NULL);
    assert_true(full >= start + (size_t)(STEPS - 1) * BYTES);
    wk_memory_reset_peak(NULL);
    assert_ok(wk_backward(loss));
    assert_true(wk_memory_peak(NULL) <= full + (size_t)4 * BYTES);
    assert_true(wk_memory_in_use(NULL) <= start + BYTES + 64);
}

static void *add_gradients(void *shared) {
    for (int i = 0; i < 500; i++) {
        wk_scope scope = wk_scope_begin();
        wk_release(wk_backward(total(wk_mul(shared, wk_int(2)))));
        wk_scope_end(scope);
    }
    return NULL;
}

TEST(threads_add_to_one_leaf) {
    wk_tensor *x = LEAF(1, 1);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_gradients, x), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    assert_values(wk_grad_of(x), 4000, 4000);
}

TEST(the_nan_check_names_the_first_maker) {
    assert_false(wk_set_nan_check(true));
    assert_refused(wk_exp(wk_log(VECTOR(1, -1))), WK_ERROR_AUTOGRAD, "log: made a NaN");
    assert_refused(wk_sqrt_(VECTOR(-1)), WK_ERROR_AUTOGRAD, "sqrt_: made a NaN");
    assert_ok(wk_exp(VECTOR(NAN)));
    wk_tensor *loss = total(wk_mul(wk_sqrt(wk_relu(LEAF(0))), wk_int(0)));
    assert_refused(wk_backward(loss), WK_ERROR_AUTOGRAD, "the gradient of sqrt made a NaN");
}

static const void *train_a_step(void *context) {
    (void)context;
    wk_tensor *weight = leaf(wk_ones(WK_DIMS(3, 4), WK_F32, NULL));
    wk_tensor *h =
        wk_layer_norm(wk_linear(wk_ones(WK_DIMS(2, 4), WK_F32, NULL), weight, NULL), WK_DIMS(3), NULL, NULL, 1e-5);
    wk_error *error = wk_mul_(wk_select(h, 0, 1), first(wk_unbind(h, 0)));
    return error ? error : wk_backward(wk_cross_entropy(h, wk_zeros(WK_DIMS(2), WK_I64, NULL), NULL));
}

TEST(any_allocation_may_fail) { assert_true(sweep_faults(FAULT_ALLOCATE, train_a_step, NULL) > 100); }

TEST(wrong_requests_are_refused) {
    wk_tensor *x = LEAF(1, 2), *plain = VECTOR(1, 2);
    assert_refused(wk_requires_grad_(wk_float(1), true), WK_ERROR_AUTOGRAD, "a plain number has no gradient");
    assert_refused(wk_set_grad(LEAF(1), wk_to_device(VECTOR(1), wk_device_open("meta"))), WK_ERROR_DEVICE,
                   "different devices");
    assert_refused(wk_set_grad(wk_ones(WK_NO_DIMS, WK_F64, wk_device_open("meta")), total(plain)), WK_ERROR_DEVICE,
                   "must be on the tensor's device");
    assert_refused(wk_retain_grad(plain), WK_ERROR_AUTOGRAD, "requires no gradient");
    wk_backward_options two = {sizeof two, WK_LIST(plain, plain)};
    assert_refused(wk_backward_with(WK_LIST(x), &two), WK_ERROR_ARGUMENT, "1 outputs but 2 grad_outputs");
    assert_refused(wk_backward_with(WK_LIST(x), &(wk_backward_options){0}), WK_ERROR_ARGUMENT, "have no size");
    assert_refused(wk_backward_with(WK_LIST(total(x)), &recording), WK_ERROR_ARGUMENT, "use wk_gradients");
    assert_null(wk_grad_of(x));
}

TEST(a_norm_of_order_1_and_an_embedding_by_frequency) {
    wk_tensor *x = LEAF(-2, 0, 3), *table = leaf(wk_ones(WK_DIMS(3, 1), WK_F64, NULL));
    assert_ok(wk_backward(wk_vector_norm(x, 1, WK_ALL_DIMS, false, WK_AUTO)));
    assert_values(wk_grad_of(x), -1, 0, 1);
    wk_tensor *rows = wk_embedding_with(TENSOR(WK_I64, WK_DIMS(3), 0, 2, 0), table, WK_NONE, NAN, 2, true);
    assert_ok(wk_backward(total(wk_mul(rows, TENSOR(WK_F64, WK_DIMS(3, 1), 1, 5, 7)))));
    assert_values(wk_grad_of(table), (1 + 7) / 2.0, 0, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(gradients_accumulate_in_place_and_keep_their_dtype),
        CASE(no_two_leaves_share_a_gradient_and_the_seed_is_untouched),
        CASE(no_grad_and_detach_record_nothing),
        CASE(an_output_of_several_elements_needs_a_gradient),
        CASE(a_second_pass_needs_the_graph_retained),
        CASE(gradients_of_chosen_inputs),
        CASE(gradients_of_any_order),
        CASE(saved_tensors_are_freed_as_backward_proceeds),
        CASE(threads_add_to_one_leaf),
        CASE(the_nan_check_names_the_first_maker),
        CASE(any_allocation_may_fail),
        CASE(wrong_requests_are_refused),
        CASE(a_norm_of_order_1_and_an_embedding_by_frequency),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
