/* Scatters `in` into `out`, given each line's indices as sorted entries (sort.h). Of the elements that go to one place,
 * one worker combines all, in their order, so that no two workers write there and every run gives the same bits.
 *
 * The loops' operands are out, in, the line's first entry, and the position along the line. */
#include "combine.h"

KERNEL(scatter_arguments) {
    const operand out = OPERAND(0), in = OPERAND(1);
    const int how = CHOICE(SCATTER_COMBINE);
    if (ELEMENT_NUMBER >= args.count || fault->spoiled_call == args.call) return;
    const place here = locate(args.loops, CHOICE(SCATTER_RANK), ELEMENT_NUMBER);
    GLOBAL int64_t *entries = as_i64(OPERAND(2)) + 2 * here.at[2];
    int64_t i = here.at[3];
    const int64_t index = entries[2 * i];
    if ((uint64_t)index >= (uint64_t)args.limit) return;
    const int64_t to = here.at[0] + index * args.out_stride;

    if (how == COMBINE_REPLACE) {
        if (i + 1 == args.length || entries[2 * i + 2] != index)
            store_bits(out, to, load_bits(in, here.at[1] + entries[2 * i + 1] * args.in_stride));
    } else if (i == 0 || entries[2 * i - 2] != index) {
        value total = load(out, to);
        for (; i < args.length && entries[2 * i] == index; i++)
            total = combined(how, total, load(in, here.at[1] + entries[2 * i + 1] * args.in_stride));
        store(out, to, total);
    }
}
