/* Python's subscripts: reading x[...], assigning to it, and index_put.
 *
 * Integers, slices and new axes make a view. Index tensors then pick from some of its axes. Those axes are brought
 * together and joined into one, and the tensors into one vector of positions along it, so that a single gather or
 * scatter does the work. */
#include "ops/indexed.h"
#include <inttypes.h>

/* An index tensor or a mask, and the first axis that it picks from: in the view, and as the user counts. */
typedef struct {
    const wk_tensor *tensor;
    int axis, named_axis;
} pick;

typedef struct {
    const wk_tensor *view;
    pick picks[WK_MAX_RANK];
    int pick_count;
    bool writes;
} selection;

static bool is_mask(const wk_tensor *t) { return dtype_of(t) == WK_BOOL; }

/* ---- From subscripts to a view and its picks ---- */

/* Checks a subscript, and adds the number of axes that it names to `*named`. */
static bool check_subscript(op_call *call, const wk_subscript *s, size_t number, int64_t *named) {
    if (s->kind < WK_SUBSCRIPT_INTEGER || s->kind > WK_SUBSCRIPT_TENSOR)
        return op_fail(call, WK_ERROR_ARGUMENT, "subscript %zu has the unknown kind %d", number, s->kind);
    if (s->kind != WK_SUBSCRIPT_TENSOR) {
        *named += s->kind == WK_SUBSCRIPT_INTEGER || s->kind == WK_SUBSCRIPT_SLICE;
        return true;
    }
    if (!op_ok(call, s->tensor)) return false;
    if (!handle_is(s->tensor, &tensor_class))
        return op_fail(call, WK_ERROR_ARGUMENT, "subscript %zu has no tensor", number);
    if (dtype_is_float(dtype_decoded(dtype_of(s->tensor))))
        return op_fail(call, WK_ERROR_DTYPE,
                       "subscript %zu is %s, not integers or a mask; cast it: wk_cast(index, WK_I64)", number,
                       dtype_name(dtype_of(s->tensor)));
    device *where = device_of(s->tensor);
    if (where != call->device && where != &cpu_device)
        return op_fail(call, WK_ERROR_DEVICE, "subscript %zu is on %s but the input is on %s", number, where->name,
                       call->device->name);
    *named += is_mask(s->tensor) ? rank_of(s->tensor) : 1;
    return true;
}

static bool add_pick(op_call *call, selection *s, const wk_tensor *index, int axis, int named_axis) {
    if (!op_ok(call, s->view) || !op_ok(call, index)) return false;
    for (int i = 0; is_mask(index) && i < rank_of(index); i++)
        if (size_of(index, i) != size_of(s->view, axis + i))
            return op_fail(call, WK_ERROR_SHAPE,
                           "the mask's axis %d is %" PRId64 " but the input's axis %d is %" PRId64, i,
                           size_of(index, i), named_axis + i, size_of(s->view, axis + i));
    s->picks[s->pick_count++] = (pick){index, axis, named_axis};
    return true;
}

static void select_entry(op_call *call, selection *s, int axis, int named_axis, int64_t entry) {
    int64_t size = size_of(s->view, axis);
    if (entry >= -size && entry < size) s->view = wk_select(s->view, axis, entry);
    else
        op_fail(call, WK_ERROR_INDEX, "index %" PRId64 " is out of range for axis %d of size %" PRId64, entry,
                named_axis, size);
}

/* Applies a tensor at `*axis` of the view, which is `*named_axis` of the input, and moves both past it. */
static void apply_tensor(op_call *call, selection *s, const wk_tensor *index, bool selects, int *axis,
                         int *named_axis) {
    int span = is_mask(index) ? rank_of(index) : 1;
    if (span == 0) { /* true or false, for a new axis */
        s->view = wk_unsqueeze(s->view, *axis);
        add_pick(call, s, wk_unsqueeze(index, 0), (*axis)++, *named_axis);
    } else if (rank_of(index) == 0 && selects) { /* like an integer, and so it decides the view's offset */
        int64_t entry = 0;
        if (dtype_of(index) == WK_U64) check_range(call, index, size_of(s->view, *axis), true, *named_axis);
        if (!device_has_data(device_of(index)) || op_ok(call, wk_read(index, &entry, 1, WK_I64)))
            select_entry(call, s, *axis, *named_axis, entry);
    } else {
        add_pick(call, s, index, *axis, *named_axis);
        *axis += span;
    }
    *named_axis += span;
}

