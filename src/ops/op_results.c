/* Making an operation's results, and running the map primitive for it. */
#include "autograd/graph.h"
#include "backend/formula.h"
#include "backend/incident.h"
#include "ops/block_dtypes.h"

_Static_assert(offsetof(op_call, name) == 0, "where running_operation reads it");

bool op_fusion_enabled = true;

/* The handle if it is sound, or else the call's failure. */
static wk_tensor *checked(op_call *call, wk_tensor *t) { return op_ok(call, t) ? t : call->failure; }

void *op_lacks_memory(op_call *call, wk_dtype dtype, const wk_dims *shape) {
    size_t bytes = (size_t)dtype_bytes(dtype, dims_count(shape)), limit = call->device->limit;
    short_text text = dims_text(*shape);
    if (limit && call->device->in_use + bytes > limit)
        op_fail(call, WK_ERROR_MEMORY, "out of memory on %s: %zu bytes for %s%s would pass its cap of %zu bytes",
                call->device->name, bytes, dtype_name(dtype), text.text, limit);
    op_fail(call, WK_ERROR_MEMORY, "out of memory on %s: %zu bytes for %s%s", call->device->name, bytes,
            dtype_name(dtype), text.text);
    return call->failure;
}

wk_tensor *op_empty(op_call *call, wk_dtype dtype, const wk_dims *shape) {
    if (!op_dims(call, shape, "the shape")) return call->failure;
    int64_t count = dims_count(shape);
    tensor *made = count >= 0 ? tensor_allocate(call->device, dtype, shape) : NULL;
    if (made) return checked(call, handle_new(made));

    short_text text = dims_text(*shape);
    for (int i = 0; i < shape->count; i++)
        if (shape->at[i] < 0) op_fail(call, WK_ERROR_SHAPE, "the shape %s has a negative size", text.text);
    if (count < 0) op_fail(call, WK_ERROR_LIMIT, "the shape %s has too many elements to address", text.text);
    return op_lacks_memory(call, dtype, shape);
}

wk_tensor *op_empty_like(op_call *call, wk_dtype dtype, const wk_dims *shape, const wk_tensor *model) {
    wk_tensor *out = op_empty(call, dtype, shape);
    if (!op_ok(call, model)) return call->failure;
    if (!model || rank_of(model) < 2 || view_is_contiguous(view_of(model))) return out;
    const view *order = view_of(model);
    wk_dims models = view_shape(order);
    if (dims_equal(&models, shape) && view_is_dense(order))
        for (int i = 0; i < order->rank; i++) tensor_of(out)->view.strides[i] = order->strides[i];
    return out;
}

wk_tensor *op_alias(op_call *call, const view *layout) {
    return call->failure ? call->failure : checked(call, handle_new(tensor_new(layout)));
}

wk_tensor *op_view(op_call *call, const wk_tensor *of, const view *layout) {
    if (!op_ok(call, of)) return call->failure;
    if (dtype_is_block(layout->dtype) && !view_has_whole_blocks(layout)) return op_decoded(call, layout);
    wk_tensor *out = op_alias(call, layout);
    if (!op_ok(call, out)) return out;
    tensor *source = tensor_of(of), *made = tensor_of(out);
    made->base = object_retain(source->base ? source->base : source);
    bool cut = source->revision == CUT_FROM_BASE || (requires_grad(made->base) && !wk_is_grad_enabled());
    made->revision = cut ? CUT_FROM_BASE : made->base->revision;
    return out;
}

bool op_should_run(op_call *call, const wk_tensor *out) {
    return op_ok(call, out) && device_has_data(call->device) && count_of(out) > 0;
}

bool op_status(op_call *call, status result) {
    switch (result) {
    case STATUS_OK: return !call->failure;
    case STATUS_DECLINED: return false;
    case STATUS_NO_MEMORY: return op_fail(call, WK_ERROR_MEMORY, "out of memory on %s", call->device->name);
    case STATUS_BAD_INDEX: return op_fail(call, WK_ERROR_INDEX, "an index is out of range");
    case STATUS_DIVIDE_BY_ZERO: return op_fail(call, WK_ERROR_ARGUMENT, "integer division by zero");
    case STATUS_DEVICE_FAULT: op_ok(call, incident_failure(op_users_call(call)->name)); break;
    }
    return op_fail(call, WK_ERROR_DEVICE, "%s reported a fault", call->device->name);
}

bool op_map_into(op_call *call, const view *out, const mapping *what) {
    const wk_tensor *const *inputs = what->inputs;
    for (int i = 0; i < MAP_INPUTS; i++)
        if (call->failure || is_failure(inputs[i])) return op_ok(call, inputs[i]);
    map_job job;
    job.formula = what->formula;
    job.dtype = what->dtype;
    job.out = out;
    for (int i = 0; i < MAP_INPUTS; i++) job.inputs[i] = inputs[i] ? view_of(inputs[i]) : NULL;
    for (int i = 0; i < MAP_PARAMETERS; i++) job.parameters[i] = what->parameters[i];
    device *where = out->storage->device;
    return !device_has_data(where) || view_count(out) == 0 || op_status(call, where->backend->map(where, &job));
}

bool op_copy_into(op_call *call, const view *out, const wk_tensor *from) {
    return op_ok(call, from) && op_map_into(call, out, &(mapping){FORMULA_copy, out->dtype, {from}});
}
