/* The formulas in u64. */
#include <stdint.h>
typedef uint64_t integer;
#define INTEGER_SIGNED 0
#define TABLE map_u64
#include "backend/cpu/kernels/map_loops.h"
