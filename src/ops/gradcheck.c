/* Holding gradients against central differences. */
#include "base/options.h"
#include "base/thread_state.h"
#include "ops/op.h"
#include <inttypes.h>

static const wk_gradcheck_options gradcheck_defaults = WK_GRADCHECK_DEFAULTS;

void wk_gradcheck_options_init(wk_gradcheck_options *options, size_t size) {
    options_init(options, size, &gradcheck_defaults);
}

/* The function is seen as one from a list of tensors to one f64 vector: all its float results, joined. */
typedef struct {
    op_call *call;
    wk_function function;
    void *user;
    wk_gradcheck_options options;
    int order; /* at 2 the vector is the gradient, and the last input is what that starts from */
} subject;

/* The float tensors of the list as one f64 vector on the CPU. */
static wk_tensor *joined(const subject *s, const wk_list *list) {
    if (!op_list(s->call, list, "the function's result")) return s->call->failure;
    wk_list *parts = WK_LIST(wk_empty(WK_DIMS(0), WK_F64, NULL));
    for (size_t i = 0; i < wk_list_count(list); i++) {
        wk_tensor *t = wk_list_get(list, i);
        if (op_ok(s->call, t) && dtype_is_float(dtype_of(t)))
            op_append(s->call, parts, wk_to_device(wk_cast(wk_flatten(t, 0, -1), WK_F64), NULL));
    }
    return wk_cat(parts, 0);
}

static wk_list *call_function(const subject *s, const wk_list *inputs) {
    if (!op_ok(s->call, inputs)) return s->call->failure;
    wk_scope scope = wk_scope_begin();
    if (scope.id) this_thread()->modes.call = NULL;
    return wk_scope_return(scope, s->function(inputs, s->user));
}

/* The gradient of `values`, starting from `seed`, for each input that requires one; zeros where there is none. */
static wk_list *gradients_of(const subject *s, const wk_tensor *values, const wk_tensor *seed, const wk_list *inputs,
                             bool record) {
    wk_list *wanted = wk_list_of(NULL, 0), *grads = wk_list_of(NULL, 0);
    for (size_t i = 0; op_ok(s->call, inputs) && i < wk_list_count(inputs); i++)
        if (wk_requires_grad(handle_share(list_of(inputs)->items[i])))
            op_append(s->call, wanted, wk_list_get(inputs, i));
    wk_backward_options options = {sizeof options, WK_LIST(seed), true, record, true};
    wk_list *found =
        op_ok(s->call, values) && wk_requires_grad(values) ? wk_gradients(WK_LIST(values), wanted, &options) : NULL;
    for (size_t i = 0; op_ok(s->call, found) && i < wk_list_count(wanted); i++) {
        wk_tensor *grad = found ? wk_list_get(found, i) : NULL;
        op_append(s->call, grads, grad ? grad : wk_zeros_like(wk_list_get(wanted, i), WK_AUTO, NULL));
    }
    return grads;
}

static wk_tensor *evaluate(const subject *s, const wk_list *inputs) {
    if (s->order == 1) return joined(s, call_function(s, inputs));
    size_t count = wk_list_count(inputs) - 1;
    wk_list *own = wk_list_of(NULL, 0);
    for (size_t i = 0; op_ok(s->call, inputs) && i < count; i++) op_append(s->call, own, wk_list_get(inputs, i));
    return joined(s, gradients_of(s, joined(s, call_function(s, own)), wk_list_get(inputs, count), own, true));
}

/* The function with one element of one input moved by `step`. */
static wk_tensor *evaluate_moved(const subject *s, const wk_list *inputs, size_t which, int64_t element, double step) {
    wk_list *moved = wk_list_of(NULL, 0);
    for (size_t i = 0; i < wk_list_count(inputs); i++) {
        wk_tensor *t = wk_list_get(inputs, i);
        if (i == which) {
            wk_tensor *flat = wk_clone(wk_flatten(wk_detach(t), 0, -1));
            op_ok(s->call, wk_add_(wk_select(flat, 0, element), wk_float(step)));
            t = wk_reshape(flat, wk_shape_of(t));
            op_ok(s->call, wk_requires_grad_(t, true));
        }
        op_append(s->call, moved, t);
    }
    return wk_detach(evaluate(s, moved));
}

/* (the vector's elements, the inputs' elements), from one backward pass for each row. */
static wk_tensor *jacobian(const subject *s, const wk_tensor *values, const wk_list *inputs, int64_t columns) {
    wk_tensor *matrix = wk_zeros(WK_DIMS(wk_numel(values), columns), WK_F64, NULL);
    for (int64_t row = 0; op_ok(s->call, matrix) && row < wk_numel(values); row++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *seed = wk_zeros_like(values, WK_AUTO, NULL);
        op_ok(s->call, wk_fill_(wk_select(seed, 0, row), wk_int(1)));
        op_ok(s->call, wk_copy_(wk_select(matrix, 0, row), joined(s, gradients_of(s, values, seed, inputs, false))));
        s->call->failure = wk_scope_return(scope, s->call->failure);
    }
    return matrix;
}

