/* The jobs of the fused kernels behind convolution, pooling, resizing and the norms' gradients. As in backend.h, each
 * is optional and may decline. One that declines may have written to its results. */
#pragma once
#include "tensor/backend.h"

/* ---- Sliding windows. Every view is contiguous f32, but for indices, and none is empty. ---- */

enum { SPATIAL_AXES = 3 };

/* Tap t of the window at place p is entry p * stride + t * dilation - before. */
typedef struct {
    int64_t size; /* of the image, without its padding */
    int64_t kernel, stride, dilation;
    int64_t before, after; /* padding */
    int64_t places;
} window_axis;

typedef struct {
    int count;
    window_axis axes[SPATIAL_AXES];
} windows;

/* From a window's first entry to its last, both included. */
static inline int64_t window_span(const window_axis *a) { return (a->kernel - 1) * a->dilation + 1; }

typedef enum { CONVOLVE_IMAGE, CONVOLVE_WEIGHT, CONVOLVE_RESPONSE } convolution_result;

/* Makes one of image (batch, channels, sizes...), weight (features, channels / groups, taps...) and response (batch,
 * features, places...) from the other two: the response by convolution, the others as its gradients. `bias` is NULL, or
 * has an entry for each channel of a wanted image or response. */
struct convolution_job {
    convolution_result wanted;
    int64_t groups;
    const windows *windows;
    const view *image, *weight, *response, *bias;
};

/* maxima (planes..., places...) of image (planes..., sizes...). `indices` (i64) is NULL, or gets the row-major position
 * in its plane of each window's first NaN or else its first maximum. With `backward` the image is the result: the sum
 * of the `maxima` whose index names each element. */
struct max_pool_job {
    bool backward;
    const windows *windows;
    const view *image, *maxima, *indices;
};

/* out[a, i, b] = the sum over t of weights[t, i] * in[a, entries[t, i], b], where an entry past in's axis is left out.
 * `entries` is i64. With `backward` it is the transpose: `in` is the result, and `out` is given. It never declines. */
struct resample_job {
    bool backward;
    const view *out, *in, *entries, *weights;
};

/* ---- Triangles ---- */

/* out[..., i, j] = in[..., i, j] where j <= i + diagonal, or without `lower` where j >= that; elsewhere all its bits
 * are 0. Both are contiguous and of one dtype, and the diagonal is from -rows to columns. */
struct triangle_job {
    bool lower;
    int64_t diagonal;
    const view *out, *in;
};

/* ---- Statistics. x, y and out are (outer, kept, inner), contiguous f32, and not empty. ---- */

/* For each kept position, the means of x and y and the sum of (x - mean of x) (y - mean of y), as the rows of `out`,
 * which is f64 (3, kept). y may be x. No step overflows, and equal elements give exactly 0. Without `centered`, y is x,
 * the sum is of its squares, and the means may be anything. */
struct moments_job {
    bool centered;
    const view *out, *x, *y;
};

/* out = (x - center) * scale + shift [+ y * gain]. These four are f32 (kept). `y` and `gain` may both be NULL. */
struct affine_job {
    const view *out, *x, *y;
    const view *center, *scale, *shift, *gain;
    bool rectified; /* what is negative then becomes 0 */
};

/* ---- Gradients by rows. As for the rows' own jobs, any strides and any floats. ---- */

/* The gradient of softmax_job's input, from that of its result. */
struct softmax_gradient_job {
    int axis;
    bool log;
    const view *out, *grad, *result;
};

/* The gradients of norm_job. `weight` may be NULL. `sums` is NULL, or contiguous f32 (parts, 2, width) with no more
 * parts than rows. The sum of its parts is then the gradients of the weight and of the bias. */
struct norm_gradient_job {
    bool centered;
    double eps;
    const view *out, *sums, *grad, *in, *weight;
};
