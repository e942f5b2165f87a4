/* Running a parsed template. */
#pragma once
#include "text/jinja/syntax.h"

/* The variables of the template, of one turn of a loop, or of one call of a macro. */
typedef struct frame {
    struct frame *outer;
    value variables; /* a dict */
} frame;

/* Appends what the statements print, given a dict of variables. Check the engine for a failure. */
void template_render(engine *e, const node *statements, value variables, draft *out);

value evaluate(engine *e, frame *scope, const node *expression);

/* What the statements print in a new frame inside `scope`. */
value capture(engine *e, frame *scope, const node *statements);

/* `positional` is a list and `named` a dict. */
value macro_call(engine *e, value macro, value positional, value named);

/* loop.index and the like; VALUE_ABSENT for another name. */
value loop_attribute(engine *e, value loop, span name);
