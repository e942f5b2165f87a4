/* Splitting a tensor into views. The parts share one node, so that their gradients are joined once. */
#include "ops/slices.h"
#include <inttypes.h>

/* An empty or expanded tensor can ask for any number of parts, and each takes memory that no cap counts. */
enum { MOST_PARTS = 1 << 24 };

typedef struct {
    int axis;
    bool drop_axis;
} splitting;

static void split_gradient(const backward *b) {
    const splitting *how = b->attributes;
    const wk_tensor *any = NULL;
    for (size_t i = 0; !any; i++) any = b->all_grads[i];
    wk_tensor *zero = wk_zeros(WK_NO_DIMS, wk_dtype_of(any), wk_device_of(any));
    wk_list *parts = wk_list_of(NULL, 0);
    for (size_t i = 0; i < result_count(b); i++) {
        wk_error *error =
            wk_list_append(parts, b->all_grads[i] ? b->all_grads[i] : wk_expand(zero, result_shape(b, i)));
        if (error) parts = (wk_list *)wk_ref(error);
    }
    b->grads[0] = how->drop_axis ? wk_stack(parts, how->axis) : wk_cat(parts, how->axis);
}

/* Ends the call. Part i has sizes[i] entries or, with no `sizes`, at most `each`. */
static wk_list *split(op_call *call, const wk_tensor *input, splitting how, size_t count, const int64_t *sizes,
                      int64_t each) {
    if (count > MOST_PARTS)
        return op_refuse(call, WK_ERROR_LIMIT, "that makes %zu parts, and the most is %d", count, MOST_PARTS);
    wk_list *parts = wk_list_of(NULL, 0);
    if (op_ok(call, parts) &&
        !memory_reserve(&list_of(parts)->items, &list_of(parts)->capacity, count, sizeof(tensor *)))
        op_status(call, STATUS_NO_MEMORY);
    int64_t start = 0;
    for (size_t i = 0; !call->failure && i < count; i++) {
        view layout = *view_of(input);
        int64_t length = sizes ? sizes[i] : smaller(each, layout.shape[how.axis] - start);
        view_narrow(&layout, how.axis, start, length);
        if (how.drop_axis) view_remove_axis(&layout, how.axis);
        op_append(call, parts, op_view(call, input, &layout));
        start += length;
    }
    return op_end(call, op_record_list(call, parts, &(gradient_rule){split_gradient, 0, ATTRIBUTES(how)}));
}

wk_list *wk_unbind(const wk_tensor *input, int dim) {
    op_call call;
    int axis;
    if (!begin_on_axis(&call, "unbind", input, dim, &axis)) return op_end(&call, NULL);
    return split(&call, input, (splitting){axis, true}, (size_t)size_of(input, axis), NULL, 1);
}

wk_list *wk_split(const wk_tensor *input, int64_t split_size, int dim) {
    op_call call;
    int axis;
    if (!begin_on_axis(&call, "split", input, dim, &axis)) return op_end(&call, NULL);
    int64_t size = size_of(input, axis);
    if (split_size < (size ? 1 : 0))
        return op_refuse(&call, WK_ERROR_ARGUMENT, "split_size is %" PRId64 ", but must be at least 1", split_size);
    return split(&call, input, (splitting){axis}, size ? (size_t)divide_up(size, split_size) : 1, NULL, split_size);
}

wk_list *wk_chunk(const wk_tensor *input, int64_t chunks, int dim) {
    op_call call;
    int axis;
    if (!begin_on_axis(&call, "chunk", input, dim, &axis)) return op_end(&call, NULL);
    if (chunks < 1) return op_refuse(&call, WK_ERROR_ARGUMENT, "chunks is %" PRId64 ", but must be at least 1", chunks);
    int64_t size = size_of(input, axis), each = divide_up(size, chunks);
    return split(&call, input, (splitting){axis}, (size_t)(size ? divide_up(size, each) : chunks), NULL, each);
}

wk_list *wk_split_with_sizes(const wk_tensor *input, const int64_t *split_sizes, size_t count, int dim) {
    op_call call;
    int axis;
    if (!begin_on_axis(&call, "split_with_sizes", input, dim, &axis)) return op_end(&call, NULL);
    if (count && !split_sizes) return op_refuse(&call, WK_ERROR_ARGUMENT, "the sizes are NULL");
    int64_t left = size_of(input, axis);
    for (size_t i = 0; left >= 0 && i < count; i++) left = split_sizes[i] < 0 ? -1 : left - split_sizes[i];
    if (left)
        return op_refuse(&call, WK_ERROR_SHAPE,
                         "the sizes must not be negative, and must add up to %" PRId64 ", the size of axis %d",
                         size_of(input, axis), axis);
    return split(&call, input, (splitting){axis}, count, split_sizes, 0);
}
