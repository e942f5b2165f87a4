/* The backward pass. */
#pragma once
#include "autograd/graph.h"

/* The few operations that the pass needs, from the layer below. */
typedef struct {
    wk_tensor *(*add)(const wk_tensor *a, const wk_tensor *b);
    wk_error *(*add_in_place)(wk_tensor *to, const wk_tensor *more);
    wk_tensor *(*contiguous_copy)(const wk_tensor *t);
    /* `grad`, or zeros for NULL, brought to the slot's shape, dtype and device. */
    wk_tensor *(*conform)(const wk_tensor *grad, const slot *to, const char *maker);
    bool (*has_nan)(const wk_tensor *t);
} engine_operations;

typedef struct {
    const engine_operations *operations;
    const tensor_list *outputs, *grads; /* each output requires a gradient */
    const tensor_list *inputs;          /* whose gradients are wanted; NULL to add to those that leaves keep */
    tensor_list *results;               /* with `inputs`: gets the gradient of each, or NULL */
    bool retain_graph;
} backward_pass;

/* Runs with gradients enabled or not, as the caller has set. NULL, or a failure in the current scope. */
void *engine_run(const backward_pass *pass);
