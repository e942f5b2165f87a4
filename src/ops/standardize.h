/* The standardization that every norm is, with its gradient. */
#pragma once
#include "ops/statistics.h"

typedef struct {
    wk_dims axes; /* rising, from 0 */
    bool centered;
    double eps;
    wk_dtype dtype;  /* of the result */
    unsigned planes; /* for a norm by channel, a mask of those axes along which the weight and bias do not change */
} standardization;

/* For a norm by channel, the input's moments over the axes; all NULL if no kernel takes it. */
joint_moments channel_moments(op_call *call, const wk_tensor *input, const standardization *how);

/* `weight` and `bias` broadcast to the input, or are NULL. `moments` is NULL or from channel_moments. */
wk_tensor *standardize(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias,
                       const standardization *how, const joint_moments *moments);

/* x * weight + bias, rounded to `dtype`. Either may be NULL. */
wk_tensor *scaled_and_shifted(const wk_tensor *x, const wk_tensor *weight, const wk_tensor *bias, wk_dtype dtype);
