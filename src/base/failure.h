/* Making failed handles. Each is made in the current scope, like any handle.
 *
 * A function with a result returns `fail(...)`. One without returns `as_error(fail(...))`, or passes on a wk_error that
 * it got. A failure that is dropped must be released, or lie in a scope. */
#pragma once
#include "base/buffer.h"
#include "base/object.h"

/* The message is "op: reason". */
void *fail(wk_error_kind kind, const char *op, const char *reason, ...) PRINTF_LIKE(3, 4);

/* The static failure; it needs no memory. */
void *fail_out_of_memory(void);

/* The same failure as `cause`, told by a caller that knows more: "op: context: cause's reason". */
void *fail_within(const void *cause, const char *op, const char *context, ...) PRINTF_LIKE(3, 4);

/* A failure with all its fields, which are copied. */
typedef struct {
    wk_error_kind kind;
    const char *op, *reason;
    const char *fix;          /* or NULL */
    const char *operand_text; /* how the message shows the operands, or NULL */
    const wk_operand_info *operands;
    size_t operand_count;
} failure_facts;
void *fail_with(const failure_facts *facts);

/* Turns a failed handle that the caller owns into the wk_error that a call returns, which is logged if a scope frees it
 * unread. NULL gives NULL. */
wk_error *as_error(void *failure);

/* Ends the scope and returns the failure of `held` one scope out, or NULL if it is NULL or did not fail. */
wk_error *scope_return_error(wk_scope scope, const void *held);

extern const object_class failure_class;

/* wk_failed, inline, and without marking the failure as read. */
static inline bool is_failure(const void *held) { return handle_is(held, &failure_class); }
