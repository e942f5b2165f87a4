/* The commonest formulas in i16. */
#include <stdint.h>
typedef int32_t integer;
#define INTEGER_SIGNED 1
#define STORED int16_t
#define HELD(x) ((integer)(x))
#define TABLE map_i16
#include "backend/cpu/kernels/map_loops.h"
