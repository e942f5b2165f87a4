/* Fault injection. */
#include "base/fault.h"

_Atomic int64_t fault_countdown[FAULT_KINDS];
static _Atomic bool lasting[FAULT_KINDS], reached[FAULT_KINDS];

static void arm(fault_kind kind, int64_t nth, bool lasts) {
    lasting[kind] = lasts;
    reached[kind] = false;
    fault_countdown[kind] = nth;
}

void fault_arm(fault_kind kind, int64_t nth) { arm(kind, nth, false); }

void fault_arm_lasting(fault_kind kind, int64_t nth) { arm(kind, nth, true); }

bool fault_count_down(fault_kind kind) {
    for (int64_t left = fault_countdown[kind]; left > 0;) {
        if (!atomic_compare_exchange_weak(&fault_countdown[kind], &left, left == 1 ? lasting[kind] : left - 1))
            continue;
        if (left == 1) reached[kind] = true;
        return left == 1;
    }
    return false;
}

bool fault_disarm(fault_kind kind) {
    fault_countdown[kind] = 0;
    return reached[kind];
}
