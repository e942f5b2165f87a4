/* A loop over the instruction sets that this machine has. */
#pragma once
#include "backend/cpu/isa.h"

/* Switches to the first supported one from `isa` on; past the last, back to `usual`. */
static inline cpu_isa use_next_isa(cpu_isa isa, cpu_isa usual) {
    while (isa < ISA_COUNT && !cpu_isa_supported(isa)) isa++;
    cpu_isa_use(isa < ISA_COUNT ? isa : usual);
    return isa;
}

/* Runs the statement after it with each in use as `isa`. `usual_isa` is the one that was in use before, and after. */
#define FOR_EACH_ISA                                                                                                   \
    for (cpu_isa usual_isa = cpu_isa_in_use(), isa = 0; (isa = use_next_isa(isa, usual_isa)) < ISA_COUNT; isa++)
