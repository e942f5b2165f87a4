/* Products with blocks, for each instruction set. */
#include "block_product.h"

const block_product_kernel ISA_NAME(block_products) = {round_inputs, multiply};
