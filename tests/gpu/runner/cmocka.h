/* The few calls of cmocka that the tests of a device make, for a machine that lacks it. */
#pragma once
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
    int (*set_up)(void **state), (*tear_down)(void **state);
};

__attribute__((weak)) jmp_buf end_of_test;
enum { FAILED_TEST = 1, SKIPPED_TEST };

#define skip() longjmp(end_of_test, SKIPPED_TEST)
#define print_message(...) printf(__VA_ARGS__)
#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define vprint_error(format, values) vfprintf(stderr, format, values)

static inline void _fail(const char *file, int line) {
    print_error("%s:%d: the test failed here\n", file, line);
    longjmp(end_of_test, FAILED_TEST);
}

static inline void require_within(uintmax_t value, uintmax_t least, uintmax_t most, const char *file, int line) {
    if (value >= least && value <= most) return;
    print_error("%ju is not from %ju to %ju\n", value, least, most);
    _fail(file, line);
}

static inline void require_equal(uintmax_t value, uintmax_t expected, const char *file, int line) {
    require_within(value, expected, expected, file, line);
}

#define assert_in_range(value, least, most) require_within(value, least, most, __FILE__, __LINE__)
#define assert_int_equal(value, expected) require_equal(value, expected, __FILE__, __LINE__)
#define assert_true(condition) assert_int_equal(!!(condition), 1)
#define assert_false(condition) assert_true(!(condition))
#define assert_null assert_false
#define assert_non_null assert_true
#define assert_string_equal(first, second) assert_true(strcmp(first, second) == 0)
#define assert_memory_equal(first, second, bytes) assert_true(memcmp(first, second, bytes) == 0)

static __attribute__((noinline, unused)) int runs_to_its_end(const struct CMUnitTest *test, void **state) {
    switch (setjmp(end_of_test)) {
    case FAILED_TEST: return 0;
    case SKIPPED_TEST: print_error("[  SKIPPED ] %s\n", test->name); return 1;
    }
    test->run(state);
    return 1;
}

/* Returns how many failed. */
static inline int run_each(const struct CMUnitTest *tests, size_t count) {
    int failed = 0;
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        void *state = NULL;
        int passed = test->set_up(&state) == 0 && runs_to_its_end(test, &state);
        passed &= test->tear_down(&state) == 0;
        print_error("[ %s ] %s\n", passed ? "      OK" : " FAILED ", test->name);
        failed += !passed;
    }
    return failed;
}

#define cmocka_unit_test_setup_teardown(test, set_up, tear_down)                                                       \
    { #test, test, set_up, tear_down }
#define cmocka_run_group_tests(tests, set_up, tear_down) run_each(tests, sizeof(tests) / sizeof *(tests))
