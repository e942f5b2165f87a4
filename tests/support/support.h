/* What the C tests share: cmocka, assertions about tensors and errors, and a check for leaks around every test. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* the library has its own; tests use fail_msg */
#undef fail_msg
#define fail_msg(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

#include "base/failure.h"
#include "base/fault.h"
#include "base/memory.h"
#include <math.h>
#include <string.h>
#include <wick/wick.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) ||               \
    __has_feature(thread_sanitizer)
#define UNDER_SANITIZER true
#else
#define UNDER_SANITIZER false
#endif

_Noreturn void fail_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);

/* Defines a test, which runs inside a scope and must leave no handle behind. List it in main with CASE. */
#define TEST(name) static void name(void **cmocka_state __attribute__((unused)))
#define CASE(name) cmocka_unit_test_setup_teardown(name, test_setup, test_teardown)
int test_setup(void **state);
int test_teardown(void **state);

/* The handle did not fail; NULL passes, as a wk_error. */
#define assert_ok(...) check_ok((__VA_ARGS__), __FILE__, __LINE__)
void check_ok(const void *held, const char *file, int line);

/* The handle failed with this kind, and its message holds each of the strings. */
#define assert_refused(held, kind, ...)                                                                                \
    check_refused(held, kind, (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
void check_refused(const void *held, wk_error_kind kind, const char *const *parts, const char *file, int line);

/* The tensor has this dtype and shape. */
#define assert_tensor(t, dtype, shape) check_tensor(t, dtype, shape, __FILE__, __LINE__)
void check_tensor(const wk_tensor *t, wk_dtype dtype, wk_dims shape, const char *file, int line);

/* The tensor's elements in row-major order are exactly these numbers; NaN matches NaN. */
#define assert_values(t, ...) assert_values_near(t, 0, __VA_ARGS__)

/* The same within tolerance * max(1, |expected|). */
#define assert_values_near(t, tolerance, ...)                                                                          \
    check_values(t, (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__})), tolerance, __FILE__,     \
                 __LINE__)
void check_values(const wk_tensor *t, const double *expected, size_t count, double tolerance, const char *file,
                  int line);

/* Two tensors have one shape, and values within tolerance * max(1, |expected|). */
#define assert_close(t, expected, tolerance) check_close(t, expected, tolerance, __FILE__, __LINE__)
void check_close(const wk_tensor *t, const wk_tensor *expected, double tolerance, const char *file, int line);

/* A CPU tensor of these numbers, cast to `dtype`. */
#define TENSOR(dtype, shape, ...) wk_cast(wk_from_data((const double[]){__VA_ARGS__}, shape, WK_F64, NULL), dtype)

/* A CPU tensor of repeatable values spread evenly over [low, high), cast to `dtype`. */
wk_tensor *sample(wk_dims shape, wk_dtype dtype, double low, double high, uint64_t seed);

/* The next of a repeatable stream of 64 random bits. */
uint64_t next_random(uint64_t *state);

/* wk_chat_template_parse of a string. */
static inline wk_chat_template *template_of(const char *source) {
    return wk_chat_template_parse(source, source ? strlen(source) : 0);
}

/* A path in a folder that is removed when the test ends; valid until then. */
const char *scratch_path(const char *name);

/* Runs `work` with the Nth call of this kind failing, for every N that it reaches, each time in a scope. `work` returns
 * a handle or NULL; if that failed, it must be for memory or IO. No run may leak a handle, and the last, in which
 * nothing fails, must succeed. Returns how many faults were injected. */
int64_t sweep_faults(fault_kind kind, const void *(*work)(void *context), void *context);

/* Runs `check` on each instruction set that this machine has. */
void for_each_isa(void (*check)(void));
