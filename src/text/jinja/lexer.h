/* Cuts a template into lexemes, with Jinja's trim_blocks and lstrip_blocks on, as transformers has them. */
#pragma once
#include "text/jinja/value.h"

typedef enum {
    LEXEME_END, /* of the template, or after a failure */
    LEXEME_TEXT,
    LEXEME_OPEN_PRINT, /* {{ */
    LEXEME_OPEN_BLOCK, /* {% */
    LEXEME_CLOSE,      /* }} or %} */
    LEXEME_NAME,
    LEXEME_SYMBOL,
    LEXEME_LITERAL, /* a string or a number */
} lexeme_kind;

typedef struct {
    lexeme_kind kind;
    int line;
    span text;
    value literal;
} lexeme;

typedef struct {
    engine *e;
    span source;
    size_t at;
    int line;
    char closer;     /* inside a tag: '}' or '%', before the last brace; else 0 */
    int open_braces; /* of dicts, in which }} closes no tag */
} lexer;

/* The source, which must be UTF-8, is copied into the engine's memory. */
void lexer_begin(lexer *self, engine *e, span source);
lexeme lexer_next(lexer *self);

/* The literal that starts `text`; each sets `*length` to its bytes. `after_dot` keeps the 0.1 of x.0.1 two integers. */
value read_string_literal(engine *e, span text, size_t *length);
value read_number_literal(engine *e, span text, bool after_dot, size_t *length);
