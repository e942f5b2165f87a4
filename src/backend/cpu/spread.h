/* Moving, converting and combining runs of elements that are strided or picked by index. */
#pragma once
#include "tensor/backend.h"

enum { RUN_LENGTH = 1024 };

/* Element j is at base[picks[j] * pick_stride + j * stride], where no picks stand for zeros. */
typedef struct {
    char *base;
    const int64_t *picks;
    int64_t pick_stride, stride;
} spread;

/* At most one of the two has picks. */
void move_spread(spread to, spread from, int64_t count, int size);

/* Both or neither have picks, and `count` is at most RUN_LENGTH. */
void convert_spread(spread to, wk_dtype to_dtype, spread from, wk_dtype from_dtype, int64_t count);

/* Combines `from`, which has no picks, into `to`, in order, by any combiner but COMBINE_REPLACE. */
void combine_spread(combiner how, wk_dtype compute, spread to, spread from, int64_t count);
