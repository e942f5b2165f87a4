/* Rewriting a text together with its origins. */
#include "text/tokenizer/traced.h"

void rewrite_begin(rewriting *self, traced from, size_t limit) {
    self->limit = limit;
    buffer_truncate(&self->text, 0);
    self->count = 0;
    self->tracing = from.origins;
}

static bool origins_are_due(rewriting *self) {
    if (!self->tracing || self->count == self->text.length) return false;
    self->text.failed |= !memory_reserve(&self->origins, &self->capacity, self->text.length, sizeof(origin));
    return !self->text.failed;
}

void rewrite_copy(rewriting *self, traced part) {
    buffer_append_span(&self->text, part.text);
    if (!origins_are_due(self)) return;
    memcpy(self->origins + self->count, part.origins, part.text.length * sizeof(origin));
    self->count += part.text.length;
}

void rewrite_trace(rewriting *self, origin source) {
    if (!origins_are_due(self)) return;
    while (self->count < self->text.length) self->origins[self->count++] = source;
}

void *rewrite_end(const rewriting *self, traced *result, const char *part) {
    *result = (traced){span_of_buffer(&self->text), self->tracing ? self->origins : NULL};
    if (self->text.failed) return fail_out_of_memory();
    return rewrite_has_room(self) ? NULL : fail_overgrown("tokenizer_encode", part);
}

void rewriting_free(rewriting *self) {
    buffer_free(&self->text);
    memory_free(self->origins);
}
