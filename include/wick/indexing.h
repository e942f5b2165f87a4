/* Reading and writing the elements that indices name.
 *
 * An index tensor may have any integer dtype; only a bool tensor is a mask. An index out of range is an error that
 * leaves the target of a write unchanged. Of several writes to one element the last wins, and several additions to an
 * f16, bf16 or f8 element are summed in f32 and rounded once. As in PyTorch, a write that loses still gets the
 * element's gradient. A name that ends in _ writes over its input. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/* ---- Along one axis. These take no negative indices. ---- */

/** result[i][j] = input[index[i][j]][j] for `dim` 0, and likewise for other axes and ranks. `index` has the input's
 * rank and is no larger on the other axes; the result has its shape. */
WK_API wk_tensor *wk_gather(const wk_tensor *input, int dim, const wk_tensor *index);

/** A copy of the input with result[index[i][j]][j] = src[i][j] for `dim` 0, and likewise for other axes and ranks.
 * `index` is as for wk_gather. `src` is a number, or a tensor of the input's dtype and no smaller than `index`. */
WK_API wk_tensor *wk_scatter(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src);

/** wk_scatter in place. */
WK_API WK_MUST_USE wk_error *wk_scatter_(wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src);

/** wk_scatter that adds instead of replacing. */
WK_API wk_tensor *wk_scatter_add(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src);

/** wk_scatter_add in place. */
WK_API WK_MUST_USE wk_error *wk_scatter_add_(wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src);

/** How wk_scatter_reduce combines the values that meet in one element. */
typedef enum {
    WK_SCATTER_SUM = 0,
    WK_SCATTER_PROD = 1,
    WK_SCATTER_MEAN = 2, /* of integers, rounded down */
    WK_SCATTER_AMAX = 3,
    WK_SCATTER_AMIN = 4,
} wk_scatter_reduction;

/** wk_scatter that combines the values sent to each element, and with `include_self` the input's own. An element that
 * is sent nothing keeps its value.
 * Defaults: include_self=True */
WK_API wk_tensor *wk_scatter_reduce(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src,
                                    wk_scatter_reduction reduce, bool include_self);

/** wk_scatter_reduce in place.
 * Defaults: include_self=True */
WK_API WK_MUST_USE wk_error *wk_scatter_reduce_(wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src,
                                                wk_scatter_reduction reduce, bool include_self);

/** The entries of axis `dim` that the vector (or 0-d tensor) `index` names, in its order. */
WK_API wk_tensor *wk_index_select(const wk_tensor *input, int dim, const wk_tensor *index);

/** A copy of the input with entry i of source's axis `dim` added to entry index[i]. `source` has the input's dtype and,
 * on the other axes, its shape. */
WK_API wk_tensor *wk_index_add(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *source);

/** wk_index_add in place. */
WK_API WK_MUST_USE wk_error *wk_index_add_(wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *source);

/** wk_index_add of `source` times the number `alpha`. */
WK_API wk_tensor *wk_index_add_scaled(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *source,
                                      const wk_tensor *alpha);

/** wk_index_add_scaled in place. */
WK_API WK_MUST_USE wk_error *wk_index_add_scaled_(wk_tensor *input, int dim, const wk_tensor *index,
                                                  const wk_tensor *source, const wk_tensor *alpha);

/** A copy of the input with `src` in place of wk_slice(input, dim, start, end, step), whose shape it must have. A
 * `start` or `end` of WK_NONE is that end of the axis.
 * Defaults: dim=0, start=None, end=None, step=1 */
WK_API wk_tensor *wk_slice_scatter(const wk_tensor *input, const wk_tensor *src, int dim, int64_t start, int64_t end,
                                   int64_t step);

/* ---- By value. The result's shape depends on the data, so these wait for the device and refuse "meta". ---- */

/** The coordinates of the elements that are not zero, in row-major order: i64 (count, rank). */
WK_API wk_tensor *wk_nonzero(const wk_tensor *input);

/** wk_nonzero under NumPy's name. */
WK_API wk_tensor *wk_argwhere(const wk_tensor *input);

/** The elements where the bool `mask` is true, as a vector. The two broadcast together. */
WK_API wk_tensor *wk_masked_select(const wk_tensor *input, const wk_tensor *mask);

/* ---- Subscripts, as in Python. Negative indices count from the end.
 *
 *     WK_INDEX(x, WK_AT(0), WK_RANGE(1, -1))                    x[0, 1:-1]
 *     WK_INDEX(x, WK_RANGE_BY(0, 8, 2))                         x[0:8:2]
 *     WK_INDEX(x, WK_ELLIPSIS, WK_NEW_AXIS, WK_FROM(2))         x[..., None, 2:]
 *     WK_INDEX(x, WK_PICK(rows), WK_WHOLE, WK_PICK(columns))    x[rows, :, columns]
 *     WK_INDEX_ASSIGN(x, wk_float(0), WK_PICK(mask))            x[mask] = 0 */