static void compare_column(const subject *s, const wk_list *inputs, size_t which, int64_t element,
                           const wk_tensor *claimed) {
    double eps = s->options.eps;
    wk_tensor *rise =
        wk_sub(evaluate_moved(s, inputs, which, element, eps), evaluate_moved(s, inputs, which, element, -eps));
    wk_tensor *measured = wk_div(rise, wk_float(2 * eps));
    wk_tensor *wrong =
        wk_nonzero(wk_logical_not(wk_isclose(claimed, measured, s->options.rtol, s->options.atol, false)));
    parameter row, ours, theirs;
    if (!op_ok(s->call, wrong) || !count_of(wrong) || !op_parameter(s->call, wk_select(wrong, 0, 0), &row) ||
        !op_parameter(s->call, wk_select(claimed, 0, row.integer), &ours) ||
        !op_parameter(s->call, wk_select(measured, 0, row.integer), &theirs))
        return;
    bool is_seed = s->order == 2 && which + 1 == wk_list_count(inputs);
    op_fail(s->call, WK_ERROR_AUTOGRAD,
            "the derivative of element %" PRId64 " of the %s by element %" PRId64
            " of %s %zu is %.9g, but finite differences give %.9g",
            row.integer, s->order == 2 ? "gradients" : "results", element,
            is_seed ? "the starting gradient, input" : "input", which, ours.real, theirs.real);
}

/* Returns how many elements the vector has. */
static int64_t check(const subject *s, const wk_list *inputs) {
    wk_tensor *values = evaluate(s, inputs);
    if (!op_ok(s->call, values)) return 0;
    const tensor_list *list = list_of(inputs);
    int64_t columns = 0;
    for (size_t i = 0; i < list->count; i++)
        columns += list->items[i]->autograd ? view_count(&list->items[i]->view) : 0;
    wk_tensor *claimed = jacobian(s, values, inputs, columns);

    int64_t column = 0;
    for (size_t i = 0; i < list->count; i++) {
        for (int64_t element = 0;
             !s->call->failure && list->items[i]->autograd && element < view_count(&list->items[i]->view); element++) {
            wk_scope scope = wk_scope_begin();
            compare_column(s, inputs, i, element, wk_select(claimed, 1, column++));
            s->call->failure = wk_scope_return(scope, s->call->failure);
        }
    }
    return count_of(values);
}

/* The inputs as new leaves over the same memory, so that one listed twice counts as two. */
static wk_list *fresh_leaves(op_call *call, const wk_list *inputs) {
    wk_list *leaves = wk_list_of(NULL, 0);
    bool any = false;
    for (size_t i = 0; !call->failure && i < wk_list_count(inputs); i++) {
        wk_tensor *t = wk_list_get(inputs, i), *leaf = wk_detach(t);
        if (wk_requires_grad(t) && dtype_of(t) != WK_F64)
            op_fail(call, WK_ERROR_DTYPE,
                    "input %zu is %s, too coarse for finite differences; cast it: wk_cast(x, WK_F64)", i,
                    dtype_name(dtype_of(t)));
        any |= wk_requires_grad(t);
        op_ok(call, wk_requires_grad_(leaf, wk_requires_grad(t)));
        op_append(call, leaves, leaf);
    }
    if (!any) op_fail(call, WK_ERROR_ARGUMENT, "no input requires a gradient, so there is nothing to check");
    return leaves;
}

wk_error *wk_gradcheck(wk_function function, const wk_list *inputs, void *user, const wk_gradcheck_options *options) {
    op_call call;
    subject s = {&call, function, user, gradcheck_defaults, 1};
    if (!op_begin_on(&call, "gradcheck", NULL) || !op_add_list(&call, inputs) ||
        !op_ok(&call, options_read(&s.options, sizeof s.options, options, call.name)))
        return op_end_error(&call, NULL);
    if (!function || !(s.options.eps > 0) || s.options.order < 1 || s.options.order > 2) {
        op_fail(&call, WK_ERROR_ARGUMENT, "it needs a function, a positive eps, and an order of 1 or 2");
        return op_end_error(&call, NULL);
    }
    wk_set_grad_enabled(true);
    wk_list *leaves = fresh_leaves(&call, inputs);
    int64_t count = check(&s, leaves);
    if (!call.failure && s.options.order == 2) {
        /* Uneven weights, so that errors in different results do not cancel. */
        wk_tensor *seed = wk_add(wk_sin(wk_arange(NULL, wk_int(count), NULL, WK_F64, NULL)), wk_float(1.5));
        s.order = 2;
        if (op_ok(&call, wk_requires_grad_(seed, true)) && op_append(&call, leaves, seed)) check(&s, leaves);
    }
    return op_end_error(&call, NULL);
}
