/* Data in and out of tensors: the caller's memory, plain numbers, and reading. */
#include "base/log.h"
#include "base/options.h"
#include "ops/block_dtypes.h"
#include <inttypes.h>
#include <string.h>

static const wk_memory_options memory_defaults = WK_MEMORY_DEFAULTS;

void wk_memory_options_init(wk_memory_options *options, size_t size) { options_init(options, size, &memory_defaults); }

static bool check_memory(op_call *call, const void *data, const wk_dims *shape, wk_dtype *dtype) {
    if (!op_dims(call, shape, "the shape") ||
        !(dtype_is_block(*dtype) ? op_fits_blocks(call, shape, *dtype) : op_dtype(call, dtype, WK_AUTO)))
        return false;
    int64_t count = dims_count(shape);
    if (count < 0) return op_ok(call, op_empty(call, *dtype, shape)); /* which says what is wrong with the shape */
    return data || !count || op_fail(call, WK_ERROR_ARGUMENT, "the data is NULL");
}

static bool is_aligned(const void *data, wk_dtype dtype) {
    return (uintptr_t)data % (uintptr_t)dtype_alignment(dtype) == 0;
}

wk_tensor *wk_from_data(const void *data, wk_dims shape, wk_dtype dtype, const wk_device *where) {
    op_call call;
    if (!op_begin_on(&call, "from_data", where) || !check_memory(&call, data, &shape, &dtype))
        return op_end(&call, NULL);
    if (!device_has_data(call.device)) return op_end(&call, op_empty(&call, dtype, &shape));

    call.device = &cpu_device;
    wk_tensor *out = op_empty(&call, dtype, &shape);
    if (op_should_run(&call, out)) {
        unsigned char *bytes = view_data(view_of(out));
        size_t size = (size_t)dtype_bytes(dtype, count_of(out));
        memcpy(bytes, data, size);
        for (size_t i = 0; dtype == WK_BOOL && i < size; i++) bytes[i] = bytes[i] != 0;
    }
    if (device_or_cpu(where) != &cpu_device) return op_end(&call, wk_to_device(out, where));
    return op_end(&call, dtype_is_block(dtype) ? op_in_panels(&call, out) : out);
}

static bool set_strides(op_call *call, view *layout, const int64_t *strides) {
    int64_t reach = 0, step;
    for (int i = 0; i < layout->rank; i++) {
        if (layout->shape[i] < 2 && (strides[i] < 0 || strides[i] > INT64_MAX / 16)) continue; /* never used */
        if (strides[i] < 0)
            return op_fail(call, WK_ERROR_ARGUMENT, "the stride of axis %d is negative; pass a copy", i);
        if (__builtin_mul_overflow(layout->shape[i], strides[i], &step) || step > INT64_MAX / 16 - reach)
            return op_fail(call, WK_ERROR_LIMIT, "the strides reach too far to address");
        reach += step;
        layout->strides[i] = strides[i];
    }
    return true;
}

wk_tensor *wk_from_memory(void *data, wk_dims shape, wk_dtype dtype, const wk_memory_options *given) {
    op_call call;
    wk_memory_options options = memory_defaults;
    if (!op_begin_on(&call, "from_memory", NULL) ||
        !op_ok(&call, options_read(&options, sizeof options, given, call.name)) ||
        !check_memory(&call, data, &shape, &dtype))
        return op_end(&call, NULL);
    if (!is_aligned(data, dtype))
        return op_refuse(&call, WK_ERROR_ARGUMENT, "%s data must be aligned to %d bytes; copy it: wk_from_data",
                         dtype_name(dtype), dtype_size(dtype));

    view layout = {.dtype = dtype};
    view_set_contiguous(&layout, &shape);
    if (options.strides && !set_strides(&call, &layout, options.strides)) return op_end(&call, NULL);
    if (dtype_is_block(dtype) && !view_has_whole_blocks(&layout))
        return op_refuse(&call, WK_ERROR_ARGUMENT, "for %s the last stride must be 1, and the others multiples of %d",
                         dtype_name(dtype), dtype_block_length(dtype));
    static max_align_t nothing; /* an empty tensor still has an address */
    layout.storage = storage_borrow(&cpu_device, data ? data : &nothing, options.read_only != 0);
    if (!layout.storage) op_status(&call, STATUS_NO_MEMORY);
    wk_tensor *out = op_end(&call, op_alias(&call, &layout));
    if (layout.storage && !is_failure(out)) {
        layout.storage->deleter = options.deleter;
        layout.storage->user = options.user;
    }
    object_release(layout.storage);
    return out;
}

