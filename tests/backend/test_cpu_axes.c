/* The CPU's reduce, scan and sort against plain loops, at sizes on both sides of their blocks, tiles and segments, in
 * several layouts and on every instruction set. The data are small integers, so every sum is exact and ties abound. */
#include "support/each_isa.h"
#include "support/support.h"
#include <stdlib.h>

typedef void tensor_check(const wk_tensor *x);

static double *values_of(const wk_tensor *t) {
    assert_ok(t);
    double *values = test_malloc((wk_numel(t) + 1) * sizeof(double));
    assert_ok(wk_read(t, values, wk_numel(t), WK_F64));
    return values;
}

static void assert_holds(const wk_tensor *t, const double *expected, int64_t count) {
    assert_ok(t);
    wk_tensor *rounded = wk_cast(wk_from_data(expected, WK_DIMS(count), WK_F64, NULL), wk_dtype_of(t));
    assert_close(wk_flatten(t, 0, -1), rounded, 0);
}

static void on_each_isa(tensor_check *check, const wk_tensor *x) {
    FOR_EACH_ISA {
        wk_scope scope = wk_scope_begin();
        check(x);
        wk_scope_end(scope);
    }
}

/* Dense; with the axes reversed in memory; stepped and offset; and broadcast along the middle axis. */
static wk_tensor *arranged(wk_dims shape, wk_dtype dtype, int layout, bool with_nan) {
    wk_dims stored = shape;
    if (layout == 1) stored = WK_DIMS(shape.at[2], shape.at[1], shape.at[0]);
    if (layout == 2) stored.at[2] = 2 * shape.at[2] + 1;
    if (layout == 3) stored.at[1] = 1;
    wk_tensor *x = wk_floor(sample(stored, WK_F64, dtype == WK_U64 ? 0 : -40, 40, layout + 1));
    if (with_nan) x = wk_masked_fill(x, wk_lt(sample(stored, WK_F64, 0, 1, 9), wk_float(0.002)), wk_float(NAN));
    x = wk_cast(x, dtype);
    if (layout == 1) return wk_transpose(x, 0, 2);
    return layout == 2 ? wk_slice(x, 2, 1, INT64_MAX, 2) : wk_broadcast_to(x, shape);
}

static void on_many_tensors(tensor_check *check) {
    static const int64_t small[][3] = {{1, 1, 1}, {3, 2, 7}, {9, 17, 15}, {2, 65, 16}, {5, 3, 257}, {130, 2, 9}};
    static const int64_t large[][3] = {{1, 1, 140001}, {2, 3, 2049}, {4200, 2, 8}, {1, 131, 520}, {260, 2, 260}};
    static const wk_dtype dtypes[] = {WK_F32, WK_F64, WK_BF16, WK_I64, WK_I8, WK_U64};
    for (size_t i = 0; i < COUNT_OF(small) * COUNT_OF(dtypes) * 4; i++) {
        wk_scope scope = wk_scope_begin();
        wk_dtype dtype = dtypes[i / 4 % COUNT_OF(dtypes)];
        wk_dims shape = wk_dims_of(small[i / 4 / COUNT_OF(dtypes)], 3);
        on_each_isa(check, arranged(shape, dtype, (int)i % 4, wk_dtype_is_float(dtype) && i % 3 == 0));
        wk_scope_end(scope);
    }
    for (size_t i = 0; i < COUNT_OF(large) * 2; i++) {
        wk_scope scope = wk_scope_begin();
        check(
            arranged(wk_dims_of(large[i / 2], 3), i % 2 ? dtypes[i / 2] : WK_F32, i % 2 ? 1 + (int)i % 3 : 0, i == 1));
        wk_scope_end(scope);
    }
}

static bool beats(double value, double best, bool largest) {
    return !isnan(best) && (isnan(value) || (largest ? value > best : value < best));
}

/* Which result element i goes into, when the axes in `mask` are combined, and its position among them. */
static int64_t result_of(int64_t i, const wk_dims *shape, unsigned mask, int64_t *position) {
    int64_t at[] = {i / shape->at[2] / shape->at[1], i / shape->at[2] % shape->at[1], i % shape->at[2]}, result = 0;
    *position = 0;
    for (int axis = 0; axis < 3; axis++) {
        int64_t *number = mask >> axis & 1 ? position : &result;
        *number = *number * shape->at[axis] + at[axis];
    }
    return result;
}

