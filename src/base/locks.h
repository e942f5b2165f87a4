/* The process-wide locks. They are held across fork, so a child finds what they guard in one piece. No code takes one
 * while it holds a later one. */
#pragma once

typedef enum { LOCK_GRADIENTS, LOCK_LOG, LOCK_THREADS, LOCK_BLOCKS, LOCK_PROFILE, LOCK_COUNT } process_lock;

void lock_take(process_lock which);
void lock_give(process_lock which);
