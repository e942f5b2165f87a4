/* Data in and out, printing, devices and their memory. */
#include "support/support.h"
#include <stdio.h>
#include <unistd.h>

static wk_tensor *counting(wk_dims shape, int64_t count) {
    return wk_reshape(wk_arange(NULL, wk_int(count), NULL, WK_AUTO, NULL), shape);
}

static void count_call(void *user) { ++*(int *)user; }

TEST(borrowed_memory_is_shared_until_the_last_view_goes) {
    float data[6] = {0, 1, 2, 3, 4, 5};
    int deleted = 0;
    wk_memory_options options = WK_MEMORY_DEFAULTS;
    options.strides = (int64_t[]){1, 2};
    options.deleter = count_call;
    options.user = &deleted;
    wk_tensor *t = wk_from_memory(data, WK_DIMS(2, 3), WK_F32, &options), *row = wk_select(t, 0, 1);
    assert_values(t, 0, 2, 4, 1, 3, 5);
    wk_release(t);
    assert_ok(wk_add_(row, wk_int(10)));
    assert_true(data[3] == 13 && deleted == 0);
    wk_release(row);
    assert_int_equal(deleted, 1);
}

TEST(bad_memory_is_refused_and_stays_the_callers) {
    double data[4] = {0};
    int deleted = 0;
    wk_memory_options options = {sizeof options, NULL, count_call, &deleted, true};
    assert_refused(wk_from_memory((char *)data + 1, WK_DIMS(1), WK_F32, &options), WK_ERROR_ARGUMENT, "aligned to 4");
    assert_refused(wk_from_memory(NULL, WK_DIMS(1), WK_F32, &options), WK_ERROR_ARGUMENT, "NULL");
    options.strides = (int64_t[]){-1};
    assert_refused(wk_from_memory(data, WK_DIMS(2), WK_F32, &options), WK_ERROR_ARGUMENT, "negative");
    options.strides = (int64_t[]){INT64_MAX};
    assert_refused(wk_from_memory(data, WK_DIMS(2), WK_F32, &options), WK_ERROR_LIMIT, "too far");
    options.strides = NULL;
    for (int64_t nth = 1; nth <= 3; nth++) {
        fault_arm(FAULT_ALLOCATE, nth);
        assert_refused(wk_from_memory(data, WK_DIMS(2), WK_F64, &options), WK_ERROR_MEMORY, "memory");
    }
    assert_int_equal(deleted, 0);
    wk_tensor *lent = wk_from_memory(data, WK_DIMS(2), WK_F64, &options);
    assert_refused(wk_zero_(lent), WK_ERROR_ARGUMENT, "read-only");
    wk_release(lent);
}

TEST(reading_converts_and_checks) {
    wk_tensor *t = wk_t(counting(WK_DIMS(2, 2), 4));
    _Alignas(8) unsigned char bytes[1 + 4 * sizeof(int16_t)];
    assert_ok(wk_read(t, bytes + 1, 4, WK_I16));
    assert_memory_equal(bytes + 1, ((int16_t[]){0, 2, 1, 3}), 4 * sizeof(int16_t));
    assert_refused(wk_read(t, bytes, 3, WK_U8), WK_ERROR_SHAPE, "4 elements", "count is 3");
    assert_refused(wk_read(t, NULL, 4, WK_U8), WK_ERROR_ARGUMENT, "NULL");
    assert_true(isnan(wk_item(t)));
    assert_values(wk_from_data((uint8_t[]){0, 2, 255}, WK_DIMS(3), WK_BOOL, NULL), 0, 1, 1);
}

TEST(expect_names_the_difference) {
    wk_tensor *t = wk_ones(WK_DIMS(2, 3), WK_F64, NULL);
    assert_ok(wk_expect(t, WK_DIMS(-1, 3), WK_AUTO));
    assert_ok(wk_expect(t, WK_ALL_DIMS, WK_F64));
    assert_refused(wk_expect(t, WK_DIMS(-1, 4), WK_AUTO), WK_ERROR_SHAPE, "[-1, 4]", "f64[2, 3]");
    assert_refused(wk_expect(t, WK_DIMS(2, 3), WK_F32), WK_ERROR_DTYPE, "f32", "f64");
}

