/* Which products go to CBLAS, and their values. Without WICK_CBLAS none does; ./dev cblas runs this with it. */
#include "arrays.h"
#include "backend/cpu/provider.h"
#include <stdlib.h>

static bool is_on(void) { return getenv("WICK_TEST_CBLAS") || provider_name(); }

/* The operands are whole numbers, so the result is exact in any order. A product that is declined is left unwritten. */
static void check(view a, view b, const view *bias, wk_dtype dtype, bool suits) {
    wk_dims shape = view_shape(&a);
    int64_t m = shape.at[a.rank - 2], k = shape.at[a.rank - 1], n = b.shape[b.rank - 1];
    shape.at[a.rank - 1] = n;
    view out = new_array(shape, dtype, LAYOUT_ROWS);
    for (int64_t i = 0; i < view_count(&out); i++) set_element(&out, i, dtype_is_float(dtype) ? NAN : 77);
    bool taken = provider_matmul(&(matmul_job){&out, &a, &b, bias});
    assert_int_equal(taken, suits && is_on());

    const double *x = values_of(&a), *y = values_of(&b), *z = bias ? values_of(bias) : NULL, *got = values_of(&out);
    for (int64_t i = 0; i < view_count(&out); i++) {
        double sum = !taken ? (dtype_is_float(dtype) ? NAN : 77) : z ? z[i] : 0;
        for (int64_t p = 0; taken && p < k; p++) sum += x[i / n * k + p] * y[i / (m * n) * k * n + p * n + i % n];
        if (isnan(sum) ? !isnan(got[i]) : got[i] != sum) fail_msg("element %d is %g, not %g", (int)i, got[i], sum);
    }
    release_arrays();
}

static void check_plain(int64_t m, int64_t n, int64_t k, wk_dtype out, wk_dtype a, wk_dtype b, bool suits) {
    check(whole_array(WK_DIMS(m, k), a, LAYOUT_ROWS), whole_array(WK_DIMS(k, n), b, LAYOUT_ROWS), NULL, out, suits);
}

TEST(it_takes_f32_and_f64_by_rows_or_by_columns) {
    for (int i = 0; i < LAYOUT_COUNT * LAYOUT_COUNT * 6; i++) {
        layout of_a = i % LAYOUT_COUNT, of_b = i / LAYOUT_COUNT % LAYOUT_COUNT;
        int turn = i / (LAYOUT_COUNT * LAYOUT_COUNT);
        wk_dtype dtype = turn % 2 ? WK_F64 : WK_F32;
        view bias = whole_array(turn < 4 ? WK_DIMS(1, 19) : WK_DIMS(9, 19), turn == 2 ? WK_BF16 : dtype, of_a);
        bias = broadcast(bias, WK_DIMS(9, 19));
        check(whole_array(WK_DIMS(9, 35), dtype, of_a), whole_array(WK_DIMS(35, 19), dtype, of_b),
              turn < 2 ? NULL : &bias, dtype, of_a != LAYOUT_SPREAD && of_b != LAYOUT_SPREAD);
    }
}

TEST(it_leaves_other_dtypes_and_thin_products) {
    for (wk_dtype dtype = WK_BOOL + 1; dtype <= WK_F64; dtype++)
        check_plain(8, 8, 8, dtype, dtype, dtype, dtype == WK_F32 || dtype == WK_F64);
    check_plain(8, 8, 8, WK_F32, WK_F32, WK_BF16, false);
    check_plain(8, 8, 8, WK_F32, WK_F16, WK_F32, false);
    for (int i = 0; i < 3; i++) check_plain(8 - (i == 0), 8 - (i == 1), 8 - (i == 2), WK_F32, WK_F32, WK_F32, false);
}

/* CBLAS refuses lines that overlap, and some libraries then end the process. */
TEST(it_leaves_operands_that_repeat_a_row_or_a_column) {
    for (int i = 0; i < 4; i++) {
        view whole = whole_array(WK_DIMS(9, 9), WK_F32, LAYOUT_ROWS);
        view repeated = broadcast(whole_array(i % 2 ? WK_DIMS(9, 1) : WK_DIMS(1, 9), WK_F32, 0), WK_DIMS(9, 9));
        check(i < 2 ? whole : repeated, i < 2 ? repeated : whole, NULL, WK_F32, false);
    }
}

TEST(it_takes_a_batch_only_of_large_products) {
    for (int64_t size = 16; size <= 128; size += 112) {
        wk_dims shape = WK_DIMS(2, 2, size, size);
        view a = broadcast(whole_array(WK_DIMS(2, 1, size, size), WK_F32, LAYOUT_COLUMNS), shape);
        view b = broadcast(whole_array(WK_DIMS(2, size, size), WK_F32, LAYOUT_PADDED_ROWS), shape);
        view bias = broadcast(whole_array(WK_DIMS(2, 2, 1, size), WK_F32, LAYOUT_ROWS), shape);
        check(a, b, &bias, WK_F32, size == 128);
    }
}

/* The reference BLAS once skipped the terms with a zero. */
TEST(zero_times_infinity_is_nan) {
    view a = random_array(WK_DIMS(9, 9), WK_F32, LAYOUT_ROWS, 0, 0), b = whole_array(WK_DIMS(9, 9), WK_F32, 0);
    set_element(&b, 10, INFINITY);
    set_element(&a, 80, NAN);
    check(a, b, NULL, WK_F32, true);
}

TEST(the_device_says_so) {
    assert_int_equal(strstr(wk_text_data(wk_device_description(NULL)), "products by") != NULL, is_on());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(it_takes_f32_and_f64_by_rows_or_by_columns),
        CASE(it_leaves_other_dtypes_and_thin_products),
        CASE(it_leaves_operands_that_repeat_a_row_or_a_column),
        CASE(it_takes_a_batch_only_of_large_products),
        CASE(zero_times_infinity_is_nan),
        CASE(the_device_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
