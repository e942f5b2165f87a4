/* Layers, the parts of a network.
 *
 * A layer takes its parameters from `weights` under PyTorch's names ("weight", "bias"), so give it its own prefix with
 * wk_weights_sub. New weights get PyTorch's initial values. Frozen ones are used as stored, still mapped. A layer never
 * changes once it is made, so threads may share it, except while a norm moves its running statistics. Training or
 * evaluation mode is that of the weights (wk_weights_set_training). A NULL `options` means the defaults.
 * Attention, transformer and recurrent layers are in nn_sequence.h. */
#pragma once
#include <wick/activation.h>
#include <wick/convolution.h>
#include <wick/rearrange.h>
#include <wick/weights.h>

WK_BEGIN_DECLARATIONS

/** Applies the layer to `input`. An error inside it names the layer's prefix as its path. */
WK_API wk_tensor *wk_forward(const wk_layer *layer, const wk_tensor *input);

/* ---- Linear layers and embeddings ---- */

/** Maps (..., in_features) to (..., out_features), with "weight" (out_features, in_features) and, if `bias`, "bias"
 * (out_features). Refuses a negative size, and weights that are missing or have another shape, as all layers do. */
WK_API wk_layer *wk_nn_linear(wk_weights *weights, int64_t in_features, int64_t out_features, bool bias);

/** wk_nn_linear with "weight" stored as (in_features, out_features): GPT-2's layer, which transformers calls Conv1D.
 * Like that one, it starts from a normal weight with deviation 0.02 and a bias of zeros. */
WK_API wk_layer *wk_nn_linear_transposed(wk_weights *weights, int64_t in_features, int64_t out_features, bool bias);

/** Maps integers (...) to their rows of "weight" (num_embeddings, embedding_dim), in the dtype of `weights`. The row
 * `padding_idx` (or WK_NONE) starts as zeros and gets no gradient; one out of range is refused. */
WK_API wk_layer *wk_nn_embedding(wk_weights *weights, int64_t num_embeddings, int64_t embedding_dim,
                                 int64_t padding_idx);

/* ---- Convolutions. A wk_dims has an entry for each spatial axis, or one for all.
 *
 *     wk_nn_conv2d(weights, 3, 64, WK_DIMS(3), WK_DIMS(2), WK_DIMS(1), NULL)     3 x 3, stride 2, padding 1 */

/** The options of the convolution layers. */
typedef struct {
    size_t size;
    wk_dims dilation;
    wk_dims output_padding; /* transposes only */
    int64_t groups;
    wk_pad_mode padding_mode; /* WK_PAD_CONSTANT pads with zeros, and is all that transposes take */
    int32_t bias;
} wk_conv_options;
/* clang-format off */
#define WK_CONV_DEFAULTS {sizeof(wk_conv_options), {1, {1}}, {1, {0}}, 1, WK_PAD_CONSTANT, 1}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_CONV_DEFAULTS. */
WK_API void wk_conv_options_init(wk_conv_options *options, size_t size);

/** wk_conv1d with "weight" (out_channels, in_channels / groups, kernel) and "bias" (out_channels). `padding` may be
 * WK_DIMS(WK_PADDING_SAME). Refuses channels that `groups` does not divide, and sizes out of range. */
WK_API wk_layer *wk_nn_conv1d(wk_weights *weights, int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                              wk_dims stride, wk_dims padding, const wk_conv_options *options);

/** wk_nn_conv1d over two spatial axes. */
WK_API wk_layer *wk_nn_conv2d(wk_weights *weights, int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                              wk_dims stride, wk_dims padding, const wk_conv_options *options);

/** wk_nn_conv1d over three spatial axes. */
WK_API wk_layer *wk_nn_conv3d(wk_weights *weights, int64_t in_channels, int64_t out_channels, wk_dims kernel_size,
                              wk_dims stride, wk_dims padding, const wk_conv_options *options);

/** wk_conv_transpose1d with "weight" (in_channels, out_channels / groups, kernel) and "bias" (out_channels). */
WK_API wk_layer *wk_nn_conv_transpose1d(wk_weights *weights, int64_t in_channels, int64_t out_channels,
                                        wk_dims kernel_size, wk_dims stride, wk_dims padding,
                                        const wk_conv_options *options);

