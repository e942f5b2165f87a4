/* Layers applied together with what surrounds them: as one kernel where one takes them, and otherwise in steps. */
#include "base/failure.h"
#include "base/memory.h"
#include "nn/channel_norm.h"
#include "nn/linear.h"
#include <wick/wick.h>

static void *try_kernel(projections *what, const wk_layer *const *layers, const wk_tensor *input) {
    for (int i = 0; i < what->count; i++)
        if (!linear_projection(layers[i], &what->parts[i])) return NULL;
    return try_projections(what, input);
}

wk_list *wk_forward_each(const wk_layer *const *layers, size_t count, const wk_tensor *input) {
    if (count && !layers) return fail(WK_ERROR_ARGUMENT, "forward_each", "layers is NULL");
    if (count > 1 && count <= MOST_PROJECTIONS) {
        wk_list *all = try_kernel(&(projections){"linear_each", (int)count, .as_list = true}, layers, input);
        if (all) return all;
    }
    wk_scope scope = wk_scope_begin();
    wk_list *results = wk_list_of(NULL, 0);
    wk_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++) error = wk_list_append(results, wk_forward(layers[i], input));
    return wk_scope_return(scope, wk_failed(error) ? (wk_list *)error : results);
}

/* NULL, or the failure of `op` for what is no activation. */
static void *find_formula(const char *op, wk_activation_kind kind, int *formula) {
    static const int formulas[] = {FORMULA_relu, FORMULA_silu, FORMULA_gelu, FORMULA_gelu_tanh};
    if ((unsigned)kind >= COUNT_OF(formulas))
        return fail(WK_ERROR_ARGUMENT, op, "%d is no wk_activation_kind", (int)kind);
    *formula = formulas[kind];
    return NULL;
}

static wk_tensor *activated(const wk_tensor *x, wk_activation_kind kind) {
    switch (kind) {
    case WK_ACTIVATION_SILU: return wk_silu(x);
    case WK_ACTIVATION_GELU: return wk_gelu(x, WK_GELU_NONE);
    case WK_ACTIVATION_GELU_TANH: return wk_gelu(x, WK_GELU_TANH);
    default: return wk_relu(x);
    }
}

wk_tensor *wk_forward_activated(const wk_layer *layer, const wk_tensor *input, wk_activation_kind activation) {
    projections what = {"linear_activated", 1};
    wk_tensor *result = find_formula("forward_activated", activation, &what.activation);
    if (result || (result = try_kernel(&what, &layer, input))) return result;
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, activated(wk_forward(layer, input), activation));
}

wk_tensor *wk_forward_gated(const wk_layer *gate, const wk_layer *up, const wk_tensor *input,
                            wk_activation_kind activation) {
    projections what = {"linear_gated", 2, .gated = true};
    wk_tensor *result = find_formula("forward_gated", activation, &what.activation);
    if (result || (result = try_kernel(&what, (const wk_layer *[]){gate, up}, input))) return result;
    wk_scope scope = wk_scope_begin();
    wk_tensor *gates = wk_forward(gate, input), *values = wk_forward(up, input);
    result = activation == WK_ACTIVATION_SILU ? wk_swiglu(gates, values) : wk_mul(activated(gates, activation), values);
    return wk_scope_return(scope, result);
}

wk_tensor *wk_forward_residual(const wk_layer *layer, const wk_tensor *input, const wk_tensor *residual) {
    wk_tensor *result =
        residual ? try_kernel(&(projections){"linear_residual", 1, .residual = residual}, &layer, input) : NULL;
    if (result) return result;
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, wk_add(residual, wk_forward(layer, input)));
}

wk_tensor *wk_forward_normalized(const wk_layer *norm, const wk_tensor *input, const wk_tensor *residual,
                                 wk_activation_kind activation) {
    int formula = 0;
    running_norm running;
    wk_tensor *result = find_formula("forward_normalized", activation, &formula);
    if (formula == FORMULA_relu && batch_norm_running(norm, &running))
        result = try_normalized_relu(&running, input, residual);
    if (result) return result;
    wk_scope scope = wk_scope_begin();
    result = wk_forward(norm, input);
    return wk_scope_return(scope, activated(residual ? wk_add(result, residual) : result, activation));
}
