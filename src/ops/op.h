/* The frame around every operation: it checks the operands, opens a scope, words the errors and records the gradient.
 *
 *     wk_tensor *wk_trace(const wk_tensor *input) {
 *         op_call call;
 *         if (!OP_BEGIN(&call, "trace", {"input", input})) return op_end(&call, NULL);
 *         if (rank_of(input) != 2) return op_refuse(&call, WK_ERROR_SHAPE, "the input must be a matrix");
 *         return op_end(&call, wk_sum(wk_diagonal(input, 0, 0, 1), WK_ALL_DIMS, false));
 *     }
 *
 * An operation composed of others, as here, gets its gradient from them. One that calls a back end gives its own with
 * op_record. The first failure sticks to the call, and op_end returns it. An error is always worded with the name and
 * operands of the outermost call, which is the user's, and the strict policies judge that call alone.
 *
 * Inside a call any operation may return a failed handle, if only for lack of memory. Public functions and the op_
 * functions take those; the accessors of tensor/tensor.h do not, so ask op_ok first. The call's failure belongs to the
 * scope in which it arose, so an inner scope ends with `call->failure = wk_scope_return(scope, call->failure)`. */
#pragma once
#include "autograd/rule.h"
#include "backend/devices.h"
#include "base/failure.h"
#include "base/integers.h"
#include "base/memory.h"
#include <wick/wick.h>

enum { OP_OPERANDS = 8 };

#define OPTIONAL true

typedef struct {
    const char *name; /* for messages: "lhs", "weight" */
    const wk_tensor *tensor;
    bool optional; /* NULL is allowed */
    bool blocks;   /* the call takes it in a block dtype as it is; any other operand of one is seen as read-only f32 */
} operand;

typedef struct op_call {
    const char *name;
    device *device; /* of the operands, and so of the result; numbers and 0-d CPU tensors go with any */
    void *failure;  /* the first, or NULL */
    bool tracked;   /* gradients are enabled and an operand requires one */
    bool outermost;
    bool has_stand_ins; /* for inputs of block dtypes */
    bool watches_nan;   /* wk_set_nan_check is on, and no operand held a NaN */
    int operand_count;
    operand operands[OP_OPERANDS];
    const tensor_list *list;
    wk_scope scope;
} op_call;

/* ---- Beginning and ending. Every begin needs an end, whatever it returned. ---- */

/* False if an operand failed, is NULL and not optional, or is on another device than the rest. */
bool op_begin(op_call *call, const char *name, const operand *operands, int count);
#define OP_BEGIN(call, name, ...)                                                                                      \
    op_begin(call, name, (const operand[]){__VA_ARGS__}, (int)COUNT_OF(((const operand[]){__VA_ARGS__})))

/* For an operation that makes a tensor from nothing. */
bool op_begin_on(op_call *call, const char *name, const wk_device *where);

/* Adds a list's tensors to the operands of a call that has begun. */
bool op_add_list(op_call *call, const wk_list *list);

/* The call's inputs: its operands, NULL where absent, and then the members of its list. */
size_t op_input_count(const op_call *call);
tensor *op_input(const op_call *call, size_t index);

/* The outermost call: this one, or the one that it runs inside. */
const op_call *op_users_call(const op_call *call);

/* Returns the call's failure if it has one, or else `result` (a tensor or a list), in the caller's scope. */
void *op_end(op_call *call, const void *result);

/* For two results. If either failed, both get that failure. */
void op_end_pair(op_call *call, wk_tensor **first, wk_tensor **second);

/* For no result: the call's failure, or that of `last` (any handle, or NULL), or NULL. */
wk_error *op_end_error(op_call *call, const void *last);

/* Adds a tensor to a list of results, which starts as wk_list_of(NULL, 0). */
bool op_append(op_call *call, wk_list *list, const wk_tensor *t);

/* ---- Failing ---- */

/* Sets the call's failure, unless it has one, and returns false. Text after a "; " in the reason is the fix. */
bool op_fail(op_call *call, wk_error_kind kind, const char *reason, ...) PRINTF_LIKE(3, 4);

