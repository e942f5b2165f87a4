/* Strings being written. In an engine that keeps marks, each byte also remembers whether it came from a marked string,
 * however a template cuts and joins it. A template cannot see the marks. */
#pragma once
#include "text/jinja/engine.h"

/* Start from {0}. */
typedef struct {
    buffer bytes;
    buffer marks; /* 1 or 0 for each of the first bytes; the rest are not marked */
} draft;

/* Appends within the limits. */
void draft_write(engine *e, draft *self, span text);
static inline void draft_write_text(engine *e, draft *self, const char *text) { draft_write(e, self, span_of(text)); }

/* Marks what was appended to `bytes` directly, from `start` on. */
void draft_mark(draft *self, size_t start);

/* The string, in the engine's memory. It frees the draft. */
span draft_finish(engine *e, draft *self);

/* Gives every byte its entry in `marks`. */
void draft_fill_marks(draft *self);

/* The marks of a text, one for each byte; NULL if none is set. */
const char *marks_in(const engine *e, span text);

/* A marked copy, or the text itself in an engine that keeps no marks. */
span marked_text(engine *e, span text);
