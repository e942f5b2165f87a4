/* What the C tests share. */
#define _XOPEN_SOURCE 700
#include "support/support.h"
#include "support/each_isa.h"
#include "tensor/tensor.h"
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
    wk_scope scope;
    size_t handles;
    char folder[512];
    char **paths;
    size_t path_count, path_capacity;
} current;

/* Tests ask for sizes that no machine has, and expect an error. */
const char *__asan_default_options(void);
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "allocator_may_return_null=1";
}

void fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort(); /* _fail jumps away */
}

int test_setup(void **state) {
    (void)state;
    current.handles = wk_live_handles();
    current.scope = wk_scope_begin();
    return 0;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

int test_teardown(void **state) {
    (void)state;
    for (int kind = 0; kind < FAULT_KINDS; kind++) fault_disarm((fault_kind)kind);
    wk_scope_end(current.scope);
    wk_set_log_function(NULL, NULL);
    if (current.folder[0]) nftw(current.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    current.folder[0] = '\0';
    while (current.path_count) memory_free(current.paths[--current.path_count]);

    if (wk_live_handles() == current.handles) return 0;
    print_error("the test began with %zu handles and left %zu\n", current.handles, wk_live_handles());
    return -1;
}

const char *scratch_path(const char *name) {
    if (!current.folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(current.folder, sizeof current.folder, "%s/wick-test-XXXXXX", parent && *parent ? parent : "/tmp");
        if (!mkdtemp(current.folder)) fail_msg("cannot make %s", current.folder);
    }
    buffer path = {0};
    buffer_format(&path, "%s/%s", current.folder, name);
    if (path.failed || !memory_reserve(&current.paths, &current.path_capacity, current.path_count + 1, sizeof(char *)))
        fail_msg("out of memory");
    return current.paths[current.path_count++] = path.data;
}

void check_ok(const void *held, const char *file, int line) {
    if (wk_failed(held)) fail_at(file, line, "failed: %s", wk_error_message(held));
}

void check_refused(const void *held, wk_error_kind kind, const char *const *parts, const char *file, int line) {
    if (!wk_failed(held)) fail_at(file, line, "the call was not refused");
    const char *message = wk_error_message(held);
    if (wk_error_kind_of(held) != kind)
        fail_at(file, line, "the error's kind is %d, not %d: %s", wk_error_kind_of(held), kind, message);
    for (; *parts; parts++)
        if (!strstr(message, *parts)) fail_at(file, line, "\"%s\" is not in: %s", *parts, message);
}

void check_tensor(const wk_tensor *t, wk_dtype dtype, wk_dims shape, const char *file, int line) {
    check_ok(t, file, line);
    wk_dims got = wk_shape_of(t);
    if (!t || wk_dtype_of(t) != dtype || !dims_equal(&got, &shape))
        fail_at(file, line, "the tensor is %s%s, not %s%s", wk_dtype_name(wk_dtype_of(t)), dims_text(got).text,
                wk_dtype_name(dtype), dims_text(shape).text);
}

/* Valid until the scope ends. */
static const double *values_of(const wk_tensor *t, const char *file, int line) {
    check_ok(t, file, line);
    void *values = NULL;
    check_ok(wk_data(wk_empty(WK_DIMS(wk_numel(t)), WK_F64, NULL), &values), file, line);
    check_ok(wk_read(t, values, (size_t)wk_numel(t), WK_F64), file, line);
    return values;
}

void check_values(const wk_tensor *t, const double *expected, size_t count, double tolerance, const char *file,
                  int line) {
    wk_scope scope = wk_scope_begin();
    const double *got = values_of(t, file, line);
    if ((size_t)wk_numel(t) != count)
        fail_at(file, line, "the tensor has %zu elements, not %zu", (size_t)wk_numel(t), count);
    for (size_t i = 0; i < count; i++) {
        if (got[i] == expected[i] || (isnan(got[i]) && isnan(expected[i]))) continue;
        if (!isfinite(expected[i]) || !(fabs(got[i] - expected[i]) <= tolerance * fmax(1, fabs(expected[i]))))
            fail_at(file, line, "element %zu is %.17g, not %.17g", i, got[i], expected[i]);
    }
    wk_scope_end(scope);
}

void check_close(const wk_tensor *t, const wk_tensor *expected, double tolerance, const char *file, int line) {
    wk_scope scope = wk_scope_begin();
    const double *values = values_of(expected, file, line);
    check_tensor(t, wk_dtype_of(t), wk_shape_of(expected), file, line);
    check_values(t, values, (size_t)wk_numel(expected), tolerance, file, line);
    wk_scope_end(scope);
}

/* SplitMix64 */
uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

wk_tensor *sample(wk_dims shape, wk_dtype dtype, double low, double high, uint64_t seed) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *wide = wk_empty(shape, WK_F64, NULL);
    void *values;
    wk_error *error = wk_data(wide, &values);
    if (error) return wk_scope_return(scope, (wk_tensor *)wk_ref(error));
    for (int64_t i = 0, count = wk_numel(wide); i < count; i++)
        ((double *)values)[i] = low + (high - low) * (double)(next_random(&seed) >> 11) * 0x1p-53;
    return wk_scope_return(scope, wk_cast(wide, dtype));
}

int64_t sweep_faults(fault_kind kind, const void *(*work)(void *context), void *context) {
    for (int64_t nth = 1;; nth++) {
        size_t handles = wk_live_handles();
        wk_scope scope = wk_scope_begin();
        fault_arm(kind, nth);
        const void *result = work(context);
        bool reached = fault_disarm(kind);
        wk_error_kind outcome = wk_error_kind_of(result);
        if (outcome && (!reached || (outcome != WK_ERROR_MEMORY && outcome != WK_ERROR_IO)))
            fail_msg("with fault %lld %s: %s", (long long)nth, reached ? "injected" : "not reached",
                     wk_error_message(result));
        wk_scope_end(scope);
        if (wk_live_handles() != handles) fail_msg("fault %lld leaked a handle", (long long)nth);
        if (!reached) return nth - 1;
    }
}

void for_each_isa(void (*check)(void)) { FOR_EACH_ISA check(); }
