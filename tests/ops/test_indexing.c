/* Gather, scatter and subscripts: known values, edge cases and error texts. */
#include "support/support.h"

#define INDICES(shape, ...) TENSOR(WK_I64, shape, __VA_ARGS__)

/* 0, 1, 2, ... as f32. */
static wk_tensor *counting(wk_dims shape) {
    return wk_reshape(wk_arange(NULL, wk_int(wk_numel(wk_empty(shape, WK_U8, NULL))), NULL, WK_F32, NULL), shape);
}

static wk_tensor *leaf(wk_tensor *t) {
    assert_ok(wk_requires_grad_(t, true));
    return t;
}

TEST(every_dtype_moves_under_every_index_dtype) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) {
        for (wk_dtype index_dtype = WK_U8; index_dtype <= WK_I64; index_dtype++) {
            wk_tensor *x = TENSOR(dtype, WK_DIMS(2, 3), 1, 0, 0, 0, 1, 1);
            wk_tensor *index = TENSOR(index_dtype, WK_DIMS(2, 2), 2, 0, 0, 1);
            assert_tensor(wk_gather(x, 1, index), dtype, WK_DIMS(2, 2));
            assert_values(wk_gather(x, 1, index), 0, 1, 0, 1);
            assert_values(wk_scatter(x, 1, index, x), 0, 0, 1, 0, 1, 1);
            assert_values(wk_index_select(x, 0, wk_select(index, 0, 1)), 1, 0, 0, 0, 1, 1);
        }
    }
}

TEST(every_dtype_combines) {
    for (wk_dtype dtype = WK_U8; dtype <= WK_F64; dtype++) {
        wk_tensor *x = TENSOR(dtype, WK_DIMS(3), 1, 5, 7), *source = TENSOR(dtype, WK_DIMS(3), 2, 3, 1);
        wk_tensor *index = INDICES(WK_DIMS(3), 0, 0, 1);
        assert_values(wk_scatter_add(x, 0, index, source), 6, 6, 7);
        assert_values(wk_scatter_reduce(x, 0, index, source, WK_SCATTER_PROD, true), 6, 5, 7);
        assert_values(wk_scatter_reduce(x, 0, index, source, WK_SCATTER_MEAN, true), 2, 3, 7);
        assert_values(wk_scatter_reduce(x, 0, index, source, WK_SCATTER_AMAX, false), 3, 1, 7);
        assert_values(wk_scatter_reduce(x, 0, index, source, WK_SCATTER_AMIN, false), 2, 1, 7);
        assert_values(wk_scatter(x, 0, index, source), 3, 1, 7);
    }
    wk_tensor *twice = INDICES(WK_DIMS(2), 0, 0);
    assert_values(wk_scatter_add(TENSOR(WK_I8, WK_DIMS(1), 100), 0, twice, wk_int(100)), 44);
    assert_values(
        wk_scatter_reduce(counting(WK_DIMS(1)), 0, twice, TENSOR(WK_F32, WK_DIMS(2), NAN, 1), WK_SCATTER_AMAX, true),
        NAN);
}

/* In bf16 itself, adding 0.75 stalls at 256. */
TEST(narrow_sums_are_rounded_once) {
    wk_tensor *zeros = wk_zeros(WK_DIMS(2, 70), WK_BF16, NULL), *index = wk_ones(WK_DIMS(4096), WK_I64, NULL);
    wk_tensor *rows = wk_index_add(zeros, 0, index, wk_full(WK_DIMS(4096, 70), wk_float(0.75), WK_BF16, NULL));
    assert_values(wk_select(rows, 1, 69), 0, 3072);
    assert_values(wk_scatter_add(wk_select(zeros, 1, 0), 0, index, wk_float(0.75)), 0, 3072);
}

TEST(threads_do_not_change_a_sum) {
    wk_tensor *index = wk_cast(sample(WK_DIMS(600, 500), WK_F32, 0, 7, 1), WK_I32);
    wk_tensor *source = sample(WK_DIMS(600, 500), WK_F32, -1, 1, 2);
    for (int axis = 0; axis < 2; axis++) {
        wk_set_threads(1);
        wk_tensor *alone = wk_scatter_add(source, axis, index, source);
        wk_set_threads(4);
        assert_close(wk_scatter_add(source, axis, index, source), alone, 0);
    }
}

