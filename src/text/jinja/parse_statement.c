/* Jinja's statements, with the loop controls and the generation block that transformers adds. */
#include "base/memory.h"
#include "text/jinja/parser.h"

static node *parse_statements(parser *self);

static void close_tag(parser *self) {
    if (self->current.kind == LEXEME_CLOSE) parser_advance(self);
    else parser_refuse(self, "the end of the tag");
}

/* Closes the tag, and reads up to the word of the tag that ends or divides the block. */
static node *parse_body(parser *self, bool in_loop) {
    parser_skip(self, ":");
    close_tag(self);
    bool outer = self->in_loop;
    self->in_loop = in_loop;
    node *body = parser_nest(self) ? parse_statements(self) : NULL;
    self->nesting--;
    self->in_loop = outer;
    return body;
}

static node *parse_target(parser *self, bool with_namespace);

/* A name, ns.name, or targets in parentheses. */
static node *parse_one_target(parser *self, bool with_namespace) {
    if (parser_skip(self, "(")) {
        node *inner = parser_nest(self) ? parse_target(self, false) : &self->spare;
        self->nesting--;
        parser_expect(self, ")");
        return inner;
    }
    node *made = node_new(self, NODE_VARIABLE, NULL);
    made->name = parser_expect_name(self);
    if (!with_namespace || !parser_skip(self, ".")) return made;
    made = node_new(self, NODE_ATTRIBUTE, made);
    made->name = parser_expect_name(self);
    return made;
}

static node *parse_target(parser *self, bool with_namespace) {
    node *first = parse_one_target(self, with_namespace);
    if (!parser_at(self, ",")) return first;
    node *made = node_new(self, NODE_TUPLE, NULL), **end = node_link(&made->arguments, first);
    while (parser_skip(self, ",") && !parser_at(self, ")"))
        end = node_link(end, parse_one_target(self, with_namespace));
    return made;
}

static node *parse_if(parser *self) {
    node *made = node_new(self, NODE_IF, NULL), **end = &made->arguments;
    bool conditional = true;
    do {
        node *branch = node_new(self, NODE_IF, NULL);
        if (conditional) branch->condition = parse_expressions(self, false);
        branch->body = parse_body(self, self->in_loop);
        end = node_link(end, branch);
        if (!conditional) break;
        conditional = parser_skip(self, "elif");
    } while (conditional || parser_skip(self, "else"));
    parser_expect(self, "endif");
    return made;
}

static node *parse_for(parser *self) {
    node *made = node_new(self, NODE_FOR, NULL);
    made->arguments = parse_target(self, false);
    parser_expect(self, "in");
    made->subject = parse_expressions(self, false);
    if (parser_skip(self, "if")) made->condition = parse_expression(self);
    if (parser_at(self, "recursive")) engine_refuse(self->e, "recursive loops are not supported");
    made->body = parse_body(self, true);
    if (parser_skip(self, "else")) made->other = parse_body(self, self->in_loop);
    parser_expect(self, "endfor");
    return made;
}

/* A body as a string, passed through the filters that follow, the first of which may come with no bar. */
static node *parse_capture(parser *self, bool starts_with_filter, const char *end_word) {
    node *capture = node_new(self, NODE_CAPTURE, NULL);
    node *made = starts_with_filter ? parse_filter(self, capture) : capture;
    while (parser_skip(self, "|")) made = parse_filter(self, made);
    capture->body = parse_body(self, false);
    parser_expect(self, end_word);
    return made;
}

static node *parse_set(parser *self) {
    node *made = node_new(self, NODE_SET, NULL);
    made->arguments = parse_target(self, true);
    made->subject = parser_skip(self, "=") ? parse_expressions(self, true) : parse_capture(self, false, "endset");
    return made;
}

static node *parse_with(parser *self) {
    node *made = node_new(self, NODE_WITH, NULL), **end = &made->arguments;
    for (bool more = self->current.kind != LEXEME_CLOSE; more; more = parser_skip(self, ",")) {
        node *setting = node_new(self, NODE_SET, NULL);
        setting->arguments = parse_target(self, false);
        parser_expect(self, "=");
        setting->subject = parse_expression(self);
        end = node_link(end, setting);
    }
    made->body = parse_body(self, self->in_loop);
    parser_expect(self, "endwith");
    return made;
}

