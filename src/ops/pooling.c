/* The maxima and the means of sliding windows. */
#include "base/options.h"
#include "ops/fused.h"
#include "ops/indexed.h"
#include "ops/resample.h"
#include "ops/windows.h"
#include <inttypes.h>

void wk_pool_options_init(wk_pool_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_pool_options, WK_POOL_DEFAULTS);
}

static bool begin_pooling(op_call *call, const char *name, int count, const wk_tensor *input, const wk_dims *kernel,
                          const wk_pool_options *given, wk_pool_options *options, windows *w) {
    *options = (wk_pool_options)WK_POOL_DEFAULTS;
    if (!OP_BEGIN(call, name, {"input", input}) || !op_ok(call, options_read(options, sizeof *options, given, name)) ||
        !check_image_rank(call, input, count) || !check_not_empty(call, input, count + 1))
        return false;
    const wk_dims *stride = options->stride.count == 0 ? kernel : &options->stride;
    if (!read_windows(call, w, count, kernel, stride, &options->padding, &options->dilation)) return false;
    for (const window_axis *a = w->axes; a < w->axes + count; a++)
        if (a->before > a->kernel / 2)
            return op_fail(call, WK_ERROR_ARGUMENT,
                           "a padding of %" PRId64 " is more than half the kernel's size of %" PRId64, a->before,
                           a->kernel);
    wk_dims shape = view_shape(view_of(input));
    return place_windows(call, w, &shape, options->ceil_mode);
}

/* ---- Tables with an entry for each place or tap, which are combined from one vector for each axis ---- */

typedef int64_t axis_entry(const window_axis *a, int64_t i);

/* Axis `axis`'s vector, shaped to broadcast over the spatial axes after it. */
static wk_tensor *axis_table(op_call *call, const windows *w, int axis, int64_t length, axis_entry *entry) {
    wk_dims shape = WK_DIMS(length, 1, 1);
    shape.count = w->count - axis;
    wk_tensor *table = host_table(call, WK_I64, shape);
    if (!table) return NULL;
    int64_t *entries = view_data(view_of(table));
    for (int64_t i = 0; i < length; i++) entries[i] = entry(&w->axes[axis], i);
    return on_device(call, table);
}

/* The row-major positions in the image of coordinates that are given for each tap, or else for each place. */
static wk_tensor *position_table(op_call *call, const windows *w, bool of_taps, axis_entry *coordinate) {
    wk_tensor *table = NULL;
    for (int axis = 0; axis < w->count; axis++) {
        const window_axis *a = &w->axes[axis];
        wk_tensor *next = axis_table(call, w, axis, of_taps ? a->kernel : a->places, coordinate);
        table = axis == 0 ? next : wk_add_scaled(next, table, wk_int(a->size));
    }
    return table;
}

static wk_tensor *product_table(op_call *call, const windows *w, axis_entry *factor) {
    wk_tensor *table = axis_table(call, w, 0, w->axes[0].places, factor);
    for (int axis = 1; axis < w->count; axis++)
        table = wk_mul(table, axis_table(call, w, axis, w->axes[axis].places, factor));
    return table;
}

static int64_t tap_offset(const window_axis *a, int64_t tap) { return tap * a->dilation; }
static int64_t window_start(const window_axis *a, int64_t place) { return place * a->stride - a->before; }

/* The window's first tap that is not in the padding before the image. */
static int64_t first_inside(const window_axis *a, int64_t place) {
    int64_t start = window_start(a, place);
    return start >= 0 ? start : start + round_up(-start, a->dilation);
}

static int64_t reaches_image(const window_axis *a, int64_t place) { return first_inside(a, place) < a->size; }

/* How much of an undilated window lies on the image, and how much on it or on the padding that the user asked for. */
static int64_t size_inside(const window_axis *a, int64_t place) {
    return smaller(window_start(a, place) + a->kernel, a->size) - first_inside(a, place);
}

static int64_t size_with_padding(const window_axis *a, int64_t place) {
    return smaller(a->kernel, a->size + a->before - window_start(a, place));
}

/* ---- Maxima ---- */

/* NULL if no kernel takes it. */
static wk_tensor *fused_max_pool_gradient(const backward *b) {
    if (!may_fuse_gradient() || !backend_of(b->grad)->max_pool || dtype_of(b->grad) == WK_F64) return NULL;
    op_call call;
    wk_tensor *grad = dense_f32(b->grad), *indices = wk_contiguous(saved_extra(b, 0));
    if (!OP_BEGIN(&call, "max_pool_backward", {"grad", grad}, {"indices", indices})) return op_end(&call, NULL);
    wk_dims shape = input_shape(b, 0);
    wk_tensor *sums = op_empty(&call, WK_F32, &shape);
    if (!op_should_run(&call, sums)) return op_end(&call, sums);
    max_pool_job job = {true, b->attributes, view_of(sums), view_of(grad), view_of(indices)};
    return op_end(&call, op_status(&call, call.device->backend->max_pool(call.device, &job)) ? sums : NULL);
}

