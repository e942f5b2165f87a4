/* What the callers of the kernels in tensor/layer_jobs.h share. */
#pragma once
#include "ops/op.h"
#include "tensor/layer_jobs.h"

/* The handle itself if it is NULL or is contiguous f32 already. */
static inline wk_tensor *dense_f32(const wk_tensor *t) {
    return !t || (wk_dtype_of(t) == WK_F32 && wk_is_contiguous(t)) ? (wk_tensor *)t : wk_contiguous(wk_cast(t, WK_F32));
}

/* A fused gradient has no gradient of its own, so a rule composes its result while a second order is recorded. */
static inline bool may_fuse_gradient(void) { return op_fusion_enabled && !wk_is_grad_enabled(); }

/* For work on some rows at a time: `rows`, or all of them on "meta", where there may be any number. */
static inline int64_t part_length(const wk_tensor *t, int64_t rows) {
    return !is_failure(t) && !device_has_data(device_of(t)) ? larger(size_of(t, 0), 1) : rows;
}

static inline const backend *backend_of(const wk_tensor *t) { return view_of(t)->storage->device->backend; }
