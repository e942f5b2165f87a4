/* Comparisons, logic and operations on bits.
 *
 * Operands broadcast and promote, and names that end in _ write in place, as elementwise.h says. No result has a
 * gradient. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/* ---- Comparisons. Each gives bools, and NaN is unequal to everything. ---- */

/** input == other. */
WK_API wk_tensor *wk_eq(const wk_tensor *input, const wk_tensor *other);

/** input != other. */
WK_API wk_tensor *wk_ne(const wk_tensor *input, const wk_tensor *other);

/** input < other. */
WK_API wk_tensor *wk_lt(const wk_tensor *input, const wk_tensor *other);

/** input <= other. */
WK_API wk_tensor *wk_le(const wk_tensor *input, const wk_tensor *other);

/** input > other. */
WK_API wk_tensor *wk_gt(const wk_tensor *input, const wk_tensor *other);

/** input >= other. */
WK_API wk_tensor *wk_ge(const wk_tensor *input, const wk_tensor *other);

/** Whether the two are equal, or finite with |input - other| <= atol + rtol * |other|. With `equal_nan`, two NaNs
 * are close. Refuses a negative tolerance.
 * Defaults: rtol=1e-5, atol=1e-8, equal_nan=False */
WK_API wk_tensor *wk_isclose(const wk_tensor *input, const wk_tensor *other, double rtol, double atol, bool equal_nan);

/** Whether wk_isclose holds everywhere, as a 0-d bool tensor.
 * Defaults: rtol=1e-5, atol=1e-8, equal_nan=False */
WK_API wk_tensor *wk_allclose(const wk_tensor *input, const wk_tensor *other, double rtol, double atol, bool equal_nan);

/** Whether each element is NaN. */
WK_API wk_tensor *wk_isnan(const wk_tensor *input);

/** Whether each element is an infinity of either sign. */
WK_API wk_tensor *wk_isinf(const wk_tensor *input);

/** Whether each element is neither NaN nor an infinity. */
WK_API wk_tensor *wk_isfinite(const wk_tensor *input);

/* ---- Logic. Each takes any dtype, in which all but zero is true, and gives bools. ---- */

/** Whether the element is false. */
WK_API wk_tensor *wk_logical_not(const wk_tensor *input);

/** Whether both are true. */
WK_API wk_tensor *wk_logical_and(const wk_tensor *input, const wk_tensor *other);

/** Whether either is true. */
WK_API wk_tensor *wk_logical_or(const wk_tensor *input, const wk_tensor *other);

/** Whether exactly one is true. */
WK_API wk_tensor *wk_logical_xor(const wk_tensor *input, const wk_tensor *other);

/* ---- Bits. Each refuses floats. ---- */

/** ~input. For bools, their negation. */
WK_API wk_tensor *wk_bitwise_not(const wk_tensor *input);

/** input & other. */
WK_API wk_tensor *wk_bitwise_and(const wk_tensor *input, const wk_tensor *other);

/** input | other. */
WK_API wk_tensor *wk_bitwise_or(const wk_tensor *input, const wk_tensor *other);

/** input ^ other. */
WK_API wk_tensor *wk_bitwise_xor(const wk_tensor *input, const wk_tensor *other);

/** input << other. A count that is negative, or not under the dtype's width, gives 0. Refuses bools. */
WK_API wk_tensor *wk_bitwise_left_shift(const wk_tensor *input, const wk_tensor *other);

/** input >> other, keeping the sign. A count that is negative, or not under the dtype's width, gives 0, or -1 for a
 * negative input. Refuses bools. */
WK_API wk_tensor *wk_bitwise_right_shift(const wk_tensor *input, const wk_tensor *other);

/** wk_bitwise_and in place. */
WK_API WK_MUST_USE wk_error *wk_bitwise_and_(wk_tensor *input, const wk_tensor *other);

/** wk_bitwise_or in place. */
WK_API WK_MUST_USE wk_error *wk_bitwise_or_(wk_tensor *input, const wk_tensor *other);

/** wk_bitwise_xor in place. */
WK_API WK_MUST_USE wk_error *wk_bitwise_xor_(wk_tensor *input, const wk_tensor *other);

/** wk_bitwise_left_shift in place. */
WK_API WK_MUST_USE wk_error *wk_bitwise_left_shift_(wk_tensor *input, const wk_tensor *other);

/** wk_bitwise_right_shift in place. */
WK_API WK_MUST_USE wk_error *wk_bitwise_right_shift_(wk_tensor *input, const wk_tensor *other);

WK_END_DECLARATIONS