static void max_pool_gradient(const backward *b) {
    if ((b->grads[0] = fused_max_pool_gradient(b))) return;
    const windows *w = b->attributes;
    int first = -w->count;
    wk_dims shape = input_shape(b, 0), slots = shape;
    slots.count -= w->count - 1;
    int64_t size = 1;
    for (int axis = 0; axis < w->count; axis++) size *= w->axes[axis].size;
    wk_tensor *indices = wk_flatten(saved_extra(b, 0), first, -1);
    /* Only a dilated window can miss the image. Its index is -1, and its gradient goes to a spare slot in front. */
    bool spare = false;
    for (int axis = 0; axis < w->count; axis++) spare |= w->axes[axis].dilation > w->axes[axis].size;
    slots.at[slots.count - 1] = size + spare;
    if (spare) indices = wk_add(indices, wk_int(1));
    wk_tensor *sums = wk_scatter_add(zeros_for(b->grad, slots), -1, indices, wk_flatten(b->grad, first, -1));
    b->grads[0] = wk_reshape(spare ? wk_narrow(sums, -1, 1, size) : sums, shape);
}

/* Turns the winning taps into positions in the image. Where the maximum is the padding's own value, every tap ties, and
 * the first one on the image is named. */
static wk_tensor *winning_positions(op_call *call, const windows *w, const wk_tensor *taps, const wk_tensor *maxima,
                                    const wk_tensor *fill) {
    wk_tensor *offsets = wk_flatten(position_table(call, w, true, tap_offset), 0, -1);
    wk_tensor *found = wk_reshape(wk_index_select(offsets, 0, wk_flatten(taps, 0, -1)), wk_shape_of(taps));
    op_ok(call, wk_add_(found, position_table(call, w, false, window_start)));
    bool padded = false;
    for (int axis = 0; axis < w->count; axis++) padded |= w->axes[axis].before > 0;
    if (!padded) return found;
    wk_tensor *reaches = wk_cast(product_table(call, w, reaches_image), WK_BOOL);
    wk_tensor *first = wk_where(reaches, position_table(call, w, false, first_inside), wk_int(-1));
    return wk_where(wk_eq(maxima, fill), first, found);
}

/* A result (leading axes..., places...) with an axis of size 1 for each of the windows' axes of taps. */
static view with_tap_axes(const wk_tensor *result, int count) {
    view v = *view_of(result);
    for (int i = 0; i < count; i++) view_insert_axis(&v, v.rank - count, 1, 0);
    return v;
}

static void reduce_windows(op_call *call, const wk_tensor *input, const windows *w, wk_ranked *result) {
    wk_tensor *fill = identity_of(COMBINE_MAX, dtype_of(input)), *padded = padded_image(input, w, fill);
    if (!op_ok(call, padded)) return;
    view in = *view_of(padded), values = with_tap_axes(result->values, w->count), taps;
    view_windows(&in, w);
    if (result->indices) taps = with_tap_axes(result->indices, w->count);
    reduce_job job = {COMBINE_MAX, dtype_of(input), &values, result->indices ? &taps : NULL, &in};
    if (op_status(call, call->device->backend->reduce(call->device, &job)) && result->indices)
        result->indices = winning_positions(call, w, result->indices, result->values, fill);
}

/* Like reduce_windows, by the device's kernel. False if there is none for this input. */
static bool try_kernel(op_call *call, const wk_tensor *input, const windows *w, const wk_ranked *result) {
    bool narrow = dtype_is_narrow_float(dtype_of(input)), misses = false;
    for (int axis = 0; axis < w->count; axis++) misses |= w->axes[axis].dilation > w->axes[axis].size;
    if (!op_fusion_enabled || !call->device->backend->max_pool || (dtype_of(input) != WK_F32 && !narrow) || misses)
        return false;
    wk_dims shape = wk_shape_of(result->values);
    wk_tensor *image = dense_f32(input), *maxima = narrow ? op_empty(call, WK_F32, &shape) : result->values;
    if (!op_ok(call, image) || !op_ok(call, maxima)) return true;
    max_pool_job job = {false, w, view_of(image), view_of(maxima), result->indices ? view_of(result->indices) : NULL};
    if (!op_status(call, call->device->backend->max_pool(call->device, &job))) return call->failure != NULL;
    if (narrow) op_copy_into(call, view_of(result->values), maxima);
    return true;
}

static wk_ranked max_pool_checked(op_call *call, const wk_tensor *input, const windows *w, bool with_indices) {
    op_pause_recording(call);
    wk_dims shape = view_shape(view_of(input));
    for (int axis = 0; axis < w->count; axis++) shape.at[shape.count - w->count + axis] = w->axes[axis].places;
    wk_ranked result = {op_empty(call, dtype_of(input), &shape)};
    if (with_indices || call->tracked) result.indices = op_empty(call, WK_I64, &shape);
    if (op_should_run(call, result.values) && !try_kernel(call, input, w, &result))
        reduce_windows(call, input, w, &result);
    if (op_ok(call, result.indices))
        op_record(call, result.values, &(gradient_rule){max_pool_gradient, 0, ATTRIBUTES(*w), {result.indices}});
    return result;
}

