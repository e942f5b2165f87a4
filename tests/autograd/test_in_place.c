/* Writes in place, also through views: the gradient is right, or the call is refused. */
#include "autograd/graphs.h"

TEST(a_saved_tensor_that_changed_is_an_error) {
    wk_tensor *x = LEAF(1, 2), *factor = VECTOR(3, 4), *loss = total(wk_mul(x, factor));
    assert_ok(wk_add_(wk_narrow(factor, 0, 1, 1), wk_int(1)));
    assert_refused(wk_backward(loss), WK_ERROR_AUTOGRAD, "mul saved (f64[2])", "changed in place");

    wk_tensor *y = wk_exp(x);
    assert_ok(wk_zero_(wk_detach(y)));
    assert_refused(wk_backward(total(y)), WK_ERROR_AUTOGRAD, "exp saved");
}

TEST(a_leaf_is_written_only_with_gradients_disabled) {
    wk_tensor *x = LEAF(1, 2);
    assert_refused(wk_mul_(x, wk_int(2)), WK_ERROR_AUTOGRAD, "a leaf");
    assert_refused(wk_zero_(wk_select(x, 0, 0)), WK_ERROR_AUTOGRAD, "a view of a leaf");
    wk_set_grad_enabled(false);
    assert_ok(wk_mul_(x, wk_int(2)));
    assert_values(x, 2, 4);
    assert_true(wk_is_leaf(x) && wk_requires_grad(x));
}

TEST(a_write_through_a_view_reaches_the_base_and_its_other_views) {
    wk_tensor *x = LEAF(1, 2, 3), *w = LEAF(10), *y = wk_clone(x), *tail = wk_narrow(y, 0, 1, 2);
    assert_ok(wk_mul_(wk_narrow(y, 0, 0, 2), w));
    assert_values(tail, 20, 3);
    assert_ok(wk_backward(total(tail)));
    assert_values(wk_grad_of(x), 0, 10, 1);
    assert_values(wk_grad_of(w), 2);
}

TEST(a_constant_buffer_joins_the_graph_when_it_is_written) {
    wk_tensor *x = LEAF(1, 2), *table = wk_zeros(WK_DIMS(2, 2), WK_F64, NULL), *diagonal = wk_diagonal(table, 0, 0, 1);
    assert_ok(wk_copy_(wk_select(table, 1, 1), wk_square(x)));
    assert_true(wk_requires_grad(table) && wk_requires_grad(diagonal) && !wk_is_leaf(diagonal));
    assert_ok(wk_backward(total(diagonal)));
    assert_values(wk_grad_of(x), 0, 4);
}

TEST(a_view_made_without_gradients_is_not_written_with_them) {
    wk_tensor *y = wk_clone(LEAF(1, 2));
    wk_set_grad_enabled(false);
    wk_tensor *head = wk_select(y, 0, 0);
    wk_set_grad_enabled(true);
    assert_refused(wk_zero_(head), WK_ERROR_AUTOGRAD, "made with gradients disabled");
    assert_refused(wk_zero_(wk_unsqueeze(head, 0)), WK_ERROR_AUTOGRAD, "made with gradients disabled");
    assert_values(y, 1, 2);
}

/* A seeded program of writes through views of one tensor, all of which stay in use. */
static wk_list *scribble(const wk_list *inputs, void *seed) {
    uint64_t stream = *(uint64_t *)seed;
    wk_tensor *x = first(inputs), *w = wk_list_get(inputs, 1),
              *bases[] = {wk_clone(x), wk_mul(wk_t(x), wk_int(2)), wk_zeros_like(x, WK_AUTO, NULL),
                          wk_embedding(TENSOR(WK_I64, WK_DIMS(3), 2, 0, 2), x, WK_NONE), wk_linear(x, x, NULL)};
    wk_tensor *y = bases[next_random(&stream) % COUNT_OF(bases)];
    wk_tensor *views[] = {wk_select(y, 0, 1),
                          wk_select(y, 1, 2),
                          wk_diagonal(y, 0, 0, 1),
                          first(wk_unbind(wk_t(y), 0)),
                          wk_narrow(y, 0, 0, 2),
                          wk_t(y),
                          y};
    for (int step = 0; step < 4; step++) {
        wk_tensor *target = views[next_random(&stream) % COUNT_OF(views)], *source = views[next_random(&stream) % 4];
        wk_error *error;
        switch (next_random(&stream) % 5) {
        case 0: error = wk_mul_(target, w); break;
        case 1: error = wk_add_(target, source); break;
        case 2: error = wk_copy_(target, wk_sin(wk_add(source, w))); break;
        case 3: error = wk_tanh_(target); break;
        default: error = wk_fill_(target, wk_select(w, 0, 1)); break;
        }
        if (error) return (wk_list *)wk_ref(error);
    }
    return WK_LIST(y, views[0], views[3], views[4]);
}

TEST(any_mix_of_writes_and_views_has_the_right_gradients) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        wk_list *inputs = WK_LIST(leaf(sample(WK_DIMS(3, 3), WK_F64, -1, 1, seed)), LEAF(0.3, -0.7, 1.1));
        assert_ok(wk_gradcheck(scribble, inputs, &seed, &second_order));
    }
}

TEST(a_view_of_elements_that_share_memory_takes_no_history) {
    wk_tensor *shared = wk_detach(wk_expand(VECTOR(1), WK_DIMS(3)));
    assert_refused(wk_add_(wk_narrow(shared, 0, 0, 1), LEAF(2)), WK_ERROR_AUTOGRAD, "whose elements share memory");
    assert_values(shared, 1, 1, 1);
}

static const void *use_a_view_after_a_write(void *x) {
    wk_tensor *base = wk_clone(x), *view = wk_narrow(base, 0, 0, 1);
    wk_error *error = wk_mul_(base, wk_int(3));
    if (error) return error;
    wk_tensor *grad = first(wk_gradients(WK_LIST(wk_neg(view)), WK_LIST(x), NULL));
    return wk_failed(grad) ? grad : wk_expect(grad, WK_DIMS(2), WK_F64);
}

TEST(memory_may_run_out_while_a_view_gets_its_new_history) {
    assert_true(sweep_faults(FAULT_ALLOCATE, use_a_view_after_a_write, LEAF(1, 2)) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_saved_tensor_that_changed_is_an_error),
        CASE(a_leaf_is_written_only_with_gradients_disabled),
        CASE(a_write_through_a_view_reaches_the_base_and_its_other_views),
        CASE(a_constant_buffer_joins_the_graph_when_it_is_written),
        CASE(a_view_made_without_gradients_is_not_written_with_them),
        CASE(any_mix_of_writes_and_views_has_the_right_gradients),
        CASE(a_view_of_elements_that_share_memory_takes_no_history),
        CASE(memory_may_run_out_while_a_view_gets_its_new_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
