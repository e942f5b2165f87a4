/* Lists of parameters, in which one may stand twice. */
#pragma once
#include "ops/op.h"

/* The list's tensors in order, each once. Checks the list; NULL once the call has failed. */
wk_list *distinct_tensors(op_call *call, const wk_list *list);

/* The gradients that the distinct parameters have. */
wk_list *gradients_of_each(op_call *call, const wk_list *parameters);

/* Multiplies each tensor in place by `factor`, a number or a 0-d tensor that did not fail. */
bool scale_each(op_call *call, const wk_list *tensors, const wk_tensor *factor);