/* With `selects`, a 0-d integer tensor acts as an integer; index_put takes it as any other tensor. */
static bool apply_subscripts(op_call *call, const wk_tensor *input, const wk_subscript *subscripts, size_t count,
                             bool selects, selection *s) {
    *s = (selection){input};
    if (!subscripts && count > 0) return op_fail(call, WK_ERROR_ARGUMENT, "subscripts is NULL");
    int64_t named = 0;
    for (size_t i = 0; i < count; i++)
        if (!check_subscript(call, &subscripts[i], i, &named)) return false;
    if (named > rank_of(input))
        return op_fail(call, WK_ERROR_INDEX, "the subscripts are for %" PRId64 " axes but the input has %d", named,
                       rank_of(input));

    int axis = 0, named_axis = 0, unnamed = rank_of(input) - (int)named;
    for (size_t i = 0; i < count && op_ok(call, s->view); i++) {
        const wk_subscript *at = &subscripts[i];
        switch (at->kind) {
        case WK_SUBSCRIPT_INTEGER: select_entry(call, s, axis, named_axis++, at->start); break;
        case WK_SUBSCRIPT_NEW_AXIS: s->view = wk_unsqueeze(s->view, axis++); break;
        case WK_SUBSCRIPT_TENSOR: apply_tensor(call, s, at->tensor, selects, &axis, &named_axis); break;
        case WK_SUBSCRIPT_SLICE:
            if (at->start != 0 || at->stop != INT64_MAX || at->step != 1)
                s->view = wk_slice(s->view, axis, at->start, at->stop, at->step);
            axis++, named_axis++;
            break;
        case WK_SUBSCRIPT_ELLIPSIS: /* a second one stands for no axes */
            axis += unnamed, named_axis += unnamed;
            unnamed = 0;
            break;
        }
    }
    return op_ok(call, s->view);
}

/* ---- From picks to positions along one axis ---- */

typedef struct {
    wk_dims order;          /* of the view's axes, with the picked ones together */
    int first, span;        /* which of them those are */
    const wk_tensor *moved; /* the view in that order */
    const wk_tensor *flat;  /* the same with those axes joined */
    wk_tensor *positions;   /* a vector, for flat's axis `first` */
    wk_dims picked_shape;   /* flat's shape with as many entries on that axis as there are positions */
    wk_dims shape;          /* the same with the indices' own shape there: that of x[...] */
    bool count_unknown;     /* of a mask on meta */
} location;

static int pick_span(const pick *p) { return is_mask(p->tensor) ? rank_of(p->tensor) : 1; }

static bool order_axes(op_call *call, const selection *s, location *l) {
    unsigned picked = 0;
    *l = (location){.first = s->picks[0].axis};
    for (const pick *p = s->picks; p < s->picks + s->pick_count; p++) {
        if (p->axis != s->picks[0].axis + l->span) l->first = 0;
        for (int i = 0; i < pick_span(p); i++, l->span++) picked |= 1u << (p->axis + i);
    }
    l->order.count = rank_of(s->view);
    for (int axis = 0, taken = 0, others = 0; axis < l->order.count; axis++) {
        if (picked >> axis & 1) l->order.at[l->first + taken++] = axis;
        else l->order.at[others + (others < l->first ? 0 : l->span)] = axis, others++;
    }
    l->moved = wk_permute(s->view, l->order);
    return op_ok(call, l->moved);
}

/* Joins the picked axes, and sets how far a step on each of them leads along the joined one. Axes that no view can join
 * take a copy, unless `by_address` is allowed: the joined axis is then all the memory that they span. */
