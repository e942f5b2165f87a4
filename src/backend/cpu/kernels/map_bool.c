/* The commonest formulas in bool. */
#include <stdint.h>
typedef int32_t integer;
#define INTEGER_SIGNED 1
#define STORED uint8_t
#define HELD(x) ((x) != 0)
#define TABLE map_bool
#include "backend/cpu/kernels/map_loops.h"