TEST(a_bad_index_is_named_and_writes_nothing) {
    wk_tensor *x = counting(WK_DIMS(2, 3)), *index = INDICES(WK_DIMS(3), 0, 3, 9);
    assert_refused(wk_index_select(x, 1, index), WK_ERROR_INDEX, "index_select: index 3", "axis 1 of size 3");
    assert_refused(wk_gather(x, 0, INDICES(WK_DIMS(1, 1), -1)), WK_ERROR_INDEX, "index -1", "axis 0 of size 2");
    assert_refused(wk_index_add_(x, 1, index, wk_ones_like(x, WK_AUTO, NULL)), WK_ERROR_INDEX, "index 3");
    assert_refused(WK_INDEX_ASSIGN(x, wk_int(7), WK_NEW_AXIS, WK_AT(0), WK_PICK(index)), WK_ERROR_INDEX,
                   "axis 1 of size 3");
    assert_values(x, 0, 1, 2, 3, 4, 5);
    assert_refused(WK_INDEX(x, WK_AT(0), WK_AT(-4)), WK_ERROR_INDEX, "index -4", "axis 1 of size 3");
    wk_tensor *huge = wk_full(WK_DIMS(1), wk_uint(UINT64_MAX), WK_U64, NULL);
    assert_refused(WK_INDEX(x, WK_PICK(huge)), WK_ERROR_INDEX, "index 18446744073709551615");
    assert_refused(WK_INDEX(x, WK_PICK(wk_select(huge, 0, 0))), WK_ERROR_INDEX, "index 18446744073709551615");
    assert_refused(wk_index_select(counting(WK_DIMS(3, 0)), 0, index), WK_ERROR_INDEX, "index 3");
    assert_refused(wk_index_select(counting(WK_DIMS(0)), 0, index), WK_ERROR_INDEX, "size 0");
}

TEST(wrong_requests_are_refused) {
    wk_tensor *x = counting(WK_DIMS(2, 3)), *index = INDICES(WK_DIMS(3, 1), 0, 0, 0);
    assert_refused(wk_gather(x, 0, x), WK_ERROR_DTYPE, "integers", "wk_cast(index, WK_I64)");
    assert_refused(wk_gather(x, 1, index), WK_ERROR_SHAPE, "axis 0 is 3 in index but only 2 in input");
    assert_refused(wk_scatter(x, 0, index, index), WK_ERROR_DTYPE, "input is f32 but src is i64");
    assert_refused(wk_scatter_(wk_expand(counting(WK_DIMS(1)), WK_DIMS(2, 3)), 0, index, wk_int(1)), WK_ERROR_ARGUMENT,
                   "scatter_");
    assert_refused(WK_INDEX(x, WK_WHOLE, WK_WHOLE, WK_AT(0)), WK_ERROR_INDEX, "for 3 axes but the input has 2");
    assert_refused(WK_INDEX(x, WK_PICK(NULL)), WK_ERROR_ARGUMENT, "subscript 0 has no tensor");
    assert_refused(WK_INDEX(x, WK_PICK(wk_ones(WK_DIMS(3), WK_BOOL, NULL))), WK_ERROR_SHAPE, "the mask's axis 0 is 3");
    assert_refused(WK_INDEX_ASSIGN(x, counting(WK_DIMS(2)), WK_AT(0)), WK_ERROR_SHAPE, "2 against 3");
    assert_refused(wk_nonzero(wk_to_device(x, wk_device_open("meta"))), WK_ERROR_DEVICE, "depends on data");
}

TEST(scalars_on_the_cpu_serve_any_device) {
    wk_tensor *x = wk_empty(WK_DIMS(3), WK_F32, wk_device_open("meta")), *first = wk_zeros(WK_NO_DIMS, WK_I64, NULL);
    wk_tensor *value = wk_ones(WK_NO_DIMS, WK_F32, NULL);
    assert_tensor(wk_index_select(x, 0, first), WK_F32, WK_DIMS(1));
    assert_tensor(wk_gather(x, 0, first), WK_F32, WK_NO_DIMS);
    assert_tensor(wk_gather(value, 0, wk_cast(x, WK_I64)), WK_F32, WK_DIMS(3));
    assert_tensor(wk_scatter_reduce(x, 0, first, value, WK_SCATTER_MEAN, false), WK_F32, WK_DIMS(3));
    assert_tensor(wk_index_add(x, 0, first, wk_narrow(x, 0, 0, 1)), WK_F32, WK_DIMS(3));
    assert_tensor(WK_INDEX(x, WK_PICK(wk_ones(WK_DIMS(3), WK_BOOL, NULL))), WK_F32, WK_DIMS(3));
    assert_ok(WK_INDEX_ASSIGN(x, wk_narrow(x, 0, 0, 2), WK_PICK(wk_cast(x, WK_BOOL))));
}

