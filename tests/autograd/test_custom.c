/* A user's own gradient, gradcheck and checkpointing. */
#include "autograd/graphs.h"

typedef struct {
    double factor; /* 3 is right */
    bool detached; /* hides the saved input from a second order */
    int released;
} cube_settings;

static void count_release(void *user) { ((cube_settings *)user)->released++; }

static void cube_backward(const wk_list *grads, const wk_list *saved, const bool *needed, wk_tensor **input_grads,
                          void *user) {
    const cube_settings *settings = user;
    wk_tensor *x = settings->detached ? wk_detach(first(saved)) : first(saved);
    if (needed[0]) input_grads[0] = wk_mul(first(grads), wk_mul(wk_square(x), wk_float(settings->factor)));
}

static wk_list *cube(const wk_list *inputs, void *user) {
    wk_tensor *y = wk_pow(wk_detach(first(inputs)), wk_int(3));
    return wk_attach_gradient(
        WK_LIST(y), inputs, inputs,
        &(wk_custom_gradient){sizeof(wk_custom_gradient), "cube", cube_backward, user, count_release});
}

TEST(a_custom_gradient_runs_and_is_released_once) {
    cube_settings settings = {3};
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = LEAF(1, 2);
    assert_ok(wk_backward(total(first(cube(WK_LIST(x), &settings)))));
    assert_values(wk_grad_of(x), 3, 12);
    assert_int_equal(settings.released, 0);
    assert_refused(cube(NULL, &settings), WK_ERROR_ARGUMENT, "NULL");
    assert_int_equal(settings.released, 1);
    wk_scope_end(scope);
    assert_int_equal(settings.released, 2);
}

TEST(what_a_custom_gradient_saved_is_checked) {
    static cube_settings settings = {3};
    wk_tensor *x = wk_clone(LEAF(1, 2)), *y = first(cube(WK_LIST(x), &settings));
    assert_ok(wk_add_(x, wk_int(1)));
    assert_refused(wk_backward(total(y)), WK_ERROR_AUTOGRAD, "cube saved", "changed in place");
}

static void give_back(const wk_list *grads, const wk_list *saved, const bool *needed, wk_tensor **input_grads,
                      void *user) {
    (void)grads, (void)saved, (void)needed;
    input_grads[0] = user;
}

static wk_error *backward_giving(wk_tensor *grad) {
    wk_tensor *x = LEAF(1, 2);
    return wk_backward(total(first(wk_attach_gradient(
        WK_LIST(x), WK_LIST(x), NULL, &(wk_custom_gradient){sizeof(wk_custom_gradient), "mine", give_back, grad}))));
}

TEST(a_bad_custom_gradient_is_an_error) {
    assert_refused(backward_giving(VECTOR(1, 2, 3)), WK_ERROR_AUTOGRAD, "gradient of mine", "[3]", "[2]");
    assert_refused(backward_giving(wk_fail(WK_ERROR_IO, "mine", "gone")), WK_ERROR_IO, "mine: gone");
}

TEST(gradcheck_finds_a_wrong_gradient_of_either_order) {
    static cube_settings right = {3}, wrong = {3.1}, first_order_only = {3, true};
    wk_list *inputs = WK_LIST(LEAF(0, 2));
    assert_ok(wk_gradcheck(cube, inputs, &right, &second_order));
    assert_refused(wk_gradcheck(cube, inputs, &wrong, NULL), WK_ERROR_AUTOGRAD, "element 1 of input 0 is 12.4",
                   "give 12");
    assert_ok(wk_gradcheck(cube, inputs, &first_order_only, NULL));
    assert_refused(wk_gradcheck(cube, inputs, &first_order_only, &second_order), WK_ERROR_AUTOGRAD, "of the gradients");
    assert_refused(wk_gradcheck(cube, WK_LIST(VECTOR(1)), &right, NULL), WK_ERROR_ARGUMENT, "nothing to check");
    assert_refused(wk_gradcheck(cube, WK_LIST(leaf(wk_ones(WK_DIMS(1), WK_F32, NULL))), &right, NULL), WK_ERROR_DTYPE,
                   "WK_F64");
}

typedef struct {
    wk_tensor *weight;
    double dropout;
    int depth, runs;
} block;

static wk_list *run_block(const wk_list *inputs, void *user) {
    block *self = user;
    self->runs++;
    wk_tensor *x = first(inputs);
    for (int i = 0; i < self->depth; i++) x = wk_dropout(wk_tanh(wk_add(x, self->weight)), self->dropout, true);
    return WK_LIST(x);
}

static wk_list *run_block_twice(const wk_list *inputs, void *user) {
    return run_block(wk_checkpoint(run_block, inputs, user, NULL), user);
}

static wk_list *checkpointed_twice(const wk_list *inputs, void *user) {
    return wk_checkpoint(run_block_twice, inputs, user, NULL);
}