static bool join_axes(op_call *call, location *l, bool by_address, int64_t *steps) {
    view layout = *view_of(l->moved), trial = layout;
    int64_t size = 1, extent = 1;
    for (int i = l->span - 1; i >= 0; i--) {
        steps[i] = size;
        if (__builtin_mul_overflow(size, layout.shape[l->first + i], &size)) size = 0; /* only in an empty tensor */
    }
    for (int i = 1; i < l->span; i++) view_remove_axis(&layout, l->first + 1);
    layout.shape[l->first] = size;
    wk_dims shape = view_shape(&layout);
    if (!by_address || count_of(l->moved) == 0 || view_reshape(&trial, &shape)) {
        l->flat = wk_reshape(l->moved, shape);
        return op_ok(call, l->flat);
    }
    for (int i = 0; i < l->span; i++) {
        steps[i] = trial.strides[l->first + i];
        extent += steps[i] * (trial.shape[l->first + i] - 1);
    }
    layout.shape[l->first] = extent;
    layout.strides[l->first] = 1;
    l->flat = op_view(call, l->moved, &layout);
    return op_ok(call, l->flat);
}

/* How far along the joined axis a mask's true elements lie. */
static wk_tensor *mask_positions(op_call *call, const wk_tensor *mask, const int64_t *steps) {
    wk_tensor *found = nonzero_positions(call, mask);
    if (!op_ok(call, found)) return NULL;
    /* A row-major position times the last step is right, but for the gap that each step on an outer axis skips. */
    int last = rank_of(mask) - 1;
    wk_tensor *result = steps[last] == 1 ? found : wk_mul(found, wk_int(steps[last]));
    int64_t block = 1;
    for (int axis = last; axis > 0 && count_of(found) > 0; axis--) {
        block *= size_of(mask, axis);
        int64_t gap = steps[axis - 1] - steps[axis] * size_of(mask, axis);
        if (gap != 0) result = wk_add_scaled(result, wk_floor_divide(found, wk_int(block)), wk_int(gap));
    }
    return result;
}

static bool add_positions(op_call *call, const selection *s, const int64_t *steps, location *l, wk_dims *shape) {
    const wk_tensor *terms[WK_MAX_RANK];
    for (int i = 0; i < s->pick_count; steps += pick_span(&s->picks[i++])) {
        const wk_tensor *index = s->picks[i].tensor;
        if (is_mask(index)) {
            /* A write's result does not depend on how many a mask picks, so on meta one stands for any number
             * that it could pick. */
            bool unknown = s->writes && !device_has_data(device_of(index));
            terms[i] = unknown ? positions(call, count_of(index) > 0) : mask_positions(call, index, steps);
            l->count_unknown |= unknown;
        } else {
            index = wk_cast(on_device(call, index), WK_I64);
            terms[i] =
                wk_where(wk_lt(index, wk_int(0)), wk_add(index, wk_int(size_of(s->view, s->picks[i].axis))), index);
            if (*steps != 1) terms[i] = wk_mul(terms[i], wk_int(*steps));
        }
        if (!op_ok(call, terms[i])) return false;
        int clash;
        if (!dims_broadcast(shape, view_of(terms[i]), &clash))
            return op_fail(call, WK_ERROR_SHAPE,
                           "the indices for axis %d do not broadcast with those before: %" PRId64 " against %" PRId64,
                           s->picks[i].named_axis, size_of(terms[i], clash), shape->at[shape->count + clash]);
        l->positions = i == 0 ? wk_ref(terms[0]) : wk_add(l->positions, terms[i]);
    }
    l->positions = wk_flatten(l->positions, 0, -1);
    if (!op_ok(call, l->positions)) return false;
    for (const pick *p = s->picks; p < s->picks + s->pick_count && count_of(l->positions) > 0; p++)
        if (!is_mask(p->tensor)) check_range(call, p->tensor, size_of(s->view, p->axis), true, p->named_axis);
    return op_ok(call, NULL);
}

