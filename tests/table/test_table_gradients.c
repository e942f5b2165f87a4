/* Every operation's gradient: against finite differences, in each mix of dtypes, and for each operand alone. */
#include "table/table.h"

typedef struct {
    const row *row;
    arguments given;
} subject;

static wk_list *evaluate(const wk_list *inputs, void *user) {
    const subject *s = user;
    arguments given = s->given;
    size_t taken = 0;
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (given.at[i]) given.at[i] = wk_list_get(inputs, taken++);
    outcome got = run(s->row, &given);
    return got.failure ? (wk_list *)wk_ref(got.failure) : wk_list_of((const wk_tensor **)got.at, (size_t)got.count);
}

static void check_finite_differences(const row *r) {
    subject s = {r, make_arguments(r, WK_F64, small_extents)};
    if (r->flags & (NOT_THE_DERIVATIVE | UNSET) || !wk_dtype_is_float(promised_dtype(r, &s.given))) return;
    signature forms = signature_of(r, small_extents);
    wk_list *inputs = wk_list_of(NULL, 0);
    bool any = false;
    for (int i = 0; i < forms.count; i++) {
        if (!s.given.at[i]) continue;
        bool wanted = is_differentiable(&forms.at[i], s.given.at[i]);
        any |= wanted;
        assert_ok(wk_requires_grad_(s.given.at[i], wanted));
        assert_ok(wk_list_append(inputs, s.given.at[i]));
    }
    /* Tighter than the defaults: central differences with this step are good to about 1e-9. */
    wk_gradcheck_options options = {sizeof options, 1e-6, 1e-7, 1e-6, 2};
    wk_error *error = any ? wk_gradcheck(evaluate, inputs, &s, &options) : NULL;
    if (wk_failed(error)) complain(&s.given, "%s", wk_error_message(error));
}

TEST(first_and_second_derivatives_match_finite_differences) { for_each_row(check_finite_differences); }

/* A gradient may be computed from a result that was rounded, so its error follows the coarsest dtype on the way. */
static double coarsest_epsilon(const row *r, const arguments *given) {
    double epsilon = dtype_table[promised_dtype(r, given)].epsilon;
    for (int i = 0; i < MOST_OPERANDS && given->dtypes[i]; i++)
        epsilon = fmax(epsilon, dtype_table[given->dtypes[i]].epsilon);
    return epsilon;
}

static void check_mix(const row *r, arguments *given) {
    if (!wk_dtype_is_float(promised_dtype(r, given)) || r->flags & CONSTANT) return;
    outcome grads = run_backward(r, *given, run);
    if (!expect_answer(given, &grads) || !grads.count) return;
    outcome exact = run_backward(r, converted_to(r, moved_to(*given, NULL), WK_F64), run);
    if (!expect_answer(given, &exact)) return;
    signature forms = signature_of(r, given->sizes);
    for (int i = 0; i < forms.count; i++) {
        if (!is_differentiable(&forms.at[i], given->at[i])) continue;
        if (!grads.at[i]) complain(given, "operand %d got no gradient", i);
        else if (wk_dtype_of(grads.at[i]) != given->dtypes[i])
            complain(given, "the gradient of operand %d is %s", i, wk_dtype_name(wk_dtype_of(grads.at[i])));
        else if (!(r->flags & RANDOM))
            expect_within(given, i, grads.at[i], wk_cast(exact.at[i], given->dtypes[i]),
                          largest_of(exact.at[i]) * (1e-5 + 2 * coarsest_epsilon(r, given)), 0);
    }
}

static void check_mixes(const row *r) { for_each_mix(r, check_mix); }

TEST(each_float_operand_gets_its_gradient_in_its_own_dtype) { for_each_row(check_mixes); }

static int only_leaf;

static outcome run_with_one_leaf(const row *r, arguments *given) {
    arguments own = *given;
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (own.at[i] && i != only_leaf) own.at[i] = wk_detach(own.at[i]);
    return run(r, &own);
}

/* What an operation saves depends on which gradients are wanted. */
static void check_each_alone(const row *r) {
    arguments given = make_arguments(r, WK_F64, small_extents);
    outcome together = run_backward(r, given, run);
    for (only_leaf = 0; only_leaf < together.count; only_leaf++) {
        outcome alone = run_backward(r, given, run_with_one_leaf), expected = {.count = together.count};
        expected.at[only_leaf] = together.at[only_leaf];
        trying("operand %d alone", only_leaf);
        expect_close(&given, &alone, &expected);
    }
}

TEST(a_gradient_does_not_depend_on_which_others_are_wanted) { for_each_row(check_each_alone); }

static int overwritten;

/* Afterward writes over an operand or, past the last, the first result. */
static outcome run_and_overwrite(const row *r, arguments *given) {
    outcome got = run(r, given);
    wk_tensor *target = overwritten < MOST_OPERANDS ? given->at[overwritten] : got.at[overwritten - MOST_OPERANDS];
    if (got.failure || !target) return got;
    wk_error *refusal = wk_fill_(wk_detach(target), wk_int(1));
    (void)wk_failed(refusal); /* a broadcast view cannot be written, which is as good */
    return got;
}

static void check_later_writes(const row *r) {
    outcome expected = run_backward(r, make_arguments(r, WK_F64, small_extents), run);
    for (overwritten = 0; expected.count && overwritten < MOST_OPERANDS + 2; overwritten++) {
        arguments given = make_arguments(r, WK_F64, small_extents);
        outcome got = run_backward(r, given, run_and_overwrite);
        trying("a write over tensor %d", overwritten);
        if (wk_error_kind_of(got.failure) != WK_ERROR_AUTOGRAD) expect_close(&given, &got, &expected);
    }
}

TEST(a_write_before_backward_is_refused_or_harmless) { for_each_row(check_later_writes); }

static void check_on_meta(const row *r) {
    arguments given = make_arguments(r, WK_BF16, small_extents);
    if (r->flags & DATA_SHAPED) return;
    outcome got = run_backward(r, moved_to(given, wk_device_open("meta")), run), expected = run_backward(r, given, run);
    expect_same_form(&given, &got, &expected);
}

TEST(backward_runs_on_meta) { for_each_row(check_on_meta); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(first_and_second_derivatives_match_finite_differences),
        CASE(each_float_operand_gets_its_gradient_in_its_own_dtype),
        CASE(a_gradient_does_not_depend_on_which_others_are_wanted),
        CASE(a_write_before_backward_is_refused_or_harmless),
        CASE(backward_runs_on_meta),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
