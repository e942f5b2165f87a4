/* Calling a row, forward and backward. Nothing here asserts, so that it may run while allocations fail. */
#include "backend/gpu/gpu.h"
#include "table/table.h"

static bool is_sound(const wk_tensor *t) { return handle_is(t, &tensor_class); }

static bool may_have_late_error(const wk_device *where) {
    return handle_is(where, &device_class) && is_gpu(handle_object(where)) &&
           gpu_of(handle_object(where))->may_have_fault;
}

static outcome call(const row *r, arguments *given, bool in_place, bool copy_target) {
    signature forms = signature_of(r, given->sizes);
    arguments own = *given;
    for (int i = 0; i < forms.count; i++)
        if (is_sound(own.at[i]) && (forms.at[i].is_state || (i == 0 && copy_target))) own.at[i] = wk_clone(own.at[i]);
    own.plain_count = 0;
    wk_manual_seed(1);
    outcome got = in_place ? r->in_place(&own) : r->plain(&own);
    given->plain_count = own.plain_count;
    /* A GPU reports a bad index later. */
    wk_error *late = may_have_late_error(given->device) ? wk_synchronize(given->device) : NULL;
    if (wk_failed(late) && wk_error_kind_of(got.failure) != WK_ERROR_MEMORY) got = (outcome){.failure = late};
    return got;
}

outcome run(const row *r, arguments *given) { return call(r, given, !r->plain, !r->plain); }

outcome run_in_place(const row *r, arguments *given) { return call(r, given, true, false); }

outcome run_on_copy(const row *r, arguments *given) { return call(r, given, true, true); }

bool is_differentiable(const operand_form *form, const wk_tensor *t) {
    return is_data(form) && !form->is_state && is_sound(t) && !is_number(t) && wk_dtype_is_float(wk_dtype_of(t));
}

/* Uneven halves from -1.5 to 1.5, which every float holds. They are not contiguous, as a gradient need not be. */
static wk_tensor *starting_gradient(const wk_tensor *result, int position) {
    wk_tensor *draws = sample(WK_DIMS(wk_numel(result), 2), WK_F64, -1, 3, 99 + (uint64_t)position);
    wk_tensor *halves = wk_cast(wk_sub(wk_floor(draws), wk_float(0.5)), wk_dtype_of(result));
    return wk_reshape(wk_select(wk_to_device(halves, wk_device_of(result)), 1, 1), wk_shape_of(result));
}

static const void *backward_from(const outcome *results, bool *any_float) {
    wk_list *outputs = wk_list_of(NULL, 0), *seeds = wk_list_of(NULL, 0);
    for (int i = 0; i < results->count; i++) {
        if (!wk_dtype_is_float(wk_dtype_of(results->at[i]))) continue;
        *any_float = true;
        if (!wk_requires_grad(results->at[i])) continue;
        wk_error *error = wk_list_append(outputs, results->at[i]);
        if (!error) error = wk_list_append(seeds, starting_gradient(results->at[i], i));
        if (wk_failed(error)) return error;
    }
    if (!wk_list_count(outputs)) return NULL;
    wk_error *error = wk_backward_with(outputs, &(wk_backward_options){sizeof(wk_backward_options), seeds, 0, 0, 0});
    return wk_failed(error) ? error : NULL;
}

outcome run_backward(const row *r, arguments given, runner *forward) {
    signature forms = signature_of(r, given.sizes);
    bool any_leaf = false, any_float = false;
    for (int i = 0; i < forms.count; i++) {
        if (!is_differentiable(&forms.at[i], given.at[i])) continue;
        any_leaf = true;
        given.at[i] = wk_detach(given.at[i]);
        wk_error *error = wk_requires_grad_(given.at[i], true);
        if (wk_failed(error)) return (outcome){.failure = error};
    }
    outcome results = forward(r, &given);
    if (results.failure) return results;
    outcome grads = {.failure = backward_from(&results, &any_float)};
    if (grads.failure || !any_leaf || !any_float) return grads;
    for (; grads.count < forms.count; grads.count++) {
        wk_tensor *t = given.at[grads.count], *grad = wk_requires_grad(t) ? wk_grad_of(t) : NULL;
        if (wk_failed(grad)) return (outcome){.failure = grad};
        grads.at[grads.count] = grad;
    }
    return grads;
}

void for_each_form(const row *r, void (*check)(const row *r, runner *form)) {
    check(r, run);
    if (r->plain && r->in_place) check(r, run_on_copy);
}
