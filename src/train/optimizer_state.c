/* An optimizer as named tensors:
 *
 *     steps                         i64
 *     schedule.SETTING              f64
 *     groups.G.ALGORITHM.SETTING    f64
 *     parameters.P.group, .steps    i64
 *     parameters.P.STATE            in the parameter's shape, under PyTorch's name, once it has been used */
#include "train/optimizer.h"
#include <stdio.h>
#include <string.h>

static wk_weights *numbered(wk_weights *weights, const char *list, size_t index) {
    char prefix[48];
    snprintf(prefix, sizeof prefix, "%s.%zu", list, index);
    return wk_weights_sub(weights, prefix);
}

wk_error *wk_optimizer_store(const wk_optimizer *held, wk_weights *into) {
    op_call call;
    const optimizer *self = optimizer_enter(&call, "optimizer_store", held);
    if (!self || !store_integer(&call, into, "steps", self->steps)) return op_end_error(&call, NULL);
    settings_store(&call, schedule_settings, &self->schedule, wk_weights_sub(into, "schedule"));
    for (size_t i = 0; i < self->group_count; i++) {
        const group *g = &self->groups[i];
        settings_store(&call, g->algorithm->settings, &g->options,
                       wk_weights_sub(numbered(into, "groups", i), g->algorithm->name));
    }
    for (size_t i = 0; !call.failure && i < self->member_count; i++) {
        const member *m = &self->members[i];
        wk_weights *own = numbered(into, "parameters", i);
        store_integer(&call, own, "group", (int64_t)m->group);
        store_integer(&call, own, "steps", m->steps);
        for (int j = 0; j < UPDATE_STATES; j++)
            if (m->states[j] && (j != STATE_M || m->stepped_m))
                op_ok(&call, wk_weights_set(own, self->groups[m->group].algorithm->state_names[j],
                                            handle_share(m->states[j])));
    }
    return op_end_error(&call, NULL);
}

static void restore_group(op_call *call, group *g, size_t index, wk_weights *from) {
    wk_weights *own = wk_weights_sub(numbered(from, "groups", index), g->algorithm->name);
    if (op_ok(call, own) && !wk_weights_has(own, "lr"))
        op_fail(call, WK_ERROR_FORMAT, "the stored optimizer has no group %zu of %s", index, g->algorithm->name);
    if (settings_restore(call, g->algorithm->settings, &g->options, own)) group_check(call, g);
}

static void restore_member(op_call *call, member *m, const algorithm *kind, size_t index, wk_weights *own) {
    const view *v = &m->tensor->view;
    wk_dims shape = view_shape(v);
    int64_t group_index;
    if (op_ok(call, own) && !wk_weights_has(own, "steps"))
        op_fail(call, WK_ERROR_FORMAT, "the stored optimizer has only %zu parameters", index);
    if (stored_count(call, own, "steps", &m->steps) && stored_count(call, own, "group", &group_index) &&
        (size_t)group_index != m->group)
        op_fail(call, WK_ERROR_FORMAT, "parameter %zu of the stored optimizer is in another group", index);
    for (int j = 0; !call->failure && j < UPDATE_STATES; j++) {
        if (!kind->state_names[j] || !wk_weights_has(own, kind->state_names[j])) continue;
        wk_tensor *stored = wk_weights_get_raw(own, kind->state_names[j]);
        wk_dims theirs = wk_shape_of(stored);
        if (op_ok(call, stored) && !dims_equal(&shape, &theirs))
            op_fail(call, WK_ERROR_SHAPE, "parameter %zu has the shape %s, but its stored %s has %s", index,
                    dims_text(shape).text, kind->state_names[j], dims_text(theirs).text);
        wk_tensor *state = wk_empty(shape, dtype_working_float(v->dtype), device_handle(v->storage->device));
        if (op_ok(call, wk_copy_(state, stored))) m->states[j] = object_retain(tensor_of(state));
    }
    m->stepped_m = m->states[STATE_M] != NULL;
}

/* `next` has room for the groups and members of `self`. */
static void restore_into(op_call *call, optimizer *next, const optimizer *self, wk_weights *from) {
    next->schedule = self->schedule;
    if (stored_count(call, from, "steps", &next->steps) &&
        settings_restore(call, schedule_settings, &next->schedule, wk_weights_sub(from, "schedule")))
        schedule_check(call, &next->schedule);
    for (size_t i = 0; !call->failure && i < self->group_count; i++) {
        next->groups[next->group_count++] = self->groups[i];
        restore_group(call, &next->groups[i], i, from);
    }
    for (size_t i = 0; !call->failure && i < self->member_count; i++) {
        member *m = &next->members[next->member_count++];
        *m = (member){self->members[i].tensor, .group = self->members[i].group};
        restore_member(call, m, self->groups[m->group].algorithm, i, numbered(from, "parameters", i));
        object_retain(m->tensor);
    }
    wk_weights *beyond = numbered(from, "parameters", self->member_count);
    if (op_ok(call, beyond) && wk_weights_has(beyond, "steps"))
        op_fail(call, WK_ERROR_FORMAT, "the stored optimizer has more than these %zu parameters", self->member_count);
}

wk_error *wk_optimizer_restore(wk_optimizer *held, wk_weights *from) {
    op_call call;
    optimizer *self = optimizer_enter(&call, "optimizer_restore", held);
    wk_optimizer *scratch = handle_new(object_new(&optimizer_class));
    if (!self || !op_ok(&call, scratch)) return op_end_error(&call, NULL);

    /* The new state is built beside the old, and then they change places. */
    optimizer *next = handle_object(scratch), old = *self;
    if (optimizer_make_room(&call, next, self->group_count, self->member_count)) restore_into(&call, next, self, from);
    if (!call.failure) {
        size_t start = sizeof(object);
        memcpy((char *)self + start, (char *)next + start, sizeof old - start);
        memcpy((char *)next + start, (char *)&old + start, sizeof old - start);
    }
    return op_end_error(&call, NULL);
}
