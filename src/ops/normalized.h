/* A batch norm by its running statistics, with what follows it, as one kernel. */
#pragma once
#include <wick/tensor.h>

typedef struct {
    const wk_tensor *mean, *variance, *weight, *bias; /* (channels); the last two may be NULL */
    double eps;
} running_norm;

/* relu(batch_norm(input) + residual), where `residual` may be NULL. It takes any handles, and gives NULL for whatever
 * no kernel takes as it is: the separate operations then compute or refuse it. */
wk_tensor *try_normalized_relu(const running_norm *norm, const wk_tensor *input, const wk_tensor *residual);
