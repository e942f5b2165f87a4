/* The fused kernels for the moments over some axes, and for an affine map that is constant along them. A mask has bit i
 * for axis i. Neither records a gradient, and so both are for a call that has paused recording. */
#pragma once
#include "ops/fused.h"

/* Each is f64, with size 1 on the axes. */
typedef struct {
    wk_tensor *mean, *other_mean;
    wk_tensor *joint; /* the sum of the products of the distances from the means */
} joint_moments;

/* All NULL if no kernel takes these, or the call fails. `other` is `input` itself or has its shape. */
joint_moments try_moments(op_call *call, const wk_tensor *input, const wk_tensor *other, unsigned mask);

/* In f64 and with size 1 on the axes, or NULL likewise. */
wk_tensor *try_sum_of_squares(op_call *call, const wk_tensor *input, unsigned mask);

/* (x - center) * scale + shift + y * gain. The factors broadcast to x's shape with 1 on the axes. */
typedef struct {
    const wk_tensor *x, *center, *scale;
    const wk_tensor *shift, *y, *gain; /* or NULL */
    bool rectified;                    /* and then relu */
} affine_map;

/* In f32. NULL if no kernel takes it, or the call fails. */
wk_tensor *try_affine(op_call *call, const affine_map *map, unsigned mask);
