/* Parallel work whose data stays in the cache of the core that last had it. */
#pragma once
#include "base/parallel.h"

/* As parallel_run, but each thread starts on its own share of neighbouring tasks, the same from call to call, and only
 * then helps with the far ends of the others. So one operation finds its part of a tensor where the last one left it.
 * That doubles the speed of light work where the cores have no cache in common. */
bool run_in_shares(int64_t count, size_t scratch_bytes, parallel_task *task, void *context);
