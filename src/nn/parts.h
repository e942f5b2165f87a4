/* The handles that a layer or a model owns. Start from {0}, hold each as it is made, and look at `failure` once. */
#pragma once
#include <stddef.h>

typedef struct {
    void **handles;
    size_t count, capacity;
    void *failure; /* the first handle that failed or found no room, or NULL; valid as long as the parts */
} parts;

/* Takes over a handle, or NULL, and returns it. Without room for it, the out-of-memory failure stands in. */
void *parts_hold(parts *self, void *held);

/* Releases all the handles. */
void parts_free(parts *self);