TEST(subscripts_read) {
    wk_tensor *x = counting(WK_DIMS(2, 3, 4)), *two = INDICES(WK_DIMS(2), 1, -2);
    assert_values(WK_INDEX(x, WK_AT(-1), WK_RANGE(1, -1), WK_RANGE_BY(0, 4, 3)), 16, 19);
    assert_tensor(WK_INDEX(x, WK_ELLIPSIS, WK_NEW_AXIS, WK_FROM(1)), WK_F32, WK_DIMS(2, 3, 1, 3));
    assert_values(WK_INDEX(x, WK_WHOLE, WK_PICK(two), WK_PICK(two)), 5, 6, 17, 18);
    assert_values(WK_INDEX(x, WK_PICK(two), WK_WHOLE, WK_PICK(two)), 13, 17, 21, 2, 6, 10);
    assert_values(WK_INDEX(x, WK_PICK(wk_gt(x, wk_int(21)))), 22, 23);
    assert_values(wk_masked_select(x, wk_eq(wk_remainder(x, wk_int(10)), wk_int(1))), 1, 11, 21);
    assert_values(wk_nonzero(TENSOR(WK_F16, WK_DIMS(2, 2), -0.0, NAN, 0.5, 0)), 0, 1, 1, 0);
    assert_tensor(wk_nonzero(wk_float(2)), WK_I64, WK_DIMS(1, 0));
}

TEST(subscripts_write) {
    wk_tensor *x = counting(WK_DIMS(2, 3));
    assert_ok(wk_fill_(WK_INDEX(x, WK_AT(0), WK_FROM(2)), wk_int(9)));
    assert_ok(WK_INDEX_ASSIGN(x, wk_int(-1), WK_PICK(wk_eq(x, wk_int(4)))));
    assert_values(x, 0, 1, 9, 3, -1, 5);
    /* The value is read before any of it is overwritten. */
    assert_ok(WK_INDEX_ASSIGN(x, x, WK_PICK(INDICES(WK_DIMS(2), 1, 0))));
    assert_ok(WK_INDEX_ASSIGN(x, WK_INDEX(x, WK_WHOLE, WK_RANGE(0, 2)), WK_WHOLE, WK_FROM(1)));
    assert_values(x, 3, 3, -1, 0, 0, 1);
    wk_list *corner = WK_LIST(INDICES(WK_DIMS(2), 0, 0), INDICES(WK_DIMS(1), -1));
    assert_values(wk_index_put(x, corner, TENSOR(WK_F32, WK_DIMS(2), 10, 20), true), 3, 3, 29, 0, 0, 1);
    assert_values(wk_index_put(x, corner, TENSOR(WK_F32, WK_DIMS(2), 10, 20), false), 3, 3, 20, 0, 0, 1);
}

TEST(repeated_indices_sum_their_gradients) {
    wk_tensor *ids = INDICES(WK_DIMS(4), 2, 0, 2, 2), *weights = wk_add(counting(WK_DIMS(4, 2)), wk_int(1));
    wk_tensor *x[3];
    for (int i = 0; i < 3; i++) x[i] = leaf(counting(WK_DIMS(3, 2)));
    wk_tensor *picked[] = {wk_index_select(x[0], 0, ids), WK_INDEX(x[1], WK_PICK(ids)),
                           wk_gather(x[2], 0, wk_expand(wk_unsqueeze(ids, 1), WK_DIMS(4, 2)))};
    for (int i = 0; i < 3; i++) {
        assert_ok(wk_backward(wk_sum(wk_mul(picked[i], weights), WK_ALL_DIMS, false)));
        assert_values(wk_grad_of(x[i]), 3, 4, 0, 0, 13, 16);
    }
}

TEST(a_product_with_zeros_has_a_finite_gradient) {
    wk_tensor *x = leaf(TENSOR(WK_F64, WK_DIMS(3), 2, 3, 0)), *source = leaf(TENSOR(WK_F64, WK_DIMS(5), 0, 5, 0, 0, 7));
    wk_tensor *products = wk_scatter_reduce(x, 0, INDICES(WK_DIMS(5), 0, 0, 1, 1, 2), source, WK_SCATTER_PROD, true);
    assert_ok(wk_backward(wk_sum(products, WK_ALL_DIMS, false)));
    assert_values(wk_grad_of(x), 0, 0, 7);
    assert_values(wk_grad_of(source), 10, 0, 0, 0, 0);
}

