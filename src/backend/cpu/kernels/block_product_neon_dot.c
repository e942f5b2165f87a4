/* Products with blocks, for NEON with the dot-product instructions. */
#include "backend/cpu/block_kernels.h"

#ifdef WICK_NEON
#define WITH_NEON_DOT
#include "block_product.h"

const block_product_kernel block_products_neon_dot = {round_inputs, multiply};
#endif
