/* Recording gradients, and keeping them right through views and writes in place.
 *
 * A write that needs a gradient gives the written tensor's base a new node: "the old base with this window replaced".
 * That makes every view of the base stale, and each gets a new node, "this window of the base", when it is next used.
 */
#include "ops/history.h"
#include "backend/formula.h"
#include "base/thread_state.h"

/* ---- Recording ---- */

static bool shares_storage_with_input(const op_call *call, const tensor *t) {
    for (size_t i = 0; i < op_input_count(call); i++)
        if (op_input(call, i) && op_input(call, i)->view.storage == t->view.storage) return true;
    return false;
}

static void record(op_call *call, tensor *const *results, size_t result_count, const gradient_rule *rule) {
    tensor *few[OP_OPERANDS], *extras[RULE_EXTRAS];
    size_t count = op_input_count(call), extra_count = 0;
    for (size_t i = 0; i < RULE_EXTRAS; i++) {
        if (!op_ok(call, rule->extras[i])) return;
        extras[i] = rule->extras[i] ? tensor_of(rule->extras[i]) : NULL;
        if (extras[i]) extra_count = i + 1;
    }
    for (size_t i = 0; i < result_count; i++) {
        tensor *result = results[i];
        if (!result->base) continue;
        /* A view of the call's own scratch tensor, which has no history, is its own base from now on. */
        if (!shares_storage_with_input(call, result)) {
            object_release(result->base);
            result->base = NULL;
        }
        result->revision = result->base ? result->base->revision : 0;
    }
    tensor **inputs = count <= OP_OPERANDS ? few : memory_zeroed(count, sizeof *inputs);
    for (size_t i = 0; inputs && i < count; i++) inputs[i] = op_input(call, i);
    if (!inputs || !graph_record(&(node_recipe){op_users_call(call)->name, rule, inputs, extras, results, count,
                                                extra_count, result_count}))
        op_status(call, STATUS_NO_MEMORY);
    if (inputs != few) memory_free(inputs);
}

wk_tensor *op_record(op_call *call, wk_tensor *result, const gradient_rule *rule) {
    if (!op_ok(call, result)) return call->failure;
    if (!call->tracked || !dtype_is_float(dtype_of(result))) return result;
    /* A composition with nothing to do may hand back an input, which must keep its own history. */
    for (size_t i = 0; !call->failure && i < op_input_count(call); i++)
        if (op_input(call, i) == tensor_of(result)) result = op_view(call, result, view_of(result));
    if (!call->failure) record(call, &(tensor *){tensor_of(result)}, 1, rule);
    return call->failure ? call->failure : result;
}

wk_list *op_record_list(op_call *call, wk_list *results, const gradient_rule *rule) {
    if (op_ok(call, results) && call->tracked) record(call, list_of(results)->items, list_of(results)->count, rule);
    return call->failure ? call->failure : results;
}

void op_pause_recording(op_call *call) {
    if (call->tracked) wk_set_grad_enabled(false);
}

bool history_has_nan(const tensor *t) {
    if (!t || !dtype_is_float(dtype_decoded(t->view.dtype)) || !device_has_data(t->view.storage->device)) return false;
    wk_scope scope = wk_scope_begin();
    bool found = wk_item(wk_any(wk_isnan(handle_new(tensor_new(&t->view))), WK_ALL_DIMS, false)) == 1;
    wk_scope_end(scope);
    return found;
}

/* ---- Windows ---- */

static view placed(const view *layout, const wk_tensor *block) {
    view v = *layout;
    v.storage = view_of(block)->storage;
    v.dtype = dtype_of(block);
    return v;
}

static wk_tensor *take_window(const wk_tensor *t, const window *w);

static void add_into_window_gradient(const backward *b) { b->grads[0] = take_window(b->grad, b->attributes); }