/** wk_nn_conv_transpose1d over two spatial axes. */
WK_API wk_layer *wk_nn_conv_transpose2d(wk_weights *weights, int64_t in_channels, int64_t out_channels,
                                        wk_dims kernel_size, wk_dims stride, wk_dims padding,
                                        const wk_conv_options *options);

/** wk_nn_conv_transpose1d over three spatial axes. */
WK_API wk_layer *wk_nn_conv_transpose3d(wk_weights *weights, int64_t in_channels, int64_t out_channels,
                                        wk_dims kernel_size, wk_dims stride, wk_dims padding,
                                        const wk_conv_options *options);

/* ---- Norms ---- */

/** wk_layer_norm with "weight" and, if `bias`, "bias", both of `normalized_shape`. */
WK_API wk_layer *wk_nn_layer_norm(wk_weights *weights, wk_dims normalized_shape, double eps, bool bias);

/** wk_rms_norm with "weight" of `normalized_shape`. */
WK_API wk_layer *wk_nn_rms_norm(wk_weights *weights, wk_dims normalized_shape, double eps);

/** wk_group_norm with, if `affine`, "weight" and "bias" (num_channels). Refuses channels that the groups do not divide.
 */
WK_API wk_layer *wk_nn_group_norm(wk_weights *weights, int64_t num_groups, int64_t num_channels, double eps,
                                  bool affine);

/** The options of wk_nn_batch_norm. */
typedef struct {
    size_t size;
    double eps;
    double momentum; /* how far each batch moves the running statistics; NaN keeps the average of all batches */
    int32_t affine;  /* if not 0, "weight" and "bias" (num_features) scale and shift the result */
    int32_t track_running_stats; /* if not 0, it has the buffers "running_mean", "running_var", "num_batches_tracked" */
} wk_batch_norm_options;
/* clang-format off */
#define WK_BATCH_NORM_DEFAULTS {sizeof(wk_batch_norm_options), 1e-5, 0.1, 1, 1}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_BATCH_NORM_DEFAULTS. */
WK_API void wk_batch_norm_options_init(wk_batch_norm_options *options, size_t size);

/** wk_batch_norm of (batch, num_features, ...): PyTorch's BatchNorm1d, 2d and 3d. In training mode it uses the batch's
 * statistics and moves the running ones; in evaluation mode it uses the running ones, if it has them. */
WK_API wk_layer *wk_nn_batch_norm(wk_weights *weights, int64_t num_features, const wk_batch_norm_options *options);

/** The options of the instance norms: those of wk_nn_batch_norm, with other defaults. */
typedef struct {
    size_t size;
    double eps;
    double momentum; /* NaN leaves the running statistics as they are, as in PyTorch */
    int32_t affine;
    int32_t track_running_stats;
} wk_instance_norm_options;
/* clang-format off */
#define WK_INSTANCE_NORM_DEFAULTS {sizeof(wk_instance_norm_options), 1e-5, 0.1, 0, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_INSTANCE_NORM_DEFAULTS. */
WK_API void wk_instance_norm_options_init(wk_instance_norm_options *options, size_t size);

/** wk_instance_norm of (batch, num_features, length). The batch may be left out. */
WK_API wk_layer *wk_nn_instance_norm1d(wk_weights *weights, int64_t num_features,
                                       const wk_instance_norm_options *options);

/** wk_nn_instance_norm1d over two spatial axes. */
WK_API wk_layer *wk_nn_instance_norm2d(wk_weights *weights, int64_t num_features,
                                       const wk_instance_norm_options *options);

/** wk_nn_instance_norm1d over three spatial axes. */
WK_API wk_layer *wk_nn_instance_norm3d(wk_weights *weights, int64_t num_features,
                                       const wk_instance_norm_options *options);

/* ---- Dropout. It takes only the mode and its path from `weights`, and refuses a `p` outside [0, 1]. ---- */

/** wk_dropout in training mode; nothing in evaluation mode. */
WK_API wk_layer *wk_nn_dropout(wk_weights *weights, double p);

/** wk_nn_dropout of whole channels of (batch, channels, ...): PyTorch's Dropout1d, 2d and 3d on a batch. */
WK_API wk_layer *wk_nn_channel_dropout(wk_weights *weights, double p);

/* ---- Pooling and flattening. The operation checks the arguments, when the layer is applied. ---- */

/** wk_max_pool1d as a layer. */
WK_API wk_layer *wk_nn_max_pool1d(wk_dims kernel_size, const wk_pool_options *options);

