/* Changing an image's size: interpolation, adaptive average pooling, and trading channels for pixels. */
#include "base/options.h"
#include "ops/indexed.h"
#include "ops/resample.h"
#include "ops/windows.h"
#include <inttypes.h>

/* ---- Adaptive pooling ---- */

/* The last `count` axes, none empty, averaged down (or repeated up) to `sizes`. */
static wk_tensor *adaptive_means(op_call *call, const wk_tensor *input, int count, const int64_t *sizes) {
    wk_dtype dtype = dtype_of(input);
    wk_tensor *result = wk_cast(input, dtype_working_float(dtype));
    wk_dims whole = WK_NO_DIMS;
    for (int axis = -count; axis < 0; axis++)
        if (sizes[count + axis] == 1) whole.at[whole.count++] = axis;
    if (whole.count) result = wk_mean(result, whole, true);
    for (int axis = -count; axis < 0 && op_ok(call, result); axis++) {
        int64_t from = size_of(result, axis), to = sizes[count + axis];
        if (to == 0) result = wk_narrow(result, axis, 0, 0);
        else if (from % to != 0) result = resample(call, result, axis, &(resampling){FILTER_ADAPTIVE, from, to});
        else if (from != to) result = wk_mean(wk_unflatten(result, axis, WK_DIMS(to, from / to)), WK_DIMS(axis), false);
    }
    if (!op_ok(call, result)) return NULL;
    if (view_of(result)->storage == view_of(input)->storage) result = wk_clone(result);
    return wk_cast(result, dtype_or_float(dtype));
}

static wk_tensor *adaptive_avg_pool(const char *name, int count, const wk_tensor *input, const wk_dims *output_size) {
    op_call call;
    int64_t sizes[SPATIAL_AXES];
    if (!OP_BEGIN(&call, name, {"input", input}) || !check_image_rank(&call, input, count) ||
        !check_not_empty(&call, input, count) ||
        !read_per_axis(&call, output_size, "output_size", count, INT64_MIN, sizes))
        return op_end(&call, NULL);
    for (int i = 0; i < count; i++) {
        if (sizes[i] == WK_NONE) sizes[i] = size_of(input, i - count);
        if (sizes[i] < 0)
            return op_refuse(&call, WK_ERROR_ARGUMENT, "output_size must be at least 0, not %" PRId64, sizes[i]);
    }
    return op_end(&call, adaptive_means(&call, input, count, sizes));
}

wk_tensor *wk_adaptive_avg_pool1d(const wk_tensor *input, wk_dims output_size) {
    return adaptive_avg_pool("adaptive_avg_pool1d", 1, input, &output_size);
}

wk_tensor *wk_adaptive_avg_pool2d(const wk_tensor *input, wk_dims output_size) {
    return adaptive_avg_pool("adaptive_avg_pool2d", 2, input, &output_size);
}

wk_tensor *wk_adaptive_avg_pool3d(const wk_tensor *input, wk_dims output_size) {
    return adaptive_avg_pool("adaptive_avg_pool3d", 3, input, &output_size);
}

/* ---- Interpolation ---- */

static const struct {
    const char *name;
    int axes; /* 0 for any number */
    filter plain, antialiased;
    bool aligns, keeps_bytes;
} modes[] = {
    [WK_INTERPOLATE_NEAREST] = {"nearest", 0, FILTER_NEAREST, FILTER_NONE},
    [WK_INTERPOLATE_NEAREST_EXACT] = {"nearest-exact", 0, FILTER_NEAREST_EXACT, FILTER_NONE},
    [WK_INTERPOLATE_LINEAR] = {"linear", 1, FILTER_LINEAR, FILTER_NONE, true},
    [WK_INTERPOLATE_BILINEAR] = {"bilinear", 2, FILTER_LINEAR, FILTER_WIDE_LINEAR, true, true},
    [WK_INTERPOLATE_TRILINEAR] = {"trilinear", 3, FILTER_LINEAR, FILTER_NONE, true},
    [WK_INTERPOLATE_BICUBIC] = {"bicubic", 2, FILTER_CUBIC, FILTER_WIDE_CUBIC, true, true},
    [WK_INTERPOLATE_LANCZOS] = {"lanczos", 2, FILTER_NONE, FILTER_WIDE_LANCZOS, false, true},
    [WK_INTERPOLATE_AREA] = {"area", 0, FILTER_ADAPTIVE, FILTER_NONE},
    [WK_INTERPOLATE_INTER_AREA] = {"inter-area", 2, FILTER_COVERED, FILTER_NONE, false, true},
};

