/* Every operation with what it should not be given: failures, NULLs, strict policies, no memory and extreme numbers. */
#include "table/table.h"
#include <float.h>
#include <inttypes.h>

static void for_each_form(const row *r, void (*check)(const row *r, runner *form)) {
    check(r, run);
    if (r->plain && r->in_place) check(r, run_on_copy);
}

static void check_bad_handles(const row *r, runner *form) {
    signature forms = signature_of(r, small_extents);
    arguments usual = make_arguments(r, usual_dtype(r), small_extents);
    for (int i = 0; i < forms.count; i++) {
        if (!usual.at[i]) continue;
        arguments given = usual;
        trying("operand %d failed", i);
        given.at[i] = wk_fail(WK_ERROR_IO, "earlier", "the first cause");
        outcome got = form(r, &given), cause = {.failure = given.at[i]};
        expect_same_form(&given, &got, &cause);

        trying("operand %d NULL", i);
        given.at[i] = NULL;
        got = form(r, &given);
        if (forms.at[i].optional) expect_answer(&given, &got);
        else if (wk_error_kind_of(got.failure) != WK_ERROR_ARGUMENT) complain(&given, "it is not refused");

        trying("operand %d a list", i);
        given.at[i] = (wk_tensor *)wk_list_of(NULL, 0);
        if (wk_error_kind_of(form(r, &given).failure) != WK_ERROR_ARGUMENT) complain(&given, "it is not refused");
    }
}

static void check_handles(const row *r) { for_each_form(r, check_bad_handles); }

TEST(a_failed_operand_travels_and_a_null_one_is_refused) { for_each_row(check_handles); }

static void check_two_devices(const row *r, runner *form) {
    arguments usual = make_arguments(r, usual_dtype(r), small_extents);
    signature forms = signature_of(r, small_extents);
    for (int i = 1; i < forms.count && r->plain; i++) {
        if (!usual.at[i]) continue;
        arguments given = usual;
        given.at[i] = wk_to_device(given.at[i], wk_device_open("meta"));
        trying("operand %d on meta", i);
        outcome got = form(r, &given);
        expect_error(r, &given, &got, WK_ERROR_DEVICE);
    }
}

static void check_devices(const row *r) { for_each_form(r, check_two_devices); }

TEST(operands_on_two_devices_are_refused) { for_each_row(check_devices); }

static void check_strictly(const row *r, runner *form) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) {
        wk_scope scope = wk_scope_begin();
        arguments given = make_arguments(r, dtype, small_extents);
        outcome expected = run_backward(r, given, form);
        wk_set_promotion(WK_REFUSE);
        wk_set_broadcasting(r->flags & BROADCASTS ? WK_ALLOW : WK_REFUSE);
        outcome got = run_backward(r, given, form);
        expect_identical(&given, &got, &expected);
        wk_scope_end(scope);
    }
}

static void check_implicit(const row *r, runner *form) {
    signature forms = signature_of(r, small_extents);
    int odd = forms.count - 1;
    if (!(r->flags & ELEMENTWISE) || !odd) return;
    bool takes_floats = usual_dtype(r) == WK_F32;
    arguments mixed = make_arguments(r, takes_floats ? WK_F64 : WK_I64, small_extents), ragged = mixed;
    mixed.at[odd] = wk_cast(mixed.at[odd], mixed.dtypes[odd] = takes_floats ? WK_F32 : WK_I32);
    ragged.at[odd] = wk_select(ragged.at[odd], 0, 0);
    wk_scope scope = wk_scope_begin();
    wk_set_promotion(WK_REFUSE);
    wk_set_broadcasting(WK_REFUSE);
    outcome got = form(r, &mixed);
    expect_error(r, &mixed, &got, WK_ERROR_DTYPE);
    got = form(r, &ragged);
    expect_error(r, &ragged, &got, WK_ERROR_SHAPE);
    wk_scope_end(scope);
}

static void check_policies(const row *r) {
    for_each_form(r, check_strictly);
    for_each_form(r, check_implicit);
}

TEST(the_strict_policies_judge_only_the_users_call) { for_each_row(check_policies); }

typedef struct {
    const row *row;
    runner *form;
    arguments given;
} attempt;

static const void *forward_and_backward(void *context) {
    const attempt *a = context;
    return run_backward(a->row, a->given, a->form).failure;
}

static void check_allocations(const row *r, runner *form) {
    static const wk_dtype dtypes[] = {WK_F32, WK_BF16, WK_I32};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        attempt a = {r, form, make_arguments(r, dtypes[i], small_extents)};
        if (!forward_and_backward(&a) && !sweep_faults(FAULT_ALLOCATE, forward_and_backward, &a))
            complain(&a.given, "no allocation could be made to fail");
    }
}

