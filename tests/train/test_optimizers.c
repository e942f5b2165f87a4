/* Optimizers: known values, the kernel against the composition, and refusals. tests/python holds them against PyTorch.
 */
#include "ops/op.h"
#include "support/each_isa.h"
#include "support/support.h"

static wk_tensor *leaf(wk_tensor *t) {
    wk_error *error = wk_requires_grad_(t, true);
    return error ? (wk_tensor *)wk_ref(error) : t;
}

static void step_with(wk_optimizer *optimizer, wk_tensor *t, const wk_tensor *grad) {
    assert_ok(wk_set_grad(t, grad));
    assert_ok(wk_optimizer_step(optimizer));
}

TEST(adams_first_step_has_the_size_of_the_rate) {
    wk_tensor *t = leaf(TENSOR(WK_F32, WK_DIMS(4), 1, 1, 1, 1));
    wk_adam_options options = WK_ADAM_DEFAULTS;
    options.lr = 0.1;
    /* The step is lr g / (|g| + eps), so a gradient of eps moves half as far. */
    step_with(wk_adam(WK_LIST(t, t), &options), t, TENSOR(WK_F32, WK_DIMS(4), 50, -1e-3, 1e-8, 0));
    assert_values_near(t, 1e-5, 0.9, 1.1, 0.95, 1);
}

TEST(momentum_and_a_schedule) {
    wk_tensor *t = leaf(TENSOR(WK_F64, WK_NO_DIMS, 0)), *one = TENSOR(WK_F64, WK_NO_DIMS, 1);
    wk_optimizer *optimizer = wk_sgd(WK_LIST(t), &(wk_sgd_options){sizeof(wk_sgd_options), .lr = 1, .momentum = 0.5});
    wk_schedule schedule = WK_SCHEDULE_DEFAULTS;
    schedule.kind = WK_SCHEDULE_COSINE;
    schedule.warmup_steps = 2;
    schedule.total_steps = 4;
    assert_ok(wk_optimizer_set_schedule(optimizer, &schedule));
    const double rates[] = {0, 0.5, 1, 0.5, 0, 0};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        assert_true(fabs(wk_optimizer_lr(optimizer, 0) - rates[i]) < 1e-15);
        step_with(optimizer, t, one);
    }
    assert_values_near(t, 1e-15, -(0.5 * 1.5 + 1.75 + 0.5 * 1.875));
    assert_int_equal(wk_optimizer_steps(optimizer), 6);
}

enum { VARIANTS = 9 };

static wk_optimizer *variant(int which, const wk_list *p) {
    switch (which) {
    case 0: return wk_sgd(p, &(wk_sgd_options){sizeof(wk_sgd_options), 0.1, 0, 0, 0.1});
    case 1: return wk_sgd(p, &(wk_sgd_options){sizeof(wk_sgd_options), 0.1, 0.9, 0, 0, true});
    case 2: return wk_adam(p, &(wk_adam_options){sizeof(wk_adam_options), 0.1, 0.5, 0.5, 1e-3, 0.1, true});
    case 3: return wk_adamw(p, &(wk_adamw_options){sizeof(wk_adamw_options), 0.1, 0.9, 0.99, 1e-3, 0.1});
    case 4: return wk_adagrad(p, &(wk_adagrad_options){sizeof(wk_adagrad_options), 0.1, 0.1, 0, 0.2, 1e-3});
    default:
        return wk_rmsprop(
            p, &(wk_rmsprop_options){sizeof(wk_rmsprop_options), 0.01, 0.9, 1e-3, 0, which % 2 * 0.5, which > 6});
    }
}

static wk_tensor *trained(int which, wk_dtype dtype, bool transposed) {
    wk_dims shape = WK_DIMS(3, 5501); /* more than one task, and no whole number of vectors */
    wk_tensor *start = sample(shape, dtype, -1, 1, 1), *t = leaf(transposed ? wk_t(wk_contiguous(wk_t(start))) : start);
    wk_optimizer *optimizer = variant(which, WK_LIST(t));
    for (uint64_t step = 0; step < 3; step++) step_with(optimizer, t, sample(shape, dtype, -1, 1, step + 2));
    return t;
}

