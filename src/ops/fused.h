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

static inline const backend *backend_of(const wk_tensor *t) { return view_of(t)->storage->device->backend; }
