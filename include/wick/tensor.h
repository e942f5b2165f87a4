/* What a tensor is, how data gets in and out, and lists of tensors.
 * The getters of a failed or NULL tensor give 0, false, NaN or an empty shape. */
#pragma once
#include <wick/device.h>

WK_BEGIN_DECLARATIONS

/** A tensor holding a copy of `data`, which is dense, in row-major order and of `dtype`. */
WK_API wk_tensor *wk_from_data(const void *data, wk_dims shape, wk_dtype dtype, const wk_device *device);

/** How wk_from_memory treats the caller's memory. */
typedef struct {
    size_t size;
    const int64_t *strides;      /* one for each axis, in elements, none negative; NULL for row-major order */
    void (*deleter)(void *user); /* called once, on any thread, when no tensor needs the memory; may be NULL */
    void *user;
    int64_t read_only; /* if not 0, writes in place are refused */
} wk_memory_options;
/* clang-format off */
#define WK_MEMORY_DEFAULTS {sizeof(wk_memory_options), NULL, NULL, NULL, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_MEMORY_DEFAULTS. */
WK_API void wk_memory_options_init(wk_memory_options *options, size_t size);

/** A CPU tensor over the caller's memory, with no copy. `data` must be aligned to the element's size. If the call
 * fails the deleter is not called, and the memory is still the caller's. */
WK_API wk_tensor *wk_from_memory(void *data, wk_dims shape, wk_dtype dtype, const wk_memory_options *options);

/** A plain number, like a Python float: it never widens a tensor of its own kind, and combines with a tensor on any
 * device. Alone it is a 0-d f64 tensor. */
WK_API wk_tensor *wk_float(double value);

/** A plain integer; see wk_float. Alone it is a 0-d i64 tensor. */
WK_API wk_tensor *wk_int(int64_t value);

/** A plain integer that may exceed INT64_MAX; see wk_float. */
WK_API wk_tensor *wk_uint(uint64_t value);

/** A plain truth value; see wk_float. */
WK_API wk_tensor *wk_bool(bool value);

/** The tensor's dtype. */
WK_API wk_dtype wk_dtype_of(const wk_tensor *t);

/** The tensor's shape. */
WK_API wk_dims wk_shape_of(const wk_tensor *t);

/** The step along each axis, in elements. A broadcast axis has 0. */
WK_API wk_dims wk_strides_of(const wk_tensor *t);

/** The device that holds the tensor. */
WK_API wk_device *wk_device_of(const wk_tensor *t);

/** The number of axes. */
WK_API int wk_dim(const wk_tensor *t);

/** The length of axis `dim`, which may be negative; 0 if there is no such axis. */
WK_API int64_t wk_size(const wk_tensor *t, int dim);

/** The number of elements. */
WK_API int64_t wk_numel(const wk_tensor *t);

/** Whether the elements lie densely in row-major order. */
WK_API bool wk_is_contiguous(const wk_tensor *t);

/** Whether writes in place are refused, as for a plain number or memory that was lent read-only. */
WK_API bool wk_is_read_only(const wk_tensor *t);

/** The one element as a double, for printing: NaN unless the tensor has exactly one element and did not fail. */
WK_API double wk_item(const wk_tensor *t);

/** Copies the elements to `out` in row-major order, converted to `as` (WK_AUTO: the tensor's own dtype). Refuses a
 * `count` that is not the number of elements, and a tensor on "meta". */
WK_API WK_MUST_USE wk_error *wk_read(const wk_tensor *t, void *out, size_t count, wk_dtype as);

/** Waits for pending work and sets `*data` to the address of the first element; wk_strides_of leads to the others. It
 * is valid as long as the handle. Refuses a tensor that is not in the CPU's memory. */
WK_API WK_MUST_USE wk_error *wk_data(const wk_tensor *t, void **data);

/** The same tensor if it has this shape and dtype, or else an error that says how it differs. A size of -1, the shape
 * WK_ALL_DIMS and the dtype WK_AUTO match anything. */
WK_API wk_tensor *wk_expect(const wk_tensor *t, wk_dims shape, wk_dtype dtype);

/** The tensor as text for people: its values, with the middle of a large one left out, then its dtype and shape. */
WK_API wk_text *wk_to_text(const wk_tensor *t);

/** Writes wk_to_text, or a failed tensor's message, and a newline to standard output. */
WK_API void wk_print(const wk_tensor *t);

/** A list of these tensors, which it keeps alive. If one of them failed, so does the list. */
WK_API wk_list *wk_list_of(const wk_tensor *const *tensors, size_t count);

/** Adds a tensor at the end of the list. */
WK_API WK_MUST_USE wk_error *wk_list_append(wk_list *list, const wk_tensor *t);

/** The number of tensors in the list; 0 for a failed or NULL one. */
WK_API size_t wk_list_count(const wk_list *list);

/** A new handle to tensor number `index`. Refuses an index past the end. */
WK_API wk_tensor *wk_list_get(const wk_list *list, size_t index);

WK_END_DECLARATIONS

/* WK_LIST(a, b, c) is wk_list_of for tensors written out. */
#ifdef __cplusplus
extern "C++" {
template <class... T> inline wk_list *wk_make_list_(T... tensors) {
    const wk_tensor *const all[] = {tensors...};
    return wk_list_of(all, sizeof...(T));
}
}
#define WK_LIST(...) wk_make_list_(__VA_ARGS__)
#else
#define WK_LIST(...)                                                                                                   \
    wk_list_of((const wk_tensor *[]){__VA_ARGS__}, sizeof((const wk_tensor *[]){__VA_ARGS__}) / sizeof(wk_tensor *))
#endif