/* Zeros in the shape of the whole, plus `t` in the part. */
static wk_tensor *add_into_window(const wk_tensor *t, const window *w) {
    op_call call;
    if (!OP_BEGIN(&call, "window", {"input", t})) return op_end(&call, NULL);
    op_pause_recording(&call);
    const wk_device *where = device_handle(call.device);
    wk_tensor *block = wk_zeros(WK_DIMS(view_extent(&w->whole)), dtype_of(t), where);
    if (!op_ok(&call, block)) return op_end(&call, NULL);
    if (view_overlaps_itself(&w->part)) {
        wk_tensor *places = wk_arange(NULL, wk_int(count_of(block)), NULL, WK_I64, where);
        if (!op_ok(&call, places)) return op_end(&call, NULL);
        view part = placed(&w->part, places);
        block = wk_scatter_add(block, 0, wk_flatten(op_alias(&call, &part), 0, -1), wk_flatten(t, 0, -1));
    } else {
        view part = placed(&w->part, block);
        op_copy_into(&call, &part, t);
    }
    if (!op_ok(&call, block)) return op_end(&call, NULL);
    view whole = placed(&w->whole, block);
    return op_end(&call, op_record(&call, op_alias(&call, &whole),
                                   &(gradient_rule){add_into_window_gradient, 0, ATTRIBUTES(*w)}));
}

void window_gradient(const backward *b) { b->grads[0] = add_into_window(b->grad, b->attributes); }

/* The part of `t`, which has the whole's shape but any strides. */
static wk_tensor *take_window(const wk_tensor *t, const window *w) {
    op_call call;
    if (!OP_BEGIN(&call, "window", {"input", t})) return op_end(&call, NULL);
    wk_tensor *block = op_empty(&call, dtype_of(t), &WK_DIMS(view_extent(&w->whole)));
    if (call.failure) return op_end(&call, NULL);
    view whole = placed(&w->whole, block), part = placed(&w->part, block);
    op_copy_into(&call, &whole, t);
    return op_end(&call,
                  op_record(&call, op_alias(&call, &part), &(gradient_rule){window_gradient, 0, ATTRIBUTES(*w)}));
}

static window window_in_base(const tensor *t) {
    window w = {t->base->view, t->view};
    w.part.offset -= w.whole.offset;
    w.whole.offset = 0;
    return w;
}

bool history_refresh_view(op_call *call, tensor *t) {
    window w = window_in_base(t);
    if (!graph_record(
            &(node_recipe){"a view", &(gradient_rule){window_gradient, 0, ATTRIBUTES(w)}, &t->base, NULL, &t, 1, 0, 1}))
        return op_status(call, STATUS_NO_MEMORY);
    t->revision = t->base->revision;
    return true;
}

/* ---- Writing in place. The inputs of a write's node are the old base and the value. ---- */

static void overwrite_gradient(const backward *b) { b->grads[1] = (wk_tensor *)b->grad; }

static void overwrite_window_gradient(const backward *b) {
    const window *w = b->attributes;
    if (b->needs[0]) {
        wk_tensor *written = add_into_window(wk_ones(view_shape(&w->part), WK_BOOL, wk_device_of(b->grad)), w);
        b->grads[0] = wk_where(written, wk_int(0), b->grad);
    }
    if (b->needs[1]) b->grads[1] = take_window(b->grad, w);
}

