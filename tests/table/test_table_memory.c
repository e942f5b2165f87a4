/* Every operation, forward and backward, with each of its allocations failing in turn. */
#include "table/table.h"

static const wk_dtype dtypes[] = {WK_F32, WK_BF16, WK_I32};

static struct {
    const row *row;
    runner *form;
    arguments given;
    outcome results, expected_results, expected_grads;
} current;

/* From then on allocations succeed, so the outcome can be examined. */
static bool fault_has_struck(void) { return fault_countdown[FAULT_ALLOCATE] <= 0; }

static outcome run_and_remember(const row *r, arguments *given) { return current.results = current.form(r, given); }

/* A call that gets by without an allocation must still be right. */
static const void *forward_and_backward(void *unused) {
    (void)unused;
    outcome grads = run_backward(current.row, current.given, run_and_remember);
    if (grads.failure || !fault_has_struck() || current.row->flags & UNSET) return grads.failure;
    expect_close(&current.given, &current.results, &current.expected_results);
    expect_close(&current.given, &grads, &current.expected_grads);
    return NULL;
}

static void check_form(const row *r, runner *form) {
    current.row = r;
    current.form = form;
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        current.given = make_arguments(r, dtypes[i], small_extents);
        current.expected_grads = run_backward(r, current.given, run_and_remember);
        if (wk_error_kind_of(current.expected_grads.failure) == WK_ERROR_DTYPE) continue;
        current.expected_results = current.results;
        if (!sweep_faults(FAULT_ALLOCATE, forward_and_backward, NULL))
            complain(&current.given, "no allocation could be made to fail");
    }
}

static void check_forms(const row *r) { for_each_form(r, check_form); }

TEST(each_allocation_may_fail) { for_each_row(check_forms); }

static const void *write_in_place(void *unused) {
    (void)unused;
    arguments given = current.given;
    given.at[0] = wk_clone(given.at[0]);
    if (wk_failed(given.at[0])) return given.at[0];
    outcome got = run_in_place(current.row, &given);
    outcome after = {.count = 1, .at = {given.at[0]}}, before = {.count = 1, .at = {current.given.at[0]}};
    if (got.failure && fault_has_struck()) expect_identical(&given, &after, &before);
    return got.failure;
}

static void check_write(const row *r) {
    current.row = r;
    for (size_t i = 0; r->in_place && i < COUNT_OF(dtypes); i++) {
        current.given = make_arguments(r, dtypes[i], small_extents);
        if (!run_on_copy(r, &current.given).failure) sweep_faults(FAULT_ALLOCATE, write_in_place, NULL);
    }
}

TEST(a_write_that_runs_out_of_memory_changes_nothing) { for_each_row(check_write); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(each_allocation_may_fail),
        CASE(a_write_that_runs_out_of_memory_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