TEST(rearranging) {
    wk_tensor *x = counting(WK_DIMS(2, 3)), *row = counting(WK_DIMS(1, 4));
    assert_values(wk_flip(x, WK_ALL_DIMS), 5, 4, 3, 2, 1, 0);
    assert_values(wk_roll(x, WK_DIMS(INT64_MIN), WK_DIMS(1)), 2, 0, 1, 5, 3, 4);
    assert_values(wk_repeat(x, WK_DIMS(1, 2)), 0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5);
    assert_values(wk_repeat_interleave(x, INDICES(WK_DIMS(3), 0, 2, 1), 1, WK_NONE), 1, 1, 2, 4, 4, 5);
    assert_values(wk_tril(x, 0), 0, 0, 0, 3, 4, 0);
    assert_values(wk_triu(x, INT64_MIN), 0, 1, 2, 3, 4, 5);
    assert_values(wk_pad(row, WK_DIMS(2, -1), WK_PAD_CONSTANT, wk_int(9)), 9, 9, 0, 1, 2);
    assert_values(wk_pad(row, WK_DIMS(2, 1), WK_PAD_REFLECT, NULL), 2, 1, 0, 1, 2, 3, 2);
    assert_values(wk_pad(row, WK_DIMS(2, 1), WK_PAD_REPLICATE, NULL), 0, 0, 0, 1, 2, 3, 3);
    assert_values(wk_pad(row, WK_DIMS(2, -1), WK_PAD_CIRCULAR, NULL), 1, 2, 0, 1, 2);
    assert_values(wk_one_hot(TENSOR(WK_U8, WK_DIMS(2), 2, 0), -1), 0, 0, 1, 1, 0, 0);
    assert_values(wk_list_get(wk_meshgrid(WK_LIST(counting(WK_DIMS(3)), counting(WK_DIMS(2))), WK_GRID_XY), 0), 0, 1, 2,
                  0, 1, 2);

    assert_refused(wk_pad(row, WK_DIMS(4, 0), WK_PAD_REFLECT, NULL), WK_ERROR_SHAPE, "shorter than axis 1 of size 4");
    assert_refused(wk_pad(row, WK_DIMS(INT64_MAX, 1), WK_PAD_CONSTANT, NULL), WK_ERROR_LIMIT, "too large");
    assert_refused(wk_repeat(x, WK_DIMS(INT64_MAX, 1)), WK_ERROR_LIMIT, "too large");
    assert_refused(wk_repeat_interleave(x, INDICES(WK_DIMS(2), 3, -1), 0, WK_NONE), WK_ERROR_ARGUMENT, "-1 times");
    assert_refused(wk_one_hot(INDICES(WK_DIMS(1), 5), 3), WK_ERROR_INDEX, "one_hot: index 5", "size 3");
}

/* Nine axes, each repeated, need more than WK_MAX_RANK on the way. */
TEST(repeating_many_axes) {
    wk_dims twos = WK_DIMS(2, 2, 2, 2, 2, 2, 2, 2, 2);
    wk_tensor *x = counting(twos), *expected = x;
    for (int axis = 0; axis < twos.count; axis++) expected = wk_cat(WK_LIST(expected, expected), axis);
    assert_close(wk_repeat(x, twos), expected, 0);
}

static const void *index_and_differentiate(void *context) {
    wk_tensor *x = wk_clone(context), *two = INDICES(WK_DIMS(2), 1, 0), *index = wk_expand(two, WK_DIMS(2, 2, 2));
    wk_error *error = WK_INDEX_ASSIGN(x, wk_int(3), WK_PICK(two), WK_WHOLE, WK_PICK(two));
    if (!error) error = wk_requires_grad_(x, true);
    if (error) return error;
    wk_tensor *y = wk_index_put(wk_flip(x, WK_DIMS(0)), WK_LIST(two), wk_tril(x, 0), true);
    for (wk_scatter_reduction how = WK_SCATTER_SUM; how <= WK_SCATTER_AMIN; how++)
        y = wk_scatter_reduce(y, 1, index, x, how, how % 2);
    y = wk_slice_scatter(wk_index_add_scaled(y, 0, two, x, wk_int(2)), wk_narrow(x, 0, 0, 1), 0, 1, WK_NONE, 1);
    y = wk_pad(wk_pad(y, WK_DIMS(1, 0), WK_PAD_CONSTANT, NULL), WK_DIMS(1, 1), WK_PAD_CIRCULAR, NULL);
    y = wk_roll(wk_repeat(wk_repeat_interleave(y, two, 0, WK_NONE), WK_DIMS(1, 2, 1, 1)), WK_DIMS(1), WK_ALL_DIMS);
    y = wk_masked_select(WK_INDEX(y, WK_PICK(wk_ne(y, wk_int(0)))), wk_bool(true));
    y = wk_add(y, wk_sum(wk_nonzero(wk_narrow(x, 0, 0, 0)), WK_ALL_DIMS, false));
    wk_tensor *grid = wk_list_get(wk_meshgrid(WK_LIST(two, two), WK_GRID_IJ), 0);
    wk_tensor *count = wk_sum(wk_nonzero(wk_one_hot(grid, -1)), WK_ALL_DIMS, false);
    return wk_backward(wk_add(wk_sum(y, WK_ALL_DIMS, false), count));
}

