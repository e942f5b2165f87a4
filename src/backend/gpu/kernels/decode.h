/* Rows of a block dtype as f32, one run for each worker. An index out of range is reported, and gives zeros. */
#include "blocks.h"

KERNEL(decode_arguments) {
    const operand out = OPERAND(0), index = OPERAND(1);
    const int64_t first = ELEMENT_NUMBER * RUN, row = quotient_of(first, args.width);
    if (first >= args.count) return;
    const uint64_t entry = index.dtype ? load_index(index, row, false, args.limit) : (uint64_t)row;
    value run[RUN] = {0};
    if (entry >= (uint64_t)args.limit) report_index(fault, &args.from, index, entry, args.limit);
    else decode(run, OPERAND(2), (int64_t)entry * args.stride + first - row * args.width, RUN);
    UNROLLED for (int i = 0; i < RUN; i++) store(out, first + i, run[i]);
}
