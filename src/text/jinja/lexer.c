/* Tags, comments, raw blocks and the white space around them. */
#include "text/jinja/lexer.h"
#include "base/memory.h"
#include "text/jinja/strings.h"

void lexer_begin(lexer *self, engine *e, span source) {
    /* Every kind of line ending becomes \n, and one at the very end is dropped. */
    buffer text = {0};
    for (size_t at = 0; at < source.length; at++) {
        bool is_return = source.data[at] == '\r';
        if (is_return && at + 1 < source.length && source.data[at + 1] == '\n') continue;
        buffer_append_byte(&text, is_return ? '\n' : source.data[at]);
    }
    if (text.length && text.data[text.length - 1] == '\n') buffer_truncate(&text, text.length - 1);
    *self = (lexer){.e = e, .source = engine_take(e, &text), .line = 1};
}

/* The source ends with a NUL, so looking ahead stops there. */
static bool written_at(const lexer *self, size_t at, const char *text) {
    return !strncmp(self->source.data + at, text, strlen(text));
}

static span rest_from(const lexer *self, size_t at) { return span_part(self->source, at, self->source.length); }

static size_t after_spaces(const lexer *self, size_t at) {
    return self->source.length - string_strip(rest_from(self, at), SIDE_LEFT).length;
}

static void move_to(lexer *self, size_t end) {
    for (; self->at < end; self->at++) self->line += self->source.data[self->at] == '\n';
}

static lexeme take(lexer *self, lexeme_kind kind, size_t end) {
    lexeme made = {kind, self->line, span_part(self->source, self->at, end)};
    move_to(self, end);
    return made;
}

/* If a tag closes at `at`, the place after it and the white space that it swallows; else 0. */
static size_t after_close(const lexer *self, size_t at, char closer) {
    const char close[] = {closer, '}', '\0'};
    bool is_print = closer == '}';
    char sign = self->source.data[at];
    if (sign == '-' && written_at(self, at + 1, close)) return after_spaces(self, at + 3);
    if (sign == '+' && !is_print && written_at(self, at + 1, close)) return at + 3;
    if (!written_at(self, at, close)) return 0;
    return at + 2 + (!is_print && self->source.data[at + 2] == '\n');
}

static size_t after_open(const lexer *self, size_t tag) {
    return tag + 2 + (self->source.data[tag + 2] == '-' || self->source.data[tag + 2] == '+');
}

/* If the tag at `tag` is a block of this one word, where it starts to close; else 0. */
static size_t bare_block(const lexer *self, size_t tag, const char *word) {
    if (!written_at(self, tag, "{%")) return 0;
    size_t at = after_spaces(self, after_open(self, tag));
    if (!written_at(self, at, word)) return 0;
    at = after_spaces(self, at + strlen(word));
    return after_close(self, at, '%') ? at : 0;
}

/* The text from here to the tag, less the white space that the tag removes. */
static lexeme take_text(lexer *self, size_t tag) {
    size_t start = self->at;
    lexeme made = take(self, LEXEME_TEXT, tag);
    if (tag == self->source.length) return made;
    char sign = self->source.data[tag + 2];
    size_t kept = string_strip(made.text, SIDE_RIGHT).length;
    if (sign == '-') {
        made.text.length = kept;
    } else if (sign != '+' && self->source.data[tag + 1] != '{') {
        size_t line_start = made.text.length;
        while (line_start > kept && made.text.data[line_start - 1] != '\n') line_start--;
        if (start + line_start == 0 || self->source.data[start + line_start - 1] == '\n') made.text.length = line_start;
    }
    return made;
}

static lexeme take_raw(lexer *self, size_t close) {
    /* Unlike other blocks, this one keeps the newline after it. */
    move_to(self, self->source.data[close] == '%' ? close + 2 : after_close(self, close, '%'));
    for (size_t tag = self->at; tag < self->source.length; tag++) {
        if (!(close = bare_block(self, tag, "endraw"))) continue;
        lexeme made = take_text(self, tag);
        move_to(self, after_close(self, close, '%'));
        return made;
    }
    engine_refuse(self->e, "this raw block has no endraw");
    return (lexeme){LEXEME_END};
}

static void skip_comment(lexer *self) {
    size_t end = 0;
    for (size_t at = after_open(self, self->at); at < self->source.length && !end; at++)
        end = after_close(self, at, '#');
    if (end) move_to(self, end);
    else engine_refuse(self->e, "this comment is never closed");
}

static size_t next_tag(const lexer *self) {
    size_t at = self->at;
    while (at < self->source.length && !written_at(self, at, "{{") && !written_at(self, at, "{%") &&
           !written_at(self, at, "{#"))
        at++;
    return at;
}

static lexeme next_outside_tag(lexer *self) {
    while (self->at < self->source.length && !self->e->failure) {
        self->e->line = self->line;
        size_t tag = next_tag(self), raw = bare_block(self, self->at, "raw");
        if (tag > self->at) return take_text(self, tag);
        if (raw) return take_raw(self, raw);
        char second = self->source.data[tag + 1];
        if (second == '#') {
            skip_comment(self);
            continue;
        }
        self->closer = second == '{' ? '}' : '%';
        return take(self, second == '{' ? LEXEME_OPEN_PRINT : LEXEME_OPEN_BLOCK, after_open(self, tag));
    }
    return (lexeme){LEXEME_END, self->line};
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool starts_name(char c) { return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

static lexeme take_literal(lexer *self) {
    span rest = rest_from(self, self->at);
    size_t length;
    value literal = is_digit(rest.data[0]) ? read_number_literal(self->e, rest, rest.data[-1] == '.', &length)
                                           : read_string_literal(self->e, rest, &length);
    lexeme made = take(self, LEXEME_LITERAL, self->at + length);
    made.literal = literal;
    return made;
}

static lexeme take_symbol(lexer *self) {
    static const char *const pairs[] = {"//", "**", "==", "!=", "<=", ">="};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (written_at(self, self->at, pairs[i])) return take(self, LEXEME_SYMBOL, self->at + 2);
    char symbol = self->source.data[self->at];
    self->open_braces += (symbol == '{') - (symbol == '}');
    size_t end = self->at;
    utf8_next(self->source, &end);
    lexeme made = take(self, LEXEME_SYMBOL, end);
    if (!symbol || !strchr("+-*/%~[](){}<>=.:|,", symbol))
        engine_refuse(self->e, "unexpected character '%.*s'", SHOWN(made.text));
    return made;
}

static lexeme next_inside_tag(lexer *self) {
    move_to(self, after_spaces(self, self->at));
    self->e->line = self->line;
    if (self->at == self->source.length) return (lexeme){LEXEME_END, self->line};
    size_t end = self->open_braces ? 0 : after_close(self, self->at, self->closer);
    if (end) {
        self->closer = 0;
        return take(self, LEXEME_CLOSE, end);
    }
    const char *text = self->source.data;
    if (is_digit(text[self->at]) || text[self->at] == '"' || text[self->at] == '\'') return take_literal(self);
    if (!starts_name(text[self->at])) return take_symbol(self);
    for (end = self->at; starts_name(text[end]) || is_digit(text[end]);) end++;
    return take(self, LEXEME_NAME, end);
}

lexeme lexer_next(lexer *self) {
    lexeme made = self->closer ? next_inside_tag(self) : next_outside_tag(self);
    return self->e->failure ? (lexeme){LEXEME_END, self->line, span_of("")} : made;
}
