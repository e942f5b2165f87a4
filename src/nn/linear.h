/* What other layers may know of a linear one. */
#pragma once
#include "ops/projections.h"
#include <wick/nn.h>

/* Whether `layer`, which may be anything, is a linear layer with no adapter; if so, this sets `out`. */
bool linear_projection(const wk_layer *layer, projection *out);
