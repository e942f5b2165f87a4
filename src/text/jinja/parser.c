/* Reading lexemes for the parsers, and their messages. */
#include "text/jinja/parser.h"

void parser_advance(parser *self) { self->current = lexer_next(&self->lexer); }

bool parser_at(const parser *self, const char *text) {
    return (self->current.kind == LEXEME_NAME || self->current.kind == LEXEME_SYMBOL) && !self->e->failure &&
           span_is(self->current.text, text);
}

bool parser_skip(parser *self, const char *text) {
    if (!parser_at(self, text)) return false;
    parser_advance(self);
    return true;
}

static void refuse_quoting(parser *self, const char *quote, const char *expected) {
    self->e->line = self->current.line;
    if (self->current.kind == LEXEME_END || self->current.kind == LEXEME_CLOSE)
        engine_refuse(self->e, "expected %s%s%s, found the end of the %s", quote, expected, quote,
                      self->current.kind == LEXEME_END ? "template" : "tag");
    else engine_refuse(self->e, "expected %s%s%s, found '%.*s'", quote, expected, quote, SHOWN(self->current.text));
    parser_advance(self);
}

void parser_refuse(parser *self, const char *expected) { refuse_quoting(self, "", expected); }

void parser_expect(parser *self, const char *text) {
    if (!parser_skip(self, text)) refuse_quoting(self, "'", text);
}

span parser_expect_name(parser *self) {
    if (self->current.kind != LEXEME_NAME) {
        parser_refuse(self, "a name");
        return span_of("");
    }
    span name = self->current.text;
    parser_advance(self);
    return name;
}

bool parser_nest(parser *self) {
    if (++self->nesting > MAX_TEMPLATE_NESTING)
        engine_fail(self->e, WK_ERROR_LIMIT, "blocks and brackets nest deeper than %d levels", MAX_TEMPLATE_NESTING);
    return !self->e->failure;
}

node *node_new(parser *self, node_kind kind, node *subject) {
    node *made = engine_allocate(self->e, sizeof *made);
    if (!made) made = &self->spare;
    *made = (node){.kind = kind, .line = self->current.line, .name = span_of(""), .subject = subject};
    return made;
}
