/* libFuzzer's entry points. With WICK_FUZZ_SEEDS set, a target writes its seeds into that folder and ends. */
#include "fuzz/fuzz.h"
#include <stdio.h>
#include <stdlib.h>

/* Over this, a tensor is an error. libFuzzer's own, higher limit finds the allocations that nothing bounds. */
enum { TENSOR_BYTES = 256 << 20 };

static const char *folder_in(const char *variable) {
    const char *folder = getenv(variable);
    if (!folder) finding("a target is started by tests/fuzz/run", __FILE__, __LINE__);
    return folder;
}

void finding(const char *what, const char *file, int line) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, what);
    abort();
}

bool succeeded(const void *handle) {
    if (wk_failed(handle)) require(wk_error_kind_of(handle) && *wk_error_op(handle) && *wk_error_reason(handle));
    return !wk_failed(handle);
}

static void write_file(const char *path, const void *bytes, size_t length) {
    FILE *file = fopen(path, "wb");
    require(file && fwrite(bytes, 1, length, file) == length && !fclose(file));
}

void seed(const void *bytes, size_t length) {
    static int count;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%d", folder_in("WICK_FUZZ_SEEDS"), count++);
    write_file(path, bytes, length);
}

void seed_file(const char *path) {
    static char bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    require(file);
    size_t length = fread(bytes, 1, sizeof bytes, file);
    require(feof(file) && !fclose(file));
    seed(bytes, length);
}

const char *fuzz_path(const char *name) {
    static char paths[4][4096];
    static unsigned next;
    char *path = paths[next++ % 4];
    snprintf(path, sizeof paths[0], "%s/%s", folder_in("WICK_FUZZ_SCRATCH"), name);
    return path;
}

const char *fuzz_file(const char *name, const void *bytes, size_t length) {
    const char *path = fuzz_path(name);
    write_file(path, bytes, length);
    return path;
}

static void ignore_warning(const char *message, void *user) { (void)message, (void)user; }

const char *__asan_default_options(void);
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "allocator_may_return_null=1";
}

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerInitialize(int *count, char ***arguments) { /* NOLINT(readability-non-const-parameter): libFuzzer's */
    (void)count, (void)arguments;
    wk_set_log_function(ignore_warning, NULL);
    wk_set_threads(1);
    wk_set_memory_limit(NULL, TENSOR_BYTES);
    if (!getenv("WICK_FUZZ_SEEDS")) return 0;
    wk_scope scope = wk_scope_begin();
    write_seeds();
    wk_scope_end(scope);
    exit(0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    size_t handles = wk_live_handles(), memory = wk_memory_in_use(NULL);
    wk_scope scope = wk_scope_begin();
    try_input(bytes, length);
    wk_scope_end(scope);
    require(wk_live_handles() == handles && wk_memory_in_use(NULL) == memory);
    return 0;
}
