/* New tensors, and copies of tensors. WK_AUTO as a dtype gives f32 unless a function says otherwise. In the functions
 * named _like, WK_AUTO and a NULL device mean the input's. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** A tensor whose elements are not set. Refuses a negative size, and a shape too large to address. */
WK_API wk_tensor *wk_empty(wk_dims size, wk_dtype dtype, const wk_device *device);

/** A tensor of zeros. */
WK_API wk_tensor *wk_zeros(wk_dims size, wk_dtype dtype, const wk_device *device);

/** A tensor of ones. */
WK_API wk_tensor *wk_ones(wk_dims size, wk_dtype dtype, const wk_device *device);

/** A tensor filled with a number. WK_AUTO gives bool, i64 or f32, by the kind of number. Refuses a number outside the
 * dtype's range. */
WK_API wk_tensor *wk_full(wk_dims size, const wk_tensor *fill_value, wk_dtype dtype, const wk_device *device);

/** wk_empty with the input's shape. */
WK_API wk_tensor *wk_empty_like(const wk_tensor *input, wk_dtype dtype, const wk_device *device);

/** wk_zeros with the input's shape. */
WK_API wk_tensor *wk_zeros_like(const wk_tensor *input, wk_dtype dtype, const wk_device *device);

/** wk_ones with the input's shape. */
WK_API wk_tensor *wk_ones_like(const wk_tensor *input, wk_dtype dtype, const wk_device *device);

/** wk_full with the input's shape. */
WK_API wk_tensor *wk_full_like(const wk_tensor *input, const wk_tensor *fill_value, wk_dtype dtype,
                               const wk_device *device);

/** The numbers from `start` up to but without `end`, `step` apart. The three are numbers (wk_int, wk_float); a NULL
 * start is 0 and a NULL step 1. WK_AUTO gives i64 if all are integers. Refuses a step of 0 or one that leads away from
 * `end`. */
WK_API wk_tensor *wk_arange(const wk_tensor *start, const wk_tensor *end, const wk_tensor *step, wk_dtype dtype,
                            const wk_device *device);

/** `steps` evenly spaced numbers from `start` to `end`, both included. */
WK_API wk_tensor *wk_linspace(double start, double end, int64_t steps, wk_dtype dtype, const wk_device *device);

/** An (n, m) matrix with ones on its diagonal; an `m` of WK_NONE is n.
 * Defaults: m=None */
WK_API wk_tensor *wk_eye(int64_t n, int64_t m, wk_dtype dtype, const wk_device *device);

/** A tensor like the input, filled with `value`: a number or a 0-d tensor. */
WK_API wk_tensor *wk_fill(const wk_tensor *input, const wk_tensor *value);

/** Sets every element to `value`: a number or a 0-d tensor. */
WK_API WK_MUST_USE wk_error *wk_fill_(wk_tensor *input, const wk_tensor *value);

/** Sets every element to zero. */
WK_API WK_MUST_USE wk_error *wk_zero_(wk_tensor *input);

/** The tensor in another dtype, or the same tensor if it has that one. Every pair of plain dtypes converts: floats go
 * to integers toward zero, saturating, with NaN as 0; integers wrap. For block dtypes, see quantization.h. */
WK_API wk_tensor *wk_cast(const wk_tensor *input, wk_dtype dtype);

/** The tensor on another device, or the same tensor if it is there. The dtype never changes. Refuses to take a tensor
 * off "meta", which has no data. */
WK_API wk_tensor *wk_to_device(const wk_tensor *input, const wk_device *device);

/** A copy with its own memory. */
WK_API wk_tensor *wk_clone(const wk_tensor *input);

/** The same tensor if it is contiguous, or else a contiguous copy. */
WK_API wk_tensor *wk_contiguous(const wk_tensor *input);

/** Writes `src`, broadcast, converted and moved as needed, over the input's elements. Like every call that writes in
 * place, it refuses a read-only input; and like all but wk_fill_ and wk_zero_, one whose elements share memory (a
 * broadcast view). */
WK_API WK_MUST_USE wk_error *wk_copy_(wk_tensor *input, const wk_tensor *src);

WK_END_DECLARATIONS
