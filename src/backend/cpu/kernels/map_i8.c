/* The commonest formulas in i8. */
#include <stdint.h>
typedef int32_t integer;
#define INTEGER_SIGNED 1
#define STORED int8_t
#define HELD(x) ((integer)(x))
#define TABLE map_i8
#include "backend/cpu/kernels/map_loops.h"