static bool locate(op_call *call, const selection *s, bool by_address, location *l) {
    int64_t steps[WK_MAX_RANK] = {0};
    wk_dims indices = WK_NO_DIMS;
    if (!order_axes(call, s, l) || !join_axes(call, l, by_address, steps) ||
        !add_positions(call, s, steps, l, &indices))
        return false;
    l->picked_shape = view_shape(view_of(l->flat));
    l->picked_shape.at[l->first] = count_of(l->positions);
    if (rank_of(l->flat) - 1 + indices.count > WK_MAX_RANK)
        return op_fail(call, WK_ERROR_LIMIT, "the selection would have more than %d axes", WK_MAX_RANK);
    if (dims_count(&l->picked_shape) < 0) return op_fail(call, WK_ERROR_LIMIT, "the selection is too large to address");
    for (int axis = 0; axis < rank_of(l->flat); axis++) {
        if (axis != l->first) l->shape.at[l->shape.count++] = size_of(l->flat, axis);
        for (int i = 0; axis == l->first && i < indices.count; i++) l->shape.at[l->shape.count++] = indices.at[i];
    }
    return true;
}

/* ---- Reading ---- */

wk_tensor *wk_index(const wk_tensor *input, const wk_subscript *subscripts, size_t count) {
    op_call call;
    selection s;
    location l;
    if (!OP_BEGIN(&call, "index", {"input", input, .blocks = true}) ||
        !apply_subscripts(&call, input, subscripts, count, true, &s))
        return op_end(&call, NULL);
    if (s.pick_count == 0) return op_end(&call, s.view == input ? wk_expand(input, wk_shape_of(input)) : s.view);
    if (dtype_is_block(dtype_of(s.view))) s.view = wk_cast(s.view, WK_F32);
    if (!op_ok(&call, s.view) || !locate(&call, &s, !call.tracked, &l)) return op_end(&call, NULL);
    return op_end(&call, wk_reshape(wk_index_select(l.flat, l.first, l.positions), l.shape));
}

/* ---- Writing ---- */

/* The value in the target's dtype and on its device, broadcast to `shape`. Extra leading axes of size 1 are dropped. */
static wk_tensor *fit_value(op_call *call, const wk_tensor *target, const wk_tensor *value, const wk_dims *shape) {
    while (op_ok(call, value) && rank_of(value) > shape->count && size_of(value, 0) == 1)
        value = wk_select(value, 0, 0);
    if (!op_ok(call, NULL) || !op_number_fits(call, value, dtype_of(target))) return NULL;
    if (rank_of(value) > shape->count)
        op_fail(call, WK_ERROR_SHAPE, "the value has %d axes but the selection has %d", rank_of(value), shape->count);
    for (int axis = -1; axis >= -rank_of(value) && op_ok(call, NULL); axis--)
        if (size_of(value, axis) != 1 && size_of(value, axis) != shape->at[shape->count + axis])
            op_fail(call, WK_ERROR_SHAPE,
                    "cannot broadcast axis %d of the value to the selection: %" PRId64 " against %" PRId64, axis,
                    size_of(value, axis), shape->at[shape->count + axis]);
    if (rank_of(value) > 0 && count_of(value) != dims_count(shape)) op_may_broadcast(call);
    if (!is_number(value) && dtype_of(value) != dtype_of(target)) op_may_promote(call);
    if (!op_ok(call, NULL)) return NULL;
    wk_tensor *fitted = wk_expand(on_device(call, wk_cast(value, dtype_of(target))), *shape);
    return op_ok(call, fitted) ? fitted : NULL;
}

/* One value under one mask needs no positions, and so no data on the host. */
static wk_tensor *fill_under_mask(op_call *call, const selection *s, const wk_tensor *value, bool in_place) {
    const pick *p = s->picks;
    wk_tensor *mask = on_device(call, p->tensor);
    for (int axis = p->axis + pick_span(p); axis < rank_of(s->view); axis++) mask = wk_unsqueeze(mask, -1);
    value = fit_value(call, s->view, value, &WK_NO_DIMS);
    if (!value || !op_ok(call, mask)) return NULL;
    if (!in_place) return wk_masked_fill(s->view, mask, value);
    op_ok(call,
          wk_masked_fill_(wk_ref(s->view), op_unaliased(call, mask, s->view), op_unaliased(call, value, s->view)));
    return NULL;
}

