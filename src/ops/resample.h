/* Resampling one axis: each new entry is a weighted sum of a few old ones. Every mode of resizing is one such step for
 * each spatial axis. */
#pragma once
#include "ops/op.h"

typedef enum {
    FILTER_NONE,
    FILTER_NEAREST,
    FILTER_NEAREST_EXACT,
    FILTER_LINEAR,
    FILTER_CUBIC,
    FILTER_WIDE_LINEAR, /* these three widen as the axis shrinks: antialiasing */
    FILTER_WIDE_CUBIC,
    FILTER_WIDE_LANCZOS,
    FILTER_ADAPTIVE,     /* the plain mean of the entries that the new one touches */
    FILTER_COVERED,      /* their mean, weighted by how much of each it covers */
    FILTER_COVERED_GROW, /* OpenCV's stand-in for that when an axis grows */
} filter;

typedef struct {
    filter filter;
    int64_t from, to; /* the sizes, both positive */
    double factor;    /* the user's scale factor, or 0 to go by the sizes */
    bool align_corners;
    bool single;      /* coordinates are rounded to f32 at each step, as PyTorch's are for all but f64 */
    bool fixed_point; /* for u8: weights of 16 bits, and a result rounded to 0..255, as in Pillow */
} resampling;

/* Whether the device has a kernel for weigh_entries that takes this input. */
bool can_weigh_entries(const wk_tensor *input);

/* The sum over the taps of weights * input[entries] along `axis`, which counts from the end. The tables are (taps, new
 * size), and an entry past the axis is left out. The input alone gets a gradient. */
wk_tensor *weigh_entries(const wk_tensor *input, int axis, const wk_tensor *entries, const wk_tensor *weights);

/* `axis` counts from the end. `input` is f32 or f64, except with a nearest filter. */
wk_tensor *resample(op_call *call, const wk_tensor *input, int axis, const resampling *r);
