/* Combines one part of each line, by a team. With several parts the results are (parts, lines), and a second launch
 * combines those, taking their positions from the fourth operand. */
#include "combine.h"

/* `position` is -1 until there is an element. */
typedef struct {
    value total;
    int64_t position;
} tally;

/* Of equal extremes, and of NaNs, the first wins. */
FORMULA_FUNCTION tally merged(int how, tally x, tally y) {
    if (!is_extreme(how)) {
        x.total = combined(how, x.total, y.total);
        return x;
    }
    if (x.position < 0 || y.position < 0) return x.position < 0 ? y : x;
    if (x.position < y.position) return holds(how, x.total, y.total) ? x : y;
    return holds(how, y.total, x.total) ? y : x;
}

KERNEL(reduce_arguments) {
    SHARED tally tallies[GROUP];
    const operand out = OPERAND(0), indices = OPERAND(1), in = OPERAND(2), positions = OPERAND(3);
    const int how = CHOICE(REDUCE_COMBINE), kept_rank = CHOICE(REDUCE_KEPT_RANK);
    const team own = CHOSEN_TEAM;
    const int64_t number = TEAM_LINE(own), part = quotient_of(number, args.lines);
    const place line = locate(args.loops, kept_rank, number - part * args.lines);
    const int64_t start = part * args.part_length;
    const int64_t end = part < args.parts ? least_of(start + args.part_length, args.length) : 0;

    tally sum = {identity_of(how), -1};
    UNROLLED_IN_PART for (int64_t i = start + own.member; i < end; i += own.size) {
        int64_t at = line.at[2] + locate(args.loops + kept_rank, CHOICE(REDUCE_COMBINED_RANK), i).at[0];
        tally next = {load_through(in, at, CHOICE(REDUCE_DTYPE)), positions.dtype ? as_i64(positions)[at] : i};
        sum = merged(how, sum, next);
    }

    LOCAL tally *all = tallies + own.number * own.size;
    all[own.member] = sum;
    wait_for_group();
    if (own.member < FOLDERS) {
        for (int i = own.member + FOLDERS; i < own.size; i += FOLDERS) sum = merged(how, sum, all[i]);
        all[own.member] = sum;
    }
    wait_for_group();
    if (own.member != 0 || part >= args.parts) return;
    for (int i = 1; i < FOLDERS && i < own.size; i++) sum = merged(how, sum, all[i]);
    if (out.dtype) store(out, line.at[0] + part * args.lines, sum.total);
    if (indices.dtype) as_i64(indices)[line.at[1] + part * args.lines] = sum.position;
}
