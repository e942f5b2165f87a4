/* The values of expressions. */
#include "text/jinja/evaluate.h"
#include "text/jinja/builtins.h"

static value look_up(engine *e, const frame *scope, span name) {
    for (; scope; scope = scope->outer) {
        const value *found = dict_find(e, scope->variables, string_value(name));
        if (found) return *found;
    }
    return global_function(e, name);
}

static value evaluate_container(engine *e, frame *scope, const node *self) {
    value made = empty_value(self->kind == NODE_LIST    ? VALUE_LIST
                             : self->kind == NODE_TUPLE ? VALUE_TUPLE
                                                        : VALUE_DICT);
    for (const node *item = self->arguments; item; item = item->next) {
        value first = evaluate(e, scope, item);
        if (self->kind != NODE_DICT) {
            value_append(e, &made, first);
            continue;
        }
        item = item->next;
        dict_set(e, &made, first, evaluate(e, scope, item));
    }
    return made;
}

/* A call, a filter or a test. */
static value evaluate_call(engine *e, frame *scope, const node *self, value subject) {
    value positional = empty_value(VALUE_LIST), named = empty_value(VALUE_DICT);
    for (const node *argument = self->arguments; argument; argument = argument->next) {
        if (argument->kind != NODE_KEYWORD) value_append(e, &positional, evaluate(e, scope, argument));
        else dict_set(e, &named, string_value(argument->name), evaluate(e, scope, argument->subject));
    }
    if (self->kind == NODE_FILTER) return apply_filter(e, self->name, subject, positional, named);
    if (self->kind == NODE_TEST) return apply_test(e, self->name, subject, positional, named);
    if (subject.kind == VALUE_MACRO) return macro_call(e, subject, positional, named);
    if (subject.kind != VALUE_BUILTIN) return refuse_value(e, "cannot call", subject);
    return builtin_call(e, subject.function, subject.receiver ? *subject.receiver : none_value(), positional, named);
}

static value evaluate_slice(engine *e, frame *scope, const node *self, value subject) {
    const node *part = self->arguments;
    value start = evaluate(e, scope, part), stop = evaluate(e, scope, part->next);
    return value_slice(e, subject, start, stop, evaluate(e, scope, part->next->next));
}

static value evaluate_comparison(engine *e, frame *scope, const node *self, value left) {
    for (const node *link = self->arguments; link; link = link->next) {
        value right = evaluate(e, scope, link->subject);
        if (!value_compare(e, link->operation, left, right)) return bool_value(false);
        left = right;
    }
    return bool_value(true);
}

/* The kinds that start from the value of their subject. */
static value evaluate_on(engine *e, frame *scope, const node *self, value subject) {
    switch (self->kind) {
    case NODE_ATTRIBUTE: return value_attribute(e, subject, self->name);
    case NODE_ITEM: return value_item(e, subject, evaluate(e, scope, self->other));
    case NODE_SLICE: return evaluate_slice(e, scope, self, subject);
    case NODE_NOT: return bool_value(!value_is_true(subject));
    case NODE_SIGN:
        if (self->operation == OPERATOR_SUBTRACT) return value_negate(e, subject);
        return value_combine(e, OPERATOR_SUBTRACT, subject, integer_value(0));
    case NODE_ARITHMETIC: return value_combine(e, self->operation, subject, evaluate(e, scope, self->other));
    case NODE_COMPARE: return evaluate_comparison(e, scope, self, subject);
    case NODE_AND: return value_is_true(subject) ? evaluate(e, scope, self->other) : subject;
    case NODE_OR: return value_is_true(subject) ? subject : evaluate(e, scope, self->other);
    default: return evaluate_call(e, scope, self, subject);
    }
}

static value evaluate_node(engine *e, frame *scope, const node *self) {
    switch (self->kind) {
    case NODE_CONSTANT: return self->constant;
    case NODE_VARIABLE: return look_up(e, scope, self->name);
    case NODE_LIST:
    case NODE_TUPLE:
    case NODE_DICT: return evaluate_container(e, scope, self);
    case NODE_CAPTURE: return capture(e, scope, self->body);
    case NODE_CHOICE:
        if (value_is_true(evaluate(e, scope, self->condition))) return evaluate(e, scope, self->subject);
        return self->other ? evaluate(e, scope, self->other) : undefined_value(span_of("an if with no else"));
    default: return evaluate_on(e, scope, self, evaluate(e, scope, self->subject));
    }
}

value evaluate(engine *e, frame *scope, const node *expression) {
    if (!engine_enter(e)) return no_value();
    int outer_line = e->line;
    e->line = expression->line;
    value result = evaluate_node(e, scope, expression);
    e->line = outer_line;
    engine_leave(e);
    return e->failure ? no_value() : result;
}
