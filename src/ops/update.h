/* The step that the elementwise optimizers share; tensor/backend.h has its formulas. */
#pragma once
#include "ops/op.h"

enum { STATE_M, STATE_V, STATE_W, UPDATE_STATES };

/* Changes the parameter and its states, which are NULL or contiguous in its working dtype. Gradients are disabled. */
wk_error *update_parameter(wk_tensor *target, const wk_tensor *grad, wk_tensor *const states[UPDATE_STATES],
                           const update_rule *rule);
