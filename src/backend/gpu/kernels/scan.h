/* Running combinations, one part of a line for each worker. Where there are several parts, a first launch leaves only
 * their totals, as (parts, lines). A part's last result is then exactly what the next part starts from. */
#include "combine.h"

typedef struct {
    value total;
    int64_t position;
} tally;

/* Of equal extremes the latest wins. */
FORMULA_FUNCTION tally followed_by(int how, tally x, tally y) {
    if (is_extreme(how)) return holds(how, y.total, x.total) ? y : x;
    x.total = combined(how, x.total, y.total);
    return x;
}

KERNEL(scan_arguments) {
    const operand out = OPERAND(0), indices = OPERAND(1), in = OPERAND(2), totals = OPERAND(3), positions = OPERAND(4);
    const int how = CHOICE(SCAN_COMBINE);
    const bool totals_only = CHOICE(SCAN_TOTALS_ONLY);
    const int64_t part = quotient_of(ELEMENT_NUMBER, args.lines), number = ELEMENT_NUMBER - part * args.lines;
    if (part >= args.parts) return;
    const place line = locate(args.loops, CHOICE(SCAN_RANK), number);

    tally before = {identity_of(how), 0}, running = before;
    for (int64_t at = number; !totals_only && at < ELEMENT_NUMBER; at += args.lines) {
        tally next = {load(totals, at), positions.dtype ? as_i64(positions)[at] : 0};
        before = followed_by(how, before, next);
    }
    const int64_t start = part * args.part_length, end = least_of(start + args.part_length, args.length);
    for (int64_t i = start; i < end; i++) {
        tally next = {load_through(in, line.at[2] + i * args.strides[2], CHOICE(SCAN_DTYPE)), i};
        running = followed_by(how, running, next);
        if (totals_only) continue;
        tally whole = followed_by(how, before, running);
        store(out, line.at[0] + i * args.strides[0], whole.total);
        if (indices.dtype) as_i64(indices)[line.at[1] + i * args.strides[1]] = whole.position;
    }
    if (!totals_only) return;
    store(totals, ELEMENT_NUMBER, running.total);
    if (positions.dtype) as_i64(positions)[ELEMENT_NUMBER] = running.position;
}