TEST(the_kernel_agrees_with_the_composition_and_across_threads) {
    for (int which = 0; which < VARIANTS; which++) {
        for (wk_dtype dtype = WK_BF16; dtype <= WK_F32; dtype++) {
            wk_scope scope = wk_scope_begin();
            wk_tensor *composed = trained(which, dtype, true);
            FOR_EACH_ISA {
                wk_set_threads(1);
                wk_tensor *alone = trained(which, dtype, false);
                /* A bf16 parameter may round the other way once in each of the steps. */
                assert_close(alone, composed, dtype == WK_F32 ? 1e-6 : 3 * 0x1p-8);
                wk_set_threads(3);
                assert_close(trained(which, dtype, false), alone, 0);
            }
            wk_scope_end(scope);
        }
    }
}

TEST(the_state_of_a_narrow_parameter_is_f32) {
    wk_tensor *t = leaf(wk_ones(WK_DIMS(2), WK_F16, NULL));
    wk_optimizer *optimizer = wk_adamw(WK_LIST(t), NULL);
    step_with(optimizer, t, TENSOR(WK_F16, WK_DIMS(2), 0x1p-16, -0x1p-16)); /* whose square f16 cannot hold */
    assert_values(t, 1 - 0x1p-10, 1 + 0x1p-10);
    wk_weights *state = wk_weights_new(WK_F32, NULL);
    assert_ok(wk_optimizer_store(optimizer, state));
    assert_tensor(wk_weights_get_raw(state, "parameters.0.exp_avg_sq"), WK_F32, WK_DIMS(2));
}

TEST(groups_may_have_different_algorithms) {
    wk_tensor *matrix = leaf(wk_zeros(WK_DIMS(2, 2), WK_F32, NULL)), *bias = leaf(wk_zeros(WK_DIMS(1), WK_F32, NULL));
    assert_refused(wk_muon(WK_LIST(matrix, bias), NULL), WK_ERROR_SHAPE, "parameter 1", "wk_optimizer_add_groups");
    wk_optimizer *optimizer = wk_muon(WK_LIST(matrix), NULL);
    assert_ok(wk_optimizer_add_groups(optimizer, wk_sgd(WK_LIST(bias), NULL)));
    assert_refused(wk_optimizer_add_groups(optimizer, optimizer), WK_ERROR_ARGUMENT, "two groups");
    assert_ok(wk_optimizer_set(optimizer, 0, "lr", 1));
    assert_ok(wk_optimizer_set(optimizer, 0, "ns_steps", 0));
    assert_ok(wk_optimizer_set(optimizer, 1, "lr", 2));
    assert_ok(wk_set_grad(bias, TENSOR(WK_F32, WK_DIMS(1), 3)));
    step_with(optimizer, matrix, TENSOR(WK_F32, WK_DIMS(2, 2), 3, 0, 0, 4));
    assert_values_near(matrix, 1e-6, -0.6, 0, 0, -0.8);
    assert_values(bias, -6);
    assert_ok(wk_optimizer_zero_grad(optimizer));
    assert_null(wk_grad_of(bias));
}

