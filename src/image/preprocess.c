/* Resizing, cropping and normalizing an image, with the roundings of transformers' image processors. */
#include "base/options.h"
#include "image/picture.h"

void wk_image_options_init(wk_image_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_image_options, WK_IMAGE_DEFAULTS);
}

static bool check_sizes(op_call *call, const char *names, int64_t height, int64_t width) {
    if (height < 0 || width < 0 || !height != !width)
        return op_fail(call, WK_ERROR_ARGUMENT, "%s must both be positive or both 0, not %lld and %lld", names,
                       (long long)height, (long long)width);
    if ((double)height * (double)width <= MOST_PIXELS) return true;
    return op_fail(call, WK_ERROR_LIMIT, "the result would have %lld by %lld pixels, and the limit is %d in all",
                   (long long)width, (long long)height, MOST_PIXELS);
}

/* Turns `shortest_edge` into a height and a width. */
static bool fit_shortest_edge(op_call *call, const wk_tensor *image, wk_image_options *o) {
    if (o->shortest_edge < 0 || o->shortest_edge > MOST_PIXELS)
        return op_fail(call, WK_ERROR_ARGUMENT, "shortest_edge must be from 0 to %d, not %lld", MOST_PIXELS,
                       (long long)o->shortest_edge);
    if (o->height || o->width || !o->shortest_edge) return true;
    double height = (double)wk_size(image, 1), width = (double)wk_size(image, 2), shorter = fmin(height, width);
    o->height = (int64_t)fmin((double)o->shortest_edge * height / shorter, 0x1p62);
    o->width = (int64_t)fmin((double)o->shortest_edge * width / shorter, 0x1p62);
    return true;
}

static wk_tensor *resize(const wk_tensor *image, const wk_image_options *o) {
    wk_interpolate_options how = WK_INTERPOLATE_DEFAULTS;
    how.antialias = o->resample == WK_INTERPOLATE_BILINEAR || o->resample == WK_INTERPOLATE_BICUBIC ||
                    o->resample == WK_INTERPOLATE_LANCZOS;
    return wk_select(wk_interpolate(wk_unsqueeze(image, 0), WK_DIMS(o->height, o->width), o->resample, &how), 0, 0);
}

/* An odd row or column is cut from the end, or added at the start. */
static wk_tensor *crop_middle(const wk_tensor *image, int64_t height, int64_t width) {
    int64_t rows = height - wk_size(image, 1), columns = width - wk_size(image, 2);
    int64_t top = rows > 0 ? (rows + 1) / 2 : rows / 2, left = columns > 0 ? (columns + 1) / 2 : columns / 2;
    return wk_pad(image, WK_DIMS(left, columns - left, top, rows - top), WK_PAD_CONSTANT, NULL);
}

static wk_tensor *by_channel(const double *values, const wk_tensor *image) {
    return wk_to_device(wk_cast(wk_from_data(values, WK_DIMS(3, 1, 1), WK_F64, NULL), WK_F32), wk_device_of(image));
}

wk_tensor *wk_image_preprocess(const wk_tensor *image, const wk_image_options *options) {
    op_call call;
    wk_image_options o = WK_IMAGE_DEFAULTS;
    if (!OP_BEGIN(&call, "image_preprocess", {"image", image}) ||
        !op_ok(&call, options_read(&o, sizeof o, options, call.name)))
        return op_end(&call, NULL);
    if (rank_of(image) != 3 || wk_size(image, 0) != 3 || !wk_numel(image))
        return op_refuse(&call, WK_ERROR_SHAPE, "the image must be (3, height, width), and not empty");
    if (!fit_shortest_edge(&call, image, &o) || !check_sizes(&call, "height and width", o.height, o.width) ||
        !check_sizes(&call, "crop_height and crop_width", o.crop_height, o.crop_width))
        return op_end(&call, NULL);

    if (o.height) image = resize(image, &o);
    if (o.crop_height && op_ok(&call, image)) image = crop_middle(image, o.crop_height, o.crop_width);
    wk_tensor *values = wk_mul(wk_cast(image, WK_F32), wk_float(o.rescale_factor));
    return op_end(&call, wk_div(wk_sub(values, by_channel(o.mean, image)), by_channel(o.std, image)));
}
