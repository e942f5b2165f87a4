/* The commonest formulas in i32. */
#include <stdint.h>
typedef int32_t integer;
#define INTEGER_SIGNED 1
#define STORED int32_t
#define HELD(x) ((integer)(x))
#define TABLE map_i32
#include "backend/cpu/kernels/map_loops.h"
