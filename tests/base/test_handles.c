/* Handles, scopes, failures and warnings. */
#include "base/log.h"
#include "base/options.h"
#include "support/support.h"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int logged;
static char last_log[512];

static void remember(const char *message, void *user) {
    (void)user;
    logged++;
    snprintf(last_log, sizeof last_log, "%s", message);
}

static void start_logging(void) {
    logged = 0;
    wk_set_log_function(remember, NULL);
}

TEST(a_scope_frees_its_handles_but_not_kept_ones) {
    size_t before = wk_live_handles();
    wk_scope scope = wk_scope_begin();
    wk_tensor *kept = wk_keep(wk_int(7));
    wk_release(wk_int(8));
    wk_int(9);
    assert_int_equal(wk_live_handles(), before + 2);
    wk_scope_end(scope);
    assert_int_equal(wk_live_handles(), before + 1);
    assert_values(kept, 7);
    wk_release(kept);
    wk_release(NULL);
}

TEST(a_scope_returns_its_own_and_outer_handles) {
    wk_tensor *outer = wk_int(1);
    size_t before = wk_live_handles();
    wk_scope scope = wk_scope_begin();
    wk_tensor *sum = wk_scope_return(scope, wk_add(outer, wk_int(2)));
    scope = wk_scope_begin();
    wk_tensor *second = wk_scope_return(scope, outer);
    assert_int_equal(wk_live_handles(), before + 2);
    assert_ptr_not_equal(second, outer);
    wk_release(outer);
    assert_values(second, 1);
    assert_values(sum, 3);
}

TEST(ending_a_scope_ends_inner_ones_and_a_stale_one_ends_nothing) {
    size_t before = wk_live_handles();
    wk_scope outer = wk_scope_begin(), inner = outer;
    for (int i = 0; i < 100; i++) {
        inner = wk_scope_begin();
        wk_int(i);
    }
    wk_scope_end(outer);
    assert_int_equal(wk_live_handles(), before);

    wk_scope later = wk_scope_begin();
    wk_tensor *t = wk_int(5);
    wk_scope_end(inner);
    wk_scope_end(outer);
    wk_scope_end((wk_scope){0});
    assert_values(t, 5);
    wk_scope_end(later);
}

TEST(a_scope_restores_the_modes) {
    wk_scope scope = wk_scope_begin();
    assert_int_equal(wk_set_promotion(WK_REFUSE), WK_ALLOW);
    assert_int_equal(wk_set_promotion((wk_policy)77), WK_REFUSE);
    assert_int_equal(wk_set_broadcasting(WK_WARN), WK_ALLOW);
    assert_true(wk_set_grad_enabled(false));
    assert_null(wk_set_error_path("here"));
    wk_scope_end(scope);
    assert_int_equal(wk_set_promotion(WK_ALLOW), WK_ALLOW);
    assert_int_equal(wk_set_broadcasting(WK_ALLOW), WK_ALLOW);
    assert_true(wk_is_grad_enabled());
    assert_null(wk_set_error_path(NULL));
}

TEST(a_loop_does_not_grow) {
    wk_tensor *sum = wk_keep(wk_zeros(WK_NO_DIMS, WK_F32, NULL));
    size_t handles = wk_live_handles(), bytes = wk_memory_in_use(NULL);
    for (int i = 0; i < 1000; i++) {
        wk_scope step = wk_scope_begin();
        wk_replace(&sum, wk_add(sum, wk_float(1)));
        wk_replace(&sum, sum);
        wk_scope_end(step);
    }
    assert_int_equal(wk_live_handles(), handles);
    assert_int_equal(wk_memory_in_use(NULL), bytes);
    assert_values(sum, 1000);
    wk_release(sum);
}

static void *leave_a_scope_open(void *outer) {
    wk_scope_end(*(wk_scope *)outer); /* not this thread's */
    wk_scope_begin();
    return wk_keep(wk_add(wk_int(20), wk_int(22)));
}

TEST(a_thread_that_ends_frees_its_scopes) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *mine = wk_int(1);
    size_t before = wk_live_handles();
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, leave_a_scope_open, &scope), 0);
    pthread_join(thread, &result);
    assert_int_equal(wk_live_handles(), before + 1);
    assert_values(result, 42);
    assert_values(mine, 1);
    wk_release(result);
}

