/* What parsing and rendering a template share: memory that is freed all at once, the limits, and the first failure.
 * After a failure every function still returns something harmless, so only loops and the very end check for one. */
#pragma once
#include "base/failure.h"
#include "base/utf8.h"

enum {
    MAX_TEMPLATE_BYTES = 1 << 20,
    MAX_TEMPLATE_NESTING = 64, /* of blocks and brackets in the source */
    MAX_RENDER_DEPTH = 256,    /* of statements, operators and macro calls under way, and of values */
    MAX_RENDER_STEPS = 20000000,
    BYTES_PER_STEP = 32,       /* work on strings counts as steps too */
    MAX_TEXT_BYTES = 64 << 20, /* of the output, and of any one string */
    MAX_ENGINE_BYTES = 256 << 20,
};

/* Set `op` and perhaps `keeps_marks`, and leave the rest 0. */
typedef struct {
    const char *op;
    bool keeps_marks; /* see draft.h */
    void *failure;
    int line; /* for messages; 0 outside the template */
    int depth;
    int64_t steps;
    struct arena_block *blocks;
    size_t allocated;
    size_t printed; /* into the output, and into the blocks and macros that are under way */
} engine;

/* Frees the memory. The failure stays the caller's. */
void engine_free(engine *self);

/* Zeroed memory, or NULL after a failure. */
void *engine_allocate(engine *self, size_t bytes);

/* The marks of a text, one for each byte; NULL if it lies outside the engine's memory, or the engine keeps none. */
char *engine_marks(const engine *self, span text);

/* A copy that lasts as long as the engine's memory, with a NUL after it. */
span engine_copy(engine *self, span text);

/* The same for a buffer, which it frees. */
span engine_take(engine *self, buffer *text);

/* Fails with "line N: reason", unless something has failed already. */
void engine_fail(engine *self, wk_error_kind kind, const char *reason, ...) PRINTF_LIKE(3, 4);

/* The usual kind: the template is wrong, or needs what wick lacks. */
#define engine_refuse(self, ...) engine_fail(self, WK_ERROR_FORMAT, __VA_ARGS__)

/* Fails for lack of memory unless `allocated`, which it returns. */
bool engine_allocated(engine *self, bool allocated);

/* Fails if a text of this length is past the limit. Returns whether to go on. */
bool engine_text_fits(engine *self, size_t length);

/* Each counts work, and returns whether to go on. */
bool engine_step(engine *self, size_t steps);
static inline bool engine_scan(engine *self, size_t bytes) { return engine_step(self, 1 + bytes / BYTES_PER_STEP); }

/* Goes one level deeper, as one step. If that succeeds, engine_leave must follow. */
bool engine_enter(engine *self);
static inline void engine_leave(engine *self) { self->depth--; }
