/* Starting and ending a thread's state, and the modes in it. */
#include "base/thread_state.h"
#include "base/blocks.h"
#include "base/locks.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/profile.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

_Thread_local thread_state this_thread_storage;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool have_exit_key;
static wk_policy starting_policy;
static _Atomic(const char *) unknown_policy;

/* Guarded by LOCK_THREADS. */
static thread_state *living;
static int64_t handles_of_ended_threads;

static void end_thread(void *argument) {
    thread_state *state = argument;
    if (state->depth) wk_scope_end((wk_scope){state->frames[0].id});
    if (state->frames != state->first_frames) memory_free(state->frames);
    small_blocks_trim(state);

    lock_take(LOCK_THREADS);
    thread_state **link = &living;
    while (*link != state) link = &(*link)->next;
    *link = state->next;
    handles_of_ended_threads += state->handles;
    lock_give(LOCK_THREADS);
    memset(state, 0, sizeof *state);
}

/* Only the thread that forked exists in the child, and the others' memory may be reused. */
static void forget_other_threads(void) {
    thread_state *survivor = NULL;
    for (thread_state *state = living; state; state = state->next) {
        if (state == &this_thread_storage) survivor = state;
        else handles_of_ended_threads += state->handles;
    }
    if (survivor) survivor->next = NULL;
    living = survivor;
}

static void start_process(void) {
    have_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
    pthread_atfork(NULL, NULL, forget_other_threads);
    profile_start();
    const char *strict = getenv("WICK_STRICT");
    if (!strict || !*strict || strcmp(strict, "allow") == 0) return;
    if (strcmp(strict, "warn") == 0) starting_policy = WK_WARN;
    else if (strcmp(strict, "refuse") == 0) starting_policy = WK_REFUSE;
    else unknown_policy = strict;
}

thread_state *thread_state_start(void) {
    pthread_once(&once, start_process);
    thread_state *state = &this_thread_storage;
    state->ready = true;
    state->modes = (thread_modes){.promotion = starting_policy, .broadcasting = starting_policy, .grad_enabled = true};
    state->ring.older = state->ring.newer = &state->ring;
    state->frames = state->first_frames;
    state->frame_capacity = FIRST_FRAMES;

    /* A state whose end would go unseen must not be listed. */
    if (have_exit_key && pthread_setspecific(exit_key, state) == 0) {
        lock_take(LOCK_THREADS);
        state->next = living;
        living = state;
        lock_give(LOCK_THREADS);
    }
    const char *unknown = atomic_exchange(&unknown_policy, NULL);
    if (unknown) log_warning("WICK_STRICT=%s is ignored: it takes allow, warn or refuse", unknown);
    return state;
}

size_t wk_live_handles(void) {
    lock_take(LOCK_THREADS);
    int64_t count = handles_of_ended_threads;
    for (const thread_state *state = living; state; state = state->next) count += state->handles;
    lock_give(LOCK_THREADS);
    return count > 0 ? (size_t)count : 0;
}

static wk_policy replace_policy(wk_policy *slot, wk_policy policy) {
    wk_policy old = *slot;
    if (policy == WK_ALLOW || policy == WK_WARN || policy == WK_REFUSE) *slot = policy;
    return old;
}

wk_policy wk_set_promotion(wk_policy policy) { return replace_policy(&this_thread()->modes.promotion, policy); }

wk_policy wk_set_broadcasting(wk_policy policy) { return replace_policy(&this_thread()->modes.broadcasting, policy); }

bool wk_is_grad_enabled(void) { return this_thread()->modes.grad_enabled; }

bool wk_set_grad_enabled(bool enabled) {
    bool old = wk_is_grad_enabled();
    this_thread()->modes.grad_enabled = enabled;
    return old;
}

const char *wk_set_error_path(const char *path) {
    thread_modes *modes = &this_thread()->modes;
    const char *old = modes->error_path;
    modes->error_path = path;
    return old;
}

const char *wk_version(void) { return WK_VERSION; }
