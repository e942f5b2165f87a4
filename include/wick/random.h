/* Random numbers.
 *
 * A generator is a seed and a position. Each call that draws moves the position on, and what it gives depends only on
 * the seed, the position and the call's arguments: not on the number of threads or on the layout in memory. The bits
 * come from Philox-4x32-10, so the numbers are not PyTorch's, and not fit for secrets. Calls on "meta" draw nothing.
 *
 * A NULL generator is the default one, which all threads share and which starts with seed 0. Any generator may be
 * shared between threads; no two calls get the same position. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** All that a generator's future depends on. Keep it in a checkpoint. */
typedef struct {
    uint64_t seed, position;
} wk_generator_state;

/** A generator of its own, at position 0. It serves every device. */
WK_API wk_generator *wk_generator_new(uint64_t seed);

/** Stores the generator's state in `*state`. */
WK_API WK_MUST_USE wk_error *wk_generator_get_state(const wk_generator *generator, wk_generator_state *state);

/** Puts the generator in a state, after which it repeats what it drew from there. No other thread should be using the
 * generator meanwhile. */
WK_API WK_MUST_USE wk_error *wk_generator_set_state(wk_generator *generator, wk_generator_state state);

/** Gives the default generator this seed and position 0. */
WK_API void wk_manual_seed(uint64_t seed);

/** Values spread evenly over [0, 1). WK_AUTO is f32. Refuses a dtype that is not a float. */
WK_API wk_tensor *wk_rand(wk_dims size, wk_dtype dtype, const wk_device *device);

/** wk_rand from a generator.
 * Defaults: generator=None */
WK_API wk_tensor *wk_rand_with(wk_dims size, wk_generator *generator, wk_dtype dtype, const wk_device *device);

/** wk_rand with the input's shape. WK_AUTO and a NULL device mean the input's. */
WK_API wk_tensor *wk_rand_like(const wk_tensor *input, wk_dtype dtype, const wk_device *device);

/** Normal values with mean 0 and variance 1. WK_AUTO is f32. Refuses a dtype that is not a float. */
WK_API wk_tensor *wk_randn(wk_dims size, wk_dtype dtype, const wk_device *device);

/** wk_randn from a generator.
 * Defaults: generator=None */
WK_API wk_tensor *wk_randn_with(wk_dims size, wk_generator *generator, wk_dtype dtype, const wk_device *device);

/** wk_randn with the input's shape. WK_AUTO and a NULL device mean the input's. */
WK_API wk_tensor *wk_randn_like(const wk_tensor *input, wk_dtype dtype, const wk_device *device);

/** Integers spread evenly from `low` up to but without `high`. WK_AUTO is i64. Refuses an empty range, and one with
 * integers that the dtype cannot hold exactly.
 * Defaults: generator=None */
WK_API wk_tensor *wk_randint(int64_t low, int64_t high, wk_dims size, wk_generator *generator, wk_dtype dtype,
                             const wk_device *device);

/** The integers 0 to n - 1 in random order. WK_AUTO is i64. Refuses a dtype that cannot hold them exactly.
 * Defaults: generator=None */
WK_API wk_tensor *wk_randperm(int64_t n, wk_generator *generator, wk_dtype dtype, const wk_device *device);

/** Normal values with these means and standard deviations, which broadcast; either may be a number. Refuses a `std`
 * that is negative or NaN, and tensors that are not floats. As in PyTorch, the gradient is zero.
 * Defaults: generator=None */
WK_API wk_tensor *wk_normal(const wk_tensor *mean, const wk_tensor *std, wk_generator *generator);

/** 1 with the probability that each element gives, else 0, in the input's dtype. Refuses a probability outside [0, 1]
 * and an input that is not a float.
 * Defaults: generator=None */
WK_API wk_tensor *wk_bernoulli(const wk_tensor *input, wk_generator *generator);

/** Draws `num_samples` i64 indices from each row of weights: (categories) or (rows, categories), floats with any sum.
 * Refuses a weight that is negative or not finite, and a row of zeros. Without `replacement` it refuses more samples
 * than categories; as in PyTorch, categories of weight 0 are then drawn once the others have run out.
 * Defaults: replacement=False, generator=None */
WK_API wk_tensor *wk_multinomial(const wk_tensor *input, int64_t num_samples, bool replacement,
                                 wk_generator *generator);

/** While `training`, zeroes each element with probability `p` and divides the others by 1 - p; otherwise the input
 * itself. Refuses a `p` outside [0, 1].
 * Defaults: p=0.5, training=True */
WK_API wk_tensor *wk_dropout(const wk_tensor *input, double p, bool training);

/** Fills a float tensor with values spread evenly over [low, high), as its dtype holds them. Refuses `low` above
 * `high`, and bounds outside the dtype's range.
 * Defaults: low=0, high=1, generator=None */
WK_API WK_MUST_USE wk_error *wk_uniform_(wk_tensor *input, double low, double high, wk_generator *generator);

/** Fills a float tensor with normal values. Refuses a `std` that is negative or NaN.
 * Defaults: mean=0, std=1, generator=None */
WK_API WK_MUST_USE wk_error *wk_normal_(wk_tensor *input, double mean, double std, wk_generator *generator);

/** Fills a tensor of any dtype with 1 with probability `p`, else 0. `p` is a number, or floats that broadcast to the
 * input's shape. Refuses a probability outside [0, 1].
 * Defaults: p=0.5, generator=None */
WK_API WK_MUST_USE wk_error *wk_bernoulli_(wk_tensor *input, const wk_tensor *p, wk_generator *generator);

WK_END_DECLARATIONS
