/* How the layers over sequences lay out their inputs. */
#pragma once
#include "ops/op.h"
#include <inttypes.h>

typedef struct {
    bool batched, batch_first;
} sequence_layout;

/* Refuses a tensor `name` that is not a sequence of this layout and number of features. */
static inline bool sequence_check(op_call *call, sequence_layout layout, const char *name, const wk_tensor *t,
                                  int64_t features) {
    if (rank_of(t) == 2 + layout.batched && size_of(t, -1) == features) return !call->failure;
    return op_fail(call, WK_ERROR_SHAPE, "%s must be (%s, %" PRId64 "), not %s", name,
                   !layout.batched      ? "length"
                   : layout.batch_first ? "batch, length"
                                        : "length, batch",
                   features, dims_text(wk_shape_of(t)).text);
}

/* A sequence as (length, batch, features). */
static inline const wk_tensor *sequence_by_steps(sequence_layout layout, const wk_tensor *t) {
    return !layout.batched ? wk_unsqueeze(t, 1) : layout.batch_first ? wk_transpose(t, 0, 1) : t;
}

/* The inverse of sequence_by_steps. */
static inline wk_tensor *sequence_laid_out(sequence_layout layout, wk_tensor *t) {
    return !layout.batched ? wk_squeeze(t, WK_DIMS(1)) : layout.batch_first ? wk_transpose(t, 0, 1) : t;
}