bool op_may_write(op_call *call, const wk_tensor *target) {
    if (!op_ok(call, target)) return false;
    const tensor *t = tensor_of(target), *base = t->base ? t->base : t;
    if (t->view.storage->read_only)
        return op_fail(call, WK_ERROR_ARGUMENT, "the target is read-only; write to a copy: wk_clone");
    if (view_overlaps_itself(&t->view))
        return op_fail(call, WK_ERROR_ARGUMENT,
                       "elements of the target share memory, as in a broadcast view; write to a copy: wk_clone");
    /* A 0-d tensor on the CPU goes with any device, but cannot take a result from one. */
    if (t->view.storage->device == &cpu_device && call->device != &cpu_device)
        return op_fail(call, WK_ERROR_DEVICE, "the target is on %s but an operand is on %s",
                       t->view.storage->device->name, call->device->name);
    if (!wk_is_grad_enabled() && !call->tracked) return true;
    if (requires_grad(base) && !node_of(base)->gradient)
        return op_fail(call, WK_ERROR_AUTOGRAD,
                       "the target is %sa leaf that requires a gradient; disable gradients for the write: "
                       "wk_set_grad_enabled(false)",
                       t->base ? "a view of " : "");
    if (t->revision == CUT_FROM_BASE && (call->tracked || requires_grad(base)))
        return op_fail(call, WK_ERROR_AUTOGRAD,
                       "the target is a view that was made with gradients disabled, of a tensor that requires "
                       "one; make the view and write to it in the same mode");
    if (call->tracked && t->base && view_overlaps_itself(&base->view))
        return op_fail(call, WK_ERROR_AUTOGRAD,
                       "the target is a view of a tensor whose elements share memory; write to a copy: wk_clone");
    return true;
}

void op_wrote(const wk_tensor *target) {
    if (!is_failure(target)) atomic_fetch_add_explicit(&view_of(target)->storage->version, 1, memory_order_relaxed);
}

const wk_tensor *op_unaliased(op_call *call, const wk_tensor *source, const wk_tensor *target) {
    if (!op_ok(call, source) || !op_ok(call, target)) return call->failure;
    if (!source || !views_overlap(view_of(source), view_of(target))) return source;
    wk_tensor *copy = wk_clone(source);
    return op_ok(call, copy) ? copy : call->failure;
}

const wk_tensor *op_before_write(op_call *call, const wk_tensor *target) {
    return call->tracked ? wk_clone(target) : target;
}

bool op_result_fits(op_call *call, const wk_tensor *target, wk_dtype dtype, const wk_dims *shape) {
    if (!op_ok(call, target)) return false;
    wk_dims own = view_shape(view_of(target));
    if (dtype_category(dtype) > dtype_category(dtype_of(target)))
        return op_fail(call, WK_ERROR_DTYPE,
                       "the result is %s, which cannot be written into %s; use the form that returns a new tensor",
                       dtype_name(dtype), dtype_name(dtype_of(target)));
    if (!dims_equal(&own, shape))
        return op_fail(call, WK_ERROR_SHAPE,
                       "the result's shape %s is not the target's; use the form that returns a new tensor",
                       dims_text(*shape).text);
    return true;
}

static bool record_write(op_call *call, tensor *target, tensor *value) {
    tensor *base = target->base ? target->base : target;
    bool kept = requires_grad(base) && output_of(base)->keeps_grad;
    gradient_rule rule = {overwrite_gradient};
    window w;
    if (target->base) {
        w = window_in_base(target);
        rule = (gradient_rule){overwrite_window_gradient, 0, ATTRIBUTES(w)};
    }
    if (!graph_record(
            &(node_recipe){op_users_call(call)->name, &rule, (tensor *[]){base, value}, NULL, &base, 2, 0, 1}))
        return op_status(call, STATUS_NO_MEMORY);
    output_of(base)->keeps_grad = kept;
    base->revision++;
    return true;
}

bool op_assign(op_call *call, const wk_tensor *target, const wk_tensor *value) {
    if (!op_ok(call, value) || !op_may_write(call, target)) return false;
    wk_dims shape = view_shape(view_of(value));
    if (!op_result_fits(call, target, dtype_of(value), &shape)) return false;
    value = op_unaliased(call, value, target);
    if (!value || call->failure) return false;
    /* The history comes first: it can fail, and then nothing has changed. */
    if (call->tracked && dtype_is_float(dtype_of(target)) && !record_write(call, tensor_of(target), tensor_of(value)))
        return false;
    op_wrote(target);
    return op_copy_into(call, view_of(target), value);
}
