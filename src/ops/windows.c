/* Sliding windows, and the two operations that expose them: im2col and col2im. */
#include "ops/windows.h"
#include "backend/formula.h"
#include "ops/indexed.h"
#include <inttypes.h>

/* ---- Arguments ---- */

bool read_per_axis(op_call *call, const wk_dims *given, const char *name, int count, int64_t least, int64_t *values) {
    if (!op_ok(call, NULL)) return false;
    if (given->count != 1 && given->count != count)
        return op_fail(call, WK_ERROR_ARGUMENT, "%s has %d entries for %d spatial axes", name, given->count, count);
    for (int i = 0; i < count; i++) {
        values[i] = given->at[given->count == 1 ? 0 : i];
        if (values[i] < least)
            return op_fail(call, WK_ERROR_ARGUMENT, "%s must be at least %" PRId64 ", not %" PRId64, name, least,
                           values[i]);
    }
    return true;
}

static void read_bounded(op_call *call, const wk_dims *given, const char *name, int count, int64_t least,
                         int64_t *values) {
    if (!read_per_axis(call, given, name, count, least, values)) return;
    for (int i = 0; i < count; i++)
        if (values[i] > INT32_MAX)
            op_fail(call, WK_ERROR_LIMIT, "%s is %" PRId64 ", over the limit of %d", name, values[i], INT32_MAX);
}

bool read_windows(op_call *call, windows *w, int count, const wk_dims *kernel, const wk_dims *stride,
                  const wk_dims *padding, const wk_dims *dilation) {
    int64_t kernels[] = {1, 1, 1}, strides[] = {1, 1, 1}, dilations[] = {1, 1, 1}, paddings[] = {0, 0, 0};
    read_bounded(call, kernel, "kernel_size", count, 1, kernels);
    read_bounded(call, stride, "stride", count, 1, strides);
    read_bounded(call, dilation, "dilation", count, 1, dilations);
    read_bounded(call, padding, "padding", count, 0, paddings);
    w->count = count;
    for (int i = 0; i < SPATIAL_AXES; i++)
        w->axes[i] = (window_axis){0, kernels[i], strides[i], dilations[i], paddings[i], paddings[i]};
    return op_ok(call, NULL);
}

bool place_windows(op_call *call, windows *w, const wk_dims *shape, bool overhang) {
    for (int i = 0; i < w->count; i++) {
        window_axis *a = &w->axes[i];
        a->size = shape->at[shape->count - w->count + i];
        if (a->size > INT64_MAX / 4) return op_fail(call, WK_ERROR_LIMIT, "spatial axis %d is too large", i);
        int64_t padded = a->before + a->size + a->after,
                room = padded - window_span(a) + (overhang ? a->stride - 1 : 0);
        if (room < 0)
            return op_fail(call, WK_ERROR_SHAPE,
                           "the kernel spans %" PRId64 " but spatial axis %d is only %" PRId64 " with its padding",
                           window_span(a), i, padded);
        a->places = room / a->stride + 1;
        if (overhang && (a->places - 1) * a->stride >= a->before + a->size) a->places--; /* it would start outside */
        a->after += larger((a->places - 1) * a->stride + window_span(a) - padded, 0);
    }
    return op_ok(call, NULL);
}

bool check_image_rank(op_call *call, const wk_tensor *input, int count) {
    if (rank_of(input) == count + 1 || rank_of(input) == count + 2) return op_ok(call, NULL);
    return op_fail(call, WK_ERROR_SHAPE, "the input must have %d axes, or %d without a batch", count + 2, count + 1);
}

bool check_not_empty(op_call *call, const wk_tensor *input, int count) {
    for (int axis = rank_of(input) - count; axis < rank_of(input); axis++)
        if (size_of(input, axis) == 0) return op_fail(call, WK_ERROR_SHAPE, "axis %d of the input is empty", axis);
    return op_ok(call, NULL);
}

wk_tensor *host_table(op_call *call, wk_dtype dtype, wk_dims shape) {
    wk_tensor *table = op_ok(call, NULL) ? wk_empty(shape, dtype, NULL) : NULL;
    return op_ok(call, table) ? table : NULL;
}

/* ---- Views ---- */

