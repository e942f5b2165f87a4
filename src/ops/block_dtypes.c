/* Block dtypes: their bytes, and their values. */
#include "ops/block_dtypes.h"
#include "backend/cpu/block_dtypes.h"
#include <inttypes.h>

/* ---- Bytes ---- */

bool op_fits_blocks(op_call *call, const wk_dims *shape, wk_dtype dtype) {
    if (shape->count && shape->at[shape->count - 1] % dtype_block_length(dtype) == 0) return !call->failure;
    return op_fail(call, WK_ERROR_SHAPE, "%s needs a last axis that is a multiple of %d, but the shape is %s",
                   dtype_name(dtype), dtype_block_length(dtype), dims_text(*shape).text);
}

wk_tensor *op_as_blocks(op_call *call, const wk_tensor *bytes, wk_dtype dtype) {
    if (!op_ok(call, bytes)) return call->failure;
    wk_dims shape = wk_shape_of(bytes);
    shape.at[shape.count - 1] = size_of(bytes, -1) / dtype_size(dtype) * dtype_block_length(dtype);
    view layout = {view_of(bytes)->storage, 0, dtype};
    view_set_contiguous(&layout, &shape);
    return op_in_panels(call, op_alias(call, &layout));
}

wk_tensor *wk_block_bytes(const wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, "block_bytes", {"input", input, .blocks = true})) return op_end(&call, NULL);
    wk_dtype dtype = dtype_of(input);
    if (!dtype_is_block(dtype))
        return op_refuse(&call, WK_ERROR_DTYPE, "the input has no block dtype; quantize it: wk_cast(x, WK_Q8_0)");
    view bytes = *view_of(input);
    int last = bytes.rank - 1;
    bytes.shape[last] = dtype_bytes(dtype, bytes.shape[last]);
    if (bytes.storage->panel_width) {
        wk_dims shape = view_shape(&bytes);
        wk_tensor *out = op_empty(&call, WK_U8, &shape);
        if (op_should_run(&call, out)) cpu_copy_blocks(view_data(view_of(out)), view_of(input));
        return op_end(&call, out);
    }
    bytes.dtype = WK_U8;
    bytes.offset = dtype_bytes(dtype, bytes.offset);
    for (int i = 0; i < last; i++) bytes.strides[i] = dtype_bytes(dtype, bytes.strides[i]);
    return op_end(&call, contiguous_copy(op_alias(&call, &bytes)));
}

wk_tensor *wk_from_block_bytes(const wk_tensor *input, wk_dtype dtype) {
    op_call call;
    if (!OP_BEGIN(&call, "from_block_bytes", {"input", input})) return op_end(&call, NULL);
    if (!dtype_is_block(dtype)) return op_refuse(&call, WK_ERROR_DTYPE, "%s is no block dtype", wk_dtype_name(dtype));
    if (dtype_of(input) != WK_U8) return op_refuse(&call, WK_ERROR_DTYPE, "the input must be u8");
    if (!rank_of(input) || size_of(input, -1) % dtype_size(dtype) != 0)
        return op_refuse(&call, WK_ERROR_SHAPE, "the last axis must be whole blocks of %s, which have %d bytes",
                         dtype_name(dtype), dtype_size(dtype));
    wk_dims shape = wk_shape_of(input);
    shape.at[shape.count - 1] = size_of(input, -1) / dtype_size(dtype) * dtype_block_length(dtype);
    if (dims_count(&shape) < 0) return op_refuse(&call, WK_ERROR_LIMIT, "the blocks hold too many elements to address");
    return op_end(&call, op_as_blocks(&call, contiguous_copy(input), dtype));
}

/* ---- Decoding ---- */

/* `index` is NULL or a sound, contiguous i64 vector. */
static wk_tensor *decode_matrix(op_call *call, const view *matrix, const wk_tensor *index) {
    wk_tensor *out = op_empty(call, WK_F32, &WK_DIMS(index ? count_of(index) : matrix->shape[0], matrix->shape[1]));
    if (!op_should_run(call, out)) return out;
    int64_t bad = 0;
    decode_job job = {view_of(out), matrix, index ? view_of(index) : NULL, &bad};
    status result = call->device->backend->decode(call->device, &job);
    if (result == STATUS_BAD_INDEX)
        op_fail(call, WK_ERROR_INDEX, "index %" PRId64 " is out of range for axis 0 of size %" PRId64, bad,
                matrix->shape[0]);
    return op_status(call, result) ? out : call->failure;
}

/* A view that is no matrix of whole blocks is laid over the values of all the blocks that it reaches across. */
static wk_tensor *decode(op_call *call, const view *layout) {
    wk_dims shape = view_shape(layout);
    if (view_count(layout) == 0) return op_empty(call, WK_F32, &shape);
    view matrix = *layout, values = *layout;
    int64_t width = layout->rank ? layout->shape[layout->rank - 1] : 1, length = dtype_block_length(layout->dtype);
    if (view_has_whole_blocks(layout) && view_reshape(&matrix, &WK_DIMS(view_count(layout) / width, width))) {
        values.offset = 0;
        view_set_contiguous(&values, &shape);
    } else {
        values.offset = layout->offset % length;
        matrix.offset -= values.offset;
        view_set_contiguous(&matrix, &WK_DIMS(divide_up(values.offset + view_extent(layout), length), length));
    }
    wk_tensor *all = decode_matrix(call, &matrix, NULL);
    if (!op_ok(call, all)) return call->failure;
    values.storage = view_of(all)->storage;
    values.dtype = WK_F32;
    return op_alias(call, &values);
}

wk_tensor *op_decoded(op_call *call, const view *layout) {
    wk_tensor *values = decode(call, layout);
    if (op_ok(call, values)) view_of(values)->storage->read_only = true;
    return values;
}

wk_tensor *op_decoded_rows(op_call *call, const wk_tensor *matrix, const wk_tensor *index) {
    if (count_of(matrix) == 0) return wk_index_select(matrix, 0, index);
    index = wk_contiguous(wk_cast(wk_to_device(index, device_handle(call->device)), WK_I64));
    return op_ok(call, index) ? decode_matrix(call, view_of(matrix), index) : call->failure;
}

static bool give_stand_in(op_call *call, tensor *input) {
    if (!input || !dtype_is_block(stand_in_for(input)->view.dtype)) return true;
    device *home = call->device;
    call->device = input->view.storage->device;
    wk_tensor *values = op_decoded(call, &input->view);
    call->device = home;
    call->has_stand_ins = true;
    return op_ok(call, values) && (stand_in_add(input, tensor_of(values)) || op_status(call, STATUS_NO_MEMORY));
}

bool op_decode_inputs(op_call *call) {
    for (int i = 0; i < call->operand_count; i++)
        if (!call->operands[i].blocks && !give_stand_in(call, op_input(call, (size_t)i))) return false;
    if (!call->list) return true;
    wk_list *seen = wk_list_of(NULL, 0);
    for (size_t i = 0; i < call->list->count; i++)
        if (!give_stand_in(call, call->list->items[i]) || !op_append(call, seen, handle_share(call->list->items[i])))
            return false;
    if (op_ok(call, seen)) call->list = list_of(seen);
    return !call->failure;
}

wk_tensor *op_cast_blocks(op_call *call, const wk_tensor *input, wk_dtype dtype) {
    if (dtype == dtype_of(input)) return (wk_tensor *)input;
    if (dtype_is_block(dtype)) return op_encoded(call, input, dtype);
    return wk_cast(wk_contiguous(decode(call, view_of(input))), dtype);
}
