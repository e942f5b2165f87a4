/* What needs no GPU of the GPU back end: the cache of compiled kernels, and the names of devices. */
#include "backend/gpu/kernel_cache.h"
#include "base/file.h"
#include "support/support.h"
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BINARY_BYTES = 50000 };

static buffer text_of(const char *text) { return (buffer){(char *)text, strlen(text)}; }

static const char *path_for(const buffer *description) {
    setenv("WICK_KERNEL_CACHE", scratch_path("made/kernels"), 1);
    char *path = kernel_cache_path(description);
    assert_non_null(path);
    const char *kept = wk_text_data(text_new(path, strlen(path)));
    memory_free(path);
    return kept;
}

static void write_filled(const char *path, const buffer *description, char byte) {
    static char bytes[BINARY_BYTES];
    memset(bytes, byte, sizeof bytes);
    kernel_cache_write(path, description, &(buffer){bytes, sizeof bytes});
}

/* The byte that fills the binary; 0 if there is none, and -1 if it is not as write_filled left it. */
static int read_filled(const char *path, const buffer *description) {
    buffer binary = {0};
    int byte = 0;
    if (kernel_cache_read(path, description, &binary))
        byte = binary.length == BINARY_BYTES && memcmp(binary.data, binary.data + 1, BINARY_BYTES - 1) == 0
                   ? (unsigned char)binary.data[0]
                   : -1;
    buffer_free(&binary);
    return byte;
}

TEST(a_kernel_comes_back_only_whole_and_for_its_own_description) {
    buffer ours = text_of("one kernel"), theirs = text_of("two kernel"), file = {0};
    const char *path = path_for(&ours);
    assert_string_not_equal(path, path_for(&theirs));
    assert_int_equal(read_filled(path, &ours), 0);
    write_filled(path, &ours, 'a');
    assert_int_equal(read_filled(path, &ours), 'a');
    assert_int_equal(read_filled(path, &theirs), 0);

    assert_ok(file_read_all(path, 2 * BINARY_BYTES, &file, "test"));
    for (size_t length = 0; length < file.length; length = 4 * length + 3) {
        assert_ok(file_write_all(path, file.data, length, "test"));
        assert_int_equal(read_filled(path, &ours), 0);
    }
    file.data[BINARY_BYTES / 2] ^= 1;
    assert_ok(file_write_all(path, file.data, file.length, "test"));
    assert_int_equal(read_filled(path, &ours), 0);
    buffer_free(&file);

    setenv("WICK_KERNEL_CACHE", "", 1);
    assert_null(kernel_cache_path(&ours));
}

TEST(processes_may_write_and_read_one_kernel_at_once) {
    buffer description = text_of("one kernel");
    const char *path = path_for(&description);
    pid_t children[3];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = fork()) != 0) continue;
        bool sound = true;
        for (int round = 0; round < 10; round++) {
            write_filled(path, &description, (char)('a' + i));
            sound &= read_filled(path, &description) > 0;
        }
        _exit(!sound);
    }
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        int outcome = -1;
        assert_int_equal(waitpid(children[i], &outcome, 0), children[i]);
        assert_int_equal(outcome, 0);
    }
}

TEST(a_gpu_that_is_unavailable_is_listed_and_says_why) {
    setenv("WICK_GPU_APIS", "none", 1);
    assert_string_equal(wk_device_name_at(2), "cuda:0");
    assert_string_equal(wk_device_name_at(3), "opencl:0");
    assert_null(wk_device_name_at(4));
    assert_string_equal(wk_device_name(wk_device_open("best")), "cpu");
    assert_refused(wk_device_open("cuda"), WK_ERROR_DEVICE, "cuda is unavailable", "WICK_GPU_APIS");
    assert_refused(wk_device_open("opencl:99999999999999999999"), WK_ERROR_DEVICE, "unavailable");
    const char *const malformed[] = {"cuda:", "cuda:-1", "cuda:0x", "cuda0", "opencl: 0", ""};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_refused(wk_device_open(malformed[i]), WK_ERROR_DEVICE, "unknown device", "cuda:N, opencl:N");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_kernel_comes_back_only_whole_and_for_its_own_description),
        CASE(processes_may_write_and_read_one_kernel_at_once),
        CASE(a_gpu_that_is_unavailable_is_listed_and_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
