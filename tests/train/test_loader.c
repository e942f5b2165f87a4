/* Datasets, the loader and IDX files. */
#include "base/file.h"
#include "support/support.h"
#include <sys/wait.h>
#include <unistd.h>

static wk_dataset *numbers(int64_t count) {
    wk_tensor *each = wk_arange(NULL, wk_int(count), NULL, WK_AUTO, NULL);
    return wk_dataset_from_tensors(WK_LIST(each, wk_neg(each)));
}

static wk_loader *loader_of(wk_dataset *data, int64_t batch_size, bool shuffle, int64_t prefetch) {
    return wk_loader_new(
        data, &(wk_loader_options){sizeof(wk_loader_options), batch_size, shuffle, .prefetch = prefetch, .seed = 5});
}

/* The first tensors of the rest of the epoch's batches, joined. */
static wk_tensor *rest_of_epoch(wk_loader *loader) {
    wk_list *parts = wk_list_of(NULL, 0);
    for (wk_list *batch; (batch = wk_loader_next(loader));) assert_ok(wk_list_append(parts, wk_list_get(batch, 0)));
    return wk_cat(parts, 0);
}

TEST(batches_come_in_order_with_null_between_epochs) {
    for (int64_t prefetch = 0; prefetch < 3; prefetch++) {
        wk_loader *loader = loader_of(numbers(5), 2, false, prefetch);
        assert_int_equal(wk_loader_length(loader), 3);
        assert_values(wk_list_get(wk_loader_next(loader), 1), 0, -1);
        assert_values(rest_of_epoch(loader), 2, 3, 4);
        assert_values(rest_of_epoch(loader), 0, 1, 2, 3, 4);
        assert_int_equal(wk_loader_position(loader), 6);
    }
    wk_loader_options options = {sizeof options, 2, .drop_last = true, .device = wk_device_open("meta")};
    wk_tensor *kept = rest_of_epoch(wk_loader_new(numbers(5), &options));
    assert_tensor(kept, WK_I64, WK_DIMS(4));
    assert_string_equal(wk_device_name(wk_device_of(kept)), "meta");
}

TEST(each_epoch_is_another_permutation) {
    wk_loader *loader = loader_of(numbers(100), 7, true, 2);
    wk_tensor *first = rest_of_epoch(loader), *second = rest_of_epoch(loader),
              *all = wk_arange(NULL, wk_int(100), NULL, WK_AUTO, NULL);
    assert_close(wk_sort(first, 0, false).values, all, 0);
    assert_close(wk_sort(second, 0, false).values, all, 0);
    assert_true(wk_item(wk_sum(wk_eq(first, second), WK_ALL_DIMS, false)) < 10);
    assert_true(wk_item(wk_sum(wk_eq(first, all), WK_ALL_DIMS, false)) < 10);
}

static wk_list *noisy(const int64_t *indices, size_t count, void *failures) {
    if (failures && indices[0] == 2 && (*(int *)failures)-- > 0)
        return wk_fail(WK_ERROR_IO, "fetch", "example 2 is away");
    wk_dims shape = WK_DIMS((int64_t)count);
    return WK_LIST(wk_add(wk_from_data(indices, shape, WK_I64, NULL), wk_rand(shape, WK_F64, NULL)));
}

TEST(a_batch_and_its_random_numbers_depend_only_on_the_position) {
    wk_dataset *data = wk_dataset_from_function(10, noisy, NULL, NULL);
    wk_loader *ahead = loader_of(data, 3, true, 4), *plain = loader_of(data, 3, true, 0);
    wk_manual_seed(1);
    rest_of_epoch(ahead);
    wk_loader_next(ahead);
    assert_ok(wk_loader_seek(plain, 5));
    wk_tensor *expected = rest_of_epoch(plain);
    assert_close(rest_of_epoch(ahead), expected, 0);
    assert_ok(wk_loader_seek(ahead, 5));
    assert_close(rest_of_epoch(ahead), expected, 0);
    wk_generator_state state;
    assert_ok(wk_generator_get_state(NULL, &state));
    assert_int_equal(state.position, 0);
}

TEST(a_failed_batch_is_tried_again) {
    for (int64_t prefetch = 0; prefetch < 4; prefetch += 3) {
        int failures = 1;
        wk_loader *loader = loader_of(wk_dataset_from_function(4, noisy, &failures, NULL), 2, false, prefetch);
        assert_ok(wk_loader_next(loader));
        assert_refused(wk_loader_next(loader), WK_ERROR_IO, "example 2 is away");
        assert_values(wk_floor(rest_of_epoch(loader)), 2, 3);
        wk_release(loader);
    }
}

TEST(a_loader_goes_on_in_a_forked_child) {
    wk_loader *loader = loader_of(numbers(6), 2, false, 2);
    wk_loader_next(loader);
    usleep(50000); /* ASan's allocator is not held across fork, so let the thread come to rest */
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(wk_item(wk_sum(rest_of_epoch(loader), WK_ALL_DIMS, false)) == 14 ? 0 : 1);
    }
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_true(WIFEXITED(outcome) && WEXITSTATUS(outcome) == 0);
}

