/* Moving runs of elements between dtypes and strides: how every kernel serves every dtype in one compute type. */
#pragma once
#include "tensor/dtype.h"

/* Converts `count` elements by the rules of wk_cast. Strides are in elements, and the source's may be 0. The two runs
 * do not overlap. It allocates nothing and runs on the caller's thread. */
void cpu_convert(void *to, wk_dtype to_dtype, int64_t to_stride, const void *from, wk_dtype from_dtype,
                 int64_t from_stride, int64_t count);
