/* An arena, and the counting of work against the limits. */
#include "text/jinja/engine.h"
#include "base/memory.h"

struct arena_block {
    struct arena_block *older;
    size_t used, size;
    uint64_t words[];
};

void engine_free(engine *self) {
    while (self->blocks) {
        struct arena_block *block = self->blocks;
        self->blocks = block->older;
        memory_free(block);
    }
}

static void run_out_of_memory(engine *self) {
    if (!self->failure) self->failure = fail_out_of_memory();
}

static bool add_block(engine *self, size_t bytes) {
    enum { SMALLEST_BLOCK = 16 << 10 };
    size_t size = bytes > SMALLEST_BLOCK ? bytes : SMALLEST_BLOCK;
    if (size > MAX_ENGINE_BYTES - self->allocated) {
        engine_fail(self, WK_ERROR_LIMIT, "the template needs more than %d MiB of memory", MAX_ENGINE_BYTES >> 20);
        return false;
    }
    struct arena_block *block = memory_zeroed(1, sizeof *block + size);
    if (!block) {
        run_out_of_memory(self);
        return false;
    }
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

static bool text_fits(engine *self, size_t length) {
    if (length > MAX_TEXT_BYTES)
        engine_fail(self, WK_ERROR_LIMIT, "the text would be longer than %d MiB", MAX_TEXT_BYTES >> 20);
    return !self->failure;
}

span engine_copy(engine *self, span text) {
    char *copy = text_fits(self, text.length) ? engine_allocate(self, text.length + 1) : NULL;
    return copy ? (span){memcpy(copy, text.data, text.length), text.length} : span_of("");
}

span engine_take(engine *self, buffer *text) {
    if (text->failed) run_out_of_memory(self);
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

void engine_write(engine *self, buffer *out, span text) {
    if (!engine_scan(self, text.length) || !text_fits(self, out->length + text.length)) return;
    buffer_append_span(out, text);
    if (out->failed) run_out_of_memory(self);
}
