/* Jinja's expressions. From the loosest to the tightest: if-else, or, and, not, comparisons, + and -, ~, the products,
 * **, filters and tests, signs, and then attributes, items and calls. */
#include "base/memory.h"
#include "text/jinja/parser.h"

static node *constant_node(parser *self, value constant) {
    node *made = node_new(self, NODE_CONSTANT, NULL);
    made->constant = constant;
    return made;
}

static bool at_literal(const parser *self, value_kind kind) {
    return self->current.kind == LEXEME_LITERAL && self->current.literal.kind == kind;
}

/* Whether a list in brackets has another item. It takes the comma before it, or the bracket that closes the list. */
static bool has_item(parser *self, bool first, const char *closer) {
    if (first ? !parser_at(self, closer) : parser_skip(self, ",") && !parser_at(self, closer)) return !self->e->failure;
    parser_expect(self, closer);
    return false;
}

static node *parse_container(parser *self, node_kind kind) {
    node *made = node_new(self, kind, NULL), **end = &made->arguments;
    for (bool first = true; has_item(self, first, kind == NODE_DICT ? "}" : "]"); first = false) {
        end = node_link(end, parse_expression(self));
        if (kind != NODE_DICT) continue;
        parser_expect(self, ":");
        end = node_link(end, parse_expression(self));
    }
    return made;
}

static node *parse_name(parser *self) {
    node *made = node_new(self, NODE_CONSTANT, NULL);
    span name = made->name = parser_expect_name(self);
    if (span_is(name, "true") || span_is(name, "True")) made->constant = bool_value(true);
    else if (span_is(name, "false") || span_is(name, "False")) made->constant = bool_value(false);
    else if (span_is(name, "none") || span_is(name, "None")) made->constant = none_value();
    else made->kind = NODE_VARIABLE;
    return made;
}

static node *parse_literal(parser *self) {
    node *made = constant_node(self, self->current.literal);
    bool is_string = at_literal(self, VALUE_STRING);
    for (parser_advance(self); is_string && at_literal(self, VALUE_STRING); parser_advance(self))
        made->constant = value_combine(self->e, OPERATOR_JOIN, made->constant, self->current.literal);
    return made;
}

static node *parse_primary(parser *self) {
    if (self->current.kind == LEXEME_NAME) return parse_name(self);
    if (self->current.kind == LEXEME_LITERAL) return parse_literal(self);
    if (parser_skip(self, "[")) return parse_container(self, NODE_LIST);
    if (parser_skip(self, "{")) return parse_container(self, NODE_DICT);
    if (!parser_skip(self, "(")) {
        parser_refuse(self, "an expression");
        return &self->spare;
    }
    node *made = parser_at(self, ")") ? node_new(self, NODE_TUPLE, NULL) : parse_expressions(self, true);
    parser_expect(self, ")");
    return made;
}

/* The arguments in parentheses, if any follow. */
static void parse_arguments(parser *self, node *call) {
    if (!parser_skip(self, "(")) return;
    node **end = &call->arguments;
    bool named = false;
    for (bool first = true; has_item(self, first, ")"); first = false) {
        if (parser_at(self, "*") || parser_at(self, "**"))
            engine_refuse(self->e, "unpacking arguments with * or ** is not supported");
        node *argument = parse_expression(self);
        if (argument->kind == NODE_VARIABLE && parser_skip(self, "=")) {
            argument->kind = NODE_KEYWORD;
            argument->subject = parse_expression(self);
            named = true;
        } else if (named) {
            engine_refuse(self->e, "an argument with no name follows one with a name");
        }
        end = node_link(end, argument);
    }
}

static node *parse_slice_part(parser *self) {
    return parser_at(self, ":") || parser_at(self, "]") ? constant_node(self, none_value()) : parse_expression(self);
}

static node *parse_subscript(parser *self, node *subject) {
    node *made = node_new(self, NODE_ITEM, subject);
    node *first = parser_at(self, ":") ? constant_node(self, none_value()) : parse_expression(self);
    if (parser_skip(self, ":")) {
        made->kind = NODE_SLICE;
        node **end = node_link(node_link(&made->arguments, first), parse_slice_part(self));
        node_link(end, parser_skip(self, ":") ? parse_slice_part(self) : constant_node(self, none_value()));
    } else {
        made->other = first;
    }
    parser_expect(self, "]");
    return made;
}

static node *parse_call(parser *self, node *subject) {
    node *made = node_new(self, NODE_CALL, subject);
    parse_arguments(self, made);
    return made;
}

static node *parse_postfix(parser *self, node *subject) {
    for (;;) {
        if (parser_skip(self, ".")) {
            subject = node_new(self, at_literal(self, VALUE_INTEGER) ? NODE_ITEM : NODE_ATTRIBUTE, subject);
            if (subject->kind == NODE_ITEM) subject->other = parse_literal(self);
            else subject->name = parser_expect_name(self);
        } else if (parser_skip(self, "[")) {
            subject = parse_subscript(self, subject);
        } else if (parser_at(self, "(")) {
            subject = parse_call(self, subject);
        } else {
            return subject;
        }
    }
}

