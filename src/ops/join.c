/* Joining tensors. */
#include "ops/op.h"
#include <inttypes.h>

/* PyTorch lets a tensor of shape [0] stand in any cat, whatever the others' rank. */
static bool is_placeholder(int rank, const int64_t *shape) { return rank == 1 && shape[0] == 0; }

static void cat_gradient(const backward *b) {
    int axis = *(const int *)b->attributes;
    int64_t start = 0;
    for (size_t i = 0; i < b->input_count; i++) {
        wk_dims shape = input_shape(b, i);
        if (is_placeholder(shape.count, shape.at)) continue;
        if (b->needs[i]) b->grads[i] = wk_narrow(b->grad, axis, start, shape.at[axis]);
        start += shape.at[axis];
    }
}

static void stack_gradient(const backward *b) {
    for (size_t i = 0; i < b->input_count; i++)
        if (b->needs[i]) b->grads[i] = wk_select(b->grad, *(const int *)b->attributes, (int64_t)i);
}

/* Begins the call, and gives the dtype of the result. All the tensors count alike, with axes or not. */
static bool begin_join(op_call *call, const char *name, const wk_list *tensors, wk_dtype *dtype) {
    if (!op_begin(call, name, NULL, 0) || !op_add_list(call, tensors)) return false;
    if (!call->list->count) {
        op_fail(call, WK_ERROR_ARGUMENT, "the list is empty");
        return false;
    }
    bool mixed = false;
    *dtype = call->list->items[0]->view.dtype;
    for (size_t i = 1; i < call->list->count; i++) {
        wk_dtype own = call->list->items[i]->view.dtype, both = wk_promote_types(*dtype, own);
        if (both == WK_AUTO)
            return op_fail(call, WK_ERROR_DTYPE, "no dtype holds both %s and %s; cast an operand: wk_cast",
                           dtype_name(*dtype), dtype_name(own));
        mixed |= own != *dtype;
        *dtype = both;
    }
    return !mixed || op_may_promote(call);
}

/* Ends the call. */
static wk_tensor *join(op_call *call, wk_dtype dtype, const wk_dims *shape, int axis, bool stacked) {
    wk_tensor *out = op_empty(call, dtype, shape);
    int64_t start = 0;
    for (size_t i = 0; op_should_run(call, out) && i < call->list->count; i++) {
        const tensor *item = call->list->items[i];
        if (!stacked && is_placeholder(item->view.rank, item->view.shape)) continue;
        view place = *view_of(out);
        view_narrow(&place, axis, start, stacked ? 1 : item->view.shape[axis]);
        start += place.shape[axis];
        if (stacked) view_remove_axis(&place, axis);
        op_copy_into(call, &place, handle_share(item));
    }
    return op_end(call,
                  op_record(call, out, &(gradient_rule){stacked ? stack_gradient : cat_gradient, 0, ATTRIBUTES(axis)}));
}

wk_tensor *wk_cat(const wk_list *tensors, int dim) {
    op_call call;
    wk_dtype dtype;
    if (!begin_join(&call, "cat", tensors, &dtype)) return op_end(&call, NULL);
    wk_dims shape = WK_DIMS(0);
    int axis = -1;
    for (size_t i = 0, first = 0; i < call.list->count; i++) {
        const view *v = &call.list->items[i]->view;
        if (!v->rank) return op_refuse(&call, WK_ERROR_SHAPE, "tensor %zu has no axis to join along; use wk_stack", i);
        if (is_placeholder(v->rank, v->shape)) continue;
        if (axis < 0) {
            if (!op_axis(&call, dim, v->rank, &axis)) return op_end(&call, NULL);
            shape = view_shape(v);
            first = i;
            continue;
        }
        if (v->rank != shape.count)
            return op_refuse(&call, WK_ERROR_SHAPE, "tensor %zu has %d axes but tensor %zu has %d", first, shape.count,
                             i, v->rank);
        for (int j = 0; j < v->rank; j++)
            if (j != axis && v->shape[j] != shape.at[j])
                return op_refuse(&call, WK_ERROR_SHAPE,
                                 "axis %d is %" PRId64 " in tensor %zu and %" PRId64 " in tensor %zu", j, shape.at[j],
                                 first, v->shape[j], i);
        if (__builtin_add_overflow(shape.at[axis], v->shape[axis], &shape.at[axis])) shape.at[axis] = INT64_MAX;
    }
    return join(&call, dtype, &shape, axis < 0 ? 0 : axis, false);
}

wk_tensor *wk_stack(const wk_list *tensors, int dim) {
    op_call call;
    wk_dtype dtype;
    int axis;
    if (!begin_join(&call, "stack", tensors, &dtype)) return op_end(&call, NULL);
    view layout = call.list->items[0]->view;
    if (!op_axis(&call, dim, layout.rank + 1, &axis) || !op_rank_fits(&call, layout.rank + 1))
        return op_end(&call, NULL);
    wk_dims shape = view_shape(&layout);
    for (size_t i = 1; i < call.list->count; i++) {
        wk_dims own = view_shape(&call.list->items[i]->view);
        if (!dims_equal(&own, &shape))
            return op_refuse(&call, WK_ERROR_SHAPE, "tensor 0 has the shape %s but tensor %zu has %s",
                             dims_text(shape).text, i, dims_text(own).text);
    }
    view_insert_axis(&layout, axis, (int64_t)call.list->count, 0);
    shape = view_shape(&layout);
    return join(&call, dtype, &shape, axis, true);
}