/** wk_nn_max_pool1d over two spatial axes. */
WK_API wk_layer *wk_nn_max_pool2d(wk_dims kernel_size, const wk_pool_options *options);

/** wk_nn_max_pool1d over three spatial axes. */
WK_API wk_layer *wk_nn_max_pool3d(wk_dims kernel_size, const wk_pool_options *options);

/** wk_avg_pool1d as a layer. */
WK_API wk_layer *wk_nn_avg_pool1d(wk_dims kernel_size, const wk_pool_options *options);

/** wk_nn_avg_pool1d over two spatial axes. */
WK_API wk_layer *wk_nn_avg_pool2d(wk_dims kernel_size, const wk_pool_options *options);

/** wk_nn_avg_pool1d over three spatial axes. */
WK_API wk_layer *wk_nn_avg_pool3d(wk_dims kernel_size, const wk_pool_options *options);

/** wk_adaptive_avg_pool1d as a layer. */
WK_API wk_layer *wk_nn_adaptive_avg_pool1d(wk_dims output_size);

/** wk_nn_adaptive_avg_pool1d over two spatial axes. */
WK_API wk_layer *wk_nn_adaptive_avg_pool2d(wk_dims output_size);

/** wk_nn_adaptive_avg_pool1d over three spatial axes. */
WK_API wk_layer *wk_nn_adaptive_avg_pool3d(wk_dims output_size);

/** wk_flatten as a layer. PyTorch's default, which keeps the batch, is (1, -1). */
WK_API wk_layer *wk_nn_flatten(int start_dim, int end_dim);

/* ---- Activations, and functions of your own ---- */

/** A function of one tensor, such as wk_relu or wk_silu. */
typedef wk_tensor *(*wk_activation)(const wk_tensor *input);

/** The function as a layer: wk_nn_activation(wk_relu). */
WK_API wk_layer *wk_nn_activation(wk_activation function);

/** wk_gelu as a layer. */
WK_API wk_layer *wk_nn_gelu(wk_gelu_approximation approximate);

/** wk_leaky_relu as a layer. */
WK_API wk_layer *wk_nn_leaky_relu(double negative_slope);

/** wk_prelu with "weight" (num_parameters), which starts at `init` (PyTorch's default is 0.25). */
WK_API wk_layer *wk_nn_prelu(wk_weights *weights, int64_t num_parameters, double init);

/** What a layer of your own does. It runs in a scope, and reports a failure by returning a failed tensor. */
typedef wk_tensor *(*wk_layer_function)(const wk_tensor *input, void *user);

/** A layer that gives function(input, user). `release` (or NULL) is called once, when `user` is no longer needed, even
 * if this call fails. Handles in `user` must live as long as the layer: see wk_keep. */
WK_API wk_layer *wk_nn_function(wk_layer_function function, void *user, void (*release)(void *user));

/* ---- Layers in a row.
 *
 *     wk_layer *net = WK_SEQUENTIAL(weights, wk_nn_linear(wk_weights_at(weights, 0), 784, 128, true),
 *                                   wk_nn_activation(wk_relu),
 *                                   wk_nn_linear(wk_weights_at(weights, 2), 128, 10, true)); */

/** Applies the layers in turn, and keeps them alive. If one of them failed, so does this. An error in a layer that has
 * no prefix of its own is placed at its number under the prefix of `weights`. Layers nest at most 256 deep. */
WK_API wk_layer *wk_nn_sequential(wk_weights *weights, const wk_layer *const *layers, size_t count);

WK_END_DECLARATIONS

/* WK_SEQUENTIAL(weights, a, b, c) is wk_nn_sequential for layers written out. */
#ifdef __cplusplus
extern "C++" {
template <size_t N> inline wk_layer *wk_make_sequential_(wk_weights *weights, const wk_layer *const (&layers)[N]) {
    return wk_nn_sequential(weights, layers, N);
}
}
#define WK_SEQUENTIAL(weights, ...) wk_make_sequential_(weights, {__VA_ARGS__})
#else
#define WK_SEQUENTIAL(weights, ...)                                                                                    \
    wk_nn_sequential(weights, (const wk_layer *[]){__VA_ARGS__},                                                       \
                     sizeof((const wk_layer *[]){__VA_ARGS__}) / sizeof(wk_layer *))
#endif
