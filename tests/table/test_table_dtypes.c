/* Every operation in every dtype and pair of dtypes: the promised dtype and the exact values, or an error. */
#include "table/table.h"

static void check_mix(const row *r, arguments *given) {
    wk_dtype promised = promised_dtype(r, given);
    outcome got = run(r, given);
    trying("on meta");
    expect_same_on_meta(r, given, &got);
    trying("on the device");
    if (!promised) {
        expect_error(r, given, &got, WK_ERROR_DTYPE);
        return;
    }
    if (!expect_answer(given, &got)) return;
    for (int i = 0; i < got.count; i++) {
        wk_dtype own = wk_dtype_of(got.at[i]), expected = got.ranked && i == 1 ? WK_I64 : promised;
        if (own != expected) complain(given, "tensor %d is %s, not %s", i, wk_dtype_name(own), wk_dtype_name(expected));
    }
    expect_exact_rounded(r, given, &got);
}

static void check_row(const row *r) { for_each_mix(r, check_mix); }

TEST(each_mix_of_dtypes_gives_what_its_rule_promises) { for_each_row(check_row); }

int main(void) {
    const struct CMUnitTest tests[] = {CASE(each_mix_of_dtypes_gives_what_its_rule_promises)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
