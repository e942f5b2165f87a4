/* Copying bytes together with their marks. */
#include "text/jinja/draft.h"

static void extend_marks(draft *self, size_t length, char mark) {
    while (self->marks.length < length && !self->marks.failed) {
        char run[64];
        size_t missing = length - self->marks.length;
        buffer_append(&self->marks, memset(run, mark, sizeof run), missing < sizeof run ? missing : sizeof run);
    }
}

void draft_fill_marks(draft *self) { extend_marks(self, self->bytes.length, 0); }

const char *marks_in(const engine *e, span text) {
    const char *marks = engine_marks(e, text);
    return marks && memchr(marks, 1, text.length) ? marks : NULL;
}

void draft_write(engine *e, draft *self, span text) {
    if (!engine_scan(e, text.length) || !engine_text_fits(e, self->bytes.length + text.length)) return;
    const char *marks = marks_in(e, text);
    if (marks) {
        draft_fill_marks(self);
        buffer_append(&self->marks, marks, text.length);
    }
    buffer_append_span(&self->bytes, text);
    engine_allocated(e, !self->bytes.failed && !self->marks.failed);
}

void draft_mark(draft *self, size_t start) {
    extend_marks(self, start, 0);
    extend_marks(self, self->bytes.length, 1);
}

span draft_finish(engine *e, draft *self) {
    engine_allocated(e, !self->marks.failed);
    span text = engine_take(e, &self->bytes);
    if (!e->failure && self->marks.length) memcpy(engine_marks(e, text), self->marks.data, self->marks.length);
    buffer_free(&self->marks);
    return text;
}

span marked_text(engine *e, span text) {
    if (!e->keeps_marks) return text;
    text = engine_copy(e, text);
    if (!e->failure) memset(engine_marks(e, text), 1, text.length);
    return text;
}
