/* Which CPU a thread runs on. Where the system does not tell, these do nothing. */
#pragma once
#include <stdatomic.h>

/* The calling thread's CPU, counted from 1; 0 if it is unknown. */
int current_cpu(void);

/* Moves the calling thread to a CPU that it may use and that is none of these, if there is one. It is not bound there.
 */
void move_off_cpus(const _Atomic int *cpus, int count);
