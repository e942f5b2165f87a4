/* Lists of parameters. */
#include "train/parameters.h"

wk_list *distinct_tensors(op_call *call, const wk_list *list) {
    if (!op_list(call, list, "the parameters")) return NULL;
    const tensor_list *all = list_of(list);
    size_t slots = 2 * all->count + 1; /* open addressing, never more than half full */
    const tensor **seen = memory_zeroed(slots, sizeof *seen);
    wk_list *out = wk_list_of(NULL, 0);
    if (!seen) op_status(call, STATUS_NO_MEMORY);
    for (size_t i = 0; seen && op_ok(call, out) && i < all->count; i++) {
        size_t at = (uintptr_t)all->items[i] / BLOCK_ALIGNMENT % slots;
        while (seen[at] && seen[at] != all->items[i]) at = (at + 1) % slots;
        if (!seen[at] && !list_push(list_of(out), all->items[i])) op_status(call, STATUS_NO_MEMORY);
        seen[at] = all->items[i];
    }
    memory_free((void *)seen);
    return call->failure ? NULL : out;
}

wk_list *gradients_of_each(op_call *call, const wk_list *parameters) {
    const wk_list *each = distinct_tensors(call, parameters);
    wk_list *grads = wk_list_of(NULL, 0);
    for (size_t i = 0; op_ok(call, grads) && i < wk_list_count(each); i++) {
        wk_tensor *grad = wk_grad_of(wk_list_get(each, i));
        if (grad) op_append(call, grads, grad);
    }
    return grads;
}

bool scale_each(op_call *call, const wk_list *tensors, const wk_tensor *factor) {
    for (size_t i = 0; op_ok(call, tensors) && i < wk_list_count(tensors); i++) {
        wk_tensor *t = wk_list_get(tensors, i);
        op_ok(call, wk_mul_(t, is_number(factor) ? factor : wk_to_device(factor, wk_device_of(t))));
    }
    return !call->failure;
}