TEST(a_failure_travels_with_its_fields) {
    wk_set_error_path("model.head");
    wk_tensor *bad = wk_linear(wk_ones(WK_DIMS(1, 2), WK_F64, NULL), wk_ones(WK_DIMS(4, 2), WK_F32, NULL), NULL);
    wk_set_error_path(NULL);
    wk_tensor *later = wk_add(NULL, wk_relu(bad));
    wk_release(bad);
    assert_string_equal(wk_error_message(later),
                        "linear: input is f64 but weight is f32 (input f64[1, 2], weight f32[4, 2]); "
                        "cast the input: wk_cast(x, WK_F32) [in model.head]");
    assert_int_equal(wk_error_kind_of(later), WK_ERROR_DTYPE);
    assert_string_equal(wk_error_op(later), "linear");
    assert_string_equal(wk_error_reason(later), "input is f64 but weight is f32");
    assert_string_equal(wk_error_fix(later), "cast the input: wk_cast(x, WK_F32)");
    assert_string_equal(wk_error_path(later), "model.head");
    const wk_operand_info *weight = wk_error_operand(later, 1);
    assert_string_equal(weight->name, "weight");
    assert_string_equal(weight->device, "cpu");
    assert_true(weight->dtype == WK_F32 && weight->shape.count == 2 && weight->shape.at[0] == 4);
    assert_null(wk_error_operand(later, 2));

    assert_true(isnan(wk_item(later)));
    assert_true(wk_size(later, 0) == 0 && wk_numel(later) == 0 && wk_shape_of(later).count == 0 &&
                wk_dtype_of(later) == WK_AUTO);
    assert_false(wk_failed(NULL));
    assert_string_equal(wk_error_message(wk_int(1)), "");
}

TEST(the_users_own_failure_travels) {
    wk_tensor *mine = wk_fail(WK_ERROR_FORMAT, "load", "100% wrong");
    assert_refused(wk_exp(mine), WK_ERROR_FORMAT, "load: 100% wrong");
    assert_refused(wk_error_of(mine), WK_ERROR_FORMAT, "load");
    assert_null(wk_error_of(wk_int(1)));
    assert_refused(wk_cat(WK_LIST(wk_int(1), mine), 0), WK_ERROR_FORMAT, "load");
}

TEST(null_and_other_handles_are_refused) {
    assert_refused(wk_add(wk_int(1), NULL), WK_ERROR_ARGUMENT, "add: rhs is NULL");
    assert_refused(wk_exp((void *)wk_device_open("cpu")), WK_ERROR_ARGUMENT, "not a tensor");
    assert_refused(wk_list_get((void *)wk_int(1), 0), WK_ERROR_ARGUMENT, "must be a list", "tensor");
    assert_refused(wk_list_get(WK_LIST(wk_int(1)), 1), WK_ERROR_INDEX, "index 1", "list of 1");
}

TEST(an_unread_error_is_logged_once) {
    start_logging();
    wk_scope scope = wk_scope_begin();
    wk_error *unread = wk_zero_(wk_int(1)), *read = wk_zero_(wk_int(1));
    assert_non_null(unread);
    assert_true(wk_failed(read));
    wk_exp(NULL); /* a failed result is no wk_error */
    wk_scope_end(scope);
    assert_int_equal(logged, 1);
    assert_non_null(strstr(last_log, "never read: zero_"));
}

TEST(a_warning_is_given_once_for_each_text) {
    start_logging();
    for (int i = 0; i < 6; i++) log_warning_once("number %d", i % 2);
    assert_int_equal(logged, 2);
    assert_string_equal(last_log, "number 1");
}

TEST(without_memory_the_static_failure_stands_in) {
    fault_arm(FAULT_ALLOCATE, 1);
    wk_tensor *none = wk_int(1);
    assert_refused(none, WK_ERROR_MEMORY, "out of memory");
    assert_refused(wk_exp(wk_keep(none)), WK_ERROR_MEMORY, "out of memory");
    wk_release(none);
    wk_release(none);
}

TEST(options_of_an_older_size_keep_later_defaults) {
    typedef struct {
        size_t size;
        int64_t old, added;
    } options;
    options defaults = {sizeof(options), 1, 2}, read = defaults, given = {offsetof(options, added), 7, 99};
    assert_null(options_read(&read, sizeof read, &given, "test"));
    assert_true(read.old == 7 && read.added == 2);
    options_init(&given, offsetof(options, added), &defaults);
    assert_true(given.size == offsetof(options, added) && given.old == 1 && given.added == 99);
    assert_refused(options_read(&read, sizeof read, &(options){0}, "test"), WK_ERROR_ARGUMENT, "DEFAULTS");
    assert_refused(options_read(&read, sizeof read, &(options){999}, "test"), WK_ERROR_ARGUMENT, "999 bytes");
}

TEST(the_trap_setting_stops_at_the_failing_call) {
    pid_t child = fork();
    if (child == 0) {
        setenv("WICK_ON_ERROR", "trap", 1);
        signal(SIGTRAP, SIG_DFL);
        wk_exp(NULL);
        _exit(0);
    }
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_true(WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGTRAP);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_scope_frees_its_handles_but_not_kept_ones),
        CASE(a_scope_returns_its_own_and_outer_handles),
        CASE(ending_a_scope_ends_inner_ones_and_a_stale_one_ends_nothing),
        CASE(a_scope_restores_the_modes),
        CASE(a_loop_does_not_grow),
        CASE(a_thread_that_ends_frees_its_scopes),
        CASE(a_failure_travels_with_its_fields),
        CASE(the_users_own_failure_travels),
        CASE(null_and_other_handles_are_refused),
        CASE(an_unread_error_is_logged_once),
        CASE(a_warning_is_given_once_for_each_text),
        CASE(without_memory_the_static_failure_stands_in),
        CASE(options_of_an_older_size_keep_later_defaults),
        CASE(the_trap_setting_stops_at_the_failing_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
