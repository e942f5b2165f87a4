/* What the parsers of statements and of expressions share. They descend recursively, one lexeme ahead. No function
 * gives NULL for a node: after a failure each gives a spare one, and the input seems to have ended. */
#pragma once
#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

typedef struct {
    engine *e;
    lexer lexer;
    lexeme current;
    int nesting;
    bool in_loop;
    node spare;
} parser;

void parser_advance(parser *self);

/* Whether the current lexeme is this name or symbol. parser_skip then moves past it; parser_expect insists on it. */
bool parser_at(const parser *self, const char *text);
bool parser_skip(parser *self, const char *text);
void parser_expect(parser *self, const char *text);

span parser_expect_name(parser *self);

/* Fails with "expected ..., found ...". */
void parser_refuse(parser *self, const char *expected);

/* Goes one level deeper; `nesting--` must follow either way. */
bool parser_nest(parser *self);

node *node_new(parser *self, node_kind kind, node *subject);

/* Adds to a list, given the place of its last `next`, and returns the new such place. */
static inline node **node_link(node **end, node *item) {
    *end = item;
    return &item->next;
}

node *parse_expression(parser *self);

/* An expression, or several with commas between, as a tuple. Without `with_choice`, an `if` ends it. */
node *parse_expressions(parser *self, bool with_choice);

/* name(arguments), applied to `subject`. */
node *parse_filter(parser *self, node *subject);
