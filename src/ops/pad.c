/* Padding, with a constant or with the input's own entries. */
#include "ops/indexed.h"
#include <inttypes.h>

/* The counts before and after each of the input's axes. */
typedef struct {
    int64_t before[WK_MAX_RANK], after[WK_MAX_RANK];
} margins;

/* Far beyond any size that can be addressed, and small enough that a few add up without overflow. */
#define LARGEST_MARGIN (INT64_MAX / 4)

static bool read_margins(op_call *call, const wk_tensor *input, const wk_dims *pad, margins *m) {
    if (!op_dims(call, pad, "pad")) return false;
    if (pad->count % 2 != 0)
        return op_fail(call, WK_ERROR_ARGUMENT, "pad has %d entries, but it takes two for each axis", pad->count);
    if (pad->count / 2 > rank_of(input))
        return op_fail(call, WK_ERROR_SHAPE, "pad is for %d axes but the input has %d", pad->count / 2, rank_of(input));
    for (int i = 0; i < pad->count; i++) {
        if (pad->at[i] > LARGEST_MARGIN || pad->at[i] < -LARGEST_MARGIN)
            return op_fail(call, WK_ERROR_LIMIT, "a padding of %" PRId64 " is too large", pad->at[i]);
        (i % 2 == 0 ? m->before : m->after)[rank_of(input) - 1 - i / 2] = pad->at[i];
    }
    return true;
}

/* ---- With a constant ---- */

static void constant_gradient(const backward *b) {
    wk_dims undo = *(const wk_dims *)b->attributes;
    for (int i = 0; i < undo.count; i++) undo.at[i] = -undo.at[i];
    b->grads[0] = wk_pad(b->grad, undo, WK_PAD_CONSTANT, NULL);
}

/* Fills the margins of `*inside` along one axis, and leaves it as what lies between them. */
static void fill_margins(op_call *call, view *inside, int axis, int64_t before, int64_t after, const wk_tensor *value) {
    view first = *inside, last = *inside;
    view_narrow(&first, axis, 0, before);
    view_narrow(&last, axis, inside->shape[axis] - after, after);
    if (before > 0) op_copy_into(call, &first, value);
    if (after > 0) op_copy_into(call, &last, value);
    view_narrow(inside, axis, before, inside->shape[axis] - before - after);
}

static wk_tensor *pad_constant(op_call *call, const wk_tensor *input, const wk_dims *pad, const margins *m,
                               const wk_tensor *value) {
    if (value && !is_number(value)) op_fail(call, WK_ERROR_ARGUMENT, "value must be a number, such as wk_float(1)");
    if (!value) value = wk_int(0);
    if (!op_ok(call, value) || !op_number_fits(call, value, dtype_of(input))) return NULL;
    view kept = *view_of(input);
    wk_dims shape = view_shape(&kept);
    for (int axis = 0; axis < kept.rank; axis++) {
        int64_t skipped = larger(-m->before[axis], 0), removed = skipped + larger(-m->after[axis], 0);
        if (removed > shape.at[axis]) {
            op_fail(call, WK_ERROR_SHAPE, "cannot remove %" PRId64 " entries from axis %d of size %" PRId64, removed,
                    axis, shape.at[axis]);
            return NULL;
        }
        view_narrow(&kept, axis, skipped, shape.at[axis] - removed);
        shape.at[axis] += m->before[axis] + m->after[axis];
    }
    op_pause_recording(call);
    wk_tensor *out = op_empty(call, dtype_of(input), &shape);
    if (op_should_run(call, out)) {
        view inside = *view_of(out);
        for (int axis = 0; axis < kept.rank; axis++)
            fill_margins(call, &inside, axis, larger(m->before[axis], 0), larger(m->after[axis], 0), value);
        op_copy_into(call, &inside, op_view(call, input, &kept));
    }
    return op_record(call, out, &(gradient_rule){constant_gradient, 0, ATTRIBUTES(*pad)});
}

/* ---- With the input's own entries ---- */

