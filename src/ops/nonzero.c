/* Selecting by value. The number of elements found is read on the host, since it is the result's size. */
#include "backend/devices.h"
#include "ops/indexed.h"

/* For flags in the host's memory, which two loops pass through. Neither branches on the data. */
static wk_tensor *positions_on_host(op_call *call, const wk_tensor *flags) {
    if (!op_ok(call, flags)) return NULL;
    const uint8_t *set = view_data(view_of(flags));
    int64_t found = 0, at = 0, count = count_of(flags);
    for (; at + 64 <= count; at += 64) {
        uint8_t in_block = 0; /* a block compiles to vectors */
        for (int i = 0; i < 64; i++) in_block += set[at + i] != 0;
        found += in_block;
    }
    for (; at < count; at++) found += set[at] != 0;
    wk_tensor *out = op_empty(call, WK_I64, &WK_DIMS(found));
    if (!op_should_run(call, out)) return out;
    int64_t *next = view_data(view_of(out)), *end = next + found;
    for (at = 0; at < count && next < end; next += set[at++] != 0) *next = at;
    return out;
}

wk_tensor *nonzero_positions(op_call *call, const wk_tensor *input) {
    if (!op_ok(call, input)) return NULL;
    if (!device_has_data(device_of(input))) {
        op_fail(call, WK_ERROR_DEVICE, "the result's shape depends on data, which meta does not have");
        return NULL;
    }
    if (count_of(input) == 0) return positions(call, 0);
    if (op_fusion_enabled && call->device == &cpu_device)
        return positions_on_host(call, wk_contiguous(wk_cast(input, WK_BOOL)));
    /* The nth element found sends its position to slot n, and every zero sends its own to slot 0. */
    wk_scope scope = wk_scope_begin();
    wk_tensor *flags = wk_flatten(wk_cast(input, WK_BOOL), 0, -1);
    wk_tensor *slots = wk_cumsum(flags, 0);
    int64_t found = 0;
    wk_tensor *result = (wk_tensor *)wk_read(wk_select(slots, 0, -1), &found, 1, WK_I64);
    if (!result) result = (wk_tensor *)wk_mul_(slots, flags);
    if (!result) {
        wk_tensor *all = wk_arange(NULL, wk_int(count_of(input)), NULL, WK_I64, device_handle(device_of(input)));
        result =
            on_device(call, wk_narrow(wk_scatter(zeros_for(slots, WK_DIMS(found + 1)), 0, slots, all), 0, 1, found));
    }
    return wk_scope_return(scope, result);
}

static wk_tensor *nonzero(const char *name, const wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, name, {"input", input})) return op_end(&call, NULL);
    wk_tensor *rest = nonzero_positions(&call, input);
    if (!op_ok(&call, rest)) return op_end(&call, NULL);
    wk_dims shape = WK_DIMS(count_of(rest), rank_of(input));
    wk_tensor *out = op_empty(&call, WK_I64, &shape);
    for (int axis = rank_of(input) - 1; axis >= 0 && op_should_run(&call, out); axis--) {
        wk_tensor *size = wk_int(size_of(input, axis)), *above = axis > 0 ? wk_floor_divide(rest, size) : NULL;
        op_ok(&call, wk_copy_(wk_select(out, 1, axis), above ? wk_sub_scaled(rest, above, size) : rest));
        rest = above;
    }
    return op_end(&call, out);
}

wk_tensor *wk_nonzero(const wk_tensor *input) { return nonzero("nonzero", input); }
wk_tensor *wk_argwhere(const wk_tensor *input) { return nonzero("argwhere", input); }

wk_tensor *wk_masked_select(const wk_tensor *input, const wk_tensor *mask) {
    op_call call;
    wk_dims shape;
    if (!OP_BEGIN(&call, "masked_select", {"input", input}, {"mask", mask})) return op_end(&call, NULL);
    if (dtype_of(mask) != WK_BOOL)
        return op_refuse(&call, WK_ERROR_DTYPE, "the mask must be bool; cast it: wk_cast(mask, WK_BOOL)");
    if (!op_broadcast(&call, (const wk_tensor *[]){input, mask}, 2, &shape)) return op_end(&call, NULL);
    wk_tensor *found = nonzero_positions(&call, wk_expand(mask, shape));
    wk_tensor *elements = wk_flatten(wk_expand(on_device(&call, input), shape), 0, -1);
    return op_end(&call, wk_index_select(elements, 0, found));
}
