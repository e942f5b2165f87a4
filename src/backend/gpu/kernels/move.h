/* out = in, or a constant, with no conversion. */
#include "bits.h"

enum { AT_ONCE = SPECIALIZED ? MAP_SPAN / GROUP : 1 };

KERNEL(map_arguments) {
    const operand out = OPERAND(0), in = OPERAND(1);
    const int64_t start = GROUP_NUMBER * MAP_SPAN, end = least_of(start + MAP_SPAN, args.count);
    for (int64_t first = start + WORKER; first < end; first += AT_ONCE * GROUP) {
        uint64_t bits[AT_ONCE];
        int64_t to[AT_ONCE];
        UNROLLED for (int i = 0; i < AT_ONCE; i++) {
            place here = locate(args.loops, CHOICE(MAP_RANK), first + i * GROUP < end ? first + i * GROUP : first);
            to[i] = here.at[0];
            bits[i] = in.dtype ? load_bits(in, here.at[1]) : args.constants[0];
        }
        UNROLLED for (int i = 0; i < AT_ONCE; i++) {
            if (first + i * GROUP < end) store_bits(out, to[i], bits[i]);
        }
    }
}
