/* What the operations built on gather and scatter share. */
#pragma once
#include "ops/op.h"

/* Refuses an index tensor whose dtype is not an integer. As in PyTorch, an empty one may have any. */
bool check_index_dtype(op_call *call, const wk_tensor *index);

/* Refuses a `source` (called `name`) whose dtype is not the input's. */
bool check_source_dtype(op_call *call, const wk_tensor *input, const wk_tensor *source, const char *name);

/* Refuses an index out of range for an axis of this size. With `wrap`, a negative one counts from the end. */
bool check_range(op_call *call, const wk_tensor *index, int64_t size, bool wrap, int named_axis);

/* The row-major positions of the elements that are not zero, on the call's device. Ask op_ok of it. */
wk_tensor *nonzero_positions(op_call *call, const wk_tensor *input);

/* Runs a gather or a scatter, unless the index is empty, and words a bad index for the user's axis `named_axis`. The
 * views may be 0-d. */
bool run_gather(op_call *call, const index_job *job, int named_axis);
bool run_scatter(op_call *call, const index_job *job, int named_axis);

/* A vector (or 0-d) index as a view of this shape, running along `axis` and broadcast along the rest. */
wk_tensor *index_along(op_call *call, const wk_tensor *index, int axis, const wk_dims *shape);

/* The size of an axis, where a 0-d tensor has one axis of size 1. */
static inline int64_t size_or_one(const wk_tensor *t, int axis) { return rank_of(t) == 0 ? 1 : size_of(t, axis); }

/* Refuses an index of another rank than `other`, or larger than it on any axis but `free_axis` (which may be -1). */
bool check_index_within(op_call *call, const wk_tensor *index, const wk_tensor *other, const char *name, int free_axis);

/* The number that changes nothing when it is combined with an element of this dtype. */
wk_tensor *identity_of(combiner combine, wk_dtype dtype);

/* A 0-d CPU tensor may be an operand on any device, but must move there before it gains an axis. */
static inline wk_tensor *on_device(const op_call *call, const wk_tensor *t) {
    return wk_to_device(t, device_handle(call->device));
}

/* A 0-d zero that keeps the dtype of `like` in wk_where. */
static inline wk_tensor *zero_for(const wk_tensor *like) { return wk_zeros(WK_NO_DIMS, wk_dtype_of(like), NULL); }

/* Zeros of this shape with the dtype and device of `like`, which may have failed. */
static inline wk_tensor *zeros_for(const wk_tensor *like, wk_dims shape) {
    return is_failure(like) ? wk_ref(like) : wk_zeros(shape, dtype_of(like), device_handle(device_of(like)));
}

/* 0, 1, ... count - 1 as i64 on the call's device. */
static inline wk_tensor *positions(const op_call *call, int64_t count) {
    return wk_arange(NULL, wk_int(count), NULL, WK_I64, device_handle(call->device));
}
