/* Kernels that turn Philox blocks into random values. */
#pragma once
#include "backend/cpu/isa.h"
#include <stdint.h>

enum { RANDOM_BLOCK_BYTES = 16 };

/* Writes the values of `count` whole blocks, starting with block number `first`. */
typedef void random_kernel(void *out, uint64_t seed, uint64_t stream, int64_t first, int64_t count);

typedef struct {
    random_kernel *bits, *uniform_f32, *uniform_f64, *normal_f32, *normal_f64;
} random_kernel_table;

ISA_DECLARE(random_kernel_table, random_kernels);
