/* Initialisers, as in PyTorch's nn.init. Each fills a float tensor in place and records no gradient, so it may be given
 * a parameter:
 *
 *     wk_error *error = wk_init_orthogonal_(wk_weights_get(weights, "lstm.weight_hh_l0", WK_ALL_DIMS), 1, NULL);
 *
 * A weight is (out, in, kernel...). Its fan-in is `in`, and its fan-out `out`, times the kernel's elements; those that
 * need them refuse a tensor with fewer than two axes. A NULL generator is the default one. */
#pragma once
#include <wick/random.h>

WK_BEGIN_DECLARATIONS

/** The function that follows a layer, which decides the gain that keeps the variance of its results. */
typedef enum {
    WK_NONLINEARITY_LINEAR = 0,     /* 1; also for convolutions */
    WK_NONLINEARITY_SIGMOID = 1,    /* 1 */
    WK_NONLINEARITY_TANH = 2,       /* 5 / 3 */
    WK_NONLINEARITY_RELU = 3,       /* sqrt(2) */
    WK_NONLINEARITY_LEAKY_RELU = 4, /* sqrt(2 / (1 + slope^2)) */
    WK_NONLINEARITY_SELU = 5,       /* 3 / 4 */
} wk_nonlinearity;

/** Whether Kaiming's initialisers keep the variance of the results, or of the gradients. */
typedef enum { WK_FAN_IN = 0, WK_FAN_OUT = 1 } wk_fan_mode;

/** The nonlinearity's gain, or NaN for a value that is none. Only the leaky ReLU looks at `negative_slope`. */
WK_API double wk_init_gain(wk_nonlinearity nonlinearity, double negative_slope);

/** Sets every element to `val`. */
WK_API WK_MUST_USE wk_error *wk_init_constant_(wk_tensor *tensor, double val);

/** Uniform from `a` up to `b`.
 * Defaults: a=0.0, b=1.0, generator=None */
WK_API WK_MUST_USE wk_error *wk_init_uniform_(wk_tensor *tensor, double a, double b, wk_generator *generator);

/** Normal.
 * Defaults: mean=0.0, std=1.0, generator=None */
WK_API WK_MUST_USE wk_error *wk_init_normal_(wk_tensor *tensor, double mean, double std, wk_generator *generator);

/** Normal, restricted to the values from `a` to `b`, which are bounds and not multiples of `std`; either may be
 * infinite. Refuses a `std` that is not positive and finite, and an `a` that is not under `b`.
 * Defaults: mean=0.0, std=1.0, a=-2.0, b=2.0, generator=None */
WK_API WK_MUST_USE wk_error *wk_init_trunc_normal_(wk_tensor *tensor, double mean, double std, double a, double b,
                                                   wk_generator *generator);

/** Uniform, with the deviation gain * sqrt(2 / (fan-in + fan-out)).
 * Defaults: gain=1.0, generator=None */
WK_API WK_MUST_USE wk_error *wk_init_xavier_uniform_(wk_tensor *tensor, double gain, wk_generator *generator);

/** Normal, with the deviation gain * sqrt(2 / (fan-in + fan-out)).
 * Defaults: gain=1.0, generator=None */
WK_API WK_MUST_USE wk_error *wk_init_xavier_normal_(wk_tensor *tensor, double gain, wk_generator *generator);

/** Uniform, with the deviation gain / sqrt(fan), for the gain of `nonlinearity` with the negative slope `a`.
 * Defaults: a=0, mode='fan_in', nonlinearity='leaky_relu', generator=None */
WK_API WK_MUST_USE wk_error *wk_init_kaiming_uniform_(wk_tensor *tensor, double a, wk_fan_mode mode,
                                                      wk_nonlinearity nonlinearity, wk_generator *generator);

/** Normal, with the deviation gain / sqrt(fan), for the gain of `nonlinearity` with the negative slope `a`.
 * Defaults: a=0, mode='fan_in', nonlinearity='leaky_relu', generator=None */
WK_API WK_MUST_USE wk_error *wk_init_kaiming_normal_(wk_tensor *tensor, double a, wk_fan_mode mode,
                                                     wk_nonlinearity nonlinearity, wk_generator *generator);

/** `gain` times a matrix (out, all other axes) with orthonormal rows, or columns if those are fewer, drawn evenly from
 * all such matrices.
 * Defaults: gain=1, generator=None */
WK_API WK_MUST_USE wk_error *wk_init_orthogonal_(wk_tensor *tensor, double gain, wk_generator *generator);

/** The identity, for a linear layer's weight. Refuses a tensor that is not a matrix. */
WK_API WK_MUST_USE wk_error *wk_init_eye_(wk_tensor *tensor);

/** The identity, for the weight of a convolution with this many `groups`: 1 at the kernel's center. Refuses a tensor
 * with fewer than three axes, and groups that do not divide `out`.
 * Defaults: groups=1 */
WK_API WK_MUST_USE wk_error *wk_init_dirac_(wk_tensor *tensor, int64_t groups);

WK_END_DECLARATIONS
