/* The checks that operations share: axes, dtypes, promotion, broadcasting and the strict policies. */
#include "base/thread_state.h"
#include "ops/op.h"
#include <inttypes.h>
#include <string.h>

bool op_axis(op_call *call, int64_t dim, int rank, int *axis) {
    *axis = 0;
    int places = rank ? rank : 1;
    if (dim < -places || dim >= places)
        return op_fail(call, WK_ERROR_SHAPE, "axis %" PRId64 " is out of range: it must be from %d to %d", dim, -places,
                       places - 1);
    *axis = (int)(dim < 0 ? dim + places : dim);
    return !call->failure;
}

bool op_dims(op_call *call, const wk_dims *dims, const char *what) {
    if (dims->count < 0 || dims->count > WK_MAX_RANK)
        return op_fail(call, WK_ERROR_ARGUMENT, "%s must have from 0 to %d entries", what, WK_MAX_RANK);
    return !call->failure;
}

bool op_axes(op_call *call, const wk_dims *dims, int rank, unsigned *mask) {
    *mask = dims->count == -1 ? (1u << rank) - 1 : 0;
    if (dims->count != -1 && !op_dims(call, dims, "the list of axes")) return false;
    for (int i = 0, axis; i < dims->count; i++) {
        if (!op_axis(call, dims->at[i], rank, &axis)) return false;
        if (*mask >> axis & 1)
            return op_fail(call, WK_ERROR_SHAPE, "axis %d is listed twice in %s", axis, dims_text(*dims).text);
        *mask |= 1u << axis;
    }
    return !call->failure;
}

bool op_rank_fits(op_call *call, int rank) {
    if (rank > WK_MAX_RANK)
        return op_fail(call, WK_ERROR_LIMIT, "the result would have %d axes, and a tensor has at most %d", rank,
                       WK_MAX_RANK);
    return !call->failure;
}

bool op_dtype(op_call *call, wk_dtype *dtype, wk_dtype fallback) {
    if (*dtype == WK_AUTO) *dtype = fallback;
    if (dtype_valid(*dtype)) return !call->failure;
    if (*dtype == WK_AUTO) op_fail(call, WK_ERROR_DTYPE, "a dtype is needed here, not WK_AUTO");
    else if (dtype_is_block(*dtype))
        op_fail(call, WK_ERROR_DTYPE, "a result cannot be made in the block dtype %s; make it in f32, then use wk_cast",
                dtype_name(*dtype));
    else op_fail(call, WK_ERROR_DTYPE, "%d is not a dtype", (int)*dtype);
    *dtype = WK_F32; /* safe to look up */
    return false;
}

static bool judge(op_call *call, wk_policy policy, wk_error_kind kind, const char *what, const char *fix) {
    if (call->failure) return false;
    if (!call->outermost || policy == WK_ALLOW) return true;
    if (policy == WK_REFUSE) return op_fail(call, kind, "the strict policy refuses implicit %s; %s", what, fix);
    op_warn(call, "implicit %s; %s", what, fix);
    return true;
}

bool op_may_promote(op_call *call) {
    return judge(call, this_thread()->modes.promotion, WK_ERROR_DTYPE, "promotion", "cast an operand: wk_cast");
}

bool op_may_broadcast(op_call *call) {
    return judge(call, this_thread()->modes.broadcasting, WK_ERROR_SHAPE, "broadcasting",
                 "broadcast an operand: wk_broadcast_to");
}

/* Tensors with axes decide the dtype. 0-d tensors, and after them numbers, count only if they are of a higher
 * category. */
enum { WITH_AXES, ZERO_D, NUMBER, STANDINGS };

bool op_promote(op_call *call, const wk_tensor *const *tensors, size_t count, wk_dtype *dtype) {
    wk_dtype joint[STANDINGS] = {WK_AUTO, WK_AUTO, WK_AUTO}, seen = WK_AUTO;
    bool mixed = false;
    *dtype = WK_F32;
    for (size_t i = 0; i < count; i++) {
        if (!op_ok(call, tensors[i])) return false;
        if (!tensors[i]) continue;
        wk_dtype own = dtype_of(tensors[i]);
        int standing = rank_of(tensors[i]) ? WITH_AXES : is_number(tensors[i]) ? NUMBER : ZERO_D;
        if (standing == NUMBER) {
            if (own == WK_F64) own = WK_F32;
            if (dtype_is_integer(own) && joint[NUMBER] != WK_AUTO && dtype_is_integer(joint[NUMBER]) &&
                own != joint[NUMBER])
                own = joint[NUMBER] = WK_U64;
        } else {
            mixed |= seen != WK_AUTO && seen != own;
            seen = own;
        }
        wk_dtype both =
            joint[standing] == WK_AUTO || joint[standing] == own ? own : wk_promote_types(joint[standing], own);
        if (both == WK_AUTO)
            return op_fail(call, WK_ERROR_DTYPE, "no dtype holds both %s and %s; cast an operand: wk_cast",
                           dtype_name(joint[standing]), dtype_name(own));
        joint[standing] = both;
    }
    wk_dtype result = WK_AUTO;
    for (int i = 0; i < STANDINGS; i++)
        if (joint[i] != WK_AUTO && (result == WK_AUTO || dtype_category(joint[i]) > dtype_category(result)))
            result = joint[i];
    if (result != WK_AUTO) *dtype = result;
    return mixed ? op_may_promote(call) : !call->failure;
}

