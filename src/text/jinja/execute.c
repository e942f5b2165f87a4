/* What statements do: printing, branches, loops, assignment and macros. */
#include "text/jinja/builtins.h"
#include "text/jinja/evaluate.h"
#include "text/jinja/printing.h"

typedef enum { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE } flow;

static flow execute(engine *e, frame *scope, const node *statements, draft *out);

/* In the engine's memory, because a macro may outlive the block that defined it. NULL after a failure. */
static frame *frame_new(engine *e, frame *outer) {
    frame *made = engine_allocate(e, sizeof *made);
    if (made) *made = (frame){outer, empty_value(VALUE_DICT)};
    return made;
}

static flow execute_inside(engine *e, frame *outer, const node *statements, draft *out) {
    frame *inner = frame_new(e, outer);
    return inner ? execute(e, inner, statements, out) : FLOW_ON;
}

/* The recursion follows the target, whose depth the parser limits. */
static void assign(engine *e, frame *scope, const node *target, value item) {
    if (target->kind == NODE_VARIABLE) {
        dict_set(e, &scope->variables, string_value(target->name), item);
    } else if (target->kind == NODE_ATTRIBUTE) {
        value owner = evaluate(e, scope, target->subject);
        if (owner.kind == VALUE_NAMESPACE) namespace_set(e, owner, string_value(target->name), item);
        else refuse_value(e, "only a namespace's attributes can be set, not those of", owner);
    } else {
        value parts = value_items(e, item);
        size_t count = 0;
        for (const node *part = target->arguments; part; part = part->next, count++)
            if (count < parts.count) assign(e, scope, part, parts.items[count]);
        if (count != parts.count) engine_refuse(e, "cannot unpack %zu values into %zu names", parts.count, count);
    }
}

/* ---- Loops ---- */

/* The condition of `for ... if` is asked only as items are needed, since the body may change its answer. */
typedef struct loop_state {
    const node *statement;
    frame *outer;
    value all, kept;
    size_t asked; /* how many of all */
    size_t index; /* in kept */
    bool asking;
} loop_state;

static bool loop_has(engine *e, loop_state *self, size_t index) {
    if (self->asking) engine_refuse(e, "a loop's condition uses the loop itself");
    while (self->kept.count <= index && self->asked < self->all.count) {
        value item = self->all.items[self->asked++];
        frame *inner = frame_new(e, self->outer);
        if (!inner) break;
        assign(e, inner, self->statement->arguments, item);
        self->asking = true;
        if (value_is_true(evaluate(e, inner, self->statement->condition))) value_append(e, &self->kept, item);
        self->asking = false;
    }
    return index < self->kept.count && !e->failure;
}

static int64_t loop_length(engine *e, loop_state *self) {
    loop_has(e, self, SIZE_MAX);
    return (int64_t)self->kept.count;
}

value loop_attribute(engine *e, value loop, span name) {
    loop_state *self = loop.loop;
    int64_t index = (int64_t)self->index;
    if (span_is(name, "index0")) return integer_value(index);
    if (span_is(name, "index")) return integer_value(index + 1);
    if (span_is(name, "first")) return bool_value(index == 0);
    if (span_is(name, "last")) return bool_value(!loop_has(e, self, self->index + 1));
    if (span_is(name, "length")) return integer_value(loop_length(e, self));
    if (span_is(name, "revindex")) return integer_value(loop_length(e, self) - index);
    if (span_is(name, "revindex0")) return integer_value(loop_length(e, self) - index - 1);
    if (span_is(name, "depth")) return integer_value(1);
    if (span_is(name, "depth0")) return integer_value(0);
    if (span_is(name, "previtem") && index) return self->kept.items[index - 1];
    if (span_is(name, "nextitem") && loop_has(e, self, self->index + 1)) return self->kept.items[index + 1];
    return method_of(e, loop, name);
}

