/* Copying small strided blocks of elements, bit for bit. */
#pragma once
#include "backend/cpu/isa.h"
#include <stdint.h>

enum { TILE_RANK = 3 };

/* Copies a block of `shape` elements of `size` bytes (1, 2, 4 or 8). Axis 0 is the innermost, strides are in elements,
 * and the source's may be 0 or negative. The two blocks share no element. */
typedef void tile_copy(void *to, const int64_t *to_strides, const void *from, const int64_t *from_strides,
                       const int64_t *shape);

typedef struct {
    tile_copy *of_size[9];
} tile_kernels;

ISA_DECLARE(tile_kernels, tile_copies);
