/* The layer norm or the RMS norm, one line for each team. The mean is found in two parts, the second from what the
 * first leaves, so that a large one costs no accuracy. */
#include "combine.h"

KERNEL(rows_arguments) {
    SHARED value scratch[TEAM_SCRATCH];
    const operand out = OPERAND(0), in = OPERAND(1), weight = OPERAND(2), bias = OPERAND(3);
    const team own = CHOSEN_TEAM;
    const place line = locate(args.loops, CHOICE(ROWS_RANK), TEAM_LINE(own));
    const bool centered = CHOICE(ROWS_VARIANT), may_center = centered || !SPECIALIZED;
    const int64_t length = TEAM_LINE(own) < args.lines ? args.length : 0;
    const real count = (real)args.length;

    /* Whether the group waits is decided when it compiles: some compilers mishandle a wait under a condition. */
    real coarse = 0, fine = 0, squares = 0;
    UNROLLED_IN_PART for (int64_t i = own.member; centered && i < length; i += own.size) {
        coarse += load(in, line.at[1] + i * args.strides[1]);
    }
    if (may_center) coarse = team_total(own, COMBINE_SUM, coarse, scratch) / count;
    UNROLLED_IN_PART for (int64_t i = own.member; i < length; i += own.size) {
        real x = load(in, line.at[1] + i * args.strides[1]) - coarse;
        if (centered) fine += x;
        squares = multiply_add(x, x, squares);
    }
    if (may_center) fine = team_total(own, COMBINE_SUM, fine, scratch) / count;
    const real variance = team_total(own, COMBINE_SUM, squares, scratch) / count - fine * fine;
    const real factor = 1 / sqrt((variance < 0 ? 0 : variance) + value_of_bits(args.eps));
    UNROLLED_IN_PART for (int64_t i = own.member; i < length; i += own.size) {
        real x = (load(in, line.at[1] + i * args.strides[1]) - coarse - fine) * factor;
        if (weight.dtype) x *= load(weight, i * args.strides[2]);
        if (bias.dtype) x += load(bias, i * args.strides[3]);
        store(out, line.at[0] + i * args.strides[0], x);
    }
}