static node *parse_macro(parser *self) {
    node *made = node_new(self, NODE_MACRO, NULL), **end = &made->arguments;
    made->name = parser_expect_name(self);
    parser_expect(self, "(");
    for (bool more = !parser_at(self, ")"); more; more = parser_skip(self, ",")) {
        node *parameter = node_new(self, NODE_KEYWORD, NULL);
        parameter->name = parser_expect_name(self);
        if (parser_skip(self, "=")) parameter->subject = parse_expression(self);
        end = node_link(end, parameter);
    }
    parser_expect(self, ")");
    made->body = parse_body(self, false);
    parser_expect(self, "endmacro");
    return made;
}

static node *parse_filter_block(parser *self) {
    return node_new(self, NODE_PRINT, parse_capture(self, true, "endfilter"));
}

/* It marks the assistant's text for training, and prints it unchanged. */
static node *parse_generation(parser *self) {
    return node_new(self, NODE_PRINT, parse_capture(self, false, "endgeneration"));
}

static node *parse_jump(parser *self, node_kind kind) {
    if (!self->in_loop) engine_refuse(self->e, "'%s' is outside a loop", kind == NODE_BREAK ? "break" : "continue");
    return node_new(self, kind, NULL);
}

static node *parse_break(parser *self) { return parse_jump(self, NODE_BREAK); }
static node *parse_continue(parser *self) { return parse_jump(self, NODE_CONTINUE); }

static node *parse_block(parser *self) {
    static const struct {
        const char *word;
        node *(*parse)(parser *self);
    } blocks[] = {
        {"if", parse_if},       {"for", parse_for},           {"set", parse_set},
        {"with", parse_with},   {"macro", parse_macro},       {"filter", parse_filter_block},
        {"break", parse_break}, {"continue", parse_continue}, {"generation", parse_generation},
    };
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (parser_skip(self, blocks[i].word)) return blocks[i].parse(self);
    span word = parser_expect_name(self);
    engine_refuse(self->e, "the tag '%.*s' is not supported", SHOWN(word));
    return &self->spare;
}

static node *parse_print(parser *self) {
    node *printed = parse_expressions(self, true);
    /* Nothing is escaped, so as the last step `safe` does nothing. Elsewhere it makes + escape the other side. */
    if (printed->kind == NODE_FILTER && span_is(printed->name, "safe")) printed->name = span_of("string");
    return node_new(self, NODE_PRINT, printed);
}

static bool at_end_of_block(const parser *self) {
    return parser_at(self, "else") || parser_at(self, "elif") ||
           (self->current.kind == LEXEME_NAME && !strncmp(self->current.text.data, "end", 3));
}

static node *parse_statements(parser *self) {
    node *first = NULL, **end = &first;
    while (self->current.kind != LEXEME_END && !self->e->failure) {
        lexeme opening = self->current;
        parser_advance(self);
        if (opening.kind == LEXEME_TEXT) {
            node *text = node_new(self, NODE_CONSTANT, NULL);
            text->constant = string_value(opening.text);
            end = node_link(end, node_new(self, NODE_PRINT, text));
            continue;
        }
        if (opening.kind == LEXEME_OPEN_BLOCK && at_end_of_block(self)) break;
        node *made = opening.kind == LEXEME_OPEN_BLOCK ? parse_block(self) : parse_print(self);
        made->line = opening.line;
        end = node_link(end, made);
        close_tag(self);
    }
    return first;
}

const node *template_parse(engine *e, span source) {
    if (source.length > MAX_TEMPLATE_BYTES)
        engine_fail(e, WK_ERROR_LIMIT, "the template is longer than %d MiB", MAX_TEMPLATE_BYTES >> 20);
    if (!e->failure) e->failure = utf8_check(source, WK_ERROR_FORMAT, e->op, "the template");
    if (e->failure) return NULL;
    parser self = {.e = e};
    lexer_begin(&self.lexer, e, source);
    parser_advance(&self);
    const node *statements = parse_statements(&self);
    if (self.current.kind != LEXEME_END) engine_refuse(e, "'%.*s' belongs to no open block", SHOWN(self.current.text));
    return e->failure ? NULL : statements;
}