/** The kinds of subscript. */
typedef enum {
    WK_SUBSCRIPT_INTEGER = 1,  /* entry `start` of an axis, which is dropped */
    WK_SUBSCRIPT_SLICE = 2,    /* start:stop:step, as for wk_slice */
    WK_SUBSCRIPT_NEW_AXIS = 3, /* None: a new axis of size 1 */
    WK_SUBSCRIPT_ELLIPSIS = 4, /* all the axes that no other subscript names */
    WK_SUBSCRIPT_TENSOR = 5,   /* integers for one axis, or a mask for as many axes as it has */
} wk_subscript_kind;

/** One subscript. Fields that its kind does not use are ignored. */
typedef struct {
    wk_subscript_kind kind;
    int64_t start, stop, step;
    const wk_tensor *tensor; /* on the input's device or the CPU */
} wk_subscript;

/** input[subscripts], by PyTorch's rules. With no tensors but 0-d integer ones the result is a view. Otherwise it is a
 * copy: the index tensors broadcast together, and their shape takes the place of the axes that they index if those are
 * adjacent, or else comes first. Refuses more subscripts than axes, a step under 1, and a mask of the wrong shape. */
WK_API wk_tensor *wk_index(const wk_tensor *input, const wk_subscript *subscripts, size_t count);

/** input[subscripts] = value. `value` is broadcast, and converted to the input's dtype. */
WK_API WK_MUST_USE wk_error *wk_index_assign_(wk_tensor *input, const wk_subscript *subscripts, size_t count,
                                              const wk_tensor *value);

/** A copy of the input with `values` written to, or with `accumulate` added to, input[indices]. `indices` are integer
 * tensors or masks for the first axes. `values` is a number, or is broadcast and has the input's dtype.
 * Defaults: accumulate=False */
WK_API wk_tensor *wk_index_put(const wk_tensor *input, const wk_list *indices, const wk_tensor *values,
                               bool accumulate);

/** wk_index_put in place.
 * Defaults: accumulate=False */
WK_API WK_MUST_USE wk_error *wk_index_put_(wk_tensor *input, const wk_list *indices, const wk_tensor *values,
                                           bool accumulate);

WK_END_DECLARATIONS

#ifdef __cplusplus
extern "C++" {
template <class... T> inline wk_tensor *wk_make_index_(const wk_tensor *input, T... subscripts) {
    const wk_subscript all[] = {subscripts...};
    return wk_index(input, all, sizeof...(T));
}
template <class... T>
WK_MUST_USE inline wk_error *wk_make_index_assign_(wk_tensor *input, const wk_tensor *value, T... subscripts) {
    const wk_subscript all[] = {subscripts...};
    return wk_index_assign_(input, all, sizeof...(T), value);
}
inline wk_subscript wk_make_subscript_(wk_subscript_kind kind, int64_t start, int64_t stop, int64_t step,
                                       const wk_tensor *tensor) {
    return wk_subscript{kind, start, stop, step, tensor};
}
}
#define WK_SUBSCRIPT_(...) wk_make_subscript_(__VA_ARGS__)
#define WK_INDEX(...) wk_make_index_(__VA_ARGS__)
#define WK_INDEX_ASSIGN(...) wk_make_index_assign_(__VA_ARGS__)
#else
#define WK_SUBSCRIPT_(...) ((wk_subscript){__VA_ARGS__})
#define WK_SUBSCRIPTS_(...)                                                                                            \
    (const wk_subscript[]){__VA_ARGS__}, sizeof((wk_subscript[]){__VA_ARGS__}) / sizeof(wk_subscript)
#define WK_INDEX(input, ...) wk_index(input, WK_SUBSCRIPTS_(__VA_ARGS__))
#define WK_INDEX_ASSIGN(input, value, ...) wk_index_assign_(input, WK_SUBSCRIPTS_(__VA_ARGS__), value)
#endif

#define WK_AT(index) WK_SUBSCRIPT_(WK_SUBSCRIPT_INTEGER, index, 0, 0, NULL)
#define WK_RANGE_BY(start, stop, step) WK_SUBSCRIPT_(WK_SUBSCRIPT_SLICE, start, stop, step, NULL)
#define WK_RANGE(start, stop) WK_RANGE_BY(start, stop, 1)
#define WK_FROM(start) WK_RANGE(start, INT64_MAX)
#define WK_WHOLE WK_FROM(0)
#define WK_NEW_AXIS WK_SUBSCRIPT_(WK_SUBSCRIPT_NEW_AXIS, 0, 0, 0, NULL)
#define WK_ELLIPSIS WK_SUBSCRIPT_(WK_SUBSCRIPT_ELLIPSIS, 0, 0, 0, NULL)
#define WK_PICK(tensor) WK_SUBSCRIPT_(WK_SUBSCRIPT_TENSOR, 0, 0, 0, tensor)