static void check_reductions_over(const wk_tensor *x, const double *values, unsigned mask) {
    wk_dims shape = wk_shape_of(x), dims = WK_NO_DIMS;
    int64_t count = wk_numel(x), results = count;
    for (int axis = 0; axis < 3; axis++) {
        if (mask >> axis & 1) dims.at[dims.count++] = axis;
        if (mask >> axis & 1) results /= shape.at[axis];
    }
    double *sums = test_calloc(5 * results, sizeof(double)), *best = sums + results, *at = best + 2 * results;
    for (int64_t i = 0, position; i < count; i++) {
        int64_t result = result_of(i, &shape, mask, &position);
        sums[result] += values[i];
        for (int64_t largest = 0, slot = result; largest < 2; largest++, slot += results) {
            if (position > 0 && !beats(values[i], best[slot], largest)) continue;
            best[slot] = values[i];
            at[slot] = (double)position;
        }
    }
    assert_holds(wk_sum(x, dims, mask & 1), sums, results);
    assert_holds(wk_amin(x, dims, false), best, results);
    assert_holds(wk_amax(x, dims, true), best + results, results);
    if (dims.count != 2) {
        int dim = dims.count == 1 ? (int)dims.at[0] : WK_NONE;
        assert_holds(wk_argmin(x, dim, false), at, results);
        assert_holds(wk_argmax(x, dim, true), at + results, results);
        if (dims.count == 1) assert_holds(wk_max(x, dim, false).values, best + results, results);
    }
    test_free(sums);
}

static void check_reductions(const wk_tensor *x) {
    double *values = values_of(x);
    for (unsigned mask = 1; mask < 8; mask++) check_reductions_over(x, values, mask);
    test_free(values);
}

TEST(reductions_match_plain_loops) { on_many_tensors(check_reductions); }

static void check_scans(const wk_tensor *x) {
    int64_t count = wk_numel(x), stride = count;
    double *values = values_of(x), *sums = test_malloc(3 * count * sizeof(double));
    double *best = sums + count, *at = best + count;
    for (int axis = 0; axis < 3; axis++) {
        int64_t length = wk_size(x, axis);
        stride /= length;
        bool largest = axis != 1;
        for (int64_t i = 0; i < count; i++) {
            int64_t position = i / stride % length;
            bool takes_over = position == 0 || !beats(best[i - stride], values[i], largest);
            sums[i] = values[i] + (position ? sums[i - stride] : 0);
            best[i] = takes_over ? values[i] : best[i - stride];
            at[i] = takes_over ? (double)position : at[i - stride];
        }
        wk_ranked running = largest ? wk_cummax(x, axis) : wk_cummin(x, axis);
        assert_holds(wk_cumsum(x, axis), sums, count);
        assert_holds(running.values, best, count);
        assert_holds(running.indices, at, count);
    }
    test_free(values);
    test_free(sums);
}

TEST(scans_match_plain_loops) { on_many_tensors(check_scans); }

/* Neighbours that are strictly in order, by value and then by index, and that match the input, make a stable sort. */
static void check_sort_along(const wk_tensor *x, int axis, bool descending) {
    wk_ranked sorted = wk_sort(x, axis, descending);
    assert_close(sorted.values, wk_gather(x, axis, sorted.indices), 0);
    double *values = values_of(wk_transpose(sorted.values, axis, -1));
    double *indices = values_of(wk_transpose(sorted.indices, axis, -1));
    int64_t length = wk_size(x, axis);
    for (int64_t i = 1, count = wk_numel(x); i < count; i++) {
        double low = values[descending ? i : i - 1], high = values[descending ? i - 1 : i];
        if (i % length && !beats(high, low, true) && (beats(low, high, true) || indices[i - 1] >= indices[i]))
            fail_msg("entries %d and %d are out of order", (int)i - 1, (int)i);
    }
    test_free(values);
    test_free(indices);
    for (int64_t k = 1; k < length; k *= 7) {
        wk_ranked top = wk_topk(x, k, axis, descending);
        assert_close(top.indices, wk_narrow(sorted.indices, axis, 0, k), 0);
        assert_close(top.values, wk_narrow(sorted.values, axis, 0, k), 0);
    }
}

static void check_sorts(const wk_tensor *x) {
    for (int axis = 0; axis < 3; axis++) check_sort_along(x, axis, axis == 1);
    check_sort_along(x, 2, true);
}

TEST(sorts_are_stable) { on_many_tensors(check_sorts); }

TEST(sorts_use_every_digit) {
    for (int64_t length = 1; length < 9000; length = length * 3 / 2 + 1) {
        wk_dims shape = WK_DIMS(1, 1, length);
        check_sorts(sample(shape, WK_F32, -1e3, 1e3, length));
        check_sorts(wk_sinh(sample(shape, WK_F64, -700, 700, length)));
        check_sorts(sample(shape, WK_I64, -9e15, 9e15, length));
        check_sorts(wk_reshape(wk_arange(NULL, wk_int(length), NULL, WK_F32, NULL), shape));
    }
}

TEST(narrow_tables_and_halves_match_plain_loops) {
    on_each_isa(check_reductions, arranged(WK_DIMS(1, 20999, 3), WK_F32, 0, false));
    on_each_isa(check_reductions, arranged(WK_DIMS(2, 1031, 16), WK_F64, 0, true));
    on_each_isa(check_reductions, arranged(WK_DIMS(2, 3, 2051), WK_BF16, 0, false));
    on_each_isa(check_reductions, arranged(WK_DIMS(1, 67, 267), WK_F16, 0, false));
}

