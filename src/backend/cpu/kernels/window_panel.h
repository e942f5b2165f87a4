/* The width of the panels in window_kernels.h. */
#pragma once
#include "backend/cpu/window_kernels.h"
#include "vector.h"

enum { PANEL_VECTORS = VECTOR_REGISTERS / 8, PANEL_WIDTH = PANEL_VECTORS * LANES };
