/* Copies: to another dtype, device or layout. */
#include "backend/formula.h"
#include "ops/block_dtypes.h"

/* The engine brings the gradient back to the input's dtype and device. */
static void copy_gradient(const backward *b) { b->grads[0] = (wk_tensor *)b->grad; }

static wk_tensor *copy(op_call *call, const wk_tensor *input, wk_dtype dtype, const wk_tensor *model) {
    wk_dims shape = view_shape(view_of(input));
    wk_tensor *out = op_empty_like(call, dtype, &shape, model);
    if (!call->failure) op_copy_into(call, view_of(out), input);
    return op_record(call, out, &(gradient_rule){copy_gradient});
}

wk_tensor *wk_cast(const wk_tensor *input, wk_dtype dtype) {
    op_call call;
    if (!OP_BEGIN(&call, "cast", {"input", input, .blocks = true}) ||
        (!dtype_is_block(dtype) && !op_dtype(&call, &dtype, WK_AUTO)))
        return op_end(&call, NULL);
    if (dtype_is_block(dtype) || dtype_is_block(dtype_of(input)))
        return op_end(&call, op_cast_blocks(&call, input, dtype));
    return op_end(&call, dtype == dtype_of(input) && !is_number(input) ? input : copy(&call, input, dtype, input));
}

wk_tensor *wk_clone(const wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, "clone", {"input", input})) return op_end(&call, NULL);
    return op_end(&call, copy(&call, input, dtype_of(input), input));
}

wk_tensor *wk_contiguous(const wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, "contiguous", {"input", input, .blocks = true})) return op_end(&call, NULL);
    if (!view_is_contiguous(view_of(input)) && dtype_is_block(dtype_of(input)))
        return op_end(&call, wk_from_block_bytes(wk_block_bytes(input), dtype_of(input)));
    return op_end(&call, view_is_contiguous(view_of(input)) ? input : copy(&call, input, dtype_of(input), NULL));
}

wk_tensor *wk_to_device(const wk_tensor *input, const wk_device *where) {
    op_call call;
    if (!OP_BEGIN(&call, "to_device", {"input", input, .blocks = true}) || !op_device(&call, where))
        return op_end(&call, NULL);
    device *from = device_of(input), *to = call.device;
    if (from == to) return op_end(&call, input);
    if (!device_has_data(from))
        return op_refuse(&call, WK_ERROR_DEVICE, "a tensor on %s has no data to move to %s", from->name, to->name);
    if (from != &cpu_device && to != &cpu_device) return op_end(&call, wk_to_device(wk_to_device(input, NULL), where));
    if (dtype_is_block(dtype_of(input)))
        return op_end(&call, op_as_blocks(&call, wk_to_device(wk_block_bytes(input), where), dtype_of(input)));

    wk_dims shape = view_shape(view_of(input));
    wk_tensor *out = op_empty_like(&call, dtype_of(input), &shape, input);
    device *mover = from == &cpu_device ? to : from;
    if (op_should_run(&call, out)) op_status(&call, mover->backend->transfer(mover, view_of(out), view_of(input)));
    return op_end(&call, op_record(&call, out, &(gradient_rule){copy_gradient}));
}

wk_error *wk_copy_(wk_tensor *input, const wk_tensor *src) {
    /* The source may come from any device, so it moves before the operands are compared. */
    wk_scope scope = wk_scope_begin();
    if (handle_is(input, &tensor_class) && handle_is(src, &tensor_class) && device_of(src) != device_of(input))
        src = wk_to_device(src, device_handle(device_of(input)));

    op_call call;
    wk_dims shape = wk_shape_of(input);
    if (OP_BEGIN(&call, "copy_", {"input", input}, {"src", src}) && op_broadcasts_to(&call, src, &shape, "src") &&
        op_may_write(&call, input)) {
        if (call.tracked) {
            op_assign(&call, input, wk_expand(wk_cast(src, dtype_of(input)), shape));
        } else {
            op_wrote(input);
            if (!views_equal(view_of(input), view_of(src)))
                op_copy_into(&call, view_of(input), op_unaliased(&call, src, input));
        }
    }
    return scope_return_error(scope, op_end_error(&call, NULL));
}
