/* Every operation that writes in place, against its plain form. */
#include "table/table.h"

static outcome only(wk_tensor *t) { return (outcome){.count = 1, .at = {t}}; }

static arguments copied(arguments given) {
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (given.at[i]) given.at[i] = wk_clone(given.at[i]);
    return given;
}

/* The write gives what the plain form gives for copies of the operands; or it is refused, and changes nothing. */
static void check_write(const row *r, arguments *given) {
    arguments before = copied(*given);
    wk_dtype own = wk_dtype_of(given->at[0]);
    outcome plain = run(r, &before), got = run_in_place(r, given), target = only(given->at[0]);
    bool fits = !plain.failure && dtype_category(wk_dtype_of(plain.at[0])) <= dtype_category(own);
    outcome expected = only(fits ? wk_cast(plain.at[0], own) : before.at[0]);
    if (!(fits ? expect_answer(given, &got) : expect_error(r, given, &got, wk_error_kind_of(plain.failure)))) return;
    /* A write rounds once, to the target's dtype, where the plain result was rounded twice to get there. */
    (fits && wk_dtype_of(plain.at[0]) != own ? expect_close : expect_identical)(given, &target, &expected);
}

static void check_mix(const row *r, arguments *given) {
    arguments own = *given;
    own.at[0] = wk_clone(own.at[0]);
    check_write(r, &own);
}

static void check_mixes(const row *r) {
    if (r->plain && r->in_place) for_each_mix(r, check_mix);
}

TEST(a_write_gives_the_plain_result_in_the_targets_dtype) { for_each_row(check_mixes); }

static const wk_dtype dtypes[] = {WK_F32, WK_BF16, WK_I32};

static void check_layouts(const row *r) {
    for (size_t i = 0; r->in_place && i < COUNT_OF(dtypes); i++) {
        for (layout how = 0; how < BROADCAST; how++) {
            arguments given = make_arguments(r, dtypes[i], small_extents);
            given.at[0] = laid_out(given.at[0], how);
            trying("the target %s", layout_names[how]);
            check_write(r, &given);
        }
    }
}

TEST(a_write_follows_the_targets_layout) { for_each_row(check_layouts); }

/* Each operand of the target's shape and dtype is the target itself, its transpose, or its neighbor in memory. */
static void check_overlap(const row *r) {
    const extents square = {4, 4, 4, 4};
    for (int which = 1; r->in_place && which < MOST_OPERANDS; which++) {
        for (int how = 0; how < 3 * (int)COUNT_OF(dtypes); how++) {
            arguments given = make_arguments(r, dtypes[how / 3], square);
            if (wk_dim(given.at[which]) != 2 || wk_numel(given.at[which]) != 16 ||
                given.dtypes[which] != given.dtypes[0])
                continue;
            wk_tensor *memory = wk_flatten(wk_cat(WK_LIST(given.at[which], given.at[which]), 0), 0, -1);
            given.at[0] = wk_view(wk_narrow(memory, 0, 1, 16), WK_DIMS(4, 4));
            given.at[which] = (wk_tensor *[]){given.at[0], wk_t(given.at[0]),
                                              wk_view(wk_narrow(memory, 0, 0, 16), WK_DIMS(4, 4))}[how % 3];
            trying("operand %d %s", which, (const char *[]){"the target", "its transpose", "its neighbor"}[how % 3]);
            check_write(r, &given);
        }
    }
}

TEST(an_operand_may_overlap_the_target) { for_each_row(check_overlap); }

static void check_unwritable(const row *r) {
    if (!r->in_place) return;
    arguments usual = make_arguments(r, usual_dtype(r), small_extents);
    void *data;
    assert_ok(wk_data(wk_clone(wk_to_device(usual.at[0], NULL)), &data));
    wk_memory_options read_only = WK_MEMORY_DEFAULTS;
    read_only.read_only = 1;
    wk_tensor *leaf = wk_clone(usual.at[0]);
    bool is_float = usual.dtypes[0] == WK_F32;
    assert_ok(wk_requires_grad_(leaf, is_float));

    wk_tensor *targets[] = {laid_out(usual.at[0], BROADCAST),
                            wk_from_memory(data, wk_shape_of(leaf), usual.dtypes[0], &read_only), leaf,
                            wk_slice(leaf, 0, 0, INT64_MAX, 1)};
    for (int i = r->flags & FILLS ? 1 : 0; i < (is_float ? 4 : 2); i++) {
        trying("the target %s", (const char *[]){"broadcast", "read-only", "a leaf", "a view of a leaf"}[i]);
        arguments given = usual;
        given.at[0] = targets[i];
        outcome before = only(wk_clone(targets[i])), got = run_in_place(r, &given), after = only(targets[i]);
        if (expect_error(r, &given, &got, WK_ERROR_NONE)) expect_identical(&given, &after, &before);
    }
}

TEST(a_target_that_cannot_be_written_is_refused) { for_each_row(check_unwritable); }

/* Writes through a view, and gives the viewed part of the base. */
static outcome run_through_view(const row *r, arguments *given) {
    arguments own = *given;
    wk_tensor *base = wk_stack(WK_LIST(own.at[0], own.at[0]), -1);
    own.at[0] = wk_select(base, -1, 1);
    outcome got = run_in_place(r, &own);
    return got.failure ? got : only(wk_select(base, -1, 1));
}

static void check_gradients(const row *r) {
    arguments given = make_arguments(r, WK_F64, small_extents);
    if (!r->in_place || !promised_dtype(r, &given)) return;
    outcome expected = run_backward(r, given, run), got = run_backward(r, given, run_on_copy);
    expect_close(&given, &got, &expected);
    trying("through a view");
    got = run_backward(r, given, run_through_view);
    expect_close(&given, &got, &expected);
}

TEST(a_write_has_the_plain_gradients) { for_each_row(check_gradients); }

static void check_version(const row *r) {
    arguments given = make_arguments(r, WK_F32, small_extents);
    if (!r->in_place || !promised_dtype(r, &given)) return;
    wk_tensor *factor = wk_ones_like(given.at[0], WK_AUTO, NULL);
    assert_ok(wk_requires_grad_(factor, true));
    wk_tensor *loss = wk_sum(wk_mul(factor, given.at[0]), WK_ALL_DIMS, false);
    outcome got = run_in_place(r, &given);
    if (expect_answer(&given, &got) && wk_error_kind_of(wk_backward(loss)) != WK_ERROR_AUTOGRAD)
        complain(&given, "backward did not notice the write");
}

TEST(a_write_over_a_saved_tensor_is_noticed) { for_each_row(check_version); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_write_gives_the_plain_result_in_the_targets_dtype),
        CASE(a_write_follows_the_targets_layout),
        CASE(an_operand_may_overlap_the_target),
        CASE(a_target_that_cannot_be_written_is_refused),
        CASE(a_write_has_the_plain_gradients),
        CASE(a_write_over_a_saved_tensor_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
