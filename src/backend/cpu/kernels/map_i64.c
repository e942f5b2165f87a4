/* The formulas in i64. */
#include <stdint.h>
typedef int64_t integer;
#define INTEGER_SIGNED 1
#define TABLE map_i64
#include "backend/cpu/kernels/map_loops.h"
