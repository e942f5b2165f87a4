/* What the losses share. */
#pragma once
#include "ops/op.h"

/* Refuses a value that is not mean, sum or none. */
bool loss_check_reduction(op_call *call, wk_reduction reduction);

/* Refuses a weight that is not NULL or (classes), and a smoothing outside 0 to 1. */
bool loss_check_classes(op_call *call, const wk_cross_entropy_options *options, int64_t classes);

/* Ends the call with the elements' losses reduced, in `dtype`. The mean divides by the sum of `weights`, or with NULL
 * by the count. */
wk_tensor *loss_end(op_call *call, const wk_tensor *losses, const wk_tensor *weights, wk_reduction reduction,
                    wk_dtype dtype);

/* Bools: whether each class number is other than `ignore_index`. */
wk_tensor *loss_counted(const wk_tensor *target, int64_t ignore_index);
