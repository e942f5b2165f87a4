/* The public face of autograd: leaves, their gradients, and backward passes. */
#include "autograd/engine.h"
#include "base/locks.h"
#include "base/options.h"
#include "base/thread_state.h"
#include "ops/history.h"

static const wk_backward_options backward_defaults = WK_BACKWARD_DEFAULTS;

void wk_backward_options_init(wk_backward_options *options, size_t size) {
    options_init(options, size, &backward_defaults);
}

bool wk_set_nan_check(bool enabled) {
    bool old = this_thread()->modes.nan_check;
    this_thread()->modes.nan_check = enabled;
    return old;
}

bool wk_requires_grad(const wk_tensor *t) {
    return handle_is(t, &tensor_class) && (requires_grad(tensor_of(t)) || is_stale_view(tensor_of(t)));
}

bool wk_is_leaf(const wk_tensor *t) {
    if (!handle_is(t, &tensor_class) || is_stale_view(tensor_of(t))) return false;
    return !tensor_of(t)->autograd || !node_of(tensor_of(t))->gradient;
}

/* Makes sure that the tensor has a node, in which a gradient can be kept. */
static bool give_node(op_call *call, const wk_tensor *t) {
    if (is_number(t))
        return op_fail(call, WK_ERROR_AUTOGRAD, "a plain number has no gradient; make it a tensor: wk_cast");
    if (!dtype_is_float(dtype_of(t)))
        return op_fail(call, WK_ERROR_DTYPE, "only a float has a gradient; cast it: wk_cast(x, WK_F32)");
    return tensor_of(t)->autograd || graph_make_leaf(tensor_of(t)) || op_status(call, STATUS_NO_MEMORY);
}

wk_error *wk_requires_grad_(wk_tensor *t, bool wanted) {
    op_call call;
    if (!OP_BEGIN(&call, "requires_grad_", {"tensor", t, .blocks = true}) || wanted == wk_requires_grad(t))
        return op_end_error(&call, NULL);
    if (!wk_is_leaf(t)) {
        op_fail(&call, WK_ERROR_AUTOGRAD, "the tensor is no leaf; use wk_detach");
    } else if (give_node(&call, t)) {
        /* A leaf's history starts with itself, even if it was made as a view. */
        tensor *leaf = tensor_of(t);
        output_of(leaf)->keeps_grad = wanted;
        if (leaf->base) leaf->revision = 0;
        object_release(leaf->base);
        leaf->base = NULL;
    }
    return op_end_error(&call, NULL);
}

wk_tensor *wk_detach(const wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, "detach", {"input", input, .blocks = true})) return op_end(&call, NULL);
    return op_end(&call, is_number(input) ? input : op_alias(&call, view_of(input)));
}

wk_tensor *wk_grad_of(const wk_tensor *t) {
    void *failure = handle_check(t, &tensor_class, "grad_of", "the tensor");
    if (failure || !tensor_of(t)->autograd) return failure;
    lock_take(LOCK_GRADIENTS);
    tensor *grad = object_retain(output_of(tensor_of(t))->grad);
    lock_give(LOCK_GRADIENTS);
    return grad ? handle_new(grad) : NULL;
}

wk_error *wk_set_grad(wk_tensor *t, const wk_tensor *grad) {
    op_call call;
    if (!OP_BEGIN(&call, "set_grad", {"tensor", t, .blocks = true}, {"grad", grad, OPTIONAL}) ||
        (!grad && !tensor_of(t)->autograd))
        return op_end_error(&call, NULL);
    wk_dims own = wk_shape_of(t), given = wk_shape_of(grad);
    if (grad && !dims_equal(&own, &given)) op_fail(&call, WK_ERROR_SHAPE, "the gradient must have the tensor's shape");
    if (grad && dtype_of(grad) != dtype_of(t))
        op_fail(&call, WK_ERROR_DTYPE, "the gradient must have the tensor's dtype");
    if (grad && device_of(grad) != device_of(t))
        op_fail(&call, WK_ERROR_DEVICE, "the gradient must be on the tensor's device");
    /* Detached, or the gradient's history could hold the tensor that holds the gradient. */
    wk_tensor *kept = grad ? op_alias(&call, view_of(grad)) : NULL;
    if (!call.failure && give_node(&call, t))
        object_release(exchange_grad(output_of(tensor_of(t)), kept ? object_retain(tensor_of(kept)) : NULL));
    return op_end_error(&call, NULL);
}

wk_error *wk_retain_grad(wk_tensor *t) {
    op_call call;
    if (!OP_BEGIN(&call, "retain_grad", {"tensor", t})) return op_end_error(&call, NULL);
    if (wk_requires_grad(t)) output_of(tensor_of(t))->keeps_grad = true;
    else op_fail(&call, WK_ERROR_AUTOGRAD, "the tensor requires no gradient");
    return op_end_error(&call, NULL);
}

/* ---- What the engine needs ---- */

static bool has_nan(const wk_tensor *t) { return handle_is(t, &tensor_class) && history_has_nan(tensor_of(t)); }

