/* softmax or log_softmax, one line for each team. A line with NaN or +infinity, or with nothing but -infinity, gets a
 * sum of NaN, and so becomes all NaN. */
#include "combine.h"

KERNEL(rows_arguments) {
    SHARED value scratch[TEAM_SCRATCH];
    const operand out = OPERAND(0), in = OPERAND(1);
    const team own = CHOSEN_TEAM;
    const place line = locate(args.loops, CHOICE(ROWS_RANK), TEAM_LINE(own));
    const int64_t length = TEAM_LINE(own) < args.lines ? args.length : 0;

    real highest = identity_of(COMBINE_MAX), sum = 0;
    UNROLLED_IN_PART for (int64_t i = own.member; i < length; i += own.size) {
        highest = maximum(highest, load(in, line.at[1] + i * args.strides[1]));
    }
    highest = team_total(own, COMBINE_MAX, highest, scratch);
    UNROLLED_IN_PART for (int64_t i = own.member; i < length; i += own.size) {
        sum += real_exp(load(in, line.at[1] + i * args.strides[1]) - highest);
    }
    sum = team_total(own, COMBINE_SUM, sum, scratch);
    const real log_sum = real_log(sum), share = 1 / sum;
    UNROLLED_IN_PART for (int64_t i = own.member; i < length; i += own.size) {
        real x = load(in, line.at[1] + i * args.strides[1]) - highest;
        store(out, line.at[0] + i * args.strides[0], CHOICE(ROWS_VARIANT) ? x - log_sum : real_exp(x) * share);
    }
}