static wk_ranked max_pool(const char *name, int count, const wk_tensor *input, const wk_dims *kernel,
                          const wk_pool_options *given, bool with_indices) {
    op_call call;
    wk_pool_options options;
    windows w;
    wk_ranked result = {NULL};
    if (begin_pooling(&call, name, count, input, kernel, given, &options, &w)) {
        if (options.divisor_override == WK_NONE) result = max_pool_checked(&call, input, &w, with_indices);
        else op_fail(&call, WK_ERROR_ARGUMENT, "only an average takes divisor_override");
    }
    if (!with_indices) return (wk_ranked){op_end(&call, result.values)};
    op_end_pair(&call, &result.values, &result.indices);
    return result;
}

/* ---- Means ---- */

static wk_tensor *sums_along(op_call *call, const wk_tensor *input, const windows *w, int axis) {
    const window_axis *a = &w->axes[axis];
    wk_tensor *entries = host_table(call, WK_I64, WK_DIMS(a->kernel, a->places));
    if (!entries) return NULL;
    int64_t *entry = view_data(view_of(entries));
    for (int64_t tap = 0; tap < a->kernel; tap++) {
        for (int64_t place = 0; place < a->places; place++) {
            int64_t at = window_start(a, place) + tap;
            *entry++ = at < 0 ? a->size : smaller(at, a->size);
        }
    }
    return weigh_entries(input, axis - w->count, on_device(call, entries),
                         wk_ones(WK_DIMS(a->kernel, a->places), WK_F32, device_handle(call->device)));
}

/* The kernel sums one axis at a time. Long windows, and a few that hold the whole image, suit a reduction. */
static wk_tensor *window_sums(op_call *call, wk_tensor *input, const windows *w) {
    enum { LONG_WINDOW = 64 };
    const window_axis *last = &w->axes[w->count - 1];
    wk_dims taps = {w->count};
    for (int axis = 0; axis < w->count; axis++) taps.at[axis] = axis - 2 * w->count;
    if (!op_should_run(call, input) || !can_weigh_entries(input) || last->places == 1 || last->kernel >= LONG_WINDOW)
        return wk_sum(windows_of(input, w), taps, false);
    for (int axis = 0; axis < w->count && op_ok(call, input); axis++) input = sums_along(call, input, w, axis);
    return input;
}

static wk_tensor *avg_pool(const char *name, int count, const wk_tensor *input, const wk_dims *kernel,
                           const wk_pool_options *given) {
    op_call call;
    wk_pool_options options;
    windows w;
    if (!begin_pooling(&call, name, count, input, kernel, given, &options, &w)) return op_end(&call, NULL);
    if (options.divisor_override == 0) return op_refuse(&call, WK_ERROR_ARGUMENT, "divisor_override must not be 0");
    for (int axis = 0; axis < count; axis++)
        if (w.axes[axis].dilation != 1) return op_refuse(&call, WK_ERROR_ARGUMENT, "only a maximum takes a dilation");
    /* With no values, any size takes no tables. */
    wk_tensor *divisors = options.divisor_override != WK_NONE || !op_should_run(&call, input)
                              ? wk_int(options.divisor_override)
                              : product_table(&call, &w, options.count_include_pad ? size_with_padding : size_inside);
    wk_dtype dtype = dtype_of(input), working = dtype == WK_I64 ? WK_I64 : dtype_working_float(dtype);
    wk_tensor *sums = window_sums(&call, wk_cast(input, working), &w);
    if (dtype == WK_I64) return op_end(&call, wk_div_rounded(sums, divisors, WK_ROUNDING_TRUNC));
    return op_end(&call, wk_cast(wk_div(sums, wk_cast(divisors, working)), dtype_or_float(dtype)));
}

wk_tensor *wk_max_pool1d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options) {
    return max_pool("max_pool1d", 1, input, &kernel_size, options, false).values;
}

wk_ranked wk_max_pool1d_with_indices(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options) {
    return max_pool("max_pool1d", 1, input, &kernel_size, options, true);
}

wk_tensor *wk_avg_pool1d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options) {
    return avg_pool("avg_pool1d", 1, input, &kernel_size, options);
}

wk_tensor *wk_max_pool2d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options) {
    return max_pool("max_pool2d", 2, input, &kernel_size, options, false).values;
}

wk_ranked wk_max_pool2d_with_indices(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options) {
    return max_pool("max_pool2d", 2, input, &kernel_size, options, true);
}

wk_tensor *wk_avg_pool2d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options) {
    return avg_pool("avg_pool2d", 2, input, &kernel_size, options);
}

wk_tensor *wk_max_pool3d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options) {
    return max_pool("max_pool3d", 3, input, &kernel_size, options, false).values;
}

wk_ranked wk_max_pool3d_with_indices(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options) {
    return max_pool("max_pool3d", 3, input, &kernel_size, options, true);
}

wk_tensor *wk_avg_pool3d(const wk_tensor *input, wk_dims kernel_size, const wk_pool_options *options) {
    return avg_pool("avg_pool3d", 3, input, &kernel_size, options);
}
