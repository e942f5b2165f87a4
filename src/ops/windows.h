/* Sliding windows over the last axes of a tensor: what convolution and pooling are built on.
 *
 * An image is (leading axes..., spatial axes...). Its windows are (leading axes..., taps..., places...): along each
 * spatial axis, tap t of the window at place p is entry p * stride + t * dilation of the padded image. */
#pragma once
#include "ops/op.h"
#include "tensor/layer_jobs.h"

/* Expands an argument with one entry, or one for each of `count` axes, and refuses an entry under `least`. */
bool read_per_axis(op_call *call, const wk_dims *given, const char *name, int count, int64_t least, int64_t *values);

/* Reads the arguments for `count` axes. They are kept small enough that no sum or product of two overflows. */
bool read_windows(op_call *call, windows *w, int count, const wk_dims *kernel, const wk_dims *stride,
                  const wk_dims *padding, const wk_dims *dilation);

/* Sets the sizes from the last entries of `shape`, and counts the places. With `overhang` a last window may pass the
 * end, which gets more padding. Refuses an axis that holds no window. */
bool place_windows(op_call *call, windows *w, const wk_dims *shape, bool overhang);

/* Refuses an input that is not (batch or nothing, channels, `count` spatial axes). */
bool check_image_rank(op_call *call, const wk_tensor *input, int count);

/* Refuses an empty axis among the last `count`. */
bool check_not_empty(op_call *call, const wk_tensor *input, int count);

/* The image with `fill` (NULL for 0) in its padding; itself if there is none. */
wk_tensor *padded_image(const wk_tensor *image, const windows *w, const wk_tensor *fill);

/* Unrecorded zeros on the call's device: the first `leading` axes of `shape`, and then a padded image's. */
wk_tensor *blank_image(op_call *call, wk_dtype dtype, const wk_dims *shape, int leading, const windows *w);

/* Turn a view of a padded image into its windows, and into what lies inside the padding. */
void view_windows(view *image, const windows *w);
void view_inside(view *image, const windows *w);

/* Adds `from` into the view_windows `to`, of the same shape, whose elements may coincide. */
bool add_to_windows(op_call *call, const view *to, const wk_tensor *from, const windows *w);

/* The windows of an image padded with zeros, which may be a view of it. It has a gradient. */
wk_tensor *windows_of(const wk_tensor *image, const windows *w);

/* An unset CPU tensor for a table that an operation computes from shapes alone; NULL if the call fails. */
wk_tensor *host_table(op_call *call, wk_dtype dtype, wk_dims shape);
