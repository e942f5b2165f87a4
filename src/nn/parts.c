/* A list of kept handles that remembers the first failure among them. */
#include "nn/parts.h"
#include "base/failure.h"
#include "base/memory.h"

void *parts_hold(parts *self, void *held) {
    if (!held) return NULL;
    if (memory_reserve(&self->handles, &self->capacity, self->count + 1, sizeof *self->handles)) {
        self->handles[self->count++] = wk_keep(held);
    } else {
        wk_release(held);
        held = fail_out_of_memory();
    }
    if (!self->failure && is_failure(held)) self->failure = held;
    return held;
}

void parts_free(parts *self) {
    for (size_t i = 0; i < self->count; i++) wk_release(self->handles[i]);
    memory_free(self->handles);
    *self = (parts){0};
}
