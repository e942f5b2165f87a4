/* Block dtypes on the CPU. Encoding is the CPU's alone, and is no job of a back end. */
#pragma once
#include "tensor/backend.h"

status cpu_decode(device *self, const decode_job *job);

bool cpu_can_encode(wk_dtype dtype);

/* Fills the new matrix `blocks` from `in`, which has its shape, and any strides and plain dtype. */
void cpu_encode(const view *blocks, const view *in);
