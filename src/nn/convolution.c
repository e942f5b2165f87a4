/* Convolution layers and their transposes. */
#include "base/failure.h"
#include "base/options.h"
#include "nn/layer.h"
#include <inttypes.h>

typedef struct {
    wk_tensor *weight, *bias;
    int axes;
    bool transposed;
    wk_dims stride, padding;
    wk_dims border; /* for wk_pad, in place of `padding`, if the mode is not zeros */
    wk_conv_options options;
} convolution;

static wk_tensor *apply_convolution(const void *state, const wk_tensor *input) {
    const convolution *self = state;
    const wk_conv_options *o = &self->options;
    if (self->transposed)
        return (self->axes == 1   ? wk_conv_transpose1d
                : self->axes == 2 ? wk_conv_transpose2d
                                  : wk_conv_transpose3d)(input, self->weight, self->bias, self->stride, self->padding,
                                                         o->output_padding, o->groups, o->dilation);
    if (self->border.count) input = wk_pad(input, self->border, o->padding_mode, NULL);
    return (self->axes == 1   ? wk_conv1d
            : self->axes == 2 ? wk_conv2d
                              : wk_conv3d)(input, self->weight, self->bias, self->stride,
                                           self->border.count ? WK_DIMS(0) : self->padding, o->dilation, o->groups);
}

static int64_t entry(const wk_dims *sizes, int axis) { return sizes->at[sizes->count == 1 ? 0 : axis]; }

static bool is_same(const wk_dims *padding) { return padding->count == 1 && padding->at[0] == WK_PADDING_SAME; }

static void *check_sizes(const char *op, const char *name, const wk_dims *sizes, int axes, int64_t least) {
    if (sizes->count != 1 && sizes->count != axes)
        return fail(WK_ERROR_ARGUMENT, op, "%s must have one entry, or one for each of the %d spatial axes", name,
                    axes);
    for (int i = 0; i < sizes->count; i++)
        if (sizes->at[i] < least || sizes->at[i] > INT32_MAX)
            return fail(WK_ERROR_ARGUMENT, op, "%s must be from %" PRId64 " to %d, not %s", name, least, INT32_MAX,
                        dims_text(*sizes).text);
    return NULL;
}

static void *check_geometry(const char *op, const convolution *self, const wk_dims *kernel) {
    const wk_conv_options *o = &self->options;
    bool same = is_same(&self->padding);
    if (same && self->transposed) return fail(WK_ERROR_ARGUMENT, op, "a transposed convolution has no WK_PADDING_SAME");
    void *failure = check_sizes(op, "kernel_size", kernel, self->axes, 1);
    if (!failure) failure = check_sizes(op, "stride", &self->stride, self->axes, 1);
    if (!failure) failure = check_sizes(op, "dilation", &o->dilation, self->axes, 1);
    if (!failure) failure = check_sizes(op, "output_padding", &o->output_padding, self->axes, 0);
    if (!failure && !same) failure = check_sizes(op, "padding", &self->padding, self->axes, 0);
    if (failure) return failure;
    for (int i = 0; i < self->axes; i++) {
        if (same && entry(&self->stride, i) != 1)
            return fail(WK_ERROR_ARGUMENT, op, "WK_PADDING_SAME needs a stride of 1");
        if (!self->transposed && entry(&o->output_padding, i))
            return fail(WK_ERROR_ARGUMENT, op, "only a transposed convolution takes output_padding");
    }
    if ((unsigned)o->padding_mode > WK_PAD_CIRCULAR)
        return fail(WK_ERROR_ARGUMENT, op, "padding_mode is not a wk_pad_mode");
    if (self->transposed && o->padding_mode != WK_PAD_CONSTANT)
        return fail(WK_ERROR_ARGUMENT, op, "a transposed convolution pads only with zeros");
    return NULL;
}

