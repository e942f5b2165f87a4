/* Fault injection: lets a test make the Nth allocation or file call fail. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { FAULT_ALLOCATE, FAULT_OPEN, FAULT_READ, FAULT_WRITE, FAULT_SYNC, FAULT_RENAME, FAULT_KINDS } fault_kind;

/* Makes call number `nth` (from 1) of this kind fail, on whichever thread it comes. */
void fault_arm(fault_kind kind, int64_t nth);

/* The same, and every later call fails too. */
void fault_arm_lasting(fault_kind kind, int64_t nth);

/* Stops injecting, and returns whether the armed call was reached. */
bool fault_disarm(fault_kind kind);

extern _Atomic int64_t fault_countdown[FAULT_KINDS];
bool fault_count_down(fault_kind kind);

/* Asked before each call of this kind: whether it must fail. */
static inline bool fault_strikes(fault_kind kind) {
    return __builtin_expect(atomic_load_explicit(&fault_countdown[kind], memory_order_relaxed) > 0, 0) &&
           fault_count_down(kind);
}