static void check_faults(const row *r) { for_each_form(r, check_allocations); }

TEST(each_allocation_may_fail) { for_each_row(check_faults); }

/* What passes forward must pass backward, unless memory runs out. */
static void check_survives(const row *r, arguments *given, runner *form) {
    wk_scope scope = wk_scope_begin();
    outcome got = form(r, given);
    if (got.failure && wk_error_kind_of(got.failure) != WK_ERROR_MEMORY) expect_error(r, given, &got, WK_ERROR_NONE);
    bool huge = false;
    for (int i = 0; i < got.count; i++) huge |= wk_numel(got.at[i]) > 10000;
    if (!got.failure && !huge) {
        outcome grads = run_backward(r, *given, form);
        if (wk_error_kind_of(grads.failure) != WK_ERROR_MEMORY) expect_answer(given, &grads);
    }
    wk_scope_end(scope);
}

static const struct {
    int64_t integer;
    double real;
} extremes[] = {
    {INT64_MIN, NAN},        {INT64_MAX, INFINITY},       {INT64_MIN + 1, -INFINITY}, {INT64_C(1) << 62, DBL_MAX},
    {INT32_MIN, -DBL_MAX},   {INT32_MAX, DBL_TRUE_MIN},   {-INT32_MAX, 0x1p63},       {INT64_C(1) << 32, -0x1p63},
    {WK_MAX_RANK + 1, 1e10}, {-2, -1}, {-1, -0.0}, {0, 0},
};

/* Each plain argument alone, and each two of them. */
static void replace_plain_arguments(const row *r, arguments given, runner *form) {
    form(r, &given);
    for (int count = given.plain_count, one = 0; one < count; one++) {
        for (int other = one; other < count; other++) {
            for (size_t i = 0; i < COUNT_OF(extremes); i++) {
                given.replaced = UINT64_C(1) << one | UINT64_C(1) << other;
                given.integer = extremes[i].integer;
                given.real = extremes[i].real;
                trying("%" PRId64 " or %g as plain arguments %d and %d", given.integer, given.real, one, other);
                check_survives(r, &given, form);
            }
        }
    }
}

static void check_extreme_arguments(const row *r, runner *form) {
    extents no_rows = small_extents;
    no_rows.rows = 0;
    replace_plain_arguments(r, make_arguments(r, WK_F32, small_extents), form);
    replace_plain_arguments(r, make_arguments(r, WK_I64, small_extents), form);
    replace_plain_arguments(r, make_arguments(r, WK_F32, no_rows), form);
    replace_plain_arguments(r, moved_to(make_arguments(r, WK_F32, small_extents), wk_device_open("meta")), form);
}

/* Operand `which`, or all if it is negative, holds one extreme value throughout. */
static arguments filled_with_extreme(arguments given, int which, size_t extreme) {
    for (int i = 0; i < MOST_OPERANDS; i++) {
        if (!given.at[i] || (which >= 0 && i != which)) continue;
        wk_tensor *value = wk_dtype_is_float(given.dtypes[i]) ? wk_float(extremes[extreme].real) : wk_int(extremes[extreme].integer);
        given.at[i] = wk_fill(given.at[i], wk_cast(value, given.dtypes[i]));
    }
    return given;
}

static void check_extreme_elements(const row *r, runner *form) {
    static const wk_dtype dtypes[] = {WK_F32, WK_I64};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        arguments usual = make_arguments(r, dtypes[i], small_extents);
        for (int which = usual.at[1] ? -1 : 0; which < 0 || (which < MOST_OPERANDS && usual.at[which]); which++) {
            for (size_t extreme = 0; extreme < COUNT_OF(extremes); extreme++) {
                trying("%" PRId64 " or %g in operand %d", extremes[extreme].integer, extremes[extreme].real, which);
                arguments given = filled_with_extreme(usual, which, extreme);
                check_survives(r, &given, form);
            }
        }
    }
}

static void check_extremes(const row *r) {
    for_each_form(r, check_extreme_arguments);
    for_each_form(r, check_extreme_elements);
}

/* The sanitizers are the main judge here. */
TEST(extreme_numbers_give_an_answer_or_an_error) {
    size_t limit = wk_set_memory_limit(device_under_test(), (size_t)64 << 20);
    for_each_row(check_extremes);
    wk_set_memory_limit(device_under_test(), limit);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_failed_operand_travels_and_a_null_one_is_refused),
        CASE(operands_on_two_devices_are_refused),
        CASE(the_strict_policies_judge_only_the_users_call),
        CASE(each_allocation_may_fail),
        CASE(extreme_numbers_give_an_answer_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