/* op_fail, then op_end. */
void *op_refuse(op_call *call, wk_error_kind kind, const char *reason, ...) PRINTF_LIKE(3, 4);

/* Whether the call is still sound, after taking on the failure of `held` (any handle, or NULL) if it has one. */
bool op_ok(op_call *call, const void *held);

/* Logs a warning about the user's call, once for each text and description of the operands. */
void op_warn(op_call *call, const char *reason, ...) PRINTF_LIKE(2, 3);

/* ---- Checks: each returns false after failing the call, and at once if it has already failed. ---- */

/* Turns `dim` into an axis from 0 of a tensor of this rank. As in PyTorch, a 0-d tensor takes 0 and -1. */
bool op_axis(op_call *call, int64_t dim, int rank, int *axis);

/* The same for a list, or WK_ALL_DIMS, as a mask with bit i for axis i. Refuses an axis listed twice. */
bool op_axes(op_call *call, const wk_dims *dims, int rank, unsigned *mask);

/* Refuses a list whose count is not 0 to WK_MAX_RANK; `what` names it. */
bool op_dims(op_call *call, const wk_dims *dims, const char *what);

/* Refuses a result of more than WK_MAX_RANK axes. */
bool op_rank_fits(op_call *call, int rank);

/* Checks a device argument and makes it the call's device; NULL is the CPU. */
bool op_device(op_call *call, const wk_device *where);

/* Checks a list argument that is not among the call's inputs; `what` names it. */
bool op_list(op_call *call, const wk_list *list, const char *what);

/* Checks a dtype argument, turning WK_AUTO into `fallback`. Refuses a block dtype. */
bool op_dtype(op_call *call, wk_dtype *dtype, wk_dtype fallback);

/* The promoted dtype of the tensors (NULLs are skipped), by PyTorch's rules for numbers and 0-d tensors. Applies the
 * promotion policy. */
bool op_promote(op_call *call, const wk_tensor *const *tensors, size_t count, wk_dtype *dtype);

/* The shape that the tensors (NULLs are skipped) broadcast to. Applies the broadcasting policy. */
bool op_broadcast(op_call *call, const wk_tensor *const *tensors, size_t count, wk_dims *shape);

/* op_broadcast without the policy. */
bool op_joint_shape(op_call *call, const wk_tensor *const *tensors, size_t count, wk_dims *shape);

/* Refuses a tensor that does not broadcast to exactly this shape; `what` names it. No policy is applied. */
bool op_broadcasts_to(op_call *call, const wk_tensor *t, const wk_dims *shape, const char *what);

/* The dtype of a product, norm or attention of all the call's operands but those in the mask `skipped`: their common
 * one, or f32 for f32 with narrower floats. Any other mix is refused, with the cast that mends it. */
bool op_product_dtype(op_call *call, unsigned skipped, wk_dtype *dtype);

/* The policies alone, for a call that has found by itself that it promotes or broadcasts. */
bool op_may_promote(op_call *call);
bool op_may_broadcast(op_call *call);

/* Refuses a number that `dtype` cannot hold, as PyTorch does for a fill value. Any other tensor passes. */
bool op_number_fits(op_call *call, const wk_tensor *value, wk_dtype dtype);

/* The value of a number or of a one-element tensor, as a formula's parameter. */
bool op_parameter(op_call *call, const wk_tensor *value, parameter *out);

static inline parameter real_parameter(double value) { return (parameter){value, 0}; }
static inline parameter integer_parameter(int64_t value) { return (parameter){(double)value, value}; }

/* ---- Making results. None of these records a gradient. Once the call has failed, they return its failure. ---- */

/* An unset contiguous tensor on the call's device. Refuses a negative size and one too large. */
wk_tensor *op_empty(op_call *call, wk_dtype dtype, const wk_dims *shape);

/* Fails the call because there is no room for such a tensor, and returns the call's failure. */
void *op_lacks_memory(op_call *call, wk_dtype dtype, const wk_dims *shape);