static void count_call(void *user) { ++*(int *)user; }

TEST(bad_datasets_and_settings_are_refused) {
    wk_tensor *two = wk_ones(WK_DIMS(2), WK_F32, NULL);
    int released = 0;
    assert_refused(wk_dataset_from_tensors(WK_LIST(two, wk_ones(WK_DIMS(3, 2), WK_F32, NULL))), WK_ERROR_SHAPE,
                   "2 examples", "has 3");
    assert_refused(wk_dataset_from_function(-1, noisy, &released, count_call), WK_ERROR_ARGUMENT, "count");
    assert_int_equal(released, 1);
    assert_refused(loader_of(numbers(0), 1, false, 0), WK_ERROR_ARGUMENT, "empty");
    assert_refused(loader_of(numbers(3), 0, false, 0), WK_ERROR_ARGUMENT, "batch_size is 0");
    assert_refused(wk_loader_new(numbers(3), &(wk_loader_options){sizeof(wk_loader_options), 4, .drop_last = true}),
                   WK_ERROR_ARGUMENT, "no batch of 4");
}

static wk_tensor *read_bytes(const char *bytes, size_t length) {
    const char *path = scratch_path("data.idx");
    assert_ok(file_write_all(path, bytes, length, "test"));
    return wk_idx_read(path);
}

#define READ(literal) read_bytes(literal, sizeof(literal) - 1)

TEST(idx_files_are_big_endian) {
    wk_tensor *t = READ("\0\0\x0b\x02\0\0\0\x01\0\0\0\x02\x01\x02\xff\xfe");
    assert_tensor(t, WK_I16, WK_DIMS(1, 2));
    assert_values(t, 258, -2);
    assert_values(READ("\0\0\x0d\x01\0\0\0\x01\x3f\xc0\0\0"), 1.5);
    assert_tensor(READ("\0\0\x08\x01\0\0\0\0"), WK_U8, WK_DIMS(0));
}

TEST(damaged_idx_files_are_refused) {
    assert_refused(wk_idx_read(scratch_path("none")), WK_ERROR_IO, "none");
    assert_refused(READ(""), WK_ERROR_FORMAT, "not an IDX file", "empty");
    assert_refused(READ("<html>"), WK_ERROR_FORMAT, "not an IDX file", "web page");
    assert_refused(READ("label,pixel1\r\n"), WK_ERROR_FORMAT, "CSV");
    assert_refused(READ("\x01\x08\0\0\x01\0\0\0\x07"), WK_ERROR_FORMAT, "little-endian");
    assert_refused(READ("BZh9\x01"), WK_ERROR_FORMAT, "two zero bytes", "archive");
    assert_refused(READ("\0\0\x08\x02\0\0\0\x01"), WK_ERROR_FORMAT, "inside its header");
    assert_refused(READ("\0\0\x08\x01\0\0\0\x03\x01\x02"), WK_ERROR_FORMAT, "shorter", "u8[3]");
    assert_refused(READ("\0\0\x08\x01\0\0\0\x01\x01\x02"), WK_ERROR_FORMAT, "longer");
    assert_refused(READ("\0\0\x0e\x03\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"), WK_ERROR_FORMAT, "shorter");
    assert_refused(READ("\0\0\x08\x11"), WK_ERROR_LIMIT, "17 axes");
}

/* Made by Python's gzip from the labels 7, 8, 9. */
static const char gzipped[] = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x63\x60\xe0\x60\x64\x60\x60\x60\x66\xe7\xe0\x04"
                              "\x00\xad\x98\x0a\xba\x0b\x00\x00\x00";

#ifdef WICK_HAVE_ZLIB
static const void *read_file(void *path) { return wk_idx_read(path); }

TEST(gzipped_files_are_inflated_and_checked) {
    assert_values(READ(gzipped), 7, 8, 9);
    assert_true(sweep_faults(FAULT_ALLOCATE, read_file, (void *)scratch_path("data.idx")) > 3);
    for (size_t length = 2; length < sizeof gzipped - 1; length++)
        assert_refused(read_bytes(gzipped, length), WK_ERROR_FORMAT, "is cut");
    char changed[sizeof gzipped];
    memcpy(changed, gzipped, sizeof changed);
    assert_values(read_bytes(changed, sizeof changed), 7, 8, 9); /* with a zero after its end */
    changed[sizeof changed - 6] ^= 1;                            /* in the checksum */
    assert_refused(READ(changed), WK_ERROR_FORMAT, "damaged");
}
#else
TEST(gzipped_files_are_inflated_and_checked) { assert_refused(READ(gzipped), WK_ERROR_FORMAT, "gunzip"); }
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(batches_come_in_order_with_null_between_epochs),
        CASE(each_epoch_is_another_permutation),
        CASE(a_batch_and_its_random_numbers_depend_only_on_the_position),
        CASE(a_failed_batch_is_tried_again),
        CASE(a_loader_goes_on_in_a_forked_child),
        CASE(bad_datasets_and_settings_are_refused),
        CASE(idx_files_are_big_endian),
        CASE(damaged_idx_files_are_refused),
        CASE(gzipped_files_are_inflated_and_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