wk_tensor *padded_image(const wk_tensor *image, const windows *w, const wk_tensor *fill) {
    wk_dims pad = {2 * w->count};
    bool needed = false;
    for (int i = 0; i < w->count; i++) {
        const window_axis *a = &w->axes[w->count - 1 - i];
        pad.at[2 * i] = a->before;
        pad.at[2 * i + 1] = a->after;
        needed |= a->before > 0 || a->after > 0;
    }
    return needed ? wk_pad(image, pad, WK_PAD_CONSTANT, fill) : wk_ref(image);
}

wk_tensor *blank_image(op_call *call, wk_dtype dtype, const wk_dims *shape, int leading, const windows *w) {
    wk_dims padded = *shape;
    padded.count = leading + w->count;
    for (int i = 0; i < w->count; i++) padded.at[leading + i] = w->axes[i].before + w->axes[i].size + w->axes[i].after;
    return wk_zeros(padded, dtype, device_handle(call->device));
}

/* The stride of `count` entries that lie `apart` entries of an axis apart. A lone one's may not fit, and is not used.
 */
static int64_t spaced(int64_t stride, int64_t count, int64_t apart) { return count > 1 ? stride * apart : stride; }

void view_windows(view *image, const windows *w) {
    int first = image->rank - w->count;
    for (int i = 0; i < w->count; i++) {
        const window_axis *a = &w->axes[i];
        int64_t stride = image->strides[first + i];
        image->shape[first + i] = a->kernel;
        image->strides[first + i] = spaced(stride, a->kernel, a->dilation);
        view_insert_axis(image, image->rank, a->places, spaced(stride, a->places, a->stride));
    }
}

void view_inside(view *image, const windows *w) {
    for (int i = 0; i < w->count; i++)
        view_narrow(image, image->rank - w->count + i, w->axes[i].before, w->axes[i].size);
}

/* ---- Adding into windows, in passes over parts whose elements are distinct ---- */

/* How one spatial axis is split: into blocks of `length` entries of the windows' axis `axis`. */
typedef struct {
    int axis;
    int64_t length, count;
} split;

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The elements of one window are distinct. So are those of a block of taps of all windows, as long as no two of the
 * taps lie a multiple of the stride apart. A short block of the last axis would make short rows, which are slow. */
static split split_axis(const view *to, const windows *w, int i) {
    const window_axis *a = &w->axes[i];
    int taps = to->rank - 2 * w->count + i, places = taps + w->count;
    int64_t block = a->stride / greatest_common_divisor(a->stride, a->dilation);
    if (i == w->count - 1 && block < 8) block = 1;
    int64_t blocks = divide_up(a->kernel, block);
    return to->shape[places] < blocks ? (split){places, 1, to->shape[places]} : (split){taps, block, blocks};
}

bool add_to_windows(op_call *call, const view *to, const wk_tensor *from, const windows *w) {
    if (!op_should_run(call, from)) return op_ok(call, NULL);
    split splits[SPATIAL_AXES];
    int64_t passes = 1;
    for (int i = 0; i < w->count; i++) {
        splits[i] = split_axis(to, w, i);
        passes *= splits[i].count;
    }
    for (int64_t pass = 0; pass < passes; pass++) {
        view sum = *to, term = *view_of(from);
        int64_t rest = pass;
        for (const split *s = splits; s < splits + w->count; rest /= s->count, s++) {
            int64_t start = rest % s->count * s->length, length = smaller(s->length, sum.shape[s->axis] - start);
            view_narrow(&sum, s->axis, start, length);
            view_narrow(&term, s->axis, start, length);
        }
        map_job job = {FORMULA_add, to->dtype, &sum, {&sum, &term}};
        if (!op_status(call, call->device->backend->map(call->device, &job))) return false;
    }
    return true;
}

/* ---- Two operations, each the other's gradient ---- */

static wk_tensor *sum_of_windows(const wk_tensor *parts, const windows *w);

static void windows_gradient(const backward *b) { b->grads[0] = sum_of_windows(b->grad, b->attributes); }
static void sum_gradient(const backward *b) { b->grads[0] = windows_of(b->grad, b->attributes); }

