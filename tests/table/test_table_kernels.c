/* Every operation at sizes that reach the vector and threaded kernels: each instruction set, each number of threads,
 * and fused kernels against their compositions. */
#include "ops/op.h"
#include "support/each_isa.h"
#include "table/table.h"

static void compare(const row *r, arguments *given, const outcome *expected, const char *how) {
    wk_scope scope = wk_scope_begin();
    trying("%s", how);
    outcome got = run(r, given);
    expect_close(given, &got, expected);
    wk_scope_end(scope);
}

static void check_instruction_sets(const row *r, arguments *given, const outcome *expected) {
    FOR_EACH_ISA {
        if (isa == usual_isa) continue;
        compare(r, given, expected, cpu_isa_name(isa));
    }
}

static void check_large(const row *r, wk_dtype dtype) {
    arguments given = make_arguments(r, dtype, large_extents);
    if (r->flags & UNSET || !promised_dtype(r, &given)) return;
    trying("3 threads against 1");
    wk_set_threads(1);
    outcome alone = run(r, &given);
    wk_set_threads(3);
    outcome together = run(r, &given);
    wk_set_threads(1);
    if (expect_answer(&given, &alone) && expect_identical(&given, &together, &alone))
        check_instruction_sets(r, &given, &alone);
}

/* Operands that are not contiguous take other kernels, and so does backward. */
static void check_large_transposed(const row *r) {
    arguments dense = make_arguments(r, usual_dtype(r), large_extents), given = dense;
    if (r->flags & UNSET || !given.at[0]) return;
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (given.at[i]) given.at[i] = laid_out(given.at[i], TRANSPOSED);
    wk_set_threads(3);
    outcome expected = run(r, &dense);
    compare(r, &given, &expected, "transposed");
    if (r->flags & ELEMENTWISE) return;
    outcome together = run_backward(r, dense, run);
    wk_set_threads(1);
    outcome alone = run_backward(r, dense, run);
    trying("the gradients, 3 threads against 1");
    expect_identical(&dense, &together, &alone);
}

static void check_large_dtypes(const row *r) {
    check_large_transposed(r);
    static const wk_dtype dtypes[] = {WK_F32, WK_BF16, WK_I32};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        wk_scope scope = wk_scope_begin();
        check_large(r, dtypes[i]);
        wk_scope_end(scope);
    }
}

TEST(threads_change_no_bit_and_instruction_sets_agree) {
    for_each_row(check_large_dtypes);
    wk_set_threads(0);
}

/* Long enough for whole vectors and a tail. */
static const extents medium_extents = {3, 37, 18, 6};

static void check_each_dtype_and_instruction_set(const row *r) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) {
        arguments given = make_arguments(r, dtype, medium_extents);
        if (r->flags & (UNSET | RANDOM) || !promised_dtype(r, &given)) continue;
        outcome expected = run(r, &given);
        trying("%s", cpu_isa_name(cpu_isa_in_use()));
        if (expect_answer(&given, &expected) && expect_exact_rounded(r, &given, &expected))
            check_instruction_sets(r, &given, &expected);
    }
}

TEST(each_instruction_set_is_right_in_each_dtype) { for_each_row(check_each_dtype_and_instruction_set); }

static void check_fusion(const row *r) {
    for (wk_dtype dtype = WK_F8E4M3; dtype <= WK_F64 && !(r->flags & (UNSET | ELEMENTWISE)); dtype++) {
        arguments given = make_arguments(r, dtype, medium_extents);
        outcome fused = run(r, &given), fused_grads = dtype >= WK_F32 ? run_backward(r, given, run) : (outcome){0};
        op_fusion_enabled = false;
        compare(r, &given, &fused, "composed");
        outcome grads = dtype >= WK_F32 ? run_backward(r, given, run) : (outcome){0};
        op_fusion_enabled = true;
        trying("the gradients, composed");
        expect_close(&given, &grads, &fused_grads);
    }
}

TEST(fused_kernels_agree_with_their_compositions) { for_each_row(check_fusion); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(threads_change_no_bit_and_instruction_sets_agree),
        CASE(each_instruction_set_is_right_in_each_dtype),
        CASE(fused_kernels_agree_with_their_compositions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