TEST(a_median_and_a_top_half_are_parts_of_the_sorted_order) {
    wk_tensor *spread = sample(WK_DIMS(2, 5001), WK_F32, -9, 9, 1);
    wk_tensor *inputs[] = {spread, wk_floor(spread), wk_exp(wk_square(spread)), wk_mul(spread, wk_int(0)),
                           wk_cast(wk_mul(spread, wk_float(1e17)), WK_I64)};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        wk_tensor *order = wk_argsort(inputs[i], 1, false);
        assert_close(wk_median(inputs[i], 1, false).indices, wk_select(order, 1, 2500), 0);
        assert_close(wk_topk(inputs[i], 2000, 1, false).indices, wk_narrow(order, 1, 0, 2000), 0);
    }
}

TEST(extremes_are_found_wherever_they_lie) {
    for (int64_t place = 0; place < 200000; place = place < 140 ? place + 1 : place * 2) {
        wk_scope scope = wk_scope_begin();
        int64_t length = place < 140 ? 141 : 200000;
        wk_tensor *x = wk_zeros(WK_DIMS(length), WK_F32, NULL);
        assert_ok(wk_fill_(wk_select(x, 0, place), wk_float(1)));
        assert_values(wk_argmax(x, 0, false), (double)place);
        assert_values(wk_topk(x, 1, 0, true).indices, (double)place);
        assert_ok(wk_fill_(wk_select(x, 0, place), wk_float(NAN)));
        assert_values(wk_argmin(x, 0, false), (double)place);
        assert_values(wk_amax(x, WK_ALL_DIMS, false), NAN);
        wk_scope_end(scope);
    }
}

TEST(products_wrap_by_rows_and_by_columns) {
    uint64_t power = 1;
    for (int i = 0; i < 333; i++) power *= 3;
    wk_tensor *threes = wk_full(WK_DIMS(333, 333), wk_int(3), WK_I64, NULL);
    wk_tensor *expected = wk_broadcast_to(wk_int((int64_t)power), WK_DIMS(333));
    for (int axis = 0; axis < 2; axis++) {
        assert_values(wk_all(wk_eq(wk_prod(threes, WK_DIMS(axis), false), expected), WK_ALL_DIMS, false), 1);
        assert_values(wk_all(wk_eq(wk_select(wk_cumprod(threes, axis), axis, -1), expected), WK_ALL_DIMS, false), 1);
    }
}

/* A plain f32 loop is 4% off here; the bound is 8 roundings. */
static void check_sum_of_tenths(const wk_tensor *x) {
    assert_values_near(wk_sum(x, WK_ALL_DIMS, false), 8 * 0x1p-24, (double)0.1f * (double)wk_numel(x));
}

TEST(long_sums_stay_accurate) {
    enum { LENGTH = 1 << 22 };
    wk_tensor *row = wk_full(WK_DIMS(16), wk_float(0.1), WK_F32, NULL);
    double expected = (double)0.1f * LENGTH, tolerance = 8 * 0x1p-24;
    wk_tensor *line = wk_full(WK_DIMS(LENGTH), wk_float(0.1), WK_F32, NULL);
    on_each_isa(check_sum_of_tenths, line);
    assert_values_near(wk_select(wk_cumsum(line, 0), 0, -1), tolerance, expected);
    wk_tensor *columns = wk_sum(wk_broadcast_to(row, WK_DIMS(LENGTH, 16)), WK_DIMS(0), false);
    assert_values_near(wk_select(columns, 0, 15), tolerance, expected);
}

TEST(threads_change_no_bit) {
    wk_tensor *x = sample(WK_DIMS(300, 5, 700), WK_F32, -1, 1, 3);
    const wk_dims choices[] = {WK_ALL_DIMS, WK_DIMS(0), WK_DIMS(2), WK_DIMS(0, 1), WK_DIMS(0, 2)};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        wk_set_threads(1);
        wk_tensor *alone = wk_sum(x, choices[i], false);
        wk_set_threads(3);
        assert_close(wk_sum(x, choices[i], false), alone, 0);
    }
    wk_set_threads(0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(reductions_match_plain_loops),
        CASE(scans_match_plain_loops),
        CASE(sorts_are_stable),
        CASE(sorts_use_every_digit),
        CASE(narrow_tables_and_halves_match_plain_loops),
        CASE(a_median_and_a_top_half_are_parts_of_the_sorted_order),
        CASE(extremes_are_found_wherever_they_lie),
        CASE(products_wrap_by_rows_and_by_columns),
        CASE(long_sums_stay_accurate),
        CASE(threads_change_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
