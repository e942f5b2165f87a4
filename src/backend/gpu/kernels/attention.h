/* softmax(query @ key^T * scale + mask) @ value, with a running softmax, so that no score reaches the device's memory.
 *
 * A group takes a few queries of one head through the keys, GROUP at a time. In each round a worker first scores one
 * key, then belongs to the team of one query's softmax, and then sums some of the values of one column.
 * With too few queries to fill the device, a group takes only a part of the keys, and attention_join.h finishes. */
#include "combine.h"
#include "runs.h"

enum { MOST_ROWS = ATTENTION_MOST_ROWS, ROW_TEAM_BITS = 5 };
enum { OUT, QUERY, KEY, VALUE, MASK };

FORMULA_FUNCTION int64_t head_start(GIVEN attention_arguments *given, int which, int64_t batch, int64_t number) {
    return batch * given->strides[which][0] + number * given->strides[which][1];
}

FORMULA_FUNCTION real mask_term(operand mask, int64_t index) {
    if (!mask.dtype) return 0;
    real term = load(mask, index);
    return mask.dtype != WK_BOOL ? term : term != 0 ? 0 : -INFINITY;
}

/* One key against each of the queries. */
FORMULA_FUNCTION void score(OWN real *scores, LOCAL real *queries, int rows, operand keys, int64_t first,
                            int64_t stride, int width, bool in_runs) {
    UNROLLED for (int r = 0; r < rows; r++) scores[r] = 0;
    UNROLLED_IN_PART for (int d = 0; d < width; d += RUN) {
        real run[RUN];
        load_run(run, keys, first + d * stride, stride, width - d, in_runs);
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int i = 0; i < RUN; i++) {
                scores[r] = multiply_add(queries[r * ATTENTION_WIDEST + d + i], run[i], scores[r]);
            }
        }
    }
}

KERNEL(attention_arguments) {
    SHARED real queries[MOST_ROWS * ATTENTION_WIDEST];
    SHARED real weights[MOST_ROWS * GROUP];
    SHARED real scratch[TEAM_SCRATCH];
    SHARED real factors[MOST_ROWS];
    const int rows = CHOICE(ATTENTION_ROWS), columns = 1 << CHOICE(ATTENTION_COLUMN_BITS);
    const bool causal = CHOICE(ATTENTION_CAUSAL), in_parts = CHOICE(ATTENTION_IN_PARTS);
    const int64_t block = in_parts ? quotient_of(GROUP_NUMBER, args.parts) : GROUP_NUMBER;
    const int64_t key_part = GROUP_NUMBER - block * args.parts, start = key_part * args.part_length;
    const int64_t blocks = (args.queries + rows - 1) / rows, stacked = quotient_of(block, blocks);
    const int64_t top = (block - stacked * blocks) * rows, batch = quotient_of(stacked, args.heads);
    const int64_t own_head = stacked - batch * args.heads, key_head = quotient_of(own_head, args.heads_per_key);
    const int64_t end = least_of(start + args.part_length, args.keys);
    const int64_t seen = causal ? least_of(end, top + rows + args.earlier) : end;
    const team row_team = team_of(WORKER, ROW_TEAM_BITS, false);
    const int column = WORKER & (columns - 1), part = WORKER / columns;

    real sums[MOST_ROWS], highest = -INFINITY, total = 0;
    UNROLLED for (int r = 0; r < rows; r++) {
        int64_t at = head_start(&args, QUERY, batch, own_head) + (top + r) * args.strides[QUERY][2] +
                     WORKER * args.strides[QUERY][3];
        bool exists = top + r < args.queries && WORKER < args.width;
        queries[r * ATTENTION_WIDEST + WORKER] = exists ? load(OPERAND(1), at) * value_of_bits(args.scale) : 0;
        sums[r] = 0;
    }
    for (int64_t first = start; first < seen; first += GROUP) {
        wait_for_group();
        const int64_t key = first + WORKER;
        real scores[MOST_ROWS];
        score(scores, queries, rows, OPERAND(2), head_start(&args, KEY, batch, key_head) + key * args.strides[KEY][2],
              args.strides[KEY][3], key < seen ? (int)args.width : 0, CHOICE(ATTENTION_IN_RUNS));
        UNROLLED for (int r = 0; r < rows; r++) {
            int64_t at = head_start(&args, MASK, batch, own_head) + (top + r) * args.strides[MASK][2] +
                         key * args.strides[MASK][3];
            bool visible = key < seen && top + r < args.queries && (!causal || key <= top + r + args.earlier);
            weights[r * GROUP + WORKER] = visible ? scores[r] + mask_term(OPERAND(4), at) : -INFINITY;
        }
        wait_for_group();

        LOCAL real *row = weights + row_team.number * GROUP;
        const int length = row_team.number < rows ? GROUP : 0;
        real risen = highest;
        for (int j = row_team.member; j < length; j += row_team.size) risen = maximum(risen, row[j]);
        risen = team_total(row_team, COMBINE_MAX, risen, scratch);
        const real shift = risen == -INFINITY ? 0 : risen, factor = real_exp(highest - shift);
        highest = risen;
        total *= factor;
        for (int j = row_team.member; j < length; j += row_team.size) total += row[j] = real_exp(row[j] - shift);
        if (row_team.member == 0) factors[row_team.number] = factor;
        wait_for_group();

        const int count = column < args.out_width ? (int)least_of(GROUP, seen - first) : 0;
        const int64_t values = head_start(&args, VALUE, batch, key_head) + first * args.strides[VALUE][2] +
                               column * args.strides[VALUE][3];
        UNROLLED for (int r = 0; r < rows; r++) sums[r] *= factors[r];
        UNROLLED_IN_PART for (int j = part; j < count; j += GROUP / columns) {
            real x = load(OPERAND(3), values + j * args.strides[VALUE][2]);
            UNROLLED for (int r = 0; r < rows; r++) sums[r] = multiply_add(weights[r * GROUP + j], x, sums[r]);
        }
    }

    /* A query with nothing to see gives zeros. */
    total = team_total(row_team, COMBINE_SUM, total, scratch);
    const int64_t out_start = head_start(&args, OUT, batch, own_head) + key_part * (PART_SUMS + args.out_width);
    if (row_team.member == 0) factors[row_team.number] = in_parts ? 1 : total == 0 ? 0 : 1 / total;
    if (in_parts && row_team.member == 0 && row_team.number < rows && top + row_team.number < args.queries) {
        int64_t at = out_start + (top + row_team.number) * args.strides[OUT][2];
        store(OPERAND(0), at + PART_HIGHEST, highest);
        store(OPERAND(0), at + PART_TOTAL, total);
    }
    UNROLLED for (int r = 0; r < rows; r++) weights[r * GROUP + WORKER] = sums[r];
    wait_for_group();
    for (int r = part; r < rows && top + r < args.queries && column < args.out_width; r += GROUP / columns) {
        real sum = 0;
        for (int j = column; j < GROUP; j += columns) sum += weights[r * GROUP + j];
        int64_t at = out_start + (top + r) * args.strides[OUT][2] + (in_parts ? PART_SUMS : 0);
        store(OPERAND(0), at + column * args.strides[OUT][3], sum * factors[r]);
    }
}