static const void *add_rows(void *rows) { return wk_index_add(rows, 0, wk_zeros(WK_DIMS(2), WK_I64, NULL), rows); }

TEST(many_rows_roll_and_are_cut_as_each_would_be) {
    enum { ROWS = 70, COLUMNS = 37 };
    wk_tensor *x = sample(WK_DIMS(2, ROWS, COLUMNS), WK_F32, 1, 9, 1);
    wk_tensor *down = wk_unsqueeze(wk_arange(NULL, wk_int(ROWS), NULL, WK_I64, NULL), 1);
    wk_tensor *across = wk_arange(NULL, wk_int(COLUMNS), NULL, WK_I64, NULL);
    for (int64_t by = -75; by <= 45; by += 15) {
        wk_tensor *edge = wk_add(down, wk_int(by));
        assert_close(wk_tril(x, by), wk_mul(x, wk_le(across, edge)), 0);
        assert_close(wk_triu(x, by), wk_mul(x, wk_ge(across, edge)), 0);
        assert_close(wk_roll(x, WK_DIMS(by), WK_DIMS(-1)), wk_mT(wk_roll(wk_mT(x), WK_DIMS(by), WK_DIMS(1))), 0);
    }
    wk_tensor *all = wk_arange(NULL, wk_int(1000), NULL, WK_I64, NULL);
    assert_close(wk_masked_select(all, wk_eq(wk_remainder(all, wk_int(7)), wk_int(5))),
                 wk_arange(wk_int(5), wk_int(1000), wk_int(7), WK_I64, NULL), 0);
}

TEST(memory_may_run_out_anywhere) {
    assert_true(sweep_faults(FAULT_ALLOCATE, add_rows, wk_ones(WK_DIMS(2, 100), WK_BF16, NULL)) > 3);
    assert_true(sweep_faults(FAULT_ALLOCATE, index_and_differentiate, sample(WK_DIMS(2, 2, 2), WK_F16, 1, 2, 1)) > 100);
}

/* Rising, falling and repeating runs, with single entries between them, over more rows than one task takes. */
TEST(indices_in_runs_move_the_same_elements) {
    enum { ROWS = 700, WIDTH = 100, PICKS = 190 };
    double picks[PICKS];
    for (int i = 0; i < PICKS; i++) picks[i] = i < 70 ? 99 - i : i < 73 ? i * 37 % WIDTH : i < 90 ? 5 : i - 90;
    wk_tensor *index = wk_cast(wk_from_data(picks, WK_DIMS(PICKS), WK_F64, NULL), WK_I64);
    wk_tensor *rows = wk_unsqueeze(wk_remainder(wk_arange(NULL, wk_int(ROWS), NULL, WK_I64, NULL), wk_int(151)), 1);
    wk_tensor *sums = wk_add(rows, wk_arange(NULL, wk_int(WIDTH), NULL, WK_I64, NULL));
    const wk_dtype dtypes[] = {WK_U8, WK_I16, WK_F32, WK_F64};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        assert_close(wk_index_select(wk_cast(sums, dtypes[i]), 1, index), wk_add(rows, index), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(indices_in_runs_move_the_same_elements),
        CASE(every_dtype_moves_under_every_index_dtype),
        CASE(every_dtype_combines),
        CASE(narrow_sums_are_rounded_once),
        CASE(threads_do_not_change_a_sum),
        CASE(a_bad_index_is_named_and_writes_nothing),
        CASE(wrong_requests_are_refused),
        CASE(scalars_on_the_cpu_serve_any_device),
        CASE(subscripts_read),
        CASE(subscripts_write),
        CASE(repeated_indices_sum_their_gradients),
        CASE(a_product_with_zeros_has_a_finite_gradient),
        CASE(rearranging),
        CASE(repeating_many_axes),
        CASE(many_rows_roll_and_are_cut_as_each_would_be),
        CASE(memory_may_run_out_anywhere),

    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
