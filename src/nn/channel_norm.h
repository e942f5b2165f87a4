/* What other layers may know of a batch norm. */
#pragma once
#include "ops/normalized.h"
#include <wick/nn.h>

/* Whether `layer`, which may be anything, is a batch norm that now uses its running statistics; if so, sets `out`. */
bool batch_norm_running(const wk_layer *layer, running_norm *out);
