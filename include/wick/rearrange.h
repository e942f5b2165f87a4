/* Copies of a tensor with its elements reversed, rolled, repeated, padded or blanked; grids and one-hot codes. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** A copy with the listed axes (or WK_ALL_DIMS) reversed. Refuses an axis listed twice. */
WK_API wk_tensor *wk_flip(const wk_tensor *input, wk_dims dims);

/** A copy with axis dims[i] moved shifts[i] places toward its end, where entries wrap around to the start. With
 * WK_ALL_DIMS or no axes, the one shift moves the elements in row-major order.
 * Defaults: dims=None */
WK_API wk_tensor *wk_roll(const wk_tensor *input, wk_dims shifts, wk_dims dims);

/** The whole input repeated repeats[i] times along each axis; extra entries at the front add axes. Refuses fewer
 * entries than axes, and a negative one. */
WK_API wk_tensor *wk_repeat(const wk_tensor *input, wk_dims repeats);

/** Each entry of axis `dim`, or with WK_NONE each element, repeated on the spot. `repeats` is one count for all (a
 * number or a one-element tensor), or a vector with a count for each. `output_size` is WK_NONE or the sum of the
 * counts, which "meta" needs when they are a tensor. Refuses a negative count.
 * Defaults: dim=None, output_size=None */
WK_API wk_tensor *wk_repeat_interleave(const wk_tensor *input, const wk_tensor *repeats, int dim, int64_t output_size);

/** What wk_pad puts before `a b c d`. */
typedef enum {
    WK_PAD_CONSTANT = 0,  /* 0 0 | a b c d */
    WK_PAD_REFLECT = 1,   /* c b | a b c d; the padding must be shorter than the axis */
    WK_PAD_REPLICATE = 2, /* a a | a b c d */
    WK_PAD_CIRCULAR = 3,  /* c d | a b c d; the padding must be no longer than the axis */
} wk_pad_mode;

/** A copy with pad[0] entries before the last axis and pad[1] after it, pad[2] and pad[3] around the axis before that,
 * and so on. A negative count removes entries. `value` is the number for WK_PAD_CONSTANT, or NULL for 0. The other
 * modes pad 1 to 3 axes and need one or two more before them (batch, channels).
 * Defaults: mode="constant", value=None */
WK_API wk_tensor *wk_pad(const wk_tensor *input, wk_dims pad, wk_pad_mode mode, const wk_tensor *value);

/** A copy of the matrices (..., rows, columns) with zeros above the diagonal that lies `diagonal` above the main one.
 * Defaults: diagonal=0 */
WK_API wk_tensor *wk_tril(const wk_tensor *input, int64_t diagonal);

/** wk_tril in place.
 * Defaults: diagonal=0 */
WK_API WK_MUST_USE wk_error *wk_tril_(wk_tensor *input, int64_t diagonal);

/** wk_tril with the zeros below that diagonal.
 * Defaults: diagonal=0 */
WK_API wk_tensor *wk_triu(const wk_tensor *input, int64_t diagonal);

/** wk_triu in place.
 * Defaults: diagonal=0 */
WK_API WK_MUST_USE wk_error *wk_triu_(wk_tensor *input, int64_t diagonal);

/** The order of a grid's first two axes. */
typedef enum {
    WK_GRID_IJ = 0, /* that of the inputs */
    WK_GRID_XY = 1, /* exchanged: the first input runs along the columns */
} wk_grid_indexing;

/** For n vectors (or 0-d tensors) of one dtype, n views of one n-d shape, in each of which one vector runs along its
 * axis and is repeated along the others.
 * Defaults: indexing="ij" */
WK_API wk_list *wk_meshgrid(const wk_list *tensors, wk_grid_indexing indexing);

/** i64 (..., num_classes), with 1 where the last coordinate equals the input's integer and 0 elsewhere. A `num_classes`
 * of -1 is the largest integer plus one. Refuses an integer out of range.
 * Defaults: num_classes=-1 */
WK_API wk_tensor *wk_one_hot(const wk_tensor *input, int64_t num_classes);

WK_END_DECLARATIONS
