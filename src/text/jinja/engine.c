/* An arena, and the counting of work against the limits. */
#include "text/jinja/engine.h"
#include "base/memory.h"

struct arena_block {
    struct arena_block *older;
    size_t used, size;
    uint64_t words[]; /* `size` bytes, and then their marks if the engine keeps them */
};

void engine_free(engine *self) {
    while (self->blocks) {
        struct arena_block *block = self->blocks;
        self->blocks = block->older;
        memory_free(block);
    }
}

bool engine_allocated(engine *self, bool allocated) {
    if (!allocated && !self->failure) self->failure = fail_out_of_memory();
    return allocated;
}

/* Blocks grow with the whole, so that there are never more than a few dozen for engine_marks to search. */
static bool add_block(engine *self, size_t bytes) {
    enum { SMALLEST_BLOCK = 16 << 10 };
    size_t room = MAX_ENGINE_BYTES - self->allocated, size = SMALLEST_BLOCK + self->allocated / 4;
    if (bytes > room) {
        engine_fail(self, WK_ERROR_LIMIT, "the template needs more than %d MiB of memory", MAX_ENGINE_BYTES >> 20);
        return false;
    }
    size = bytes > size ? bytes : size > room ? room : size;
    struct arena_block *block = memory_zeroed(1, sizeof *block + (self->keeps_marks ? 2 * size : size));
    if (!engine_allocated(self, block)) return false;
    *block = (struct arena_block){self->blocks, 0, size};
    self->blocks = block;
    self->allocated += size;
    return true;
}

void *engine_allocate(engine *self, size_t bytes) {
    if (self->failure) return NULL;
    bytes = (bytes + 7) / 8 * 8;
    if ((!self->blocks || self->blocks->size - self->blocks->used < bytes) && !add_block(self, bytes)) return NULL;
    void *memory = self->blocks->words + self->blocks->used / 8;
    self->blocks->used += bytes;
    return memory;
}

char *engine_marks(const engine *self, span text) {
    for (struct arena_block *block = self->keeps_marks ? self->blocks : NULL; block; block = block->older) {
        size_t offset = (uintptr_t)text.data - (uintptr_t)block->words;
        if (offset < block->used) return (char *)block->words + block->size + offset;
    }
    return NULL;
}

bool engine_text_fits(engine *self, size_t length) {
    if (length > MAX_TEXT_BYTES)
        engine_fail(self, WK_ERROR_LIMIT, "the text would be longer than %d MiB", MAX_TEXT_BYTES >> 20);
    return !self->failure;
}

span engine_copy(engine *self, span text) {
    char *copy = engine_text_fits(self, text.length) ? engine_allocate(self, text.length + 1) : NULL;
    return copy ? (span){memcpy(copy, text.data, text.length), text.length} : span_of("");
}

span engine_take(engine *self, buffer *text) {
    engine_allocated(self, !text->failed);
    span copy = engine_copy(self, span_of_buffer(text));
    buffer_free(text);
    return copy;
}

void engine_fail(engine *self, wk_error_kind kind, const char *reason, ...) {
    if (self->failure) return;
    buffer text = {0};
    if (self->line) buffer_format(&text, "line %d: ", self->line);
    va_list arguments;
    va_start(arguments, reason);
    buffer_format_list(&text, reason, arguments);
    va_end(arguments);
    self->failure = text.failed ? fail_out_of_memory() : fail(kind, self->op, "%s", buffer_text(&text));
    buffer_free(&text);
}

bool engine_step(engine *self, size_t steps) {
    self->steps += (int64_t)steps;
    if (self->steps > MAX_RENDER_STEPS)
        engine_fail(self, WK_ERROR_LIMIT, "the template takes more than %d steps", MAX_RENDER_STEPS);
    return !self->failure;
}

bool engine_enter(engine *self) {
    if (self->depth == MAX_RENDER_DEPTH)
        engine_fail(self, WK_ERROR_LIMIT, "calls, operators or values nest deeper than %d levels", MAX_RENDER_DEPTH);
    if (!engine_step(self, 1)) return false;
    self->depth++;
    return true;
}
