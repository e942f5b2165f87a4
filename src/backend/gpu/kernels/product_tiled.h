/* out (m, n) = a (m, k) @ b (k, n) + bias. A group computes a square of TILE, and each worker a square of SIDE in it.
 * Slices of a and b pass through the group's memory, converted on the way. */
#include "blocks.h"

enum { SIDE = 4, ACROSS = TILE / SIDE, DEPTH = 16, PITCH = TILE + 4 };
enum { CHAIN = 16 * DEPTH }; /* terms are summed in chains of this length, and then the chains */

/* Fills slice[depth][place] from a matrix of `places` by `depths`. Neighboring workers read neighboring elements. */
FORMULA_FUNCTION void load_slice(LOCAL value *slice, int worker, operand from, int64_t first, int64_t places,
                                 int64_t place_stride, int64_t depths, int64_t depth_stride, bool along_k) {
    UNROLLED for (int round = 0; round < TILE * DEPTH / GROUP; round++) {
        int i = round * GROUP + worker, at = along_k ? i / DEPTH : i % TILE, depth = along_k ? i % DEPTH : i / TILE;
        slice[depth * PITCH + at] =
            at < places && depth < depths ? load_weight(from, first + at * place_stride + depth * depth_stride) : 0;
    }
}

KERNEL(product_arguments) {
    SHARED value left[DEPTH * PITCH];
    SHARED value right[DEPTH * PITCH];
    const operand bias = OPERAND(3);
    const int64_t column_tiles = (args.n + TILE - 1) / TILE, row_tiles = (args.m + TILE - 1) / TILE;
    const int64_t band = quotient_of(GROUP_NUMBER, column_tiles), matrix = quotient_of(band, row_tiles);
    const int64_t top = (band - matrix * row_tiles) * TILE, edge = (GROUP_NUMBER - band * column_tiles) * TILE;
    const place batch = locate(args.loops, CHOICE(PRODUCT_RANK), matrix);
    const int row = WORKER / ACROSS * SIDE, column = WORKER % ACROSS * SIDE;

    value sums[SIDE * SIDE], chains[SIDE * SIDE];
    UNROLLED for (int i = 0; i < SIDE * SIDE; i++) sums[i] = chains[i] = 0;
    for (int64_t k = 0; k < args.k; k += DEPTH) {
        load_slice(left, WORKER, OPERAND(1), batch.at[1] + top * args.a_row + k * args.a_column, args.m - top,
                   args.a_row, args.k - k, args.a_column, CHOICE(PRODUCT_A_ALONG_K));
        load_slice(right, WORKER, OPERAND(2), batch.at[2] + edge * args.b_column + k * args.b_row, args.n - edge,
                   args.b_column, args.k - k, args.b_row, CHOICE(PRODUCT_B_ALONG_K));
        wait_for_group();
        if (top + row < args.m && edge + column < args.n) {
            UNROLLED for (int depth = 0; depth < DEPTH; depth++) {
                for (int i = 0; i < SIDE; i++)
                    for (int j = 0; j < SIDE; j++)
                        chains[i * SIDE + j] = add_product(left[depth * PITCH + row + i],
                                                           right[depth * PITCH + column + j], chains[i * SIDE + j]);
            }
        }
        if ((k + DEPTH) % CHAIN == 0) {
            UNROLLED for (int i = 0; i < SIDE * SIDE; i++) sums[i] = sum_of(sums[i], chains[i]), chains[i] = 0;
        }
        wait_for_group();
    }
    UNROLLED for (int i = 0; i < SIDE * SIDE; i++) {
        int64_t y = top + row + i / SIDE, x = edge + column + i % SIDE;
        if (y >= args.m || x >= args.n) continue;
        value sum = sum_of(sums[i], chains[i]);
        if (bias.dtype) sum = sum_of(sum, load(bias, batch.at[3] + y * args.bias_row + x * args.bias_column));
        store(OPERAND(0), batch.at[0] + y * args.out_row + x * args.out_column, sum);
    }
}
