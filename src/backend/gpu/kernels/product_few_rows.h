/* out (m, n) = a (m, k) @ b (k, n) + bias for at most FEW_ROWS rows, where reading b once is all the work. A group
 * takes FEW_ROWS_COLUMNS columns, and LANES workers share each. */
#include "blocks.h"

enum { LANES = GROUP / FEW_ROWS_COLUMNS, STEP = LANES * RUN };
enum { CHAIN = 32 * STEP }; /* terms are summed in chains that cover this much of k, and then the chains */

KERNEL(product_arguments) {
    SHARED value shares[FEW_ROWS * FEW_ROWS_COLUMNS * (LANES + 1)];
    const operand a = OPERAND(1), b = OPERAND(2), bias = OPERAND(3);
    const int rows = CHOICE(PRODUCT_ROWS);
    const bool along_k = CHOICE(PRODUCT_B_ALONG_K), in_runs = CHOICE(PRODUCT_IN_RUNS);
    const int64_t blocks = (args.n + FEW_ROWS_COLUMNS - 1) / FEW_ROWS_COLUMNS;
    const int64_t matrix = quotient_of(GROUP_NUMBER, blocks),
                  edge = (GROUP_NUMBER - matrix * blocks) * FEW_ROWS_COLUMNS;
    const place batch = locate(args.loops, CHOICE(PRODUCT_RANK), matrix);
    const int column = along_k ? WORKER / LANES : WORKER % FEW_ROWS_COLUMNS;
    const int lane = along_k ? WORKER % LANES : WORKER / FEW_ROWS_COLUMNS;
    const int64_t depth = edge + column < args.n ? args.k : 0, b_first = batch.at[2] + (edge + column) * args.b_column;
    const int64_t a_step = in_runs ? 1 : args.a_column, b_step = in_runs ? 1 : args.b_row;

    value sums[FEW_ROWS], chains[FEW_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) sums[r] = 0;
    for (int64_t start = lane * RUN; start < depth; start += CHAIN) {
        UNROLLED for (int r = 0; r < rows; r++) chains[r] = 0;
        UNROLLED_IN_PART for (int64_t k = start, end = least_of(start + CHAIN, depth); k < end; k += STEP) {
            value x[RUN], y[RUN];
            load_weight_run(y, b, b_first + k * b_step, b_step, depth - k, in_runs);
            UNROLLED for (int r = 0; r < rows; r++) {
                load_run(x, a, batch.at[1] + r * args.a_row + k * a_step, a_step, depth - k, in_runs);
                UNROLLED for (int i = 0; i < RUN; i++) chains[r] = add_product(x[i], y[i], chains[r]);
            }
        }
        UNROLLED for (int r = 0; r < rows; r++) sums[r] = sum_of(sums[r], chains[r]);
    }
    UNROLLED for (int r = 0; r < rows; r++) shares[(r * FEW_ROWS_COLUMNS + column) * (LANES + 1) + lane] = sums[r];
    wait_for_group();

    const int64_t y = WORKER / FEW_ROWS_COLUMNS, x = edge + WORKER % FEW_ROWS_COLUMNS;
    if (y >= rows || x >= args.n) return;
    value sum = 0;
    UNROLLED for (int i = 0; i < LANES; i++) sum = sum_of(sum, shares[WORKER * (LANES + 1) + i]);
    if (bias.dtype) sum = sum_of(sum, load(bias, batch.at[3] + y * args.bias_row + x * args.bias_column));
    store(OPERAND(0), batch.at[0] + y * args.out_row + x * args.out_column, sum);
}