TEST(impossible_shapes_are_refused) {
    assert_refused(wk_zeros(WK_DIMS(2, -1), WK_F32, NULL), WK_ERROR_SHAPE, "negative");
    assert_refused(wk_zeros(WK_DIMS(INT64_MAX / 2, 8), WK_F32, NULL), WK_ERROR_LIMIT, "too many");
    assert_refused(wk_empty(WK_DIMS((int64_t)1 << 55), WK_F32, NULL), WK_ERROR_MEMORY, "out of memory on cpu");
    assert_refused(wk_zeros(wk_dims_of((int64_t[17]){0}, 17), WK_F32, NULL), WK_ERROR_ARGUMENT, "16");
    assert_refused(wk_zeros(WK_ALL_DIMS, WK_F32, NULL), WK_ERROR_ARGUMENT, "shape");
    assert_refused(wk_unsqueeze(wk_ones(WK_DIMS(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1), WK_F32, NULL), 0),
                   WK_ERROR_LIMIT, "17 axes");
}

TEST(ranges) {
    assert_values(wk_arange(wk_int(5), wk_int(-1), wk_int(-2), WK_AUTO, NULL), 5, 3, 1);
    assert_values(wk_arange(wk_float(0.5), wk_int(2), wk_float(0.5), WK_AUTO, NULL), 0.5, 1, 1.5);
    int64_t large[2];
    assert_ok(wk_read(wk_arange(wk_int(INT64_MAX - 2), wk_int(INT64_MAX), NULL, WK_AUTO, NULL), large, 2, WK_AUTO));
    assert_true(large[1] == INT64_MAX - 1);
    assert_refused(wk_arange(NULL, wk_int(3), wk_int(0), WK_AUTO, NULL), WK_ERROR_ARGUMENT, "step");
    assert_refused(wk_arange(NULL, wk_int(-3), NULL, WK_AUTO, NULL), WK_ERROR_ARGUMENT, "does not lead");
    assert_values(wk_linspace(-1, 1, 5, WK_AUTO, NULL), -1, -0.5, 0, 0.5, 1);
    assert_values(wk_eye(2, 3, WK_BOOL, NULL), 1, 0, 0, 0, 1, 0);
}

TEST(writes_in_place_read_their_source_first) {
    wk_tensor *t = counting(WK_DIMS(5), 5);
    assert_ok(wk_copy_(wk_narrow(t, 0, 1, 4), wk_narrow(t, 0, 0, 4)));
    assert_values(t, 0, 0, 1, 2, 3);
    wk_tensor *m = counting(WK_DIMS(2, 2), 4);
    assert_ok(wk_add_(m, wk_t(m)));
    assert_values(m, 0, 3, 3, 6);
    assert_refused(wk_add_(wk_expand(t, WK_DIMS(2, 5)), wk_int(1)), WK_ERROR_ARGUMENT, "share memory");
    assert_refused(wk_add_(t, wk_float(0.5)), WK_ERROR_DTYPE, "f32", "i64");
    assert_refused(wk_add_(t, wk_matmul(m, t)), WK_ERROR_SHAPE, "matmul");
    assert_values(t, 0, 0, 1, 2, 3);
}

#define assert_prints(t, expected) assert_string_equal(wk_text_data(wk_to_text(t)), expected)

TEST(printing) {
    assert_prints(TENSOR(WK_F32, WK_DIMS(2, 2), 1.5, -20, NAN, INFINITY),
                  "[[  1.5000, -20.0000],\n [     nan,      inf]] f32[2, 2]");
    assert_prints(TENSOR(WK_BF16, WK_DIMS(2), 1, 2), "[1., 2.] bf16[2]");
    assert_prints(TENSOR(WK_F64, WK_DIMS(2), 1e-9, 2), "[1.0000e-09, 2.0000e+00] f64[2]");
    assert_prints(TENSOR(WK_BOOL, WK_DIMS(2), 1, 0), "[ true, false] bool[2]");
    assert_prints(wk_uint(UINT64_MAX), "18446744073709551615 u64[]");
    assert_prints(counting(WK_DIMS(2, 1, 1), 2), "[[[0]],\n\n [[1]]] i64[2, 1, 1]");
    assert_prints(counting(WK_DIMS(2000), 2000), "[   0,    1,    2, ..., 1997, 1998, 1999] i64[2000]");
    assert_prints(wk_zeros(WK_DIMS(0, 3), WK_U8, NULL), "[] u8[0, 3]");
    assert_prints(wk_zeros(WK_DIMS(3), WK_F32, wk_device_open("meta")), "... f32[3] on meta");
}

