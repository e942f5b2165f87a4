/* What the operations along axes share: the axes that a reduction combines, and calling the back end's reduce. */
#pragma once
#include "ops/op.h"

typedef struct {
    unsigned mask; /* bit i for axis i */
    bool keepdim;
} reduced_axes;

/* Reads a list of axes, in which none means all, or one axis. Like op.h's checks, they give false after failing. */
bool op_reduced_axes(op_call *call, const wk_tensor *input, const wk_dims *dim, bool keepdim, reduced_axes *axes);
bool op_reduced_axis(op_call *call, const wk_tensor *input, int dim, bool keepdim, reduced_axes *axes);

/* Refuses to combine an axis of size 0. */
bool op_reduces_something(op_call *call, const wk_tensor *input, reduced_axes axes);

/* Turns WK_AUTO into the dtype of a sum of the input, and checks any other. */
bool op_total_dtype(op_call *call, const wk_tensor *input, wk_dtype *dtype);

/* The input's elements, converted to `dtype` and combined, as a new tensor of `result` dtype with no gradient. */
wk_tensor *op_reduce(op_call *call, const wk_tensor *input, reduced_axes axes, combiner combine, wk_dtype dtype,
                     wk_dtype result);

/* Its two steps, for a reduction with positions. One of the results may be NULL. */
wk_tensor *op_empty_reduced(op_call *call, const wk_tensor *input, reduced_axes axes, wk_dtype dtype);
void op_reduce_into(op_call *call, wk_ranked results, const wk_tensor *input, reduced_axes axes, combiner combine,
                    wk_dtype dtype);

/* Makes the gradient of `values`, which are the input's elements at `indices` along `axis`, go to those elements. The
 * two may lack that axis. Then ends the call. */
wk_ranked op_end_ranked(op_call *call, int axis, wk_tensor *values, wk_tensor *indices);

/* Makes the input's elements that equal the 0-d `result`, NaN matching NaN, share its gradient. Returns it. */
wk_tensor *op_record_shared(op_call *call, wk_tensor *result);

/* How many elements of this shape go into each result. */
int64_t reduced_count(const wk_dims *shape, reduced_axes axes);

/* The axes as a list for the public operations. */
wk_dims reduced_dims(reduced_axes axes);

/* For a gradient rule: a tensor of the result's shape, with the combined axes of input 0 back at size 1. */
wk_tensor *with_reduced_axes(const backward *b, reduced_axes axes, const wk_tensor *t);

/* The tensor as f32, unless it is f64. */
static inline wk_tensor *as_working_float(const wk_tensor *t) {
    return wk_cast(t, dtype_working_float(wk_dtype_of(t)));
}

/* The view with a 0-d tensor as one element along axis 0, for a kernel that works along an axis. */
static inline view view_with_axis(const wk_tensor *t) {
    view v = *view_of(t);
    if (v.rank == 0) view_insert_axis(&v, 0, 1, 1);
    return v;
}

/* The size of an axis that op_axis accepted. */
static inline int64_t length_along(const wk_tensor *t, int axis) { return rank_of(t) ? size_of(t, axis) : 1; }

/* For each element, the product of those before it along `axis`, which is not empty. */
wk_tensor *product_before(const wk_tensor *t, int axis);
