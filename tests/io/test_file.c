/* File access: reading, mapping, atomic writes, links, locks and paths. */
#include "files.h"
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_path(char *path, const char *expected) {
    assert_string_equal(path, expected);
    memory_free(path);
}

TEST(paths_are_joined_and_split) {
    assert_path(path_join("a", "b"), "a/b");
    assert_path(path_join("a/", "b"), "a/b");
    assert_path(path_join("", "b"), "b");
    assert_null(path_join(NULL, "b"));
    assert_path(path_folder("a/b/c"), "a/b");
    assert_path(path_folder("c"), ".");
    assert_path(path_folder("/c"), "/");
    assert_string_equal(path_name("a/b.c"), "b.c");
}

TEST(only_plain_relative_paths_stay_inside) {
    const char *inside[] = {"a", "a/b", "..a", "a..", ".hidden", "...", "a b/é"};
    const char *outside[] = {"", "/a", "a/", "a//b", ".", "..", "../a", "a/../../b", "a/.", "..\\a", "a\nb"};
    for (size_t i = 0; i < COUNT_OF(inside); i++) assert_true(path_stays_inside(inside[i], strlen(inside[i])));
    for (size_t i = 0; i < COUNT_OF(outside); i++) assert_false(path_stays_inside(outside[i], strlen(outside[i])));
    assert_false(path_stays_inside("a\0b", 3));
}

TEST(errors_name_the_path_and_the_cause) {
    buffer text = {0};
    open_file file;
    assert_refused(file_read_all(scratch_path("none"), 9, &text, "op"), WK_ERROR_IO, "op: ", "/none", "No such file");
    assert_refused(file_read_all(scratch_path(""), 9, &text, "op"), WK_ERROR_IO, "Is a directory");
    assert_refused(file_read_all(put_text("ten", "0123456789"), 9, &text, "op"), WK_ERROR_LIMIT, "/ten", "9 bytes");
    assert_refused(file_write_all(scratch_path("no/file"), "", 0, "op"), WK_ERROR_IO, "no/file", "No such file");
    assert_refused(folders_make_for(scratch_path("ten/a/b"), "op"), WK_ERROR_IO, "/ten", "exists");
    assert_int_equal(mkfifo(scratch_path("pipe"), 0600), 0);
    assert_refused(file_open(&file, scratch_path("pipe"), "op"), WK_ERROR_IO, "not a regular file");
    assert_refused(file_write_all(scratch_path("pipe"), "", 0, "op"), WK_ERROR_IO, "not a regular file");
    buffer_free(&text);
}

TEST(a_pipe_is_read_to_its_end) {
    int ends[2];
    char sent[10000], path[32];
    for (size_t i = 0; i < sizeof sent; i++) sent[i] = (char)(i % 251);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], sent, sizeof sent), sizeof sent);
    close(ends[1]);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    wk_text *got = content_of(path);
    close(ends[0]);
    assert_int_equal(wk_text_length(got), sizeof sent);
    assert_memory_equal(wk_text_data(got), sent, sizeof sent);
}

TEST(a_mapping_is_private_and_outlives_its_file) {
    const char *path = put_text("file", "abc");
    open_file file;
    file_mapping *mapping;
    assert_ok(file_open(&file, path, "op"));
    assert_ok(file_map(&file, &mapping));
    assert_refused(file_read_at(&file, 2, (char[2]){0}, 2), WK_ERROR_IO, "ends too early");
    file_close(&file);
    mapping->data[0] = 'x';
    assert_string_equal(wk_text_data(content_of(path)), "abc");
    assert_ok(file_write_all(path, "new", 3, "op"));
    assert_memory_equal(mapping->data, "xbc", 3);
    object_release(mapping);
}

TEST(a_failed_write_changes_nothing_and_leaves_nothing) {
    const char *path = put_text("file", "old");
    fault_kind kinds[] = {FAULT_ALLOCATE, FAULT_OPEN, FAULT_WRITE, FAULT_SYNC, FAULT_RENAME};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        fault_arm(kinds[i], 1);
        assert_true(wk_failed(file_write_all(path, "new", 3, "op")));
        assert_true(fault_disarm(kinds[i]));
        assert_string_equal(wk_text_data(content_of(path)), "old");
        assert_int_equal(count_entries(scratch_path("")), 1);
    }
}

TEST(replacing_keeps_permissions_and_spares_a_links_target) {
    const char *path = put_text("file", "old"), *link = scratch_path("link");
    struct stat facts;
    assert_int_equal(chmod(path, 0640), 0);
    assert_ok(file_write_all(path, "new", 3, "op"));
    assert_int_equal(stat(path, &facts), 0);
    assert_int_equal(facts.st_mode & 0777, 0640);

    assert_ok(file_link(link, "file", "op"));
    assert_string_equal(wk_text_data(content_of(link)), "new");
    assert_ok(file_write_all(link, "other", 5, "op"));
    assert_string_equal(wk_text_data(content_of(path)), "new");
    assert_string_equal(wk_text_data(content_of(link)), "other");
}

TEST(the_longest_name_can_be_written) {
    char name[256] = {0};
    memset(name, 'n', 255);
    assert_ok(file_write_all(scratch_path(name), "x", 1, "op"));
    assert_string_equal(wk_text_data(content_of(scratch_path(name))), "x");
}

TEST(a_lock_has_one_holder) {
    open_file first, second;
    assert_ok(file_open_lock(&first, scratch_path("lock"), "op"));
    assert_ok(file_open_lock(&second, scratch_path("lock"), "op"));
    assert_true(file_try_lock(&first));
    assert_false(file_try_lock(&second));
    file_close(&first);
    assert_true(file_try_lock(&second));
    file_close(&second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(paths_are_joined_and_split),
        CASE(only_plain_relative_paths_stay_inside),
        CASE(errors_name_the_path_and_the_cause),
        CASE(a_pipe_is_read_to_its_end),
        CASE(a_mapping_is_private_and_outlives_its_file),
        CASE(a_failed_write_changes_nothing_and_leaves_nothing),
        CASE(replacing_keeps_permissions_and_spares_a_links_target),
        CASE(the_longest_name_can_be_written),
        CASE(a_lock_has_one_holder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