TEST(meta_runs_the_checks_without_the_data) {
    wk_device *meta = wk_device_open("meta");
    wk_tensor *huge = wk_zeros(WK_DIMS(1000000, 1000000), WK_BF16, meta);
    assert_tensor(wk_mul(wk_matmul(huge, huge), wk_float(2)), WK_BF16, WK_DIMS(1000000, 1000000));
    assert_true(wk_memory_in_use(meta) >= 2000000000000);
    assert_refused(wk_add(wk_ones(WK_DIMS(2), WK_F32, meta), wk_ones(WK_DIMS(2), WK_F32, NULL)), WK_ERROR_DEVICE,
                   "f32[2] on meta", "f32[2] on cpu");
    assert_refused(wk_to_device(huge, NULL), WK_ERROR_DEVICE, "no data");
    assert_refused(wk_read(wk_ones(WK_DIMS(1), WK_F32, meta), (float[1]){0}, 1, WK_F32), WK_ERROR_DEVICE, "no data");
    assert_tensor(wk_to_device(counting(WK_DIMS(2), 2), meta), WK_I64, WK_DIMS(2));
}

TEST(devices_by_name) {
    assert_refused(wk_device_open("abacus"), WK_ERROR_DEVICE, "abacus", "cpu", "meta");
    assert_refused(wk_ones(WK_DIMS(1), WK_F32, wk_device_open("abacus")), WK_ERROR_DEVICE, "abacus");
    assert_string_equal(wk_device_name(wk_device_open("best")), "cpu");
    assert_string_equal(wk_device_name(wk_device_of(wk_int(1))), "cpu");
    assert_int_equal(wk_device_preferred_dtype(NULL), WK_F32);
    assert_null(wk_synchronize(NULL));
}

TEST(the_memory_cap_is_an_error_that_passes) {
    size_t before = wk_memory_in_use(NULL);
    wk_memory_reset_peak(NULL);
    size_t usual = wk_set_memory_limit(NULL, before + 5000);
    wk_tensor *first = wk_empty(WK_DIMS(1000), WK_F32, NULL), *over = wk_empty(WK_DIMS(1000), WK_F32, NULL);
    wk_release(first);
    wk_tensor *after = wk_empty(WK_DIMS(1100), WK_F32, NULL);
    assert_int_equal(wk_set_memory_limit(NULL, usual), before + 5000);
    assert_refused(over, WK_ERROR_MEMORY, "4000 bytes", "cap");
    assert_ok(after);
    assert_int_equal(wk_memory_peak(NULL), before + 4400);
}

TEST(a_tensor_or_its_failure_is_printed_on_a_line) {
    char line[200] = "";
    FILE *file = fopen(scratch_path("printed"), "w+");
    assert_non_null(file);
    fflush(stdout);
    int usual = dup(STDOUT_FILENO);
    dup2(fileno(file), STDOUT_FILENO);
    wk_print(TENSOR(WK_I32, WK_DIMS(2), 1, 2));
    wk_print(NULL);
    fflush(stdout);
    dup2(usual, STDOUT_FILENO);
    close(usual);
    rewind(file);
    assert_true(fread(line, 1, sizeof line - 1, file) > 0 && !fclose(file));
    assert_string_equal(line, "[1, 2] i32[2]\nto_text: tensor is NULL\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(borrowed_memory_is_shared_until_the_last_view_goes),
        CASE(bad_memory_is_refused_and_stays_the_callers),
        CASE(reading_converts_and_checks),
        CASE(expect_names_the_difference),
        CASE(impossible_shapes_are_refused),
        CASE(ranges),
        CASE(writes_in_place_read_their_source_first),
        CASE(printing),
        CASE(meta_runs_the_checks_without_the_data),
        CASE(devices_by_name),
        CASE(the_memory_cap_is_an_error_that_passes),
        CASE(a_tensor_or_its_failure_is_printed_on_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