node *parse_filter(parser *self, node *subject) {
    node *made = node_new(self, NODE_FILTER, subject);
    made->name = parser_expect_name(self);
    parse_arguments(self, made);
    return made;
}

/* A test takes one argument with no parentheses, as in `x is divisibleby 3`. */
static bool at_bare_argument(const parser *self) {
    if (self->current.kind == LEXEME_NAME)
        return !parser_at(self, "else") && !parser_at(self, "or") && !parser_at(self, "and");
    return self->current.kind == LEXEME_LITERAL || parser_at(self, "[") || parser_at(self, "{");
}

static node *parse_test(parser *self, node *subject) {
    bool negated = parser_skip(self, "not");
    node *made = node_new(self, NODE_TEST, subject);
    made->name = parser_expect_name(self);
    if (at_bare_argument(self)) made->arguments = parse_postfix(self, parse_primary(self));
    else parse_arguments(self, made);
    return negated ? node_new(self, NODE_NOT, made) : made;
}

/* Moves past one of the operators from `first` to `last`, if one is there, and says which. */
static bool skip_operator(parser *self, operator_kind first, operator_kind last, operator_kind *found) {
    for (*found = first; *found <= last; ++*found)
        if (parser_skip(self, operator_symbols[*found])) return true;
    return false;
}

static node *parse_signed(parser *self) {
    operator_kind sign;
    node *first, **operand = &first;
    while (skip_operator(self, OPERATOR_ADD, OPERATOR_SUBTRACT, &sign)) {
        node *made = *operand = node_new(self, NODE_SIGN, NULL);
        made->operation = sign;
        operand = &made->subject;
    }
    *operand = parse_postfix(self, parse_primary(self));
    return first;
}

static node *parse_filtered(parser *self) {
    for (node *made = parse_signed(self);;) {
        if (parser_skip(self, "|")) made = parse_filter(self, made);
        else if (parser_skip(self, "is")) made = parse_test(self, made);
        else if (parser_at(self, "(")) made = parse_call(self, made);
        else return made;
    }
}

/* All of these group from the left, even **. */
static node *parse_arithmetic(parser *self, size_t level) {
    static const operator_kind levels[][2] = {{OPERATOR_ADD, OPERATOR_SUBTRACT},
                                              {OPERATOR_JOIN, OPERATOR_JOIN},
                                              {OPERATOR_MULTIPLY, OPERATOR_REMAINDER},
                                              {OPERATOR_POWER, OPERATOR_POWER}};
    if (level == COUNT_OF(levels)) return parse_filtered(self);
    node *made = parse_arithmetic(self, level + 1);
    for (operator_kind operation; skip_operator(self, levels[level][0], levels[level][1], &operation);) {
        made = node_new(self, NODE_ARITHMETIC, made);
        made->operation = operation;
        made->other = parse_arithmetic(self, level + 1);
    }
    return made;
}

static node *parse_comparison(parser *self) {
    node *first = parse_arithmetic(self, 0), *links = NULL, **end = &links;
    for (operator_kind operation;;) {
        if (!skip_operator(self, OPERATOR_EQUAL, OPERATOR_IN, &operation)) {
            if (!parser_skip(self, "not")) break;
            parser_expect(self, "in");
            operation = OPERATOR_NOT_IN;
        }
        node *link = node_new(self, NODE_COMPARE, parse_arithmetic(self, 0));
        link->operation = operation;
        end = node_link(end, link);
    }
    if (!links) return first;
    node *made = node_new(self, NODE_COMPARE, first);
    made->line = first->line;
    made->arguments = links;
    return made;
}

static node *parse_not(parser *self) {
    node *first, **operand = &first;
    while (parser_skip(self, "not")) {
        node *made = *operand = node_new(self, NODE_NOT, NULL);
        operand = &made->subject;
    }
    *operand = parse_comparison(self);
    return first;
}

static node *parse_logic(parser *self, node_kind kind) {
    node *made = kind == NODE_OR ? parse_logic(self, NODE_AND) : parse_not(self);
    while (parser_skip(self, kind == NODE_OR ? "or" : "and")) {
        made = node_new(self, kind, made);
        made->other = kind == NODE_OR ? parse_logic(self, NODE_AND) : parse_not(self);
    }
    return made;
}

/* Every recursion passes through here, and so is counted. */
static node *parse_nested(parser *self, bool with_choice) {
    node *made = parser_nest(self) ? parse_logic(self, NODE_OR) : &self->spare;
    while (with_choice && parser_skip(self, "if")) {
        made = node_new(self, NODE_CHOICE, made);
        made->condition = parse_logic(self, NODE_OR);
        if (parser_skip(self, "else")) made->other = parse_nested(self, true);
    }
    self->nesting--;
    return made;
}

node *parse_expression(parser *self) { return parse_nested(self, true); }

node *parse_expressions(parser *self, bool with_choice) {
    node *first = parse_nested(self, with_choice);
    if (!parser_at(self, ",")) return first;
    node *made = node_new(self, NODE_TUPLE, NULL), **end = node_link(&made->arguments, first);
    while (parser_skip(self, ",") && self->current.kind != LEXEME_CLOSE && !parser_at(self, ")"))
        end = node_link(end, parse_nested(self, with_choice));
    return made;
}
