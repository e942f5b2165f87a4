/* Images: decoding JPEG and PNG, and preparing the pixels as a checkpoint expects them.
 *
 *     wk_image_options options = WK_IMAGE_DEFAULTS;
 *     wk_error *error = wk_image_options_load(&options, "microsoft/resnet-50");
 *     wk_tensor *pixel_values = wk_image_preprocess(wk_image_read("cat.jpg"), &options); */
#pragma once
#include <wick/convolution.h>

WK_BEGIN_DECLARATIONS

/** The picture in a JPEG or PNG file as red, green and blue: u8 (3, height, width), on the CPU. It is turned as its
 * EXIF orientation says, and what is transparent lies on white. Refuses another format, a cut or damaged file, and more
 * than 2^28 pixels. */
WK_API wk_tensor *wk_image_read(const char *path);

/** wk_image_read for the `length` bytes of such a file. */
WK_API wk_tensor *wk_image_decode(const void *bytes, size_t length);

/** The steps of wk_image_preprocess, in their order. A size of 0 leaves its step out. */
typedef struct {
    size_t size;
    int64_t height, width;           /* resize to exactly this, */
    int64_t shortest_edge;           /* or else so that the shorter side has this length */
    wk_interpolation resample;       /* antialiased, if it is bilinear, bicubic or lanczos */
    int64_t crop_height, crop_width; /* keep the middle, with black around an image that is smaller */
    double rescale_factor;
    double mean[3], std[3]; /* for each channel, subtract the one and divide by the other */
} wk_image_options;
/* clang-format off */
#define WK_IMAGE_DEFAULTS {sizeof(wk_image_options), 0, 0, 0, WK_INTERPOLATE_BILINEAR, 0, 0, 1.0 / 255, {0, 0, 0}, {1, 1, 1}}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_IMAGE_DEFAULTS. */
WK_API void wk_image_options_init(wk_image_options *options, size_t size);

/** Sets `options`, whose size must be set, from the preprocessor_config.json of a model's folder or of a name on the
 * hub. Refuses, by name, a kind of processor or a setting that wick lacks; `options` is then unchanged. */
WK_API WK_MUST_USE wk_error *wk_image_options_load(wk_image_options *options, const char *model);

/** A model's pixel values, f32 (3, height, width), from an image (3, height, width) with values from 0 to 255, on its
 * device. Refuses another shape, a negative size, one of a pair of sizes without the other, and a step that would make
 * more than 2^28 pixels. */
WK_API wk_tensor *wk_image_preprocess(const wk_tensor *image, const wk_image_options *options);

WK_END_DECLARATIONS
