/* A stable merge sort of each line, with one element for each worker, which finds its own new place: by counting in the
 * first short runs, and then by binary search in the run that its own is merged with.
 *
 * Operands: out, indices, in, the entries to write and the entries to read. An entry is a key and a position. */
#include "bits.h"

FORMULA_FUNCTION uint64_t infinity_of(int dtype) {
    switch (dtype) {
    case WK_F8E4M3: return 0x7e; /* it has none, and this is its largest value */
    case WK_F8E5M2: return 0x7c;
    case WK_F16: return 0x7c00;
    case WK_BF16: return 0x7f80;
    case WK_F32: return 0x7f800000;
    default: return (uint64_t)0x7ff << 52;
    }
}

/* A number that rises with the element. A float's is the middle of the range plus or minus its magnitude's bits. */
STEERED_FUNCTION uint64_t key_of(operand in, int64_t index, int order, int64_t limit) {
    if (order >= ORDER_INDICES) return load_index(in, index, order == ORDER_WRAPPED_INDICES, limit);
    const uint64_t middle = (uint64_t)1 << 63, bits = load_bits(in, index);
    uint64_t key = wrapped(bits, in.dtype) ^ (is_signed(in.dtype) ? middle : 0);
    if (is_float(in.dtype)) {
        uint64_t sign_bit = (uint64_t)1 << (8 * size_of(in.dtype) - 1), magnitude = bits & ~sign_bit;
        key = magnitude > infinity_of(in.dtype) ? ~(uint64_t)0
              : bits & sign_bit                 ? middle - magnitude
                                                : middle + magnitude;
    }
    return order == ORDER_FALLING ? ~key : key;
}

/* How many of the sorted entries from `low` to `high` go before one with this key. */
FORMULA_FUNCTION int64_t count_before(GLOBAL int64_t *entries, int64_t low, int64_t high, uint64_t key, bool ties_do) {
    const int64_t start = low;
    while (low < high) {
        int64_t middle = (low + high) >> 1;
        uint64_t other = (uint64_t)entries[2 * middle];
        if (other < key || (ties_do && other == key)) low = middle + 1;
        else high = middle;
    }
    return low - start;
}

KERNEL(sort_arguments) {
    const operand in = OPERAND(2);
    const int stage = CHOICE(SORT_STAGE), order = CHOICE(SORT_ORDER);
    const int64_t span = stage == STAGE_RESULTS ? args.kept : args.length;
    const int64_t number = quotient_of(ELEMENT_NUMBER, span), i = ELEMENT_NUMBER - number * span;
    if (number >= args.lines) return;
    GLOBAL int64_t *to = as_i64(OPERAND(3)) + 2 * number * args.length;
    GLOBAL int64_t *from = as_i64(OPERAND(4)) + 2 * number * args.length;
    const place line = locate(args.loops, CHOICE(SORT_RANK), number);

    if (stage == STAGE_FIRST_RUNS) {
        uint64_t key = key_of(in, line.at[2] + i * args.strides[2], order, args.limit);
        if (order >= ORDER_INDICES && key >= (uint64_t)args.limit) report_index(fault, &args.from, in, key, args.limit);
        int64_t start = i & -(int64_t)SORT_RUN, end = least_of(start + SORT_RUN, args.length), at = start;
        for (int64_t j = start; j < end; j++) {
            uint64_t other = key_of(in, line.at[2] + j * args.strides[2], order, args.limit);
            at += other < key || (other == key && j < i);
        }
        to[2 * at] = (int64_t)key;
        to[2 * at + 1] = i;
    } else if (stage == STAGE_MERGE) {
        int64_t start = i & -args.run, other = start ^ args.run, at = least_of(start, other) + i - start;
        at += count_before(from, other, least_of(other + args.run, args.length), (uint64_t)from[2 * i], other < start);
        to[2 * at] = from[2 * i];
        to[2 * at + 1] = from[2 * i + 1];
    } else {
        const operand out = OPERAND(0), indices = OPERAND(1);
        int64_t position = from[2 * i + 1];
        if (indices.dtype) as_i64(indices)[line.at[1] + i * args.strides[1]] = position;
        if (out.dtype)
            store_bits(out, line.at[0] + i * args.strides[0], load_bits(in, line.at[2] + position * args.strides[2]));
    }
}