static wk_tensor *conform(const wk_tensor *grad, const slot *to, const char *maker) {
    wk_dims shape = view_shape(&to->view);
    if (!grad) return wk_expand(wk_zeros(WK_NO_DIMS, to->view.dtype, device_handle(to->device)), shape);
    if (!handle_is(grad, &tensor_class)) return handle_check(grad, &tensor_class, "backward", "a gradient");

    wk_dims axes = WK_NO_DIMS;
    int added = rank_of(grad) - shape.count;
    bool fits = added >= 0;
    for (int i = 0; fits && i < rank_of(grad); i++) {
        if (i >= added && shape.at[i - added] == size_of(grad, i)) continue;
        fits = i < added || shape.at[i - added] == 1;
        axes.at[axes.count++] = i;
    }
    if (!fits)
        return fail(WK_ERROR_AUTOGRAD, "backward", "the gradient of %s has the shape %s, for an input of shape %s",
                    maker, dims_text(wk_shape_of(grad)).text, dims_text(shape).text);
    if (axes.count) grad = wk_reshape(wk_sum(grad, axes, false), shape);
    if (wk_dtype_of(grad) != to->view.dtype || is_number(grad)) grad = wk_cast(grad, to->view.dtype);
    return is_failure(grad) || device_of(grad) == to->device ? (wk_tensor *)grad
                                                             : wk_to_device(grad, device_handle(to->device));
}

static const engine_operations operations = {wk_add, wk_add_, contiguous_copy, conform, has_nan};

/* ---- Passes ---- */

/* Brings each tensor's history up to date, and refuses one that has none. They may lie on several devices. */
static bool check_recorded(op_call *call, const wk_list *list, const char *what) {
    for (size_t i = 0; op_ok(call, list) && i < list_of(list)->count; i++) {
        op_call inner;
        wk_tensor *t = wk_list_get(list, i);
        OP_BEGIN(&inner, call->name, {what, t});
        if (op_ok(call, op_end(&inner, NULL)) && !wk_requires_grad(t))
            op_fail(call, WK_ERROR_AUTOGRAD,
                    "%s %zu requires no gradient; call wk_requires_grad_ on the leaves first, with gradients enabled",
                    what, i);
    }
    return !call->failure;
}

static wk_list *starting_gradients(op_call *call, const wk_list *outputs, const wk_list *given) {
    size_t count = wk_list_count(outputs);
    if (given && op_list(call, given, "grad_outputs") && wk_list_count(given) != count)
        op_fail(call, WK_ERROR_ARGUMENT, "there are %zu outputs but %zu grad_outputs", count, wk_list_count(given));
    wk_list *grads = wk_list_of(NULL, 0);
    for (size_t i = 0; !call->failure && i < count; i++) {
        wk_tensor *output = wk_list_get(outputs, i);
        wk_tensor *grad = given                   ? wk_list_get(given, i)
                          : wk_numel(output) == 1 ? wk_ones_like(output, WK_AUTO, NULL)
                                                  : NULL;
        wk_dims wanted = wk_shape_of(output), shape = wk_shape_of(grad);
        if (!op_ok(call, output) || !op_ok(call, grad)) break;
        if (!grad)
            op_fail(call, WK_ERROR_AUTOGRAD,
                    "an output of shape %s needs a gradient to start from; sum it, or give grad_outputs",
                    dims_text(wanted).text);
        else if (!dims_equal(&wanted, &shape))
            op_fail(call, WK_ERROR_SHAPE, "output %zu has the shape %s but its gradient %s", i, dims_text(wanted).text,
                    dims_text(shape).text);
        else op_append(call, grads, wk_to_device(wk_cast(grad, dtype_of(output)), device_handle(device_of(output))));
    }
    return grads;
}

/* With `inputs`, returns their gradients. */
static wk_list *run_pass(op_call *call, const wk_list *outputs, const wk_list *inputs,
                         const wk_backward_options *options) {
    call->watches_nan = false;
    if (!op_list(call, outputs, "outputs") || !check_recorded(call, outputs, "output")) return NULL;
    wk_set_grad_enabled(options->create_graph != 0);
    this_thread()->modes.region = NULL;
    wk_list *grads = starting_gradients(call, outputs, options->grad_outputs), *results = wk_list_of(NULL, 0);
    if (op_ok(call, grads) && op_ok(call, results))
        op_ok(call, engine_run(&(backward_pass){&operations, list_of(outputs), list_of(grads),
                                                inputs ? list_of(inputs) : NULL, list_of(results),
                                                options->retain_graph || options->create_graph}));
    return results;
}

wk_error *wk_backward(const wk_tensor *loss) {
    op_call call;
    if (OP_BEGIN(&call, "backward", {"loss", loss})) run_pass(&call, WK_LIST(loss), NULL, &backward_defaults);
    return op_end_error(&call, NULL);
}

wk_error *wk_backward_with(const wk_list *outputs, const wk_backward_options *given) {
    op_call call;
    wk_backward_options options = backward_defaults;
    if (!op_begin_on(&call, "backward", NULL) ||
        !op_ok(&call, options_read(&options, sizeof options, given, call.name)))
        return op_end_error(&call, NULL);
    if (options.create_graph)
        op_fail(&call, WK_ERROR_ARGUMENT,
                "a leaf's gradient cannot have a history, which would hold the leaf forever; use wk_gradients with "
                "create_graph");
    else run_pass(&call, outputs, NULL, &options);
    return op_end_error(&call, NULL);
}

wk_list *wk_gradients(const wk_list *outputs, const wk_list *inputs, const wk_backward_options *given) {
    op_call call;
    wk_backward_options options = backward_defaults;
    if (!op_begin_on(&call, "gradients", NULL) || !op_ok(&call, outputs) ||
        !op_ok(&call, options_read(&options, sizeof options, given, call.name)) || !op_list(&call, inputs, "inputs") ||
        !check_recorded(&call, inputs, "input"))
        return op_end(&call, NULL);
    wk_list *results = run_pass(&call, outputs, inputs, &options);
    for (size_t i = 0; !call.failure && !options.allow_unused && i < list_of(results)->count; i++)
        if (!list_of(results)->items[i])
            op_fail(&call, WK_ERROR_AUTOGRAD, "no output depends on input %zu; set allow_unused if that is meant", i);
    return op_end(&call, results);
}
