/* The commonest formulas in u8. */
#include <stdint.h>
typedef int32_t integer;
#define INTEGER_SIGNED 1
#define STORED uint8_t
#define HELD(x) ((integer)(x))
#define TABLE map_u8
#include "backend/cpu/kernels/map_loops.h"
