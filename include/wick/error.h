/* Errors and warnings.
 *
 * A call that fails returns a failed handle of its usual type. A call that is given a failed handle does nothing and
 * returns a new handle to the same failure, so calls nest and one check at the end finds the first cause. When not even
 * the error can be allocated, one static failed handle stands in; it is freed like any other.
 *
 * A call with no result returns wk_error *, which is NULL on success. A scope that frees one that was never read logs
 * it. Elsewhere NULL never means failure: it means "absent" where that is documented, and is refused otherwise.
 *
 * A message or a warning is one line of UTF-8 that is safe to print: a control character is written as \x1b. */
#pragma once
#include <wick/handle.h>
#include <wick/text.h>
#include <wick/types.h>

WK_BEGIN_DECLARATIONS

/** What kind of thing went wrong. */
typedef enum {
    WK_ERROR_NONE = 0,
    WK_ERROR_ARGUMENT = 1,   /* a value that the call does not take */
    WK_ERROR_SHAPE = 2,      /* shapes that do not fit, or an axis that does not exist */
    WK_ERROR_DTYPE = 3,      /* dtypes that do not fit */
    WK_ERROR_DEVICE = 4,     /* an unknown or faulty device, or operands on two */
    WK_ERROR_INDEX = 5,      /* an index out of range */
    WK_ERROR_AUTOGRAD = 6,   /* a gradient that cannot be computed correctly */
    WK_ERROR_MEMORY = 7,     /* out of memory, or over a device's cap */
    WK_ERROR_IO = 8,         /* a file or the network */
    WK_ERROR_FORMAT = 9,     /* a file's content: damaged, or using something that wick lacks */
    WK_ERROR_LIMIT = 10,     /* larger than a documented limit */
    WK_ERROR_CANCELLED = 11, /* stopped at the caller's request */
} wk_error_kind;

/** Whether the handle is a failure. False for NULL. */
WK_API bool wk_failed(const void *handle);

/** The failure's kind, or WK_ERROR_NONE (0) if the handle did not fail. */
WK_API wk_error_kind wk_error_kind_of(const void *handle);

/** The whole message: "op: reason (operands); fix [in path]". This and the four functions below give "" for a part
 * that is absent or a handle that did not fail, and their strings are valid as long as the handle. */
WK_API const char *wk_error_message(const void *handle);

/** The operation that failed, such as "matmul". */
WK_API const char *wk_error_op(const void *handle);

/** What was wrong. */
WK_API const char *wk_error_reason(const void *handle);

/** How to mend the call, where there is one way. */
WK_API const char *wk_error_fix(const void *handle);

/** The layer in which the call was made, such as "model.layers.3.mlp". See wk_set_error_path. */
WK_API const char *wk_error_path(const void *handle);

/** One tensor that a failed operation was given. */
typedef struct {
    const char *name;   /* "lhs" */
    const char *device; /* "cpu" */
    wk_dims shape;
    wk_dtype dtype;
} wk_operand_info;

/** The failed operation's tensor operand number `index`, valid as long as the handle; NULL past the last. */
WK_API const wk_operand_info *wk_error_operand(const void *handle, size_t index);

/** A failure of your own, which travels like wick's. It serves as a handle of any type. The strings are copied. */
WK_API void *wk_fail(wk_error_kind kind, const char *op, const char *reason);

/** The handle's failure as a wk_error, or NULL if it did not fail: for your own functions that have no result. */
WK_API WK_MUST_USE wk_error *wk_error_of(const void *handle);

/** Sends warnings to `log`, which any thread may call. NULL restores the default, which writes to standard error. */
WK_API void wk_set_log_function(void (*log)(const char *message, void *user), void *user);

WK_END_DECLARATIONS

#define wk_failed(...) WK_CHECKED_(wk_failed, __VA_ARGS__)
#define wk_error_kind_of(...) WK_CHECKED_(wk_error_kind_of, __VA_ARGS__)
#define wk_error_message(...) WK_CHECKED_(wk_error_message, __VA_ARGS__)
#define wk_error_op(...) WK_CHECKED_(wk_error_op, __VA_ARGS__)
#define wk_error_reason(...) WK_CHECKED_(wk_error_reason, __VA_ARGS__)
#define wk_error_fix(...) WK_CHECKED_(wk_error_fix, __VA_ARGS__)
#define wk_error_path(...) WK_CHECKED_(wk_error_path, __VA_ARGS__)