TEST(a_checkpoint_saves_nothing_and_gives_the_same_gradients) {
    enum { COUNT = 1000 };
    wk_tensor *x = sample(WK_DIMS(COUNT), WK_F64, -1, 1, 1), *grads[2], *later[2];
    size_t held[2];
    for (int checkpointed = 0; checkpointed < 2; checkpointed++) {
        block b = {LEAF(0.25), 0.1, 8};
        wk_manual_seed(3);
        size_t before = wk_memory_in_use(NULL);
        wk_scope scope = wk_scope_begin();
        wk_tensor *loss = wk_scope_return(
            scope,
            total(first(checkpointed ? wk_checkpoint(run_block, WK_LIST(x), &b, NULL) : run_block(WK_LIST(x), &b))));
        held[checkpointed] = wk_memory_in_use(NULL) - before;
        assert_ok(wk_backward(loss));
        assert_int_equal(b.runs, 1 + checkpointed);
        grads[checkpointed] = wk_grad_of(b.weight);
        later[checkpointed] = wk_rand(WK_DIMS(4), WK_F32, NULL);
    }
    assert_close(grads[1], grads[0], 0);
    assert_close(later[1], later[0], 0);
    assert_true(held[0] >= (size_t)8 * COUNT * 8 && held[1] < COUNT);
}

TEST(checkpoints_nest_and_have_a_second_order) {
    block b = {VECTOR(0.25), 0, 2};
    assert_ok(wk_gradcheck(checkpointed_twice, WK_LIST(LEAF(0.1, -0.4)), &b, &second_order));
}

TEST(a_checkpoint_that_would_run_differently_is_an_error) {
    for (int change = 0; change < 3; change++) {
        block b = {LEAF(0.25), 0, 2};
        wk_tensor *x = VECTOR(1, 2), *loss = total(first(wk_checkpoint(run_block, WK_LIST(x), &b, NULL)));
        if (change == 0) b.depth++;
        else assert_ok(wk_add_(wk_detach(change == 1 ? b.weight : x), wk_int(1)));
        assert_refused(wk_backward(loss), WK_ERROR_AUTOGRAD, change ? "changed in place" : "other operations");
    }
}

static const void *checkpoint_and_custom(void *context) {
    static block b;
    b = (block){LEAF(0.25), 0.5, 1};
    return wk_backward(total(first(cube(checkpointed_twice(WK_LIST(VECTOR(1, 2)), &b), context))));
}

TEST(any_allocation_may_fail) {
    cube_settings settings = {3};
    int64_t faults = sweep_faults(FAULT_ALLOCATE, checkpoint_and_custom, &settings);
    assert_int_equal(settings.released, faults + 1);
}

static void exponentials_backward(const wk_list *grads, const wk_list *saved, const bool *needed,
                                  wk_tensor **input_grads, void *user) {
    (void)needed, (void)user;
    input_grads[0] = wk_sub(wk_mul(first(grads), first(saved)), wk_mul(wk_list_get(grads, 1), wk_list_get(saved, 1)));
}

/* e^x, from an operation that also gives e^-x and saves both results. */
static wk_list *exponential(const wk_list *inputs, void *user) {
    wk_tensor *x = wk_detach(first(inputs));
    wk_list *results = WK_LIST(wk_exp(x), wk_exp(wk_neg(x)));
    wk_custom_gradient gradient = {sizeof gradient, "exponentials", exponentials_backward, user};
    return WK_LIST(first(wk_attach_gradient(results, inputs, results, &gradient)));
}

TEST(saved_results_have_their_history_and_an_unused_one_gets_zeros) {
    assert_ok(wk_gradcheck(exponential, WK_LIST(LEAF(0.5, -1)), NULL, &second_order));
}

TEST(the_nan_check_reads_each_result) {
    wk_custom_gradient gradient = {sizeof gradient, "exponentials", exponentials_backward};
    wk_list *results = WK_LIST(VECTOR(1), VECTOR(NAN)), *inputs = WK_LIST(LEAF(1));
    wk_set_nan_check(true);
    assert_refused(wk_attach_gradient(results, inputs, NULL, &gradient), WK_ERROR_AUTOGRAD, "made a NaN");
}

TEST(gradcheck_refuses_what_it_cannot_check) {
    wk_gradcheck_options third_order = {sizeof third_order, 1e-6, 1e-6, 1e-5, 3};
    assert_refused(wk_gradcheck(exponential, NULL, NULL, NULL), WK_ERROR_ARGUMENT, "the list is NULL");
    assert_refused(wk_gradcheck(exponential, WK_LIST(LEAF(1)), NULL, &third_order), WK_ERROR_ARGUMENT,
                   "an order of 1 or 2");
}

static const void *checkpoint_once(void *inputs) {
    cube_settings settings = {3};
    wk_scope scope = wk_scope_begin();
    wk_error *error = wk_scope_return(scope, wk_error_of(wk_checkpoint(exponential, inputs, &settings, count_release)));
    assert_int_equal(settings.released, 1);
    return error;
}

TEST(a_checkpoint_is_released_once_though_memory_runs_out) {
    assert_true(sweep_faults(FAULT_ALLOCATE, checkpoint_once, WK_LIST(LEAF(1))) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_custom_gradient_runs_and_is_released_once),
        CASE(what_a_custom_gradient_saved_is_checked),
        CASE(a_bad_custom_gradient_is_an_error),
        CASE(gradcheck_finds_a_wrong_gradient_of_either_order),
        CASE(a_checkpoint_saves_nothing_and_gives_the_same_gradients),
        CASE(checkpoints_nest_and_have_a_second_order),
        CASE(a_checkpoint_that_would_run_differently_is_an_error),
        CASE(any_allocation_may_fail),
        CASE(saved_results_have_their_history_and_an_unused_one_gets_zeros),
        CASE(the_nan_check_reads_each_result),
        CASE(gradcheck_refuses_what_it_cannot_check),
        CASE(a_checkpoint_is_released_once_though_memory_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
