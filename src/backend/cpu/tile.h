/* Copying small strided blocks of elements, bit for bit. */
#pragma once
#include "backend/cpu/isa.h"
#include <stdint.h>

enum { TILE_RANK = 3 };

/* Copies a block of `shape` elements of `size` bytes (1, 2, 4 or 8). Axis 0 is the innermost, strides are in elements,
 * and the source's may be 0. The two blocks share no element. */
typedef void tile_copy(void *to, const int64_t *to_strides, const void *from, const int64_t *from_strides,
                       const int64_t *shape);

/* The source's elements first, first + step... */
typedef struct {
    int64_t first, step, length;
} copied_run;

/* Copies runs of a contiguous source to a contiguous target, one after the other. */
typedef void runs_copy(void *to, const void *from, const copied_run *runs, int64_t count);

typedef struct {
    tile_copy *of_size[9];
    runs_copy *runs_of_size[9];
} tile_kernels;

ISA_DECLARE(tile_kernels, tile_copies);
