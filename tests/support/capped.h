/* Running a part of a test in a child process, under caps on memory and CPU time. */
#pragma once
#include "support/support.h"

/* Runs work(context) in a child, on one thread and in a scope. The test fails if an assertion there does, or if the
 * child leaks a handle, crashes, blocks, or uses more than `seconds` of CPU time.
 *
 * The child's address space, mapped files included, can grow by `megabytes`; past that, allocation fails. Sanitizers
 * need the whole address space and more time, so under one there is no cap on memory, and ten times the seconds. */
#define run_capped(work, context, megabytes, seconds)                                                                  \
    check_capped(work, context, megabytes, seconds, __FILE__, __LINE__)
void check_capped(void (*work)(const void *context), const void *context, unsigned megabytes, unsigned seconds,
                  const char *file, int line);
