/* Views of all of a tensor's elements: in another shape, with the axes in another order, or broadcast. */
#include "ops/op.h"
#include <inttypes.h>

static void reshape_gradient(const backward *b) { b->grads[0] = wk_reshape(b->grad, input_shape(b, 0)); }

static wk_tensor *reshaped_view(op_call *call, const wk_tensor *input, const view *layout) {
    return op_end(call, op_record(call, op_view(call, input, layout), &(gradient_rule){reshape_gradient}));
}

/* Works out a size of -1, and checks that the sizes hold `count` elements. */
static bool resolve_sizes(op_call *call, wk_dims *shape, int64_t count) {
    if (!op_dims(call, shape, "the shape")) return false;
    wk_dims known = *shape;
    int open = -1;
    for (int i = 0; i < shape->count; i++) {
        if (shape->at[i] < -1 || (shape->at[i] == -1 && open >= 0))
            return op_fail(call, WK_ERROR_SHAPE, "the shape %s may have one size of -1, and no other negative one",
                           dims_text(*shape).text);
        if (shape->at[i] == -1) known.at[open = i] = 1;
    }
    int64_t product = dims_count(&known);
    if (open >= 0 && product == 0 && count == 0)
        return op_fail(call, WK_ERROR_SHAPE, "the -1 in the shape %s could be any size", dims_text(*shape).text);
    if (open < 0 ? product != count : product <= 0 || count % product != 0)
        return op_fail(call, WK_ERROR_SHAPE, "the shape %s does not hold %" PRId64 " elements", dims_text(*shape).text,
                       count);
    if (open >= 0) shape->at[open] = count / product;
    return true;
}

/* Ends the call. */
static wk_tensor *reshape(op_call *call, const wk_tensor *input, wk_dims *shape, bool may_copy) {
    if (!resolve_sizes(call, shape, count_of(input))) return op_end(call, NULL);
    view layout = *view_of(input);
    if (view_reshape(&layout, shape)) return reshaped_view(call, input, &layout);
    if (!may_copy)
        return op_refuse(call, WK_ERROR_SHAPE, "the strides %s allow no view of shape %s; use wk_reshape, which copies",
                         dims_text(wk_strides_of(input)).text, dims_text(*shape).text);

    if (dtype_is_block(layout.dtype)) return op_end(call, wk_reshape(wk_clone(input), *shape));
    wk_tensor *out = op_empty(call, layout.dtype, shape);
    if (call->failure) return op_end(call, NULL);
    wk_dims own = view_shape(&layout);
    layout = *view_of(out);
    view_set_contiguous(&layout, &own);
    op_copy_into(call, &layout, input);
    return op_end(call, op_record(call, out, &(gradient_rule){reshape_gradient}));
}

wk_tensor *wk_reshape(const wk_tensor *input, wk_dims shape) {
    op_call call;
    return OP_BEGIN(&call, "reshape", {"input", input, .blocks = true}) ? reshape(&call, input, &shape, true)
                                                                        : op_end(&call, NULL);
}

wk_tensor *wk_view(const wk_tensor *input, wk_dims shape) {
    op_call call;
    return OP_BEGIN(&call, "view", {"input", input, .blocks = true}) ? reshape(&call, input, &shape, false)
                                                                     : op_end(&call, NULL);
}

wk_tensor *wk_flatten(const wk_tensor *input, int start_dim, int end_dim) {
    op_call call;
    int first, last;
    if (!OP_BEGIN(&call, "flatten", {"input", input, .blocks = true}) ||
        !op_axis(&call, start_dim, rank_of(input), &first) || !op_axis(&call, end_dim, rank_of(input), &last))
        return op_end(&call, NULL);
    if (first > last)
        return op_refuse(&call, WK_ERROR_SHAPE, "start_dim (axis %d) comes after end_dim (axis %d)", first, last);
    wk_dims shape = {rank_of(input) ? 0 : 1, {1}};
    for (int i = 0; i < rank_of(input); i++) {
        if (i > first && i <= last) shape.at[first] *= size_of(input, i);
        else shape.at[shape.count++] = size_of(input, i);
    }
    return reshape(&call, input, &shape, true);
}

