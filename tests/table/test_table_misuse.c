/* Every operation with what it should not be given: failures, NULLs, strict policies and extreme numbers. */
#include "table/table.h"
#include <float.h>
#include <inttypes.h>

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

/* The last index of operand `which` is `wild`. */
static void check_wild_index(const row *r, int which, const wk_tensor *wild) {
    arguments given = make_arguments(r, WK_F32, small_extents);
    given.at[which] = wk_cast(given.at[which], given.dtypes[which] = wk_dtype_of(wild));
    assert_ok(wk_copy_(wk_select(wk_view(given.at[which], WK_DIMS(-1)), 0, -1), wild));
    trying("the index %g in operand %d", wk_item(wild), which);
    outcome got = run(r, &given), before = {.count = 1, .at = {wk_clone(given.at[0])}};
    expect_error(r, &given, &got, WK_ERROR_NONE);
    if (!r->in_place) return;
    got = run_in_place(r, &given);
    outcome after = {.count = 1, .at = {given.at[0]}};
    if (expect_error(r, &given, &got, WK_ERROR_INDEX)) expect_identical(&given, &after, &before);
}

static void check_indices(const row *r) {
    signature forms = signature_of(r, small_extents);
    for (int i = 0; i < forms.count; i++) {
        if (!is_index(&forms.at[i])) continue;
        int64_t bound = forms.at[i].bound;
        check_wild_index(r, i, wk_int(INT64_MIN));
        check_wild_index(r, i, wk_int(-bound - 1));
        /* As i64, these would be -1 and the index that losses ignore. */
        check_wild_index(r, i, wk_uint(UINT64_MAX));
        check_wild_index(r, i, wk_uint(UINT64_MAX - 99));
        if (r->flags & DATA_SHAPED) continue; /* a count, or the largest class */
        check_wild_index(r, i, wk_int(bound));
        check_wild_index(r, i, wk_int(INT64_C(1) << 32));
    }
}

TEST(an_index_out_of_range_is_refused_and_writes_nothing) { for_each_row(check_indices); }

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
    {INT64_MIN, NAN},
    {INT64_MAX, INFINITY},
    {INT64_MIN + 1, -INFINITY},
    {INT64_C(1) << 62, DBL_MAX},
    {INT32_MIN, -DBL_MAX},
    {INT32_MAX, DBL_TRUE_MIN},
    {-INT32_MAX, 0x1p63},
    {INT64_C(1) << 32, -0x1p63},
    {WK_MAX_RANK + 1, 1e10},
    {-2, -1},
    {-1, -0.0},
    {0, 0},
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
        wk_tensor *value =
            wk_dtype_is_float(given.dtypes[i]) ? wk_float(extremes[extreme].real) : wk_int(extremes[extreme].integer);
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

static void check_numbers_as_operands(const row *r, runner *form) {
    arguments usual = make_arguments(r, usual_dtype(r), small_extents);
    wk_tensor *numbers[] = {wk_bool(true), wk_int(1), wk_int(-1), wk_uint(UINT64_MAX), wk_float(0.5), wk_float(NAN)};
    for (int which = -1; which < MOST_OPERANDS; which++) {
        for (size_t n = 0; n < COUNT_OF(numbers) && (which < 0 || usual.at[which]); n++) {
            arguments given = usual;
            for (int i = 0; i < MOST_OPERANDS; i++)
                if (given.at[i] && (which < 0 || i == which)) given.at[i] = numbers[n];
            trying("the number %g as operand %d", wk_item(numbers[n]), which);
            check_survives(r, &given, form);
        }
    }
}

static void check_extremes(const row *r) {
    for_each_form(r, check_numbers_as_operands);
    for_each_form(r, check_extreme_arguments);
    for_each_form(r, check_extreme_elements);
}

/* The sanitizers are the main judge here. */
TEST(extreme_numbers_give_an_answer_or_an_error) {
    /* Some operations make tables on the CPU, whatever their device. */
    const wk_device *capped[] = {device_under_test(), NULL};
    for (size_t i = 0; i < COUNT_OF(capped); i++) wk_set_memory_limit(capped[i], (size_t)64 << 20);
    for_each_row(check_extremes);
    for (size_t i = 0; i < COUNT_OF(capped); i++) wk_set_memory_limit(capped[i], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_failed_operand_travels_and_a_null_one_is_refused),  CASE(operands_on_two_devices_are_refused),
        CASE(an_index_out_of_range_is_refused_and_writes_nothing), CASE(the_strict_policies_judge_only_the_users_call),
        CASE(extreme_numbers_give_an_answer_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
