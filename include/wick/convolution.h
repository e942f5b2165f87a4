/* Operations on signals, images and volumes: convolution, pooling and resizing.
 *
 * An input is (batch, channels, spatial axes...); where a function says so, the batch may be left out. A wk_dims of
 * sizes, strides, paddings or dilations has an entry for each spatial axis, or one entry for all of them. Sums of f16,
 * bf16 and f8 elements run in f32 and are rounded once. */
#pragma once
#include <wick/reduction.h>

WK_BEGIN_DECLARATIONS

/* ---- Convolution. The batch may be left out. Operands of equal dtypes give that dtype, f32 with a narrower float
 * gives f32, and any other mix is refused.
 *
 *     wk_conv2d(x, weight, bias, WK_DIMS(2), WK_DIMS(1), WK_DIMS(1), 1)     stride 2, padding 1 */

/** Named entries for the padding of wk_conv1d, wk_conv2d and wk_conv3d: WK_DIMS(WK_PADDING_SAME). */
typedef enum {
    WK_PADDING_VALID = 0,          /* none */
    WK_PADDING_SAME = -2147483647, /* as much as keeps the size, with an odd entry at the end; needs a stride of 1 */
} wk_padding;

/** The cross-correlation of input (batch, in, length) with weight (out, in / groups, kernel), plus `bias` (out) unless
 * it is NULL. The input is padded with zeros on both sides, the kernel's taps lie `dilation` apart, and it moves by
 * `stride`. Each of the `groups` parts of the output channels sees its own part of the input channels. Refuses a kernel
 * that is larger than the padded input.
 * Defaults: bias=None, stride=1, padding=0, dilation=1, groups=1 */
WK_API wk_tensor *wk_conv1d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias, wk_dims stride,
                            wk_dims padding, wk_dims dilation, int64_t groups);

/** wk_conv1d over two spatial axes.
 * Defaults: bias=None, stride=1, padding=0, dilation=1, groups=1 */
WK_API wk_tensor *wk_conv2d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias, wk_dims stride,
                            wk_dims padding, wk_dims dilation, int64_t groups);

/** wk_conv1d over three spatial axes.
 * Defaults: bias=None, stride=1, padding=0, dilation=1, groups=1 */
WK_API wk_tensor *wk_conv3d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias, wk_dims stride,
                            wk_dims padding, wk_dims dilation, int64_t groups);

/** The transpose of wk_conv1d with the same arguments, for weight (in, out / groups, kernel). The result's length is
 * (length - 1) * stride - 2 * padding + dilation * (kernel - 1) + 1 + output_padding. Refuses an `output_padding` that
 * is under neither the stride nor the dilation.
 * Defaults: bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1 */
WK_API wk_tensor *wk_conv_transpose1d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias,
                                      wk_dims stride, wk_dims padding, wk_dims output_padding, int64_t groups,
                                      wk_dims dilation);

/** wk_conv_transpose1d over two spatial axes.
 * Defaults: bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1 */
WK_API wk_tensor *wk_conv_transpose2d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias,
                                      wk_dims stride, wk_dims padding, wk_dims output_padding, int64_t groups,
                                      wk_dims dilation);

/** wk_conv_transpose1d over three spatial axes.
 * Defaults: bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1 */
WK_API wk_tensor *wk_conv_transpose3d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias,
                                      wk_dims stride, wk_dims padding, wk_dims output_padding, int64_t groups,
                                      wk_dims dilation);

/** PyTorch's F.unfold: each window that wk_conv2d would see, as a column of (batch, channels * kernel elements,
 * windows).
 * Defaults: dilation=1, padding=0, stride=1 */
WK_API wk_tensor *wk_im2col(const wk_tensor *input, wk_dims kernel_size, wk_dims dilation, wk_dims padding,
                            wk_dims stride);

/** PyTorch's F.fold, the transpose of wk_im2col: adds each column into its window of an image of `output_size`.
 * Defaults: dilation=1, padding=0, stride=1 */
WK_API wk_tensor *wk_col2im(const wk_tensor *input, wk_dims output_size, wk_dims kernel_size, wk_dims dilation,
                            wk_dims padding, wk_dims stride);

/* ---- Pooling. The batch may be left out. ---- */

/** The options of pooling. */
typedef struct {
    size_t size;
    wk_dims stride;            /* no entries: the kernel's size */
    wk_dims padding;           /* on both sides; at most half the kernel's size */
    wk_dims dilation;          /* maxima only */
    int64_t divisor_override;  /* averages only: what to divide each sum by, or WK_NONE for its window's size */
    int32_t ceil_mode;         /* if not 0, a last window may overhang the end */
    int32_t count_include_pad; /* averages only: if not 0, padding counts toward a window's size */
} wk_pool_options;
/* clang-format off */
#define WK_POOL_DEFAULTS {sizeof(wk_pool_options), {0, {0}}, {1, {0}}, {1, {1}}, WK_NONE, 0, 1}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_POOL_DEFAULTS. */
WK_API void wk_pool_options_init(wk_pool_options *options, size_t size);

/** The largest element of each window of input (batch, channels, length), or NaN if it holds one. Padding never wins.
 */
