/* Fault injection. */
#include "base/fault.h"

_Atomic int64_t fault_countdown[FAULT_KINDS];

void fault_arm(fault_kind kind, int64_t nth) { fault_countdown[kind] = nth; }

bool fault_disarm(fault_kind kind) { return atomic_exchange(&fault_countdown[kind], 0) <= 0; }