wk_tensor *wk_unflatten(const wk_tensor *input, int dim, wk_dims sizes) {
    op_call call;
    int axis;
    if (!OP_BEGIN(&call, "unflatten", {"input", input, .blocks = true}) || !op_axis(&call, dim, rank_of(input), &axis))
        return op_end(&call, NULL);
    if (!rank_of(input) || !sizes.count)
        return op_refuse(&call, WK_ERROR_SHAPE, "it takes a tensor with axes, and at least one size");
    if (!resolve_sizes(&call, &sizes, size_of(input, axis)) || !op_rank_fits(&call, rank_of(input) - 1 + sizes.count))
        return op_end(&call, NULL);
    wk_dims shape = WK_NO_DIMS;
    for (int i = 0; i < rank_of(input); i++)
        for (int j = 0; j < (i == axis ? sizes.count : 1); j++)
            shape.at[shape.count++] = i == axis ? sizes.at[j] : size_of(input, i);
    return reshape(&call, input, &shape, false);
}

wk_tensor *wk_squeeze(const wk_tensor *input, wk_dims dim) {
    op_call call;
    unsigned axes;
    if (!OP_BEGIN(&call, "squeeze", {"input", input, .blocks = true}) || !op_axes(&call, &dim, rank_of(input), &axes))
        return op_end(&call, NULL);
    view layout = *view_of(input);
    for (int i = layout.rank - 1; i >= 0; i--)
        if ((axes >> i & 1) && layout.shape[i] == 1) view_remove_axis(&layout, i);
    return reshaped_view(&call, input, &layout);
}

wk_tensor *wk_unsqueeze(const wk_tensor *input, int dim) {
    op_call call;
    int axis;
    if (!OP_BEGIN(&call, "unsqueeze", {"input", input, .blocks = true}) ||
        !op_axis(&call, dim, rank_of(input) + 1, &axis) || !op_rank_fits(&call, rank_of(input) + 1))
        return op_end(&call, NULL);
    view layout = *view_of(input);
    view_insert_axis(&layout, axis, 1, axis < layout.rank ? layout.shape[axis] * layout.strides[axis] : 1);
    return reshaped_view(&call, input, &layout);
}

static void permute_gradient(const backward *b) {
    const wk_dims *order = b->attributes;
    wk_dims inverse = *order;
    for (int i = 0; i < order->count; i++) inverse.at[order->at[i]] = i;
    b->grads[0] = wk_permute(b->grad, inverse);
}

/* Ends the call. `order` has each axis once, from 0. */
static wk_tensor *permute(op_call *call, const wk_tensor *input, const wk_dims *order) {
    const view *own = view_of(input);
    view layout = *own;
    for (int i = 0; i < order->count; i++) {
        layout.shape[i] = own->shape[order->at[i]];
        layout.strides[i] = own->strides[order->at[i]];
    }
    return op_end(call, op_record(call, op_view(call, input, &layout),
                                  &(gradient_rule){permute_gradient, 0, ATTRIBUTES(*order)}));
}

/* Ends the call. */
static wk_tensor *transpose(op_call *call, const wk_tensor *input, int dim0, int dim1) {
    int first, second;
    if (!op_axis(call, dim0, rank_of(input), &first) || !op_axis(call, dim1, rank_of(input), &second))
        return op_end(call, NULL);
    wk_dims order = {rank_of(input), {0}};
    for (int i = 0; i < order.count; i++) order.at[i] = i == first ? second : i == second ? first : i;
    return permute(call, input, &order);
}

wk_tensor *wk_transpose(const wk_tensor *input, int dim0, int dim1) {
    op_call call;
    return OP_BEGIN(&call, "transpose", {"input", input, .blocks = true}) ? transpose(&call, input, dim0, dim1)
                                                                          : op_end(&call, NULL);
}

wk_tensor *wk_t(const wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, "t", {"input", input, .blocks = true})) return op_end(&call, NULL);
    if (rank_of(input) > 2)
        return op_refuse(&call, WK_ERROR_SHAPE, "it takes at most two axes; use wk_transpose or wk_mT");
    return transpose(&call, input, 0, -1);
}

