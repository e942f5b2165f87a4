/* The CPU's shorter ways for dense operands, on each instruction set, against plain loops. */
#include "support/support.h"

/* Valid as long as the scope. */
static const double *values_of(const wk_tensor *t) {
    void *data;
    assert_ok(wk_data(wk_contiguous(wk_cast(t, WK_F64)), &data));
    return data;
}

static void check_rows_with_one_value(void) {
    enum { ROWS = 3, WIDTH = 17003 };
    for (wk_dtype dtype = WK_F32; dtype <= WK_F64; dtype++) {
        wk_tensor *x = wk_narrow(wk_floor(sample(WK_DIMS(2, ROWS, WIDTH + 2), dtype, -99, 99, 1)), 2, 1, WIDTH);
        wk_tensor *column = TENSOR(dtype, WK_DIMS(ROWS, 1), 0.5, -3, 64), *written = wk_clone(x);
        assert_ok(wk_add_(written, column));
        const double *a = values_of(x), *b = values_of(column), *in_place = values_of(written);
        const double *sums = values_of(wk_add(x, column)), *products = values_of(wk_mul(x, column));
        const double *shifted = values_of(wk_add(x, wk_float(0.25)));
        for (int i = 0; i < 2 * ROWS * WIDTH; i++) {
            double own = b[i / WIDTH % ROWS];
            assert_true(sums[i] == a[i] + own && in_place[i] == sums[i]);
            assert_true(products[i] == a[i] * own && shifted[i] == a[i] + 0.25);
        }
    }
}

TEST(long_rows_take_one_value_each) { for_each_isa(check_rows_with_one_value); }

static void check_byte_products(void) {
    wk_tensor *all = wk_arange(NULL, wk_int(256 * 256 + 7), NULL, WK_I64, NULL);
    wk_tensor *a = wk_cast(all, WK_U8), *b = wk_cast(wk_floor_divide(all, wk_int(256)), WK_U8);
    const double *plain = values_of(wk_mul(a, b)), *with_sign = values_of(wk_mul(wk_cast(a, WK_I8), wk_cast(b, WK_I8)));
    for (int i = 0; i < wk_numel(all); i++) {
        int low = i * (i / 256) % 256;
        assert_true(plain[i] == low && with_sign[i] == (low < 128 ? low : low - 256));
    }
}

TEST(every_product_of_bytes_wraps) { for_each_isa(check_byte_products); }

static void check_casts_to_i32(void) {
    const double odd[][2] = {{-7.9, -7}, {NAN, 0}, {0x1p31, INT32_MAX}, {-0x1p31, INT32_MIN}, {-INFINITY, INT32_MIN}};
    for (size_t kind = 0; kind < COUNT_OF(odd); kind++) {
        for (int place = 0; place < 75; place++) {
            float values[75];
            for (int i = 0; i < 75; i++) values[i] = i == place ? (float)odd[kind][0] : (float)i + 0.75F;
            const double *whole = values_of(wk_cast(wk_from_data(values, WK_DIMS(75), WK_F32, NULL), WK_I32));
            for (int i = 0; i < 75; i++) assert_true(whole[i] == (i == place ? odd[kind][1] : i));
        }
    }
}

TEST(one_float_among_many_saturates) { for_each_isa(check_casts_to_i32); }

TEST(rows_are_picked_from_either_end_of_a_table_with_gaps) {
    enum { ROWS = 50, WIDTH = 70, PICKS = 999 };
    wk_tensor *table = wk_narrow(sample(WK_DIMS(ROWS, 3, WIDTH), WK_F32, -1, 1, 2), 1, 1, 2);
    wk_tensor *picks =
        wk_slice(wk_cast(sample(WK_DIMS(2 * PICKS), WK_F32, -ROWS, ROWS, 3), WK_I64), 0, 0, INT64_MAX, 2);
    const double *rows = values_of(table), *at = values_of(picks), *got = values_of(WK_INDEX(table, WK_PICK(picks)));
    for (int i = 0; i < PICKS; i++)
        assert_memory_equal(got + i * 2 * WIDTH, rows + ((int)at[i] + ROWS) % ROWS * 2 * WIDTH,
                            sizeof *got * 2 * WIDTH);
    assert_refused(wk_index_select(table, 0, picks), WK_ERROR_INDEX, "out of range");
}

static void check_row_ends(void) {
    const wk_dtype dtypes[] = {WK_U8, WK_I32, WK_I64, WK_F32, WK_F64};
    for (int64_t width = 1; width < 9000; width += width < 140 ? 1 : 2001) {
        for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
            wk_scope scope = wk_scope_begin();
            wk_tensor *ones = wk_ones(WK_DIMS(2, width), dtypes[i], NULL);
            assert_ok(WK_INDEX_ASSIGN(ones, wk_int(3), WK_AT(1), WK_AT(-1)));
            assert_values(wk_sum(ones, WK_DIMS(1), false), (double)width, (double)width + 2);
            assert_values(wk_prod(ones, WK_DIMS(1), false), 1, 3);
            assert_values(wk_amax(ones, WK_DIMS(1), false), 1, 3);
            assert_values(wk_amin(ones, WK_DIMS(1), false), 1, width > 1 ? 1 : 3);
            wk_scope_end(scope);
        }
    }
}

TEST(a_reduction_counts_the_end_of_a_row_once) { for_each_isa(check_row_ends); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(long_rows_take_one_value_each),
        CASE(every_product_of_bytes_wraps),
        CASE(one_float_among_many_saturates),
        CASE(rows_are_picked_from_either_end_of_a_table_with_gaps),
        CASE(a_reduction_counts_the_end_of_a_row_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
