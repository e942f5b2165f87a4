/* What each thread keeps for itself: its modes, its scopes and their handles, and its small free blocks. */
#pragma once
#include "base/object.h"
#include <wick/modes.h>

/* Saved when a scope begins and restored when it ends. */
typedef struct {
    wk_policy promotion, broadcasting;
    bool grad_enabled, nan_check;
    const char *error_path;
    void *call;      /* the outermost operation that is running (ops/op.h), or NULL */
    void *region;    /* the checkpointed function that is running (autograd/graph.h), or NULL */
    void *stand_ins; /* the newest of the running operations' (tensor/stand_in.h), or NULL */
} thread_modes;

typedef struct {
    uint64_t id;
    thread_modes modes;
} scope_frame;

enum { FIRST_FRAMES = 16, SMALL_CLASSES = 16 };

typedef struct thread_state {
    bool ready;
    thread_modes modes;

    /* The handles that scopes hold, oldest first. Ids rise with depth, so an inner scope's handles are the newest. */
    handle ring;
    scope_frame *frames; /* first_frames, until scopes nest deeper */
    size_t depth, frame_capacity;
    uint64_t next_id, last_id;
    _Atomic int64_t handles; /* made here less freed here; only this thread writes it */

    void *small_blocks[SMALL_CLASSES];
    int small_counts[SMALL_CLASSES];

    struct thread_state *next;
    scope_frame first_frames[FIRST_FRAMES];
} thread_state;

extern _Thread_local thread_state this_thread_storage;
thread_state *thread_state_start(void);

static inline thread_state *this_thread(void) {
    thread_state *state = &this_thread_storage;
    /* Hides where the address came from, or the compiler asks the loader for it again at every use. */
    __asm__("" : "+r"(state));
    return __builtin_expect(state->ready, true) ? state : thread_state_start();
}

static inline void count_handles(thread_state *state, int64_t change) {
    int64_t count = atomic_load_explicit(&state->handles, memory_order_relaxed);
    atomic_store_explicit(&state->handles, count + change, memory_order_relaxed);
}