static wk_tensor *number(wk_dtype dtype, const void *value) {
    tensor *made = tensor_allocate(&cpu_device, dtype, &WK_NO_DIMS);
    if (made) {
        memcpy(view_data(&made->view), value, (size_t)dtype_size(dtype));
        made->is_number = made->view.storage->read_only = true;
    }
    return handle_new(made);
}

wk_tensor *wk_float(double value) { return number(WK_F64, &value); }
wk_tensor *wk_int(int64_t value) { return number(WK_I64, &value); }
wk_tensor *wk_uint(uint64_t value) { return number(value > INT64_MAX ? WK_U64 : WK_I64, &value); }
wk_tensor *wk_bool(bool value) { return number(WK_BOOL, &(unsigned char){value}); }

static bool begin_reading(op_call *call, const char *name, const wk_tensor *t) {
    if (!OP_BEGIN(call, name, {"tensor", t, .blocks = true})) return false;
    call->watches_nan = false;
    op_pause_recording(call);
    return device_has_data(call->device) ||
           op_fail(call, WK_ERROR_DEVICE, "a tensor on %s has no data", call->device->name);
}

wk_error *wk_read(const wk_tensor *t, void *out, size_t count, wk_dtype as) {
    op_call call;
    if (!begin_reading(&call, "read", t)) return op_end_error(&call, NULL);
    if (as == WK_AUTO) as = dtype_of(t);
    if (!dtype_is_block(as)) op_dtype(&call, &as, WK_AUTO);
    if (count != (size_t)count_of(t))
        op_fail(&call, WK_ERROR_SHAPE, "the tensor has %" PRId64 " elements, but the count is %zu", count_of(t), count);
    if (!out && count) op_fail(&call, WK_ERROR_ARGUMENT, "the output is NULL");
    if (call.failure || !count) return op_end_error(&call, NULL);
    if (dtype_is_block(as))
        return op_end_error(&call,
                            wk_read(wk_block_bytes(wk_cast(t, as)), out, (size_t)dtype_bytes(as, count_of(t)), WK_U8));

    bool direct = is_aligned(out, as);
    wk_tensor *target = direct ? wk_from_memory(out, wk_shape_of(t), as, NULL) : wk_empty(wk_shape_of(t), as, NULL);
    if (op_ok(&call, wk_copy_(target, t)) && !direct)
        memcpy(out, view_data(view_of(target)), count * (size_t)dtype_size(as));
    return op_end_error(&call, NULL);
}

double wk_item(const wk_tensor *t) {
    double value = NAN;
    if (wk_numel(t) != 1 || !device_has_data(device_of(t))) return value;
    /* A GPU may report an earlier call's bad index here, and nowhere else. */
    wk_error *error = wk_read(t, &value, 1, WK_F64);
    if (error && wk_error_kind_of(error) != WK_ERROR_MEMORY) log_warning("item gives NaN: %s", wk_error_message(error));
    wk_release(error);
    return value;
}

wk_error *wk_data(const wk_tensor *t, void **data) {
    op_call call;
    if (data) *data = NULL;
    if (!begin_reading(&call, "data", t)) return op_end_error(&call, NULL);
    if (!data) op_fail(&call, WK_ERROR_ARGUMENT, "the output is NULL");
    else if (call.device != &cpu_device)
        op_fail(&call, WK_ERROR_DEVICE, "the tensor is on %s; move it: wk_to_device(t, NULL)", call.device->name);
    else if (dtype_is_block(dtype_of(t)))
        op_fail(&call, WK_ERROR_DTYPE,
                "the elements of a block dtype have no addresses; use wk_block_bytes or wk_cast");
    else *data = view_data(view_of(t));
    return op_end_error(&call, NULL);
}

wk_tensor *wk_expect(const wk_tensor *t, wk_dims shape, wk_dtype dtype) {
    op_call call;
    if (!OP_BEGIN(&call, "expect", {"tensor", t, .blocks = true})) return op_end(&call, NULL);
    if (dtype == WK_AUTO) dtype = dtype_of(t);
    if ((!dtype_is_block(dtype) && !op_dtype(&call, &dtype, WK_AUTO)) ||
        (shape.count != -1 && !op_dims(&call, &shape, "the shape")))
        return op_end(&call, NULL);
    bool fits = shape.count == -1 || shape.count == rank_of(t);
    for (int i = 0; fits && i < shape.count; i++) fits = shape.at[i] == -1 || shape.at[i] == size_of(t, i);
    if (!fits) return op_refuse(&call, WK_ERROR_SHAPE, "expected the shape %s", dims_text(shape).text);
    if (dtype != dtype_of(t))
        return op_refuse(&call, WK_ERROR_DTYPE, "expected %s, not %s; cast it: wk_cast(x, %s)", dtype_name(dtype),
                         dtype_name(dtype_of(t)), dtype_table[dtype].constant);
    return op_end(&call, t);
}
