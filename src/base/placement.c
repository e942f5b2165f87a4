/* Which CPU a thread runs on. */
#ifdef __linux__
#define _GNU_SOURCE
#include <sched.h>
#endif
#include "base/placement.h"

#ifdef __linux__
int current_cpu(void) { return sched_getcpu() + 1; }

void move_off_cpus(const _Atomic int *cpus, int count) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t others = allowed;
    for (int i = 0; i < count; i++) {
        int cpu = cpus[i];
        if (cpu > 0 && cpu <= CPU_SETSIZE) CPU_CLR(cpu - 1, &others);
    }
    if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
int current_cpu(void) { return 0; }

void move_off_cpus(const _Atomic int *cpus, int count) {
    (void)cpus;
    (void)count;
}
#endif