typedef struct {
    wk_interpolation mode;
    wk_interpolate_options options;
    int count;
    int64_t sizes[SPATIAL_AXES];
    double factors[SPATIAL_AXES]; /* 0 to go by the sizes */
} interpolation;

void wk_interpolate_options_init(wk_interpolate_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_interpolate_options, WK_INTERPOLATE_DEFAULTS);
}

static filter filter_of(const interpolation *how) {
    return how->options.antialias ? modes[how->mode].antialiased : modes[how->mode].plain;
}

static bool begin_interpolation(op_call *call, const wk_tensor *input, wk_interpolation mode,
                                const wk_interpolate_options *options, interpolation *how) {
    *how = (interpolation){mode, WK_INTERPOLATE_DEFAULTS};
    if (!OP_BEGIN(call, "interpolate", {"input", input}) ||
        !op_ok(call, options_read(&how->options, sizeof how->options, options, "interpolate")))
        return false;
    if ((unsigned)mode >= COUNT_OF(modes))
        return op_fail(call, WK_ERROR_ARGUMENT,
                       "unknown mode %d; the modes are nearest, nearest-exact, linear, bilinear, "
                       "trilinear, bicubic, lanczos, area and inter-area",
                       mode);
    const char *name = modes[mode].name;
    how->count = rank_of(input) - 2;
    if (how->count < 1 || how->count > SPATIAL_AXES)
        return op_fail(call, WK_ERROR_SHAPE, "the input must have a batch, channels and 1 to 3 spatial axes");
    if (modes[mode].axes != 0 && modes[mode].axes != how->count)
        return op_fail(call, WK_ERROR_SHAPE, "the %s mode is for %d spatial axes, not %d", name, modes[mode].axes,
                       how->count);
    if (how->options.align_corners && !modes[mode].aligns)
        return op_fail(call, WK_ERROR_ARGUMENT, "the %s mode does not take align_corners", name);
    if (filter_of(how) == FILTER_NONE)
        return op_fail(call, WK_ERROR_ARGUMENT, "the %s mode %s antialias", name,
                       how->options.antialias ? "does not take" : "needs");
    return check_not_empty(call, input, how->count + (mode != WK_INTERPOLATE_AREA));
}

/* Whether the axis is left as it is. With a factor that is not 1, PyTorch does that for some filters only. */
static bool keeps_axis(const resampling *r, int axes) {
    if (r->from != r->to) return false;
    if (r->filter == FILTER_NEAREST) return axes > 1 || r->factor == 0;
    bool shifts = r->filter == FILTER_NEAREST_EXACT || r->filter >= FILTER_COVERED ||
                  (r->filter == FILTER_CUBIC && !r->fixed_point);
    return !shifts || r->factor == 0;
}

static wk_tensor *interpolate(op_call *call, const wk_tensor *input, const interpolation *how) {
    resampling r = {filter_of(how), .align_corners = how->options.align_corners};
    if (r.filter == FILTER_ADAPTIVE) return adaptive_means(call, input, how->count, how->sizes);
    wk_dtype dtype = dtype_of(input), working = dtype_working_float(dtype);
    bool nearest = r.filter <= FILTER_NEAREST_EXACT, covered = r.filter == FILTER_COVERED;
    r.fixed_point = dtype == WK_U8 && modes[how->mode].keeps_bytes;
    if (r.fixed_point) working = WK_F64; /* in which its sums are exact */
    r.single = (working == WK_F32 || nearest) && !covered;
    if (nearest && !call->tracked) working = dtype;
    for (int i = 0; covered && i < how->count; i++)
        if (how->factors[i] > 0 ? how->factors[i] > 1 : how->sizes[i] > size_of(input, 2 + i))
            r.filter = FILTER_COVERED_GROW;

    wk_tensor *result = wk_cast(input, working);
    /* Only the last axis moves single elements, not rows, so it goes when the image is smallest. Where each step is
     * rounded the order shows, and it goes first, as in Pillow. */
    bool last_first = r.fixed_point || how->sizes[0] > size_of(input, 2);
    for (int step = 0; step < how->count; step++) {
        int i = last_first ? how->count - 1 - step : step;
        r.from = size_of(input, 2 + i);
        r.to = how->sizes[i];
        r.factor = how->factors[i];
        if (!keeps_axis(&r, how->count)) result = resample(call, result, i - how->count, &r);
    }
    if (!op_ok(call, result)) return NULL;
    if (view_of(result)->storage == view_of(input)->storage) return wk_clone(result);
    return wk_cast(result, nearest || r.fixed_point ? dtype : dtype_or_float(dtype));
}

