/* WICK_CPU. A process chooses once, so each choice is made in a child, and the parent computes nothing. */
#include "backend/cpu/isa.h"
#include "support/capped.h"
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const char *asked;
    cpu_isa expected;
    bool warns;
} choice;

enum { WARNING_BYTES = 200 };

static void keep_warning(const char *message, void *kept) { snprintf(kept, WARNING_BYTES, "%s", message); }

static void choose(const void *context) {
    const choice *c = context;
    static char warning[WARNING_BYTES];
    wk_set_log_function(keep_warning, warning);
    setenv("WICK_CPU", c->asked, 1);
    assert_int_equal(cpu_isa_in_use(), c->expected);
    if (!c->warns) {
        assert_string_equal(warning, "");
        return;
    }
    assert_non_null(strstr(warning, "WICK_CPU="));
    assert_non_null(strstr(warning, c->asked));
    for (cpu_isa isa = 0; isa < ISA_COUNT; isa++)
        assert_int_equal(strstr(strchr(warning, ':'), cpu_isa_name(isa)) != NULL, cpu_isa_supported(isa));
}

static void check_choice(const char *asked, cpu_isa expected, bool warns) {
    choice c = {asked, expected, warns};
    run_capped(choose, &c, 16, 5);
}

TEST(an_instruction_set_that_the_machine_lacks_is_passed_over_with_a_warning) {
    cpu_isa best = ISA_COUNT - 1;
    while (!cpu_isa_supported(best)) best--;
    check_choice("", best, false);
    if (!cpu_isa_supported(ISA_PORTABLE)) return; /* tests/emulated hides all others from the test, but not from wick */
    for (cpu_isa isa = 0; isa < ISA_COUNT; isa++)
        check_choice(cpu_isa_name(isa), cpu_isa_supported(isa) ? isa : best, !cpu_isa_supported(isa));
    check_choice("sse", best, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(an_instruction_set_that_the_machine_lacks_is_passed_over_with_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
