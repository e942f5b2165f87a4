/* Joins what the parts of the keys left in attention.h, one element of the result for each worker. */
#include "values.h"

KERNEL(join_arguments) {
    const operand parts = OPERAND(1);
    if (ELEMENT_NUMBER >= args.count) return;
    const place here = locate(args.loops, 4, ELEMENT_NUMBER);
    const int64_t pitch = PART_SUMS + args.width, end = here.at[1] + args.parts * pitch;
    real highest = -INFINITY, total = 0, sum = 0;
    UNROLLED_IN_PART for (int64_t at = here.at[1]; at < end; at += pitch) {
        highest = maximum(highest, load(parts, at + PART_HIGHEST));
    }
    UNROLLED_IN_PART for (int64_t at = here.at[1]; at < end; at += pitch) {
        real factor = real_exp(load(parts, at + PART_HIGHEST) - (highest == -INFINITY ? 0 : highest));
        total = multiply_add(factor, load(parts, at + PART_TOTAL), total);
        sum = multiply_add(factor, load(parts, at + PART_SUMS + here.at[2]), sum);
    }
    store(OPERAND(0), here.at[0], sum * (total == 0 ? 0 : 1 / total));
}
