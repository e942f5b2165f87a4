/* What the views of parts of a tensor share. */
#pragma once
#include "ops/op.h"

/* Begins a call on one axis of the input, which may have a block dtype. Refuses a 0-d input. */
bool begin_on_axis(op_call *call, const char *name, const wk_tensor *input, int dim, int *axis);
