/* Convolution and its transpose: their arguments and their gradients. */
#include "ops/convolution.h"
#include <inttypes.h>

/* ---- The operation and its gradient ---- */

static wk_tensor *convolve(const convolution *c, const wk_tensor *const *given);

static void convolution_gradient(const backward *b) {
    const convolution *c = b->attributes;
    for (role which = IMAGE; which <= RESPONSE; which++) {
        if (!b->needs[which]) continue;
        role other = IMAGE + WEIGHT + RESPONSE - which - c->wanted;
        const wk_tensor *given[BIAS + 1] = {NULL};
        given[c->wanted] = b->grad;
        given[other] = saved_input(b, other);
        convolution turned = *c;
        turned.wanted = which;
        b->grads[which] = convolve(&turned, given);
    }
    if (!b->needs[BIAS]) return;
    wk_dims others = WK_DIMS(0, 2, 3, 4);
    others.count = 1 + c->windows.count;
    b->grads[BIAS] = wk_sum(b->grad, others, false);
}

/* The tensor that `c` wants, from the other two and an optional bias, which `given` holds by role. */
static wk_tensor *convolve(const convolution *c, const wk_tensor *const *given) {
    op_call call;
    wk_dtype dtype;
    if (!OP_BEGIN(&call, "convolution", {"image", given[IMAGE], OPTIONAL}, {"weight", given[WEIGHT], OPTIONAL},
                  {"response", given[RESPONSE], OPTIONAL}, {"bias", given[BIAS], OPTIONAL}) ||
        !op_product_dtype(&call, 0, &dtype))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    wk_dims shape = convolution_shape(c, c->wanted);
    wk_tensor *out = op_empty(&call, dtype, &shape);
    if (op_should_run(&call, out)) convolution_fill(&call, *c, given, out);
    unsigned saves = SAVE_INPUT(IMAGE) | SAVE_INPUT(WEIGHT) | SAVE_INPUT(RESPONSE);
    return op_end(&call, op_record(&call, out, &(gradient_rule){convolution_gradient, saves, ATTRIBUTES(*c)}));
}

/* ---- Arguments ---- */

typedef struct {
    int count; /* of spatial axes */
    const wk_tensor *input, *weight, *bias;
    const wk_dims *stride, *padding, *dilation;
    int64_t groups;
    const wk_dims *output_padding; /* NULL unless transposed */
} arguments;

static bool read_channels(op_call *call, const arguments *a, convolution *c) {
    if (rank_of(a->weight) != a->count + 2)
        return op_fail(call, WK_ERROR_SHAPE, "the weight must have %d axes", a->count + 2);
    if (a->groups < 1) return op_fail(call, WK_ERROR_ARGUMENT, "groups must be at least 1, not %" PRId64, a->groups);
    c->groups = a->groups;
    c->batch = rank_of(a->input) == a->count + 2 ? size_of(a->input, 0) : 1;
    c->features = size_of(a->weight, 0);
    if (c->features == 0 || c->features % c->groups != 0)
        return op_fail(call, WK_ERROR_SHAPE,
                       "axis 0 of the weight is %" PRId64 ", which does not split into %" PRId64 " groups", c->features,
                       c->groups);
    c->channels = size_of(a->weight, 1) * c->groups;
    int64_t in = a->output_padding ? c->features : c->channels, out = a->output_padding ? c->channels : c->features;
    if (size_of(a->input, -a->count - 1) != in)
        return op_fail(call, WK_ERROR_SHAPE,
                       "the input has %" PRId64 " channels but the weight, with groups=%" PRId64 ", is for %" PRId64,
                       size_of(a->input, -a->count - 1), c->groups, in);
    if (a->bias && (rank_of(a->bias) != 1 || size_of(a->bias, 0) != out))
        return op_fail(call, WK_ERROR_SHAPE, "the bias must be a vector of the %" PRId64 " output channels", out);
    return c->batch == 0 || in == 0 || check_not_empty(call, a->input, a->count);
}

static bool read_kernel(op_call *call, const arguments *a, windows *w) {
    wk_dims kernel = wk_dims_of(view_of(a->weight)->shape + 2, a->count), padding = *a->padding;
    bool same[SPATIAL_AXES] = {false};
    for (int i = 0; !a->output_padding && i < smaller(padding.count, SPATIAL_AXES); i++) {
        same[i] = padding.at[i] == WK_PADDING_SAME;
        if (same[i]) padding.at[i] = 0;
    }
    if (!read_windows(call, w, a->count, &kernel, a->stride, &padding, a->dilation)) return false;
    for (int i = 0; i < a->count; i++) {
        window_axis *axis = &w->axes[i];
        if (!same[padding.count == 1 ? 0 : i]) continue;
        if (axis->stride != 1) return op_fail(call, WK_ERROR_ARGUMENT, "\"same\" padding needs a stride of 1");
        axis->before = (window_span(axis) - 1) / 2;
        axis->after = window_span(axis) - 1 - axis->before;
    }
    return true;
}