TEST(a_step_that_failed_moves_each_parameter_once_for_each_gradient) {
    wk_tensor *bias = leaf(wk_zeros(WK_DIMS(1), WK_F32, NULL)), *matrix = leaf(wk_ones(WK_DIMS(64, 64), WK_F32, NULL));
    wk_optimizer *optimizer = wk_sgd(WK_LIST(bias), &(wk_sgd_options){sizeof(wk_sgd_options), 1});
    assert_ok(wk_optimizer_add_groups(optimizer, wk_muon(WK_LIST(matrix), NULL)));
    step_with(optimizer, matrix, wk_clone(wk_detach(matrix)));
    assert_ok(wk_set_grad(bias, TENSOR(WK_F32, WK_DIMS(1), 3)));
    size_t usual = wk_set_memory_limit(NULL, wk_memory_in_use(NULL) + 1000); /* too little for Muon */
    wk_error *first = wk_optimizer_step(optimizer), *second = wk_optimizer_step(optimizer);
    wk_set_memory_limit(NULL, usual);
    assert_refused(first, WK_ERROR_MEMORY, "cap");
    assert_refused(second, WK_ERROR_MEMORY, "cap");
    assert_values(bias, -3);
    assert_ok(wk_fill_(wk_grad_of(bias), wk_int(10)));
    assert_ok(wk_optimizer_step(optimizer));
    assert_values(bias, -13);
    assert_ok(wk_optimizer_step(optimizer));
    assert_values(bias, -23);
}

TEST(bad_arguments_are_refused) {
    wk_tensor *t = leaf(wk_ones(WK_DIMS(2), WK_F32, NULL));
    wk_optimizer *optimizer = wk_sgd(WK_LIST(t), NULL);
    assert_refused(wk_sgd(wk_list_of(NULL, 0), NULL), WK_ERROR_ARGUMENT, "empty");
    assert_refused(wk_sgd(WK_LIST(wk_exp(t)), NULL), WK_ERROR_AUTOGRAD, "no leaf");
    assert_refused(wk_sgd(WK_LIST(wk_ones(WK_DIMS(1), WK_I32, NULL)), NULL), WK_ERROR_DTYPE, "i32");
    assert_refused(wk_sgd(WK_LIST(t), &(wk_sgd_options){sizeof(wk_sgd_options), NAN}), WK_ERROR_ARGUMENT, "lr");
    assert_refused(wk_optimizer_set(optimizer, 0, "nesterov", 1), WK_ERROR_ARGUMENT, "needs momentum");
    assert_refused(wk_optimizer_set(optimizer, 0, "beta1", 1), WK_ERROR_ARGUMENT, "beta1", "lr, momentum");
    assert_refused(wk_optimizer_set(optimizer, 0, "nesterov", 0.5), WK_ERROR_ARGUMENT, "whole number");
    assert_refused(wk_optimizer_set(optimizer, 1, "lr", 1), WK_ERROR_INDEX, "group 1");
    assert_true(wk_optimizer_get(optimizer, 0, "nesterov") == 0 && isnan(wk_optimizer_get(optimizer, 0, "beta1")));
    assert_refused(wk_optimizer_step(wk_adam(NULL, NULL)), WK_ERROR_ARGUMENT, "adam", "NULL");
}

TEST(a_step_is_seen_by_a_graph_that_saved_the_parameter) {
    wk_tensor *t = leaf(wk_ones(WK_DIMS(1), WK_F32, NULL)), *loss = wk_square(t);
    step_with(wk_sgd(WK_LIST(t), NULL), t, wk_ones(WK_DIMS(1), WK_F32, NULL));
    assert_refused(wk_backward(loss), WK_ERROR_AUTOGRAD, "changed in place");
}