static bool check_margin(op_call *call, wk_pad_mode mode, int axis, int64_t size, int64_t before, int64_t after) {
    int64_t most = larger(before, after), length = size + before + after;
    if (mode == WK_PAD_REFLECT && most >= size)
        return op_fail(call, WK_ERROR_SHAPE,
                       "a reflection of %" PRId64 " must be shorter than axis %d of size %" PRId64, most, axis, size);
    if (mode == WK_PAD_CIRCULAR && most > size)
        return op_fail(call, WK_ERROR_SHAPE,
                       "a padding of %" PRId64 " would wrap around axis %d of size %" PRId64 " more than once", most,
                       axis, size);
    if (length < (mode == WK_PAD_CIRCULAR ? 0 : 1))
        return op_fail(call, WK_ERROR_SHAPE, "the padding leaves axis %d a size of %" PRId64, axis, length);
    return true;
}

/* For each entry of the padded axis, the entry of the input that it copies. */
static wk_tensor *padded_sources(op_call *call, wk_pad_mode mode, int64_t size, int64_t before, int64_t after) {
    wk_tensor *at = wk_arange(wk_int(-before), wk_int(size + after), NULL, WK_I64, device_handle(call->device));
    wk_tensor *last = wk_int(size - 1);
    if (mode == WK_PAD_REPLICATE) return wk_clamp(at, wk_int(0), last);
    if (mode == WK_PAD_REFLECT) return wk_sub(last, wk_abs(wk_sub(last, wk_abs(at))));
    /* What wraps around is the part that negative padding leaves. */
    int64_t first = larger(-before, 0), period = size - first - larger(-after, 0);
    if (period < 1 && size + before + after > 0)
        op_fail(call, WK_ERROR_SHAPE, "the padding leaves nothing to wrap around");
    return wk_add(wk_remainder(wk_sub(at, wk_int(first)), wk_int(larger(period, 1))), wk_int(first));
}

static wk_tensor *pad_with_entries(op_call *call, const wk_tensor *input, int padded, const margins *m,
                                   wk_pad_mode mode) {
    int rank = rank_of(input), leading = rank - padded;
    if (padded < 1 || padded > 3 || leading < 1 || leading > 2) {
        op_fail(call, WK_ERROR_SHAPE, "this mode pads 1 to 3 axes after 1 or 2 others, not %d after %d", padded,
                leading);
        return NULL;
    }
    for (int axis = leading - 1; axis < rank && mode != WK_PAD_CIRCULAR; axis++)
        if (size_of(input, axis) == 0)
            op_fail(call, WK_ERROR_SHAPE, "axis %d is empty, which only a batch may be", axis);
    /* One gather over the padded axes joined, so that gradients that meet in a corner are rounded once. */
    wk_dims shape = view_shape(view_of(input));
    wk_tensor *sources = NULL;
    for (int axis = leading; axis < rank; axis++) {
        int64_t size = size_of(input, axis), before = m->before[axis], after = m->after[axis];
        if (!check_margin(call, mode, axis, size, before, after)) return NULL;
        wk_tensor *next = padded_sources(call, mode, size, before, after);
        sources = sources ? wk_add_scaled(next, wk_unsqueeze(sources, -1), wk_int(size)) : next;
        shape.at[axis] += before + after;
    }
    return wk_reshape(wk_index_select(wk_flatten(input, leading, -1), leading, wk_flatten(sources, 0, -1)), shape);
}

wk_tensor *wk_pad(const wk_tensor *input, wk_dims pad, wk_pad_mode mode, const wk_tensor *value) {
    op_call call;
    margins m = {{0}};
    if (!OP_BEGIN(&call, "pad", {"input", input}, {"value", value, OPTIONAL}) || !read_margins(&call, input, &pad, &m))
        return op_end(&call, NULL);
    if (mode == WK_PAD_CONSTANT) return op_end(&call, pad_constant(&call, input, &pad, &m, value));
    if ((unsigned)mode > WK_PAD_CIRCULAR)
        return op_refuse(&call, WK_ERROR_ARGUMENT,
                         "unknown mode %d; the modes are constant, reflect, replicate and circular", mode);
    if (value && wk_item(value) != 0)
        return op_refuse(&call, WK_ERROR_ARGUMENT, "only the constant mode takes a value");
    return op_end(&call, pad_with_entries(&call, input, pad.count / 2, &m, mode));
}