WK_API wk_tensor *wk_max_pool1d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options);

/** wk_max_pool1d over two spatial axes. */
WK_API wk_tensor *wk_max_pool2d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options);

/** wk_max_pool1d over three spatial axes. */
WK_API wk_tensor *wk_max_pool3d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options);

/** wk_max_pool1d, and where each maximum lies: its row-major position among the spatial axes, the first of several. A
 * dilated window that holds only padding gives -1. */
WK_API wk_ranked wk_max_pool1d_with_indices(const wk_tensor *input, wk_dims kernel_size,
                                            const wk_pool_options *options);

/** wk_max_pool1d_with_indices over two spatial axes. */
WK_API wk_ranked wk_max_pool2d_with_indices(const wk_tensor *input, wk_dims kernel_size,
                                            const wk_pool_options *options);

/** wk_max_pool1d_with_indices over three spatial axes. */
WK_API wk_ranked wk_max_pool3d_with_indices(const wk_tensor *input, wk_dims kernel_size,
                                            const wk_pool_options *options);

/** The mean of each window of input (batch, channels, length), padded with zeros. As in PyTorch i64 gives i64, rounded
 * toward zero; other integers and bools give f32. */
WK_API wk_tensor *wk_avg_pool1d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options);

/** wk_avg_pool1d over two spatial axes. */
WK_API wk_tensor *wk_avg_pool2d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options);

/** wk_avg_pool1d over three spatial axes. */
WK_API wk_tensor *wk_avg_pool3d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options);

/** The means of `output_size` windows that cover input (batch, channels, length) evenly; they overlap where that does
 * not divide the length. A size of WK_NONE keeps the input's. Integers and bools give f32. */
WK_API wk_tensor *wk_adaptive_avg_pool1d(const wk_tensor *input, wk_dims output_size);

/** wk_adaptive_avg_pool1d over two spatial axes. */
WK_API wk_tensor *wk_adaptive_avg_pool2d(const wk_tensor *input, wk_dims output_size);

/** wk_adaptive_avg_pool1d over three spatial axes. */
WK_API wk_tensor *wk_adaptive_avg_pool3d(const wk_tensor *input, wk_dims output_size);

/* ---- Resizing ---- */

/** How wk_interpolate makes a new element from the old ones around it, and for how many spatial axes. */
typedef enum {
    WK_INTERPOLATE_NEAREST = 0,       /* 1 to 3: the element under the new one's first corner */
    WK_INTERPOLATE_NEAREST_EXACT = 1, /* 1 to 3: the element under its center, as in Pillow */
    WK_INTERPOLATE_LINEAR = 2,        /* 1 */
    WK_INTERPOLATE_BILINEAR = 3,      /* 2 */
    WK_INTERPOLATE_TRILINEAR = 4,     /* 3 */
    WK_INTERPOLATE_BICUBIC = 5,       /* 2 */
    WK_INTERPOLATE_LANCZOS = 6,       /* 2, with antialias: a sinc of three lobes */
    WK_INTERPOLATE_AREA = 7,          /* 1 to 3: adaptive average pooling */
    WK_INTERPOLATE_INTER_AREA = 8,    /* 2: weighted by the area covered, as OpenCV's INTER_AREA */
} wk_interpolation;

/** The options of wk_interpolate. Each is off if 0. */
typedef struct {
    size_t size;
    int32_t align_corners; /* linear and cubic modes: match the centers of the corner elements, not their outer edges */
    int32_t antialias;     /* bilinear, bicubic and lanczos: widen the filter when shrinking, as Pillow does */
    int64_t recompute_scale_factor; /* wk_interpolate_by: use the factors only to find the size */
} wk_interpolate_options;
/* clang-format off */
#define WK_INTERPOLATE_DEFAULTS {sizeof(wk_interpolate_options), 0, 0, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_INTERPOLATE_DEFAULTS. */
WK_API void wk_interpolate_options_init(wk_interpolate_options *options, size_t size);

/** The input with its spatial axes resampled to `size`. The nearest modes keep any dtype. Bilinear, bicubic, lanczos
 * and inter-area keep u8, rounding and saturating. Otherwise integers and bools give f32. Refuses a mode or an option
 * that does not suit the input, and an empty axis other than the batch. */
WK_API wk_tensor *wk_interpolate(const wk_tensor *input, wk_dims size, wk_interpolation mode,
                                 const wk_interpolate_options *options);

/** wk_interpolate to each spatial size times its factor, rounded down. `count` is 1 or the number of spatial axes. */
WK_API wk_tensor *wk_interpolate_by(const wk_tensor *input, const double *scale_factor, size_t count,
                                    wk_interpolation mode, const wk_interpolate_options *options);

/** (..., channels * r * r, height, width) as (..., channels, height * r, width * r), for a factor r: each r * r
 * channels become the pixels of a block. */
WK_API wk_tensor *wk_pixel_shuffle(const wk_tensor *input, int64_t upscale_factor);

/** The inverse of wk_pixel_shuffle. */
WK_API wk_tensor *wk_pixel_unshuffle(const wk_tensor *input, int64_t downscale_factor);

WK_END_DECLARATIONS
