/* Turns each pair (x, y) into (x cos - y sin, y cos + x sin), one pair for each worker. */
#include "values.h"

KERNEL(rotary_arguments) {
    const operand out = OPERAND(0), in = OPERAND(1);
    if (ELEMENT_NUMBER >= args.count) return;
    place here = locate(args.loops, CHOICE(ROTARY_RANK), ELEMENT_NUMBER);
    real x = load(in, here.at[1]), y = load(in, here.at[1] + args.in_gap);
    real cosine = load(OPERAND(2), here.at[2]), sine = load(OPERAND(3), here.at[3]);
    store(out, here.at[0], x * cosine - y * sine);
    store(out, here.at[0] + args.out_gap, y * cosine + x * sine);
}
