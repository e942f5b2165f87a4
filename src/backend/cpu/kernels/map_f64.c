/* The formulas in f64. */
typedef double real;
#define REAL_BITS 64
#define TABLE map_f64
#include "backend/cpu/kernels/map_loops.h"
