/* Every operation at the edges of each dtype, against the same call in f64. */
#include "backend/cpu/isa.h"
#include "ops/op.h"
#include "table/table.h"

static const extents sizes = {5, 19, 6, 4};

/* The data of operand `which`, or of all if it is negative, with `value` in about one element of sixteen. */
static arguments sprinkled(const row *r, arguments given, int which, double value) {
    signature forms = signature_of(r, sizes);
    for (int i = 0; i < forms.count; i++) {
        if (!given.at[i] || !is_data(&forms.at[i]) || (which >= 0 && i != which)) continue;
        wk_tensor *chosen = wk_lt(sample(forms.at[i].shape, WK_F32, 0, 16, 3 + (uint64_t)i), wk_int(1));
        given.at[i] = wk_masked_fill(given.at[i], wk_to_device(chosen, given.device), wk_float(value));
    }
    return given;
}

static void check_special(const row *r, arguments *given, const char *what) {
    outcome got = run(r, given);
    if (wk_error_kind_of(got.failure) == WK_ERROR_ARGUMENT) return; /* such as a probability of NaN */
    trying("%s", what);
    if (!expect_answer(given, &got) || !expect_exact_rounded(r, given, &got)) return;

    cpu_isa usual = cpu_isa_in_use();
    cpu_isa_use(ISA_PORTABLE);
    op_fusion_enabled = false;
    outcome plain = run(r, given);
    op_fusion_enabled = true;
    cpu_isa_use(usual);
    trying("%s, portable and composed", what);
    expect_close(given, &plain, &got);
}

static void check_specials(const row *r) {
    static const struct {
        double value;
        const char *name;
    } specials[] = {{NAN, "NaNs"}, {INFINITY, "infinities"}, {-INFINITY, "negative infinities"}, {0, "zeros"}};
    static const wk_dtype dtypes[] = {WK_F32, WK_F16};
    for (size_t d = 0; d < COUNT_OF(dtypes) && !(r->flags & (RANDOM | UNSET)); d++) {
        arguments usual = make_arguments(r, dtypes[d], sizes);
        if (!promised_dtype(r, &usual)) continue;
        for (int which = usual.at[1] ? -1 : 0; which < 0 || (which < MOST_OPERANDS && usual.at[which]); which++) {
            for (size_t s = 0; s < COUNT_OF(specials); s++) {
                arguments given = sprinkled(r, usual, which, specials[s].value);
                check_special(r, &given, specials[s].name);
            }
        }
    }
}

TEST(nans_infinities_and_zeros_spread_as_in_f64) { for_each_row(check_specials); }

static arguments scaled(const row *r, arguments given, const wk_tensor *factor) {
    signature forms = signature_of(r, sizes);
    for (int i = 0; i < forms.count; i++)
        if (given.at[i] && (forms.at[i].kind == 'v' || forms.at[i].kind == 'p'))
            given.at[i] = wk_mul(given.at[i], factor);
    return given;
}

/* Squares and sums of these overflow f16 and f8, so a step in between must be wider. */
static void check_large_floats(const row *r) {
    static const wk_dtype dtypes[] = {WK_F16, WK_F8E4M3};
    for (size_t d = 0; d < COUNT_OF(dtypes) && !(r->flags & (RANDOM | UNSET)); d++) {
        arguments given = scaled(r, make_arguments(r, dtypes[d], sizes), wk_int(128));
        if (!promised_dtype(r, &given)) continue;
        arguments single = converted_to(r, given, WK_F32);
        outcome got = run(r, &given), expected = run(r, &single);
        for (int i = 0; i < expected.count && i < got.count; i++)
            expected.at[i] = wk_cast(expected.at[i], wk_dtype_of(got.at[i]));
        expect_close(&given, &got, &expected);
    }
}

TEST(narrow_floats_do_not_overflow_on_the_way) { for_each_row(check_large_floats); }

/* The elements whose exact value the dtype holds must have it; the others wrap. */
static void expect_exact_where_held(const arguments *given, int position, const wk_tensor *got,
                                    const wk_tensor *exact) {
    const dtype_traits *traits = &dtype_table[wk_dtype_of(got)];
    const double *ours = elements_of(got), *theirs = elements_of(exact);
    for (int64_t i = 0; i < wk_numel(got); i++) {
        bool held = theirs[i] == trunc(theirs[i]) && theirs[i] >= traits->lowest && theirs[i] < traits->highest + 1;
        if (held && ours[i] != theirs[i])
            complain(given, "element %d of tensor %d is %.17g, not %.17g", (int)i, position, ours[i], theirs[i]);
    }
}

/* Multiples of a sixteenth of the range, which f64 holds exactly. Unsigned ones reach the top bit. */
static void check_large_integers(const row *r) {
    for (wk_dtype dtype = WK_U8; dtype <= WK_I64 && !(r->flags & (RANDOM | UNSET | ROUNDS | WRAPS)); dtype++) {
        int64_t sixteenth = INT64_C(1) << (8 * wk_dtype_size(dtype) - 4);
        arguments given =
            scaled(r, make_arguments(r, dtype, sizes), wk_int(dtype <= WK_U64 ? 3 * sixteenth : sixteenth));
        arguments wide = converted_to(r, given, WK_F64);
        wk_dtype promised = promised_dtype(r, &given);
        if (!promised || wk_dtype_is_float(promised) || !promised_dtype(r, &wide)) continue;
        outcome got = run(r, &given), exact = run(r, &wide);
        if (!expect_answer(&given, &got) || !expect_answer(&wide, &exact)) continue;
        for (int i = 0; i < got.count; i++)
            if (wk_numel(got.at[i]) != wk_numel(exact.at[i])) complain(&given, "tensor %d has another size", i);
            else expect_exact_where_held(&given, i, got.at[i], exact.at[i]);
    }
}

TEST(integers_use_their_whole_range) { for_each_row(check_large_integers); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(nans_infinities_and_zeros_spread_as_in_f64),
        CASE(narrow_floats_do_not_overflow_on_the_way),
        CASE(integers_use_their_whole_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