/* The transpose is given the places, and finds the sizes. */
static bool size_image(op_call *call, const arguments *a, windows *w) {
    int64_t extra[SPATIAL_AXES];
    if (!read_per_axis(call, a->output_padding, "output_padding", a->count, 0, extra)) return false;
    for (int i = 0; i < a->count; i++) {
        window_axis *axis = &w->axes[i];
        if (extra[i] >= larger(axis->stride, axis->dilation))
            return op_fail(call, WK_ERROR_ARGUMENT,
                           "output_padding is %" PRId64 ", but must be under the stride or the dilation", extra[i]);
        axis->places = size_of(a->input, i - a->count);
        if (axis->places > INT64_MAX / 4 / axis->stride)
            return op_fail(call, WK_ERROR_LIMIT, "the result is too large to address");
        axis->size = (axis->places - 1) * axis->stride + window_span(axis) + extra[i] - 2 * axis->before;
        if (axis->size < 1)
            return op_fail(call, WK_ERROR_SHAPE, "the padding leaves spatial axis %d a size of %" PRId64, i,
                           axis->size);
    }
    return true;
}

static wk_tensor *convolution_call(const char *name, const arguments *a) {
    op_call call;
    wk_dtype dtype;
    convolution c = {.wanted = a->output_padding ? IMAGE : RESPONSE};
    if (!OP_BEGIN(&call, name, {"input", a->input}, {"weight", a->weight}, {"bias", a->bias, OPTIONAL}) ||
        !check_image_rank(&call, a->input, a->count) || !read_channels(&call, a, &c) ||
        !read_kernel(&call, a, &c.windows) || !op_product_dtype(&call, 0, &dtype))
        return op_end(&call, NULL);
    wk_dims shape = view_shape(view_of(a->input));
    if (!(a->output_padding ? size_image(&call, a, &c.windows) : place_windows(&call, &c.windows, &shape, false)))
        return op_end(&call, NULL);
    bool batched = shape.count == a->count + 2;
    const wk_tensor *given[] = {[WEIGHT] = a->weight, [BIAS] = a->bias};
    given[a->output_padding ? RESPONSE : IMAGE] = batched ? a->input : wk_unsqueeze(a->input, 0);
    wk_tensor *result = convolve(&c, given);
    return op_end(&call, batched ? result : wk_squeeze(result, WK_DIMS(0)));
}

wk_tensor *wk_conv1d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias, wk_dims stride,
                     wk_dims padding, wk_dims dilation, int64_t groups) {
    return convolution_call("conv1d", &(arguments){1, input, weight, bias, &stride, &padding, &dilation, groups});
}

wk_tensor *wk_conv2d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias, wk_dims stride,
                     wk_dims padding, wk_dims dilation, int64_t groups) {
    return convolution_call("conv2d", &(arguments){2, input, weight, bias, &stride, &padding, &dilation, groups});
}

wk_tensor *wk_conv3d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias, wk_dims stride,
                     wk_dims padding, wk_dims dilation, int64_t groups) {
    return convolution_call("conv3d", &(arguments){3, input, weight, bias, &stride, &padding, &dilation, groups});
}

wk_tensor *wk_conv_transpose1d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias, wk_dims stride,
                               wk_dims padding, wk_dims output_padding, int64_t groups, wk_dims dilation) {
    return convolution_call("conv_transpose1d", &(arguments){1, input, weight, bias, &stride, &padding, &dilation,
                                                             groups, &output_padding});
}

wk_tensor *wk_conv_transpose2d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias, wk_dims stride,
                               wk_dims padding, wk_dims output_padding, int64_t groups, wk_dims dilation) {
    return convolution_call("conv_transpose2d", &(arguments){2, input, weight, bias, &stride, &padding, &dilation,
                                                             groups, &output_padding});
}

wk_tensor *wk_conv_transpose3d(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias, wk_dims stride,
                               wk_dims padding, wk_dims output_padding, int64_t groups, wk_dims dilation) {
    return convolution_call("conv_transpose3d", &(arguments){3, input, weight, bias, &stride, &padding, &dilation,
                                                             groups, &output_padding});
}