/* The padding as wk_pad takes it: before and after each axis, the last axis first. */
static wk_dims border_of(const convolution *self, const wk_dims *kernel) {
    wk_dims border = {0};
    for (int i = self->axes - 1; i >= 0; i--) {
        int64_t both = is_same(&self->padding) ? entry(&self->options.dilation, i) * (entry(kernel, i) - 1)
                                               : 2 * entry(&self->padding, i);
        border.at[border.count++] = both / 2;
        border.at[border.count++] = both - both / 2;
    }
    return border;
}

static wk_layer *convolution_new(const char *op, convolution self, wk_weights *weights, int64_t in, int64_t out,
                                 wk_dims kernel, const wk_conv_options *options) {
    self.options = (wk_conv_options)WK_CONV_DEFAULTS;
    void *failure = layer_check(op, weights, WK_DIMS(in, out));
    if (!failure) failure = options_read(&self.options, sizeof self.options, options, op);
    if (!failure) failure = check_geometry(op, &self, &kernel);
    if (failure) return failure;
    int64_t groups = self.options.groups;
    if (groups < 1 || in % groups || out % groups)
        return fail(WK_ERROR_ARGUMENT, op,
                    "groups (%" PRId64 ") must be positive and divide in_channels (%" PRId64
                    ") and out_channels (%" PRId64 ")",
                    groups, in, out);
    if (self.options.padding_mode != WK_PAD_CONSTANT) self.border = border_of(&self, &kernel);

    wk_dims shape = self.transposed ? WK_DIMS(in, out / groups) : WK_DIMS(out, in / groups);
    double fan = (double)shape.at[1];
    for (int i = 0; i < self.axes; i++) {
        shape.at[shape.count++] = entry(&kernel, i);
        fan *= (double)entry(&kernel, i);
    }
    parts held = {0};
    self.weight = layer_parameter(&held, weights, "weight", shape, layer_uniform(fan));
    if (self.options.bias) self.bias = layer_parameter(&held, weights, "bias", WK_DIMS(out), layer_uniform(fan));
    return layer_new(weights, apply_convolution, &self, sizeof self, &held);
}

void wk_conv_options_init(wk_conv_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_conv_options, WK_CONV_DEFAULTS);
}

wk_layer *wk_nn_conv1d(wk_weights *weights, int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                       wk_dims stride, wk_dims padding, const wk_conv_options *options) {
    convolution self = {.axes = 1, .stride = stride, .padding = padding};
    return convolution_new("nn_conv1d", self, weights, in_channels, out_channels, kernel_size, options);
}

wk_layer *wk_nn_conv2d(wk_weights *weights, int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                       wk_dims stride, wk_dims padding, const wk_conv_options *options) {
    convolution self = {.axes = 2, .stride = stride, .padding = padding};
    return convolution_new("nn_conv2d", self, weights, in_channels, out_channels, kernel_size, options);
}

wk_layer *wk_nn_conv3d(wk_weights *weights, int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                       wk_dims stride, wk_dims padding, const wk_conv_options *options) {
    convolution self = {.axes = 3, .stride = stride, .padding = padding};
    return convolution_new("nn_conv3d", self, weights, in_channels, out_channels, kernel_size, options);
}

wk_layer *wk_nn_conv_transpose1d(wk_weights *weights, int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                 wk_dims stride, wk_dims padding, const wk_conv_options *options) {
    convolution self = {.axes = 1, .transposed = true, .stride = stride, .padding = padding};
    return convolution_new("nn_conv_transpose1d", self, weights, in_channels, out_channels, kernel_size, options);
}

wk_layer *wk_nn_conv_transpose2d(wk_weights *weights, int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                 wk_dims stride, wk_dims padding, const wk_conv_options *options) {
    convolution self = {.axes = 2, .transposed = true, .stride = stride, .padding = padding};
    return convolution_new("nn_conv_transpose2d", self, weights, in_channels, out_channels, kernel_size, options);
}

wk_layer *wk_nn_conv_transpose3d(wk_weights *weights, int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                                 wk_dims stride, wk_dims padding, const wk_conv_options *options) {
    convolution self = {.axes = 3, .transposed = true, .stride = stride, .padding = padding};
    return convolution_new("nn_conv_transpose3d", self, weights, in_channels, out_channels, kernel_size, options);
}
