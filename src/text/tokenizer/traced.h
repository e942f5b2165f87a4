/* Text that remembers where each of its bytes came from, so that tokens can have offsets. */
#pragma once
#include "base/memory.h"
#include "base/utf8.h"
#include "text/tokenizer/growth.h"

/* Characters of the text that was given. */
typedef struct {
    uint32_t start, end;
} origin;

typedef struct {
    span text;
    const origin *origins; /* one for each byte, or NULL if nobody asked */
} traced;

static inline traced traced_part(traced whole, size_t start, size_t end) {
    return (traced){span_part(whole.text, start, end), whole.origins ? whole.origins + start : NULL};
}

/* Of the bytes from `start` to `end`, which are at least one. */
static inline origin origin_of(traced whole, size_t start, size_t end) {
    return whole.origins ? (origin){whole.origins[start].start, whole.origins[end - 1].end} : (origin){0};
}

/* A text being made from another. Start from {0}. Running out of memory is remembered. */
typedef struct {
    buffer text;
    origin *origins;
    size_t count, capacity;
    size_t limit; /* of the text's length. It stops nothing by itself: a writer asks rewrite_has_room. */
    bool tracing;
} rewriting;

/* Empties it, and keeps origins if `from` has them. */
void rewrite_begin(rewriting *self, traced from, size_t limit);

static inline bool rewrite_has_room(const rewriting *self) {
    return self->text.length <= self->limit && !self->text.failed;
}

/* Appends a part unchanged. */
void rewrite_copy(rewriting *self, traced part);

/* Gives this origin to the bytes that were appended to `text` directly and have none yet. */
void rewrite_trace(rewriting *self, origin source);

static inline void rewrite_character(rewriting *self, uint32_t code, origin source) {
    utf8_append(&self->text, code);
    if (self->tracing) rewrite_trace(self, source);
}

static inline void rewrite_span(rewriting *self, span text, origin source) {
    buffer_append_span(&self->text, text);
    if (self->tracing) rewrite_trace(self, source);
}

/* The result lasts until the next rewrite_begin. Returns NULL, or a failure that calls the writer `part`. */
void *rewrite_end(const rewriting *self, traced *result, const char *part);
void rewriting_free(rewriting *self);

typedef struct {
    int32_t id;
    origin source;
} found_token;

/* Start from {0}. Running out of memory is remembered. */
typedef struct {
    found_token *at;
    size_t count, capacity;
    bool failed;
} token_list;

static inline void token_list_add(token_list *self, int32_t id, origin source) {
    if (self->count < self->capacity || memory_reserve(&self->at, &self->capacity, self->count + 1, sizeof *self->at))
        self->at[self->count++] = (found_token){id, source};
    else self->failed = true;
}
