/* Products of integers and bools. Unsigned 64-bit sums wrap, and their low bits are right for every integer dtype; a
 * sum of bools counts the true pairs. */
#include "product_pack.h"

typedef uint64_t word;
typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));

static inline words multiply_add(word a, words b, words sums) { return sums + a * b; }

#include "product_tile.h"

static void pack(void *to, int64_t stride, const matrix *from) { pack_by_converting(to, stride, from, WK_U64); }

const product_kernel ISA_NAME(product_integer) = {WK_U64,        WK_U64,    1,    WORD_LANES,
                                                  PANEL_COLUMNS, TILE_ROWS, pack, multiply_panels};