/* The same, but with the axes in `model`'s order in memory, if that is dense and has this shape. */
wk_tensor *op_empty_like(op_call *call, wk_dtype dtype, const wk_dims *shape, const wk_tensor *model);

/* A view of `of` with this layout, which was derived from view_of(of). One that cuts blocks is of their values. */
wk_tensor *op_view(op_call *call, const wk_tensor *of, const view *layout);

/* A tensor over this layout with no tie to any other: no history and no base. */
wk_tensor *op_alias(op_call *call, const view *layout);

/* Whether a kernel should now run to fill `out`: the call is sound, `out` is not empty, and the device is not meta.
 *
 *     if (op_should_run(&call, out)) op_status(&call, call.device->backend->sort(call.device, &job)); */
bool op_should_run(op_call *call, const wk_tensor *out);

/* Whether a kernel succeeded. STATUS_DECLINED gives false and leaves the call sound; any other fault fails it. */
bool op_status(op_call *call, status result);

/* Whether to try fused kernels. Tests turn them off, to hold them against their compositions. */
extern bool op_fusion_enabled;

typedef struct {
    int formula;
    wk_dtype dtype; /* that the inputs are converted to */
    const wk_tensor *inputs[MAP_INPUTS];
    parameter parameters[MAP_PARAMETERS];
} mapping;

/* Computes the formula into a view on the call's device, to whose shape the inputs broadcast. No policy is applied. */
bool op_map_into(op_call *call, const view *out, const mapping *what);

/* Converts and broadcasts `from` into a view that it does not overlap. */
bool op_copy_into(op_call *call, const view *out, const wk_tensor *from);

/* ---- Composing ---- */

/* `t` in the dtype that the steps toward a `result` work in: f32 for a narrow float, and otherwise that dtype itself.
 * NULL stays NULL. */
static inline wk_tensor *widened(const wk_tensor *t, wk_dtype result) {
    return t ? wk_cast(t, dtype_is_narrow_float(result) ? WK_F32 : result) : NULL;
}

/* A row-major tensor with memory of its own. */
static inline wk_tensor *contiguous_copy(const wk_tensor *t) {
    return wk_is_contiguous(t) ? wk_clone(t) : wk_contiguous(t);
}

/* ---- Gradients ---- */

/* If the call is tracked and `result` is a float, makes `rule` its gradient with respect to the call's operands.
 * `result` must be a tensor that this call made. Returns it. */
wk_tensor *op_record(op_call *call, wk_tensor *result, const gradient_rule *rule);

/* The same for a list of results, whose gradients the rule finds in `all_grads`. */
wk_list *op_record_list(op_call *call, wk_list *results, const gradient_rule *rule);

/* Stops recording until the call ends, for a result that is composed of other operations but has a rule of its own. */
void op_pause_recording(op_call *call);

/* ---- Writing in place. The target is the call's first operand. ----
 *
 * An untracked call may write straight into the target, between op_may_write and op_wrote. In any call, this is right:
 *
 *     op_assign(&call, target, wk_mul(op_before_write(&call, target), other)); */

/* Refuses a target that is read-only, overlaps itself, or is a leaf that requires a gradient (or a view of one). */
bool op_may_write(op_call *call, const wk_tensor *target);

/* Counts the write, for autograd's check of saved tensors. */
void op_wrote(const wk_tensor *target);

/* `source` itself, or a copy if writing to `target` could change it before it is read. */
const wk_tensor *op_unaliased(op_call *call, const wk_tensor *source, const wk_tensor *target);

/* The target's present value, for an operation that may save it: a copy if the call is tracked. */
const wk_tensor *op_before_write(op_call *call, const wk_tensor *target);

/* Refuses a result of a higher category than the target (a float into integers), or of another shape. */
bool op_result_fits(op_call *call, const wk_tensor *target, wk_dtype dtype, const wk_dims *shape);

/* op_may_write and op_result_fits; then writes `value` over the target, which takes on its history. */
bool op_assign(op_call *call, const wk_tensor *target, const wk_tensor *value);
