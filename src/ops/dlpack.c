/* Lending tensors to other libraries, and borrowing theirs, through DLPack. */
#include "ops/dlpack_abi.h"
#include "ops/op.h"

static const uint8_t dtype_codes[DTYPE_COUNT] = {
    [WK_BOOL] = DLPACK_BOOL,    [WK_U8] = DLPACK_UNSIGNED,     [WK_U16] = DLPACK_UNSIGNED,  [WK_U32] = DLPACK_UNSIGNED,
    [WK_U64] = DLPACK_UNSIGNED, [WK_I8] = DLPACK_SIGNED,       [WK_I16] = DLPACK_SIGNED,    [WK_I32] = DLPACK_SIGNED,
    [WK_I64] = DLPACK_SIGNED,   [WK_F8E4M3] = DLPACK_F8E4M3FN, [WK_F8E5M2] = DLPACK_F8E5M2, [WK_F16] = DLPACK_FLOAT,
    [WK_BF16] = DLPACK_BFLOAT,  [WK_F32] = DLPACK_FLOAT,       [WK_F64] = DLPACK_FLOAT,
};

static dlpack_dtype to_dlpack_dtype(wk_dtype dtype) {
    return (dlpack_dtype){dtype_codes[dtype], (uint8_t)(8 * dtype_size(dtype)), 1};
}

/* ---- Lending ---- */

/* All that one loan needs, in one allocation. It holds the storage alone, so it keeps no graph alive. */
typedef struct {
    struct DLManagedTensorVersioned versioned;
    struct DLManagedTensor legacy;
    view layout;
} loan;

static void end_loan(loan *lent) {
    object_release(lent->layout.storage);
    memory_free(lent);
}

static void end_versioned_loan(struct DLManagedTensorVersioned *managed) { end_loan(managed->context); }
static void end_legacy_loan(struct DLManagedTensor *managed) { end_loan(managed->context); }

static void return_versioned(void *user);
static void return_legacy(void *user);

/* The storage that owns the memory. Were a loan to hold one that only borrows from another loan, a tensor that is lent
 * and taken back in a loop would grow a chain of them, which is freed by recursion. */
static storage *owner_of(storage *memory) {
    const struct DLManagedTensorVersioned *versioned = memory->deleter == return_versioned ? memory->user : NULL;
    const struct DLManagedTensor *legacy = memory->deleter == return_legacy ? memory->user : NULL;
    const loan *earlier = versioned && versioned->deleter == end_versioned_loan ? versioned->context
                          : legacy && legacy->deleter == end_legacy_loan        ? legacy->context
                                                                                : NULL;
    return earlier ? earlier->layout.storage : memory;
}

/* NULL after failing the call. */
static loan *lend(op_call *call, const wk_tensor *input) {
    if (wk_requires_grad(input)) {
        op_fail(call, WK_ERROR_AUTOGRAD,
                "the tensor requires a gradient, which cannot follow it to another library; detach it first");
        return NULL;
    }
    void *data = NULL;
    if (!op_ok(call, wk_data(input, &data))) return NULL;
    loan *lent = memory_allocate(sizeof *lent);
    if (!lent) {
        op_ok(call, fail_out_of_memory());
        return NULL;
    }
    view *layout = &lent->layout;
    *layout = *view_of(input);
    layout->storage = object_retain(owner_of(layout->storage));
    dlpack_tensor described = {data,          DLPACK_CPU,      0, layout->rank, to_dlpack_dtype(layout->dtype),
                               layout->shape, layout->strides, 0};
    uint64_t flags = wk_is_read_only(input) ? DLPACK_READ_ONLY : 0;
    lent->versioned =
        (struct DLManagedTensorVersioned){DLPACK_MAJOR, DLPACK_MINOR, lent, end_versioned_loan, flags, described};
    lent->legacy = (struct DLManagedTensor){described, lent, end_legacy_loan};
    return lent;
}

static bool begin_lending(op_call *call, const wk_tensor *input, const void *out) {
    return OP_BEGIN(call, "to_dlpack", {"input", input}) && (out || op_fail(call, WK_ERROR_ARGUMENT, "out is NULL"));
}

wk_error *wk_to_dlpack(const wk_tensor *input, struct DLManagedTensorVersioned **out) {
    op_call call;
    loan *lent = begin_lending(&call, input, out) ? lend(&call, input) : NULL;
    if (out) *out = lent ? &lent->versioned : NULL;
    return op_end_error(&call, NULL);
}

wk_error *wk_to_dlpack_legacy(const wk_tensor *input, struct DLManagedTensor **out) {
    op_call call;
    bool lendable = begin_lending(&call, input, out);
    if (lendable && wk_is_read_only(input))
        lendable = op_fail(&call, WK_ERROR_ARGUMENT,
                           "the tensor is read-only, which DLPack before 1.0 cannot say; lend a clone of it");
    loan *lent = lendable ? lend(&call, input) : NULL;
    if (out) *out = lent ? &lent->legacy : NULL;
    return op_end_error(&call, NULL);
}