wk_tensor *wk_interpolate(const wk_tensor *input, wk_dims size, wk_interpolation mode,
                          const wk_interpolate_options *options) {
    op_call call;
    interpolation how;
    if (!begin_interpolation(&call, input, mode, options, &how) ||
        !read_per_axis(&call, &size, "size", how.count, mode != WK_INTERPOLATE_AREA, how.sizes))
        return op_end(&call, NULL);
    if (how.options.recompute_scale_factor)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "recompute_scale_factor needs scale factors, not a size");
    return op_end(&call, interpolate(&call, input, &how));
}

wk_tensor *wk_interpolate_by(const wk_tensor *input, const double *scale_factor, size_t count, wk_interpolation mode,
                             const wk_interpolate_options *options) {
    op_call call;
    interpolation how;
    if (!begin_interpolation(&call, input, mode, options, &how)) return op_end(&call, NULL);
    if (!scale_factor || (count != 1 && count != (size_t)how.count))
        return op_refuse(&call, WK_ERROR_ARGUMENT, "there are %zu scale factors for %d spatial axes",
                         scale_factor ? count : 0, how.count);
    for (int i = 0; i < how.count; i++) {
        double factor = scale_factor[count == 1 ? 0 : i], size = (double)size_of(input, 2 + i) * factor;
        if (!(size >= (mode != WK_INTERPOLATE_AREA) && size < 0x1p62))
            return op_refuse(&call, WK_ERROR_ARGUMENT, "a scale factor of %g gives spatial axis %d a size of %g",
                             factor, i, size);
        how.sizes[i] = (int64_t)size;
        how.factors[i] = how.options.recompute_scale_factor || factor == 1 ? 0 : factor;
    }
    return op_end(&call, interpolate(&call, input, &how));
}

/* ---- Channels to pixels and back ---- */

static wk_tensor *shuffle_pixels(const char *name, const wk_tensor *input, int64_t factor, bool up) {
    op_call call;
    if (!OP_BEGIN(&call, name, {"input", input})) return op_end(&call, NULL);
    if (rank_of(input) < 3) return op_refuse(&call, WK_ERROR_SHAPE, "the input must have at least 3 axes");
    if (factor < 1 || factor > INT32_MAX)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "the factor must be from 1 to %d, not %" PRId64, INT32_MAX, factor);
    wk_dims shape = view_shape(view_of(input));
    int64_t *last = &shape.at[shape.count - 3], batch = 1;
    for (int axis = 0; axis < shape.count - 3; axis++) batch *= shape.at[axis];
    int64_t factors[] = {factor * factor, factor, factor}, small[3]; /* the sizes with the factors taken out */
    for (int i = 0; i < 3; i++) {
        bool shrinks = up == (i == 0);
        if (shrinks && last[i] % factors[i] != 0)
            return op_refuse(&call, WK_ERROR_SHAPE, "axis %d is %" PRId64 ", which is not a multiple of %" PRId64,
                             i - 3, last[i], factors[i]);
        small[i] = last[i] = shrinks ? last[i] / factors[i] : last[i];
        if (!shrinks && __builtin_mul_overflow(last[i], factors[i], &last[i]))
            return op_refuse(&call, WK_ERROR_LIMIT, "the result is too large to address");
    }
    wk_dims planes = WK_DIMS(batch * small[0], factor, factor, small[1], small[2]);
    wk_dims blocks = WK_DIMS(batch * small[0], small[1], factor, small[2], factor);
    wk_tensor *moved =
        wk_permute(wk_reshape(input, up ? planes : blocks), up ? WK_DIMS(0, 3, 1, 4, 2) : WK_DIMS(0, 2, 4, 1, 3));
    return op_end(&call, wk_reshape(contiguous_copy(moved), shape));
}

wk_tensor *wk_pixel_shuffle(const wk_tensor *input, int64_t upscale_factor) {
    return shuffle_pixels("pixel_shuffle", input, upscale_factor, true);
}

wk_tensor *wk_pixel_unshuffle(const wk_tensor *input, int64_t downscale_factor) {
    return shuffle_pixels("pixel_unshuffle", input, downscale_factor, false);
}
