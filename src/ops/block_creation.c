/* Making tensors of block dtypes. The CPU lays them out in panels, once, so that they never change afterwards and there
 * is never a second copy to keep. */
#include "backend/cpu/block_dtypes.h"
#include "backend/cpu/block_panels.h"
#include "base/pages.h"
#include "ops/block_dtypes.h"

/* How much of a mapped file is in memory beside what is made of it. */
enum { PART_BYTES = 2 << 20 };

static int64_t rows_of(const wk_tensor *t) { return count_of(t) ? count_of(t) / size_of(t, -1) : 0; }

static bool suits_panels(const wk_tensor *t) { return device_of(t) == &cpu_device && rows_of(t) >= PANEL_ROWS; }

static wk_tensor *lasting_matrix(op_call *call, wk_dtype dtype, const wk_dims *shape) {
    size_t bytes = (size_t)dtype_bytes(dtype, dims_count(shape));
    view layout = {storage_borrow(&cpu_device, NULL, false), 0, dtype};
    if (!layout.storage || !storage_charge(layout.storage, bytes) || !(layout.storage->data = pages_allocate(bytes))) {
        object_release(layout.storage);
        return op_lacks_memory(call, dtype, shape);
    }
    layout.storage->deleter = pages_free;
    layout.storage->user = layout.storage->data;
    view_set_contiguous(&layout, shape);
    wk_tensor *out = op_alias(call, &layout);
    object_release(layout.storage);
    return out;
}

/* `input` is on the CPU, is not empty, and has a plain dtype or else `dtype`, in GGUF's order. */
static wk_tensor *blocks_of(op_call *call, const wk_tensor *input, wk_dtype dtype, bool is_mapped) {
    int64_t rows = rows_of(input), width = size_of(input, -1);
    bool in_panels = suits_panels(input);
    wk_tensor *matrix = wk_reshape(input, WK_DIMS(rows, width));
    device *home = call->device;
    call->device = &cpu_device;
    wk_tensor *out = (is_mapped ? lasting_matrix : op_empty)(
        call, dtype, &WK_DIMS(in_panels ? round_up(rows, PANEL_ROWS) : rows, width));
    call->device = home;
    if (!op_ok(call, matrix)) return call->failure;
    view_of(out)->storage->panel_width = in_panels ? width : 0;

    int64_t pitch = dtype_bytes(dtype_of(matrix), width);
    int64_t each = is_mapped ? round_up(divide_up(PART_BYTES, pitch), PANEL_ROWS) : rows;
    for (int64_t first = 0; first < rows; first += each) {
        view to = *view_of(out), from = *view_of(matrix);
        view_narrow(&to, 0, first, smaller(each, rows - first));
        view_narrow(&from, 0, first, to.shape[0]);
        if (!op_status(call, cpu_encode(&to, &from))) return call->failure;
        if (is_mapped) pages_forget(view_bytes(view_of(matrix)), (size_t)((first + to.shape[0]) * pitch));
    }
    wk_dims shape = wk_shape_of(input);
    view_set_contiguous(&tensor_of(out)->view, &shape);
    return out;
}

wk_tensor *op_in_panels(op_call *call, wk_tensor *blocks) {
    if (!op_ok(call, blocks)) return call->failure;
    return suits_panels(blocks) ? blocks_of(call, blocks, dtype_of(blocks), false) : blocks;
}

wk_tensor *op_encoded(op_call *call, const wk_tensor *input, wk_dtype dtype) {
    wk_dims shape = wk_shape_of(input);
    if (!cpu_can_encode(dtype))
        op_fail(call, WK_ERROR_DTYPE, "wick reads %s but does not write it; use WK_Q8_0 or WK_Q4_0", dtype_name(dtype));
    if (call->tracked)
        op_fail(call, WK_ERROR_AUTOGRAD, "the input requires a gradient, which %s cannot have; detach it: wk_detach",
                dtype_name(dtype));
    if (!op_fits_blocks(call, &shape, dtype)) return call->failure;
    if (!device_has_data(call->device) || count_of(input) == 0) return op_empty(call, dtype, &shape);
    if (call->device != &cpu_device)
        return wk_to_device(wk_cast(wk_to_device(input, NULL), dtype), device_handle(call->device));
    if (dtype_is_block(dtype_of(input))) input = wk_cast(input, WK_F32);
    return op_ok(call, input) ? blocks_of(call, input, dtype, false) : call->failure;
}

wk_tensor *blocks_of_file_tensor(const wk_tensor *loaded, wk_dtype dtype) {
    op_call call;
    if (!OP_BEGIN(&call, "cast", {"input", loaded, .blocks = true})) return op_end(&call, NULL);
    bool is_mapped = call.device == &cpu_device && view_of(loaded)->storage->borrowed && count_of(loaded) > 0;
    if (!is_mapped || (dtype == dtype_of(loaded) && !suits_panels(loaded)))
        return op_end(&call, wk_cast(loaded, dtype));
    return op_end(&call, blocks_of(&call, loaded, dtype, true));
}