/* ---- Borrowing ---- */

static wk_dtype from_dlpack_dtype(dlpack_dtype given) {
    for (wk_dtype dtype = WK_BOOL; dtype_valid(dtype); dtype++) {
        dlpack_dtype known = to_dlpack_dtype(dtype);
        if (known.code == given.code && known.bits == given.bits && known.lanes == given.lanes) return dtype;
    }
    return WK_AUTO;
}

static bool check_description(op_call *call, const dlpack_tensor *given) {
    int32_t where = given->device_type;
    if (where != DLPACK_CPU && where != DLPACK_CUDA_PINNED && where != DLPACK_ROCM_PINNED)
        return op_fail(call, WK_ERROR_DEVICE, "the memory is on DLPack device type %d; move it to the CPU first",
                       where);
    if (from_dlpack_dtype(given->dtype) == WK_AUTO)
        return op_fail(call, WK_ERROR_DTYPE, "wick has no dtype for DLPack's code %d with %d bits and %d lanes",
                       given->dtype.code, given->dtype.bits, given->dtype.lanes);
    if (given->rank < 0 || given->rank > WK_MAX_RANK)
        return op_fail(call, WK_ERROR_LIMIT, "the tensor has %d axes, but the most is %d", given->rank, WK_MAX_RANK);
    return given->shape || given->rank == 0 || op_fail(call, WK_ERROR_ARGUMENT, "the shape is NULL");
}

/* A negative stride is harmless where it is never used: NumPy leaves one on a reversed axis of size 1. */
static bool read_strides(op_call *call, const dlpack_tensor *given, const wk_dims *shape, int64_t *strides) {
    for (int axis = 0; axis < shape->count; axis++) {
        strides[axis] = given->strides[axis] < 0 ? 0 : given->strides[axis];
        if (given->strides[axis] < 0 && shape->at[axis] > 1 && dims_count(shape) != 0)
            return op_fail(call, WK_ERROR_ARGUMENT, "axis %d has a negative stride; lend a copy instead", axis);
    }
    return true;
}

static wk_tensor *borrow(op_call *call, const dlpack_tensor *given, wk_memory_options options) {
    if (!check_description(call, given)) return NULL;
    wk_dims shape = wk_dims_of(given->shape, (size_t)given->rank);
    int64_t strides[WK_MAX_RANK];
    if (given->strides) {
        if (!read_strides(call, given, &shape, strides)) return NULL;
        options.strides = strides;
    }
    void *data = given->data ? (char *)given->data + given->byte_offset : NULL;
    return wk_from_memory(data, shape, from_dlpack_dtype(given->dtype), &options);
}

static void return_versioned(void *user) {
    struct DLManagedTensorVersioned *managed = user;
    if (managed->deleter) managed->deleter(managed);
}

static void return_legacy(void *user) {
    struct DLManagedTensor *managed = user;
    if (managed->deleter) managed->deleter(managed);
}

/* The deleter is set only once nothing can fail, so that after a failure the memory is still the caller's. */
static wk_tensor *end_borrowing(op_call *call, wk_tensor *made, void (*deleter)(void *user), void *managed) {
    wk_tensor *result = op_end(call, made);
    if (!is_failure(result)) {
        view_of(result)->storage->deleter = deleter;
        view_of(result)->storage->user = managed;
    }
    return result;
}

static bool begin_borrowing(op_call *call, const void *managed) {
    return op_begin_on(call, "from_dlpack", NULL) && (managed || op_fail(call, WK_ERROR_ARGUMENT, "managed is NULL"));
}

wk_tensor *wk_from_dlpack(struct DLManagedTensorVersioned *managed) {
    op_call call;
    if (!begin_borrowing(&call, managed)) return op_end(&call, NULL);
    if (managed->major != DLPACK_MAJOR)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "the tensor is of DLPack %u.%u, but wick knows %d.x", managed->major,
                         managed->minor, DLPACK_MAJOR);
    wk_memory_options options = WK_MEMORY_DEFAULTS;
    options.read_only = (managed->flags & DLPACK_READ_ONLY) != 0;
    return end_borrowing(&call, borrow(&call, &managed->tensor, options), return_versioned, managed);
}

wk_tensor *wk_from_dlpack_legacy(struct DLManagedTensor *managed) {
    op_call call;
    if (!begin_borrowing(&call, managed)) return op_end(&call, NULL);
    wk_memory_options options = WK_MEMORY_DEFAULTS;
    return end_borrowing(&call, borrow(&call, &managed->tensor, options), return_legacy, managed);
}