static flow execute_for(engine *e, frame *scope, const node *self, draft *out) {
    value all = value_items(e, evaluate(e, scope, self->subject));
    loop_state *loop = engine_allocate(e, sizeof *loop);
    if (!loop) return FLOW_ON;
    *loop = (loop_state){self, scope, all, .kept = all, .asked = all.count};
    if (self->condition) *loop = (loop_state){self, scope, all, .kept = empty_value(VALUE_LIST)};
    /* In Jinja, else runs unless some turn reached the end of the body. */
    bool completed = false;
    for (size_t index = 0; loop_has(e, loop, index); index++) {
        frame *inner = frame_new(e, scope);
        if (!inner) break;
        loop->index = index;
        assign(e, inner, self->arguments, loop->kept.items[index]);
        dict_set(e, &inner->variables, text_value("loop"), (value){VALUE_LOOP, .loop = loop});
        flow turn = execute(e, inner, self->body, out);
        if (turn == FLOW_BREAK) break;
        completed |= turn == FLOW_ON;
    }
    return completed ? FLOW_ON : execute_inside(e, scope, self->other, out);
}

/* ---- Macros ---- */

value capture(engine *e, frame *scope, const node *statements) {
    draft out = {0};
    execute_inside(e, scope, statements, &out);
    e->printed -= out.bytes.length;
    return string_value(draft_finish(e, &out));
}

value macro_call(engine *e, value macro, value positional, value named) {
    frame *inner = frame_new(e, macro.home);
    if (!inner) return no_value();
    size_t index = 0, named_used = 0;
    for (const node *parameter = macro.definition->arguments; parameter; parameter = parameter->next, index++) {
        value name = string_value(parameter->name), item = undefined_value(parameter->name);
        const value *given = index < positional.count ? &positional.items[index] : dict_find(e, named, name);
        named_used += given && index >= positional.count;
        if (given) item = *given;
        else if (parameter->subject) item = evaluate(e, inner, parameter->subject);
        dict_set(e, &inner->variables, name, item);
    }
    if (positional.count > index || 2 * named_used != named.count)
        engine_refuse(
            e, "the macro '%.*s' is given an argument that it does not take (varargs and kwargs are not supported)",
            SHOWN(macro.definition->name));
    return capture(e, inner, macro.definition->body);
}

/* ---- Statements ---- */

static flow execute_if(engine *e, frame *scope, const node *self, draft *out) {
    for (const node *branch = self->arguments; branch; branch = branch->next)
        if (!branch->condition || value_is_true(evaluate(e, scope, branch->condition)))
            return execute(e, scope, branch->body, out);
    return FLOW_ON;
}

static flow execute_with(engine *e, frame *scope, const node *self, draft *out) {
    frame *inner = frame_new(e, scope);
    if (!inner) return FLOW_ON;
    for (const node *setting = self->arguments; setting; setting = setting->next)
        assign(e, inner, setting->arguments, evaluate(e, scope, setting->subject));
    return execute(e, inner, self->body, out);
}

/* Blocks and macros nest, so all their unfinished texts share the output's limit. */
static void print(engine *e, draft *out, value printed) {
    size_t before = out->bytes.length;
    value_write(e, out, printed);
    engine_text_fits(e, e->printed += out->bytes.length - before);
}

static flow execute_one(engine *e, frame *scope, const node *self, draft *out) {
    switch (self->kind) {
    case NODE_IF: return execute_if(e, scope, self, out);
    case NODE_FOR: return execute_for(e, scope, self, out);
    case NODE_WITH: return execute_with(e, scope, self, out);
    case NODE_BREAK: return FLOW_BREAK;
    case NODE_CONTINUE: return FLOW_CONTINUE;
    case NODE_SET: assign(e, scope, self->arguments, evaluate(e, scope, self->subject)); break;
    case NODE_MACRO:
        dict_set(e, &scope->variables, string_value(self->name),
                 (value){VALUE_MACRO, .definition = self, .home = scope});
        break;
    default: print(e, out, evaluate(e, scope, self->subject));
    }
    return FLOW_ON;
}

static flow execute(engine *e, frame *scope, const node *statements, draft *out) {
    flow result = FLOW_ON;
    for (const node *self = statements; self && result == FLOW_ON && engine_enter(e); self = self->next) {
        e->line = self->line;
        result = execute_one(e, scope, self, out);
        engine_leave(e);
    }
    return result;
}

void template_render(engine *e, const node *statements, value variables, draft *out) {
    execute_inside(e, &(frame){NULL, variables}, statements, out);
}
