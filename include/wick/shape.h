/* Views, which share their input's memory, and joining tensors. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** The same elements in another shape, of which one size may be -1: a view where the strides allow, else a copy. */
WK_API wk_tensor *wk_reshape(const wk_tensor *input, wk_dims shape);

/** wk_reshape that refuses to copy. */
WK_API wk_tensor *wk_view(const wk_tensor *input, wk_dims shape);

/** Joins the axes from `start_dim` to `end_dim`, both included, as wk_reshape would.
 * Defaults: start_dim=0, end_dim=-1 */
WK_API wk_tensor *wk_flatten(const wk_tensor *input, int start_dim, int end_dim);

/** Splits axis `dim` into axes of these sizes, of which one may be -1. A view. */
WK_API wk_tensor *wk_unflatten(const wk_tensor *input, int dim, wk_dims sizes);

/** A view without those of the listed axes (or of WK_ALL_DIMS) that have size 1.
 * Defaults: dim=None */
WK_API wk_tensor *wk_squeeze(const wk_tensor *input, wk_dims dim);

/** A view with a new axis of size 1 at `dim`. */
WK_API wk_tensor *wk_unsqueeze(const wk_tensor *input, int dim);

/** A view with two axes exchanged. */
WK_API wk_tensor *wk_transpose(const wk_tensor *input, int dim0, int dim1);

/** A matrix's transpose, as a view; a vector or scalar as it is. Refuses more than two axes. */
WK_API wk_tensor *wk_t(const wk_tensor *input);

/** A view with the last two axes exchanged. Refuses a vector. */
WK_API wk_tensor *wk_mT(const wk_tensor *input);

/** A view whose axis i is the input's axis dims[i]. */
WK_API wk_tensor *wk_permute(const wk_tensor *input, wk_dims dims);

/** A view with each axis in `source` moved to its place in `destination`; the others keep their order. */
WK_API wk_tensor *wk_movedim(const wk_tensor *input, wk_dims source, wk_dims destination);

/** A view that repeats axes of size 1, and new leading axes, by stride 0. A size of -1 keeps the input's. */
WK_API wk_tensor *wk_expand(const wk_tensor *input, wk_dims size);

/** wk_expand under NumPy's name. */
WK_API wk_tensor *wk_broadcast_to(const wk_tensor *input, wk_dims size);

/** A view of `length` entries of axis `dim` from `start`, which may be negative. Refuses a range past the end. */
WK_API wk_tensor *wk_narrow(const wk_tensor *input, int dim, int64_t start, int64_t length);

/** A view of start:end:step along axis `dim`, with Python's rules: negative bounds count from the end, and bounds are
 * clamped, so 0 and INT64_MAX take everything. Refuses a step under 1. */
WK_API wk_tensor *wk_slice(const wk_tensor *input, int dim, int64_t start, int64_t end, int64_t step);

/** A view of entry `index` of axis `dim`, without that axis. */
WK_API wk_tensor *wk_select(const wk_tensor *input, int dim, int64_t index);

/** A view of the windows of `size` entries along `dimension`, `step` apart; each window is a new last axis. */
WK_API wk_tensor *wk_unfold(const wk_tensor *input, int dimension, int64_t size, int64_t step);

/** A view of the diagonal of axes `dim1` and `dim2`, `offset` above the main one, as a new last axis.
 * Defaults: offset=0, dim1=0, dim2=1 */
WK_API wk_tensor *wk_diagonal(const wk_tensor *input, int64_t offset, int dim1, int dim2);

/** Views of each entry of axis `dim`. Like the other ways to split, it refuses to make more than 2^24.
 * Defaults: dim=0 */
WK_API wk_list *wk_unbind(const wk_tensor *input, int dim);

/** Views of `split_size` entries of axis `dim` each; the last may be shorter.
 * Defaults: dim=0 */
WK_API wk_list *wk_split(const wk_tensor *input, int64_t split_size, int dim);

/** Views of axis `dim` with these sizes, which must add up to its length.
 * Defaults: dim=0 */
WK_API wk_list *wk_split_with_sizes(const wk_tensor *input, const int64_t *split_sizes, size_t count, int dim);

/** At most `chunks` views of axis `dim`, of equal size but for the last.
 * Defaults: dim=0 */
WK_API wk_list *wk_chunk(const wk_tensor *input, int64_t chunks, int dim);

/** The tensors joined along axis `dim`, in their promoted dtype. Refuses sizes that differ on any other axis.
 * Defaults: dim=0 */
WK_API wk_tensor *wk_cat(const wk_list *tensors, int dim);

/** The tensors, all of one shape, joined along a new axis `dim`.
 * Defaults: dim=0 */
WK_API wk_tensor *wk_stack(const wk_list *tensors, int dim);

WK_END_DECLARATIONS
