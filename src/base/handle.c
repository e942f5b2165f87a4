/* Objects, handles, and the scopes that free them. */
#include "base/blocks.h"
#include "base/failure.h"
#include "base/log.h"
#include <string.h>

enum { IDS_AT_ONCE = 1 << 16 };

static _Atomic uint64_t unused_id = 1;

void *object_allocate(const object_class *type) {
    object *self = block_allocate(type->size);
    if (!self) return NULL;
    self->type = type;
    atomic_init(&self->references, 1);
    return self;
}

void *object_new(const object_class *type) {
    object *self = object_allocate(type);
    if (self) memset(self + 1, 0, type->size - sizeof *self);
    return self;
}

void object_destroy(object *self) {
    const object_class *type = self->type;
    if (type->destroy) type->destroy(self);
    block_free(self, type->size);
}

static void join_scope(thread_state *state, handle *held) {
    if (!state->depth) {
        held->older = held->newer = NULL;
        return;
    }
    held->scope = state->frames[state->depth - 1].id;
    held->older = state->ring.older;
    held->newer = &state->ring;
    held->older->newer = state->ring.older = held;
}

static void leave_scope(handle *held) {
    if (!held->older) return;
    held->older->newer = held->newer;
    held->newer->older = held->older;
    held->older = held->newer = NULL;
}

void *handle_new(void *self) {
    thread_state *state = this_thread();
    handle *held = self ? small_block_allocate(state, sizeof *held) : NULL;
    if (!held) {
        object_release(self);
        return fail_out_of_memory();
    }
    held->object = self;
    held->permanent = false;
    atomic_init(&held->unread, false);
    join_scope(state, held);
    count_handles(state, 1);
    return held;
}

static void handle_free(thread_state *state, handle *held) {
    object *self = held->object;
    leave_scope(held);
    small_block_free(state, held, sizeof *held);
    count_handles(state, -1);
    object_release(self);
}

void *handle_check(const void *held, const object_class *type, const char *op, const char *name) {
    if (handle_is(held, type)) return NULL;
    if (!held) return fail(WK_ERROR_ARGUMENT, op, "%s is NULL", name);
    if (is_failure(held)) return (wk_ref)(held);
    const object *other = handle_object(held);
    return fail(WK_ERROR_ARGUMENT, op, "%s must be a %s, but the handle is a %s", name, type->name, other->type->name);
}

void *(wk_ref)(const void *held) {
    if (!held) return NULL;
    /* A failure that is passed on is the new handle's to report. */
    if (is_failure(held)) atomic_store_explicit(&((handle *)held)->unread, false, memory_order_relaxed);
    return handle_share(handle_object(held));
}

void *(wk_keep)(void *held) {
    if (held) leave_scope(held);
    return held;
}

void(wk_release)(void *held) {
    if (held && !((handle *)held)->permanent) handle_free(this_thread(), held);
}

void wk_replace(wk_tensor **slot, wk_tensor *next) {
    if (!slot) return;
    wk_tensor *old = *slot;
    *slot = wk_keep(next);
    if (old != next) wk_release(old);
}

static bool grow_frames(thread_state *state) {
    scope_frame *frames = memory_zeroed(state->frame_capacity * 2, sizeof *frames);
    if (!frames) return false;
    memcpy(frames, state->frames, state->depth * sizeof *frames);
    if (state->frames != state->first_frames) memory_free(state->frames);
    state->frames = frames;
    state->frame_capacity *= 2;
    return true;
}

wk_scope wk_scope_begin(void) {
    thread_state *state = this_thread();
    /* Without memory for the frame the scope is stale from the start, and the one around it frees its handles. */
    if (state->depth == state->frame_capacity && !grow_frames(state)) return (wk_scope){0};
    if (state->next_id == state->last_id) {
        state->next_id = atomic_fetch_add(&unused_id, IDS_AT_ONCE);
        state->last_id = state->next_id + IDS_AT_ONCE;
    }
    state->frames[state->depth++] = (scope_frame){state->next_id, state->modes};
    return (wk_scope){state->next_id++};
}

/* The scope's depth from 1, or 0 if it is not open on this thread. */
static size_t depth_of(const thread_state *state, wk_scope scope) {
    size_t depth = state->depth;
    while (depth && state->frames[depth - 1].id > scope.id) depth--;
    return depth && state->frames[depth - 1].id == scope.id ? depth : 0;
}

static void end_scope(thread_state *state, wk_scope scope, size_t depth) {
    /* The frame stays while its handles go: a deleter or the log function may call back and make more. */
    for (handle *newest; (newest = state->ring.older) != &state->ring && newest->scope >= scope.id;) {
        if (atomic_load_explicit(&newest->unread, memory_order_relaxed))
            log_warning("an error was never read: %s", wk_error_message((void *)newest));
        handle_free(state, newest);
    }
    state->modes = state->frames[depth - 1].modes;
    state->depth = depth - 1;
}

void wk_scope_end(wk_scope scope) {
    thread_state *state = this_thread();
    size_t depth = depth_of(state, scope);
    if (depth) end_scope(state, scope, depth);
}

/* Whether one of the scopes that are about to end holds the handle. Ids are unique, so no other thread's matches. */
static bool ends_with(const thread_state *state, const handle *held, size_t depth) {
    if (!held->older) return false;
    while (depth <= state->depth && state->frames[depth - 1].id != held->scope) depth++;
    return depth <= state->depth;
}

void *(wk_scope_return)(wk_scope scope, const void *held) {
    thread_state *state = this_thread();
    size_t depth = depth_of(state, scope);
    if (!depth) return (wk_ref)(held);
    handle *survivor = !held || ends_with(state, held, depth) ? (handle *)held : (wk_ref)(held);
    if (survivor) leave_scope(survivor);
    end_scope(state, scope, depth);
    if (survivor && !survivor->permanent) join_scope(state, survivor);
    return survivor;
}
