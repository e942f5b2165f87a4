/* A convolution ties three tensors together:
 *
 *     image (batch, channels, sizes...), weight (features, channels / groups, taps...),
 *     response (batch, features, places...)
 *
 * Any two give the third: the response by convolution, the image by its transpose, the weight by correlating the
 * others. The gradient of each of these is the other two, so one operation serves for all orders. */
#pragma once
#include "ops/windows.h"

typedef enum { IMAGE, WEIGHT, RESPONSE, BIAS } role;

typedef struct {
    windows windows;
    int64_t batch, channels, features, groups;
    role wanted;
} convolution;

wk_dims convolution_shape(const convolution *c, role which);

/* Fills `out`, which is the wanted tensor, from the other two and an optional bias, which `operands` holds by role. */
void convolution_fill(op_call *call, convolution c, const wk_tensor *const *operands, const wk_tensor *out);