wk_tensor *wk_mT(const wk_tensor *input) {
    op_call call;
    if (!OP_BEGIN(&call, "mT", {"input", input, .blocks = true})) return op_end(&call, NULL);
    if (rank_of(input) == 1)
        return op_refuse(&call, WK_ERROR_SHAPE, "it takes a matrix or a batch of them, not a vector");
    return transpose(&call, input, rank_of(input) ? -2 : 0, -1);
}

/* Checks a list of distinct axes, and makes each count from 0. */
static bool distinct_axes(op_call *call, wk_dims *dims, int rank, unsigned *mask) {
    if (!op_dims(call, dims, "the list of axes") || !op_axes(call, dims, rank, mask)) return false;
    for (int i = 0; i < dims->count; i++)
        if (dims->at[i] < 0) dims->at[i] += rank ? rank : 1;
    return true;
}

wk_tensor *wk_permute(const wk_tensor *input, wk_dims dims) {
    op_call call;
    unsigned listed;
    if (!OP_BEGIN(&call, "permute", {"input", input, .blocks = true}) ||
        !distinct_axes(&call, &dims, rank_of(input), &listed))
        return op_end(&call, NULL);
    if (dims.count != rank_of(input))
        return op_refuse(&call, WK_ERROR_SHAPE, "the order %s must list all %d axes", dims_text(dims).text,
                         rank_of(input));
    return permute(&call, input, &dims);
}

wk_tensor *wk_movedim(const wk_tensor *input, wk_dims source, wk_dims destination) {
    op_call call;
    unsigned moved, taken;
    if (!OP_BEGIN(&call, "movedim", {"input", input, .blocks = true}) ||
        !distinct_axes(&call, &source, rank_of(input), &moved) ||
        !distinct_axes(&call, &destination, rank_of(input), &taken))
        return op_end(&call, NULL);
    if (source.count != destination.count)
        return op_refuse(&call, WK_ERROR_SHAPE, "source lists %d axes but destination %d", source.count,
                         destination.count);
    wk_dims order = {rank_of(input), {0}};
    for (int i = 0; i < source.count; i++) order.at[destination.at[i]] = source.at[i];
    for (int place = 0, axis = 0; place < order.count; place++) {
        if (taken >> place & 1) continue;
        while (moved >> axis & 1) axis++;
        order.at[place] = axis++;
    }
    return permute(&call, input, &order);
}

/* The engine sums the gradient to the input's shape. */
static void expand_gradient(const backward *b) { b->grads[0] = (wk_tensor *)b->grad; }

static wk_tensor *expand(const char *name, const wk_tensor *input, wk_dims size) {
    op_call call;
    if (!OP_BEGIN(&call, name, {"input", input, .blocks = true}) || !op_dims(&call, &size, "the shape"))
        return op_end(&call, NULL);
    const wk_dims asked = size;
    int added = size.count - rank_of(input);
    if (added < 0)
        return op_refuse(&call, WK_ERROR_SHAPE, "the shape %s has fewer axes than the input", dims_text(asked).text);
    for (int i = 0; i < size.count; i++) {
        int64_t own = i >= added ? size_of(input, i - added) : 1;
        if (size.at[i] == -1 && i >= added) size.at[i] = own;
        if (size.at[i] < 0 || (own != 1 && own != size.at[i]))
            return op_refuse(&call, WK_ERROR_SHAPE,
                             "cannot broadcast axis %d from %" PRId64 " to %" PRId64 " for the shape %s",
                             i - size.count, own, size.at[i], dims_text(asked).text);
    }
    if (dims_count(&size) < 0)
        return op_refuse(&call, WK_ERROR_LIMIT, "the shape %s has too many elements to address", dims_text(size).text);
    view layout = *view_of(input);
    view_broadcast(&layout, &size);
    return op_end(&call, op_record(&call, op_view(&call, input, &layout), &(gradient_rule){expand_gradient}));
}

wk_tensor *wk_expand(const wk_tensor *input, wk_dims size) { return expand("expand", input, size); }

wk_tensor *wk_broadcast_to(const wk_tensor *input, wk_dims size) { return expand("broadcast_to", input, size); }
