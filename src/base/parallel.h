/* The thread pool.
 *
 * Results must not depend on the number of threads, so a sum is cut into tasks by its size alone. Threads take tasks in
 * order, as they become free. Several threads may call at once, and a call from inside a task runs on that task's
 * thread. */
#pragma once
#include "base/integers.h"
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `scratch` belongs to this task while it runs; it is aligned to 64 bytes and holds whatever was left in it. */
typedef void parallel_task(void *context, int64_t task, void *scratch);

/* Runs tasks 0 to count - 1 and returns when all are done. False, with none run, if there is no memory for the scratch
 * space; with `scratch_bytes` 0 it cannot fail. One task runs at once on the caller's thread. Handing work to another
 * thread costs a few hundred nanoseconds, so a task should take some microseconds. */
bool parallel_run(int64_t count, size_t scratch_bytes, parallel_task *task, void *context);
