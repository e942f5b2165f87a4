/* The formulas in f32. */
typedef float real;
#define REAL_BITS 32
#define TABLE map_f32
#include "backend/cpu/kernels/map_loops.h"
