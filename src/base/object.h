/* Reference-counted objects, and the handles through which users hold them.
 *
 * A public type such as wk_tokenizer is never defined: its pointer is a `handle *`. The struct behind it starts with
 * an `object`, and has an object_class that says how to destroy it:
 *
 *     if ((failure = handle_check(tokenizer, &tokenizer_class, "encode", "tokenizer"))) return failure;
 *     const struct tokenizer *self = handle_object(tokenizer);
 */
#pragma once
#include <stdatomic.h>
#include <wick/error.h>

typedef struct {
    const char *name;            /* "tokenizer" */
    size_t size;                 /* of the whole struct */
    void (*destroy)(void *self); /* frees what the fields own, even if half built; may be NULL */
} object_class;

typedef struct {
    const object_class *type;
    _Atomic intptr_t references;
} object;

typedef struct handle {
    object *object;
    struct handle *older, *newer; /* in the thread's ring of scoped handles; NULL if no scope holds it */
    uint64_t scope;
    bool permanent;      /* static, never freed */
    _Atomic bool unread; /* a wk_error that nobody has looked at */
} handle;

/* The reference count of a static object: high enough never to reach 0. */
#define IMMORTAL (INTPTR_MAX / 2)

/* A zeroed object with one reference, or NULL. */
void *object_new(const object_class *type);

/* The same with only the `object` set, for hot paths. */
void *object_allocate(const object_class *type);

void object_destroy(object *self);

/* Both take NULL. */
static inline void *object_retain(const void *self) {
    object *counted = (object *)self;
    if (counted) atomic_fetch_add_explicit(&counted->references, 1, memory_order_relaxed);
    return counted;
}

static inline void object_release(const void *self) {
    object *counted = (object *)self;
    if (!counted) return;
    /* The only owner needs no atomic write. */
    if (atomic_load_explicit(&counted->references, memory_order_acquire) == 1 ||
        atomic_fetch_sub_explicit(&counted->references, 1, memory_order_acq_rel) == 1)
        object_destroy(counted);
}

/* A handle in the current scope, which takes over one reference to the object. Never NULL: given NULL, or out of
 * memory itself, it returns the out-of-memory failure. */
void *handle_new(void *self);

/* The same, adding a reference of its own. */
static inline void *handle_share(const void *self) { return handle_new(object_retain(self)); }

static inline void *handle_object(const void *held) { return ((const handle *)held)->object; }

/* Whether `held` is a sound handle to this type: not NULL, not failed. */
static inline bool handle_is(const void *held, const object_class *type) {
    return held && ((const handle *)held)->object->type == type;
}

/* NULL if handle_is; otherwise a new failed handle: the same failure, or an argument error of `op` that calls the
 * handle `name`. */
void *handle_check(const void *held, const object_class *type, const char *op, const char *name);