/* Gives a copy of the view with the value put at its picks, or in place writes to the view and gives NULL. */
static wk_tensor *put(op_call *call, selection *s, const wk_tensor *value, bool accumulate, bool in_place) {
    if (in_place && !op_may_write(call, s->view)) return NULL;
    if (s->pick_count == 1 && is_mask(s->picks[0].tensor) && rank_of(value) == 0 && !accumulate)
        return fill_under_mask(call, s, value, in_place);
    bool direct = in_place && !call->tracked;
    location l;
    s->writes = true;
    if (!locate(call, s, direct, &l)) return NULL;
    int counted = l.first - rank_of(l.flat); /* the axis that a mask's count would size, from the end */
    if (l.count_unknown && l.shape.at[l.shape.count + counted] == 1 && rank_of(value) >= -counted)
        value = wk_sum_as(value, WK_DIMS(counted), true, dtype_of(value));
    if (!op_ok(call, value)) return NULL;
    value = fit_value(call, s->view, direct ? op_unaliased(call, value, s->view) : value, &l.shape);
    if (!value) return NULL;
    wk_tensor *source = wk_reshape(value, l.picked_shape);
    wk_tensor *index = index_along(call, l.positions, l.first, &l.picked_shape);
    if (!op_ok(call, source) || !op_ok(call, index)) return NULL;
    if (direct) {
        combiner combine = accumulate ? COMBINE_SUM : COMBINE_REPLACE;
        index_job job = {l.first, false, combine, view_of(l.flat), view_of(index), view_of(source)};
        if (run_scatter(call, &job, l.first)) op_wrote(s->view);
        return NULL;
    }
    wk_dims back = l.order;
    for (int axis = 0; axis < back.count; axis++) back.at[l.order.at[axis]] = axis;
    wk_tensor *result = (accumulate ? wk_scatter_add : wk_scatter)(l.flat, l.first, index, source);
    result = wk_permute(wk_reshape(result, wk_shape_of(l.moved)), back);
    if (!in_place) return result;
    op_ok(call, wk_copy_(wk_ref(s->view), result));
    return NULL;
}

wk_error *wk_index_assign_(wk_tensor *input, const wk_subscript *subscripts, size_t count, const wk_tensor *value) {
    op_call call;
    selection s;
    if (!OP_BEGIN(&call, "index_assign_", {"input", input}, {"value", value}) ||
        !apply_subscripts(&call, input, subscripts, count, true, &s))
        return op_end_error(&call, NULL);
    if (s.pick_count > 0) return op_end_error(&call, put(&call, &s, value, false, true));
    wk_dims shape = view_shape(view_of(s.view));
    value = fit_value(&call, input, value, &shape);
    return op_end_error(&call, value ? wk_copy_(wk_ref(s.view), value) : NULL);
}

static wk_tensor *index_put(op_call *call, const wk_tensor *input, const wk_list *indices, const wk_tensor *values,
                            bool accumulate, bool in_place) {
    if (!OP_BEGIN(call, in_place ? "index_put_" : "index_put", {"input", input}, {"values", values}) ||
        !op_ok(call, indices))
        return NULL;
    size_t count = wk_list_count(indices);
    if (count < 1 || count > WK_MAX_RANK) {
        op_fail(call, WK_ERROR_ARGUMENT, "indices must be a list of 1 to %d tensors", WK_MAX_RANK);
        return NULL;
    }
    if (!is_number(values) && !check_source_dtype(call, input, values, "values")) return NULL;
    wk_subscript subscripts[WK_MAX_RANK];
    for (size_t i = 0; i < count; i++) subscripts[i] = WK_PICK(wk_list_get(indices, i));
    selection s;
    if (!apply_subscripts(call, input, subscripts, count, false, &s)) return NULL;
    wk_tensor *result = put(call, &s, values, accumulate, in_place);
    return result ? wk_reshape(result, wk_shape_of(input)) : NULL; /* without the axes of 0-d masks */
}

wk_tensor *wk_index_put(const wk_tensor *input, const wk_list *indices, const wk_tensor *values, bool accumulate) {
    op_call call;
    return op_end(&call, index_put(&call, input, indices, values, accumulate, false));
}

wk_error *wk_index_put_(wk_tensor *input, const wk_list *indices, const wk_tensor *values, bool accumulate) {
    op_call call;
    return op_end_error(&call, index_put(&call, input, indices, values, accumulate, true));
}
