/* Where the operations' frame meets autograd. Operations themselves need only op.h. */
#pragma once
#include "autograd/graph.h"
#include "ops/op.h"

/* Gives a stale view the history of a view of its base as that now is. */
bool history_refresh_view(op_call *call, tensor *t);

/* False for NULL, and on meta. */
bool history_has_nan(const tensor *t);

/* The elements `part` of a tensor laid out as `whole`. Only the offsets, shapes and strides count, and whole's offset
 * is 0. Taking a window and adding into one are each other's gradient. */
typedef struct {
    view whole, part;
} window;

/* The rule of an operation whose result is a window of its first operand; the attributes are the window. */
void window_gradient(const backward *b);