static bool has_shape(const view *v, const wk_dims *shape) {
    bool same = v->rank == shape->count;
    for (int i = 0; same && i < v->rank; i++) same = v->shape[i] == shape->at[i];
    return same;
}

bool op_joint_shape(op_call *call, const wk_tensor *const *tensors, size_t count, wk_dims *shape) {
    shape->count = 0;
    for (size_t i = 0; i < count; i++) {
        int axis;
        if (!op_ok(call, tensors[i])) return false;
        if (tensors[i] && !dims_broadcast(shape, view_of(tensors[i]), &axis))
            return op_fail(call, WK_ERROR_SHAPE, "cannot broadcast axis %d: %" PRId64 " against %" PRId64, axis,
                           shape->at[shape->count + axis], size_of(tensors[i], axis));
    }
    return !call->failure;
}

bool op_broadcast(op_call *call, const wk_tensor *const *tensors, size_t count, wk_dims *shape) {
    if (!op_joint_shape(call, tensors, count, shape)) return false;
    for (size_t i = 0; i < count; i++)
        if (tensors[i] && !is_number(tensors[i]) && !has_shape(view_of(tensors[i]), shape))
            return op_may_broadcast(call);
    return true;
}

bool op_broadcasts_to(op_call *call, const wk_tensor *t, const wk_dims *shape, const char *what) {
    if (!op_ok(call, t)) return false;
    wk_dims joint = *shape;
    int axis;
    if (dims_broadcast(&joint, view_of(t), &axis) && dims_equal(&joint, shape)) return true;
    return op_fail(call, WK_ERROR_SHAPE, "%s does not broadcast to %s", what, dims_text(*shape).text);
}

static bool f32_covers(wk_dtype dtype) { return dtype == WK_F32 || dtype_is_narrow_float(dtype); }

bool op_product_dtype(op_call *call, unsigned skipped, wk_dtype *dtype) {
    const operand *first = NULL, *other = NULL;
    bool any_f32 = false, all_covered = true;
    *dtype = WK_F32;
    for (int i = 0; !call->failure && i < call->operand_count; i++) {
        const operand *each = &call->operands[i];
        if (!each->tensor || (skipped >> i & 1)) continue;
        wk_dtype own = dtype_of(each->tensor);
        if (!first) first = each;
        /* Blame an operand that f32 cannot cover before one that it can. */
        if (own != dtype_of(first->tensor) && (!other || (f32_covers(dtype_of(other->tensor)) && !f32_covers(own))))
            other = each;
        any_f32 |= own == WK_F32;
        all_covered &= f32_covers(own);
    }
    if (first && !other) *dtype = dtype_of(first->tensor);
    if (!other || (any_f32 && all_covered)) return !call->failure;

    /* The fix casts the first operand, which is the data and not the weights, unless that would make a float an
     * integer or the odd one out is a third operand. */
    wk_dtype ours = dtype_of(first->tensor), theirs = dtype_of(other->tensor);
    bool cast_first = dtype_category(theirs) >= dtype_category(ours) && other == first + 1;
    return op_fail(call, WK_ERROR_DTYPE, "%s is %s but %s is %s; cast the %s: wk_cast(x, %s)", first->name,
                   dtype_name(ours), other->name, dtype_name(theirs), cast_first ? first->name : other->name,
                   dtype_table[cast_first ? theirs : ours].constant);
}

static int64_t saturate(double value) {
    return isnan(value) ? 0 : value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

bool op_parameter(op_call *call, const wk_tensor *value, parameter *out) {
    *out = integer_parameter(0);
    if (!op_ok(call, value)) return false;
    if (!value || count_of(value) != 1)
        return op_fail(call, WK_ERROR_SHAPE, "a number or a tensor of one element is needed");
    wk_dtype wide = dtype_is_float(dtype_of(value)) ? WK_F64 : dtype_compute(dtype_of(value));
    union {
        double real;
        int64_t integer;
    } bits = {0};
    if (is_number(value) && dtype_of(value) == wide) memcpy(&bits, view_data(view_of(value)), sizeof bits);
    else if (!op_ok(call, wk_read(value, &bits, 1, wide))) return false;

    if (wide == WK_F64) *out = (parameter){bits.real, saturate(bits.real)};
    else *out = (parameter){wide == WK_U64 ? (double)(uint64_t)bits.integer : (double)bits.integer, bits.integer};
    return true;
}

bool op_number_fits(op_call *call, const wk_tensor *value, wk_dtype dtype) {
    parameter number;
    if (!op_ok(call, value) || !value || !is_number(value) || dtype == WK_BOOL) return !call->failure;
    if (!op_parameter(call, value, &number)) return false;

    const dtype_traits *traits = &dtype_table[dtype];
    bool fits = number.real >= traits->lowest && number.real <= traits->highest;
    if (dtype_is_float(dtype)) fits |= isnan(number.real) || (isinf(number.real) && dtype != WK_F8E4M3);
    /* As in PyTorch, a negative integer may wrap into an unsigned type: -1 is all ones. */
    else if (traits->kind == KIND_UNSIGNED && dtype_of(value) == WK_I64) fits = fabs(number.real) <= traits->highest;
    /* As a double, the largest 64-bit integer has been rounded up to the first that does not fit. */
    if (dtype_is_integer(dtype) && traits->size == 8 && number.real == traits->highest) fits = dtype_of(value) == dtype;
    return fits || op_fail(call, WK_ERROR_ARGUMENT, "the number %.17g does not fit in %s", number.real, traits->name);
}