wk_tensor *windows_of(const wk_tensor *image, const windows *w) {
    op_call call;
    if (!OP_BEGIN(&call, "im2col", {"input", image})) return op_end(&call, NULL);
    op_pause_recording(&call);
    wk_tensor *padded = padded_image(image, w, NULL);
    if (!op_ok(&call, padded)) return op_end(&call, NULL);
    view layout = *view_of(padded);
    view_windows(&layout, w);
    wk_dims shape = view_shape(&layout);
    if (dims_count(&shape) < 0) return op_refuse(&call, WK_ERROR_LIMIT, "the windows are too many to address");
    wk_tensor *result = op_view(&call, padded, &layout);
    return op_end(&call, op_record(&call, result, &(gradient_rule){windows_gradient, 0, ATTRIBUTES(*w)}));
}

/* The image in which each element is the sum of those in `parts` that lie on it. */
static wk_tensor *sum_of_windows(const wk_tensor *parts, const windows *w) {
    op_call call;
    if (!OP_BEGIN(&call, "col2im", {"input", parts})) return op_end(&call, NULL);
    wk_dtype dtype = dtype_of(parts);
    wk_dims shape = view_shape(view_of(parts));
    wk_tensor *sums =
        blank_image(&call, dtype_is_narrow_float(dtype) ? WK_F32 : dtype, &shape, shape.count - 2 * w->count, w);
    if (!op_ok(&call, sums)) return op_end(&call, NULL);
    view to = *view_of(sums), inside = to;
    view_windows(&to, w);
    view_inside(&inside, w);
    add_to_windows(&call, &to, parts, w);
    shape = view_shape(&inside);
    wk_tensor *out = op_empty(&call, dtype, &shape);
    if (op_should_run(&call, out)) op_copy_into(&call, view_of(out), op_view(&call, sums, &inside));
    return op_end(&call, op_record(&call, out, &(gradient_rule){sum_gradient, 0, ATTRIBUTES(*w)}));
}

wk_tensor *wk_im2col(const wk_tensor *input, wk_dims kernel_size, wk_dims dilation, wk_dims padding, wk_dims stride) {
    op_call call;
    windows w;
    if (!OP_BEGIN(&call, "im2col", {"input", input}) || !check_image_rank(&call, input, 2) ||
        !check_not_empty(&call, input, 3) || !read_windows(&call, &w, 2, &kernel_size, &stride, &padding, &dilation))
        return op_end(&call, NULL);
    wk_dims shape = view_shape(view_of(input));
    if (!place_windows(&call, &w, &shape, false)) return op_end(&call, NULL);
    wk_tensor *columns = contiguous_copy(windows_of(input, &w));
    return op_end(&call, wk_flatten(wk_flatten(columns, -2, -1), -4, -2));
}

wk_tensor *wk_col2im(const wk_tensor *input, wk_dims output_size, wk_dims kernel_size, wk_dims dilation,
                     wk_dims padding, wk_dims stride) {
    op_call call;
    windows w;
    wk_dims image = {2};
    if (!OP_BEGIN(&call, "col2im", {"input", input}) || !check_image_rank(&call, input, 1) ||
        !check_not_empty(&call, input, 2) || !read_per_axis(&call, &output_size, "output_size", 2, 1, image.at) ||
        !read_windows(&call, &w, 2, &kernel_size, &stride, &padding, &dilation) ||
        !place_windows(&call, &w, &image, false))
        return op_end(&call, NULL);
    const window_axis *rows = &w.axes[0], *columns = &w.axes[1];
    int64_t taps = rows->kernel * columns->kernel, given = size_of(input, -1);
    if (size_of(input, -2) % taps != 0)
        return op_refuse(&call, WK_ERROR_SHAPE,
                         "a column of %" PRId64 " is not a multiple of the kernel's %" PRId64 " elements",
                         size_of(input, -2), taps);
    if (given != dims_count(&WK_DIMS(rows->places, columns->places)))
        return op_refuse(&call, WK_ERROR_SHAPE, "there are %" PRId64 " columns for %" PRId64 " by %" PRId64 " windows",
                         given, rows->places, columns->places);
    wk_tensor *parts = wk_unflatten(input, -2, WK_DIMS(-1, rows->kernel, columns->kernel));
    return op_end(&call, sum_of_windows(wk_unflatten(parts, -1, WK_DIMS(rows->places, columns->places)), &w));
}