TEST(the_state_of_another_optimizer_is_refused) {
    wk_tensor *a = leaf(wk_ones(WK_DIMS(2), WK_F32, NULL)), *b = leaf(wk_ones(WK_DIMS(3), WK_F32, NULL));
    wk_optimizer *first = wk_adam(WK_LIST(a, b), NULL), *swapped = wk_adam(WK_LIST(b, a), NULL);
    step_with(first, a, a);
    wk_weights *state = wk_weights_new(WK_F32, NULL);
    assert_ok(wk_optimizer_store(first, state));
    assert_refused(wk_optimizer_restore(wk_adamw(WK_LIST(a, b), NULL), state), WK_ERROR_FORMAT, "adamw");
    assert_refused(wk_optimizer_restore(wk_adam(WK_LIST(a), NULL), state), WK_ERROR_FORMAT, "more than");
    assert_refused(wk_optimizer_restore(swapped, state), WK_ERROR_SHAPE, "[3]", "[2]");
    assert_int_equal(wk_optimizer_steps(swapped), 0);
    assert_refused(wk_optimizer_restore(wk_adam(WK_LIST(a, b, leaf(wk_detach(a))), NULL), state), WK_ERROR_FORMAT,
                   "only 2 parameters");
    assert_ok(wk_weights_set(state, "parameters.1.group", wk_cast(wk_int(1), WK_I64)));
    assert_refused(wk_optimizer_restore(first, state), WK_ERROR_FORMAT, "parameter 1", "another group");
    assert_ok(wk_weights_set(state, "steps", wk_cast(wk_int(-1), WK_I64)));
    assert_refused(wk_optimizer_restore(first, state), WK_ERROR_FORMAT, "no count");
}

TEST(each_schedule_follows_its_formula) {
    const struct {
        wk_schedule_kind kind;
        double at_five; /* three steps after the warm-up, of four */
    } kinds[] = {{WK_SCHEDULE_CONSTANT, 1},
                 {WK_SCHEDULE_LINEAR, 0.25},
                 {WK_SCHEDULE_STEP, 0.5},
                 {WK_SCHEDULE_EXPONENTIAL, 0.125},
                 {WK_SCHEDULE_COSINE, (1 - sqrt(0.5)) / 2}};
    wk_schedule schedule = {sizeof schedule, .warmup_steps = 2, .total_steps = 6, .step_size = 2, .gamma = 0.5};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        schedule.kind = kinds[i].kind;
        assert_true(wk_schedule_factor(&schedule, 1) == 0.5);
        assert_true(fabs(wk_schedule_factor(&schedule, 5) - kinds[i].at_five) < 1e-15);
    }
    assert_true(isnan(wk_schedule_factor(&schedule, -1)));
    schedule.total_steps = 1;
    assert_true(isnan(wk_schedule_factor(&schedule, 0)));
    assert_refused(wk_optimizer_set_schedule(wk_sgd(WK_LIST(leaf(TENSOR(WK_F32, WK_NO_DIMS, 0))), NULL), &schedule),
                   WK_ERROR_ARGUMENT, "total_steps is 1", "warm-up of 2");
}

TEST(clipping_by_value_and_by_norm) {
    wk_tensor *t = leaf(wk_zeros(WK_DIMS(2), WK_F32, NULL)), *without = leaf(wk_zeros(WK_DIMS(1), WK_F32, NULL));
    assert_ok(wk_set_grad(t, TENSOR(WK_F32, WK_DIMS(2), 3, -9)));
    assert_refused(wk_clip_grad_value_(WK_LIST(t), -1), WK_ERROR_ARGUMENT, "clip_value is -1");
    assert_refused(wk_clip_grad_norm_(WK_LIST(t), 1, 0), WK_ERROR_ARGUMENT, "norm_type (0)");
    assert_ok(wk_clip_grad_value_(WK_LIST(t, without), 4));
    assert_values(wk_clip_grad_norm_(WK_LIST(t, without), 1, 2), 5);
    assert_values_near(wk_grad_of(t), 1e-6, 0.6, -0.8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(adams_first_step_has_the_size_of_the_rate),
        CASE(momentum_and_a_schedule),
        CASE(the_kernel_agrees_with_the_composition_and_across_threads),
        CASE(the_state_of_a_narrow_parameter_is_f32),
        CASE(groups_may_have_different_algorithms),
        CASE(a_step_that_failed_moves_each_parameter_once_for_each_gradient),
        CASE(bad_arguments_are_refused),
        CASE(a_step_is_seen_by_a_graph_that_saved_the_parameter),
        CASE(the_state_of_another_optimizer_is_refused),
        CASE(each_schedule_follows_its_formula),
        CASE(clipping_by_value_and_by_norm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
