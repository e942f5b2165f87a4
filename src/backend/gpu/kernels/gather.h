/* out = in[index], one element for each worker. An index out of range is reported, and gives 0. */
#include "bits.h"

KERNEL(gather_arguments) {
    const operand out = OPERAND(0), index = OPERAND(1), in = OPERAND(2);
    if (ELEMENT_NUMBER >= args.count) return;
    place here = locate(args.loops, CHOICE(GATHER_RANK), ELEMENT_NUMBER);
    uint64_t entry = load_index(index, here.at[1], CHOICE(GATHER_WRAPS), args.limit);
    if (entry >= (uint64_t)args.limit) {
        report_index(fault, &args.from, index, entry, args.limit);
        store_bits(out, here.at[0], 0);
        return;
    }
    store_bits(out, here.at[0], load_bits(in, here.at[2] + (int64_t)entry * args.stride));
}
