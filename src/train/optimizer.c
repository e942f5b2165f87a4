/* Optimizers: their groups, and the step. */
#include "train/optimizer.h"
#include "base/options.h"
#include "train/parameters.h"
#include <string.h>

static void optimizer_destroy(void *target) {
    optimizer *self = target;
    for (size_t i = 0; i < self->member_count; i++) {
        object_release(self->members[i].tensor);
        object_release(self->members[i].applied);
        for (int j = 0; j < UPDATE_STATES; j++) object_release(self->members[i].states[j]);
    }
    memory_free(self->members);
    memory_free(self->groups);
}

const object_class optimizer_class = {"optimizer", sizeof(optimizer), optimizer_destroy};

optimizer *optimizer_enter(op_call *call, const char *name, const wk_optimizer *held) {
    if (!op_begin_on(call, name, NULL) || !op_ok(call, handle_check(held, &optimizer_class, name, "the optimizer")))
        return NULL;
    wk_set_grad_enabled(false);
    return handle_object(held);
}

static const optimizer *sound(const wk_optimizer *held) {
    return handle_is(held, &optimizer_class) ? handle_object(held) : NULL;
}

bool group_check(op_call *call, const group *self) {
    return settings_check(call, self->algorithm->settings, &self->options) &&
           (!self->algorithm->check || self->algorithm->check(call, &self->options));
}

bool optimizer_make_room(op_call *call, optimizer *self, size_t groups, size_t members) {
    return (memory_reserve(&self->groups, &self->group_capacity, self->group_count + groups, sizeof(group)) &&
            memory_reserve(&self->members, &self->member_capacity, self->member_count + members, sizeof(member))) ||
           op_status(call, STATUS_NO_MEMORY);
}

static bool check_parameters(op_call *call, const algorithm *kind, const wk_list *parameters) {
    if (!wk_list_count(parameters))
        op_fail(call, WK_ERROR_ARGUMENT,
                "the list of parameters is empty; opened weights are frozen until wk_weights_set_trainable");
    for (size_t i = 0; !call->failure && i < wk_list_count(parameters); i++) {
        wk_tensor *t = wk_list_get(parameters, i);
        if (!op_ok(call, t)) break;
        short_text shape = dims_text(wk_shape_of(t));
        const char *dtype = dtype_name(dtype_of(t));
        if (!dtype_is_float(dtype_of(t)))
            op_fail(call, WK_ERROR_DTYPE, "parameter %zu is %s%s, but only a float can be trained", i, dtype,
                    shape.text);
        if (!wk_is_leaf(t))
            op_fail(call, WK_ERROR_AUTOGRAD, "parameter %zu (%s%s) is no leaf, so it would never get a gradient", i,
                    dtype, shape.text);
        if (kind->matrices_only && rank_of(t) != 2)
            op_fail(call, WK_ERROR_SHAPE,
                    "parameter %zu is %s%s, but %s takes only matrices; give the others to wk_adamw, and join the two: "
                    "wk_optimizer_add_groups",
                    i, dtype, shape.text, kind->name);
        op_may_write(call, wk_detach(t));
    }
    return !call->failure;
}

wk_optimizer *optimizer_new(const algorithm *kind, const wk_list *parameters, const void *defaults, const void *given) {
    op_call call;
    group first = {kind};
    size_t size = *(const size_t *)defaults;
    memcpy(&first.options, defaults, size);
    op_begin_on(&call, kind->name, NULL);
    const wk_list *each = distinct_tensors(&call, parameters);
    if (!each || !op_ok(&call, options_read(&first.options, size, given, kind->name)) || !group_check(&call, &first) ||
        !check_parameters(&call, kind, parameters))
        return op_end(&call, NULL);

    wk_optimizer *held = handle_new(object_new(&optimizer_class));
    optimizer *self = handle_object(held);
    if (op_ok(&call, held) && optimizer_make_room(&call, self, 1, list_of(each)->count)) {
        self->schedule = (wk_schedule)WK_SCHEDULE_DEFAULTS;
        self->groups[self->group_count++] = first;
        for (size_t i = 0; i < list_of(each)->count; i++)
            self->members[self->member_count++] = (member){object_retain(list_of(each)->items[i])};
    }
    return op_end(&call, held);
}

static void append_members(op_call *call, wk_list *list, const optimizer *self) {
    for (size_t i = 0; !call->failure && i < self->member_count; i++)
        op_append(call, list, handle_share(self->members[i].tensor));
}

wk_list *wk_optimizer_parameters(const wk_optimizer *held) {
    op_call call;
    const optimizer *self = optimizer_enter(&call, "optimizer_parameters", held);
    wk_list *list = wk_list_of(NULL, 0);
    if (self) append_members(&call, list, self);
    return op_end(&call, list);
}

wk_error *wk_optimizer_add_groups(wk_optimizer *held, const wk_optimizer *other) {
    op_call call;
    optimizer *self = optimizer_enter(&call, "optimizer_add_groups", held);
    if (!self || !op_ok(&call, handle_check(other, &optimizer_class, call.name, "the other optimizer")))
        return op_end_error(&call, NULL);
    const optimizer *more = handle_object(other);
    wk_list *both = wk_optimizer_parameters(held);
    append_members(&call, both, more);
    if (wk_list_count(distinct_tensors(&call, both)) != wk_list_count(both))
        op_fail(&call, WK_ERROR_ARGUMENT, "a parameter would be in two groups");
    if (call.failure || !optimizer_make_room(&call, self, more->group_count, more->member_count))
        return op_end_error(&call, NULL);

    for (size_t i = 0; i < more->member_count; i++)
        self->members[self->member_count++] =
            (member){object_retain(more->members[i].tensor), .group = self->group_count + more->members[i].group};
    for (size_t i = 0; i < more->group_count; i++) self->groups[self->group_count++] = more->groups[i];
    return op_end_error(&call, NULL);
}

size_t wk_optimizer_group_count(const wk_optimizer *held) { return sound(held) ? sound(held)->group_count : 0; }

int64_t wk_optimizer_steps(const wk_optimizer *held) { return sound(held) ? sound(held)->steps : 0; }

double wk_optimizer_get(const wk_optimizer *held, size_t index, const char *name) {
    if (index >= wk_optimizer_group_count(held)) return NAN;
    const group *g = &sound(held)->groups[index];
    const setting *found = setting_named(g->algorithm->settings, name);
    return found ? setting_get(found, &g->options) : NAN;
}

double wk_optimizer_lr(const wk_optimizer *held, size_t index) {
    const optimizer *self = sound(held);
    return self ? wk_optimizer_get(held, index, "lr") * schedule_factor(&self->schedule, self->steps) : NAN;
}

static void refuse_setting(op_call *call, const algorithm *kind, const char *name) {
    buffer names = {0};
    for (const setting *each = kind->settings; each->name; each++)
        buffer_format(&names, "%s%s", names.length ? ", " : "", each->name);
    if (names.failed) op_status(call, STATUS_NO_MEMORY);
    op_fail(call, WK_ERROR_ARGUMENT, "%s has no setting \"%s\": it has %s", kind->name, name ? name : "",
            buffer_text(&names));
    buffer_free(&names);
}

wk_error *wk_optimizer_set(wk_optimizer *held, size_t index, const char *name, double value) {
    op_call call;
    optimizer *self = optimizer_enter(&call, "optimizer_set", held);
    if (self && index >= self->group_count)
        op_fail(&call, WK_ERROR_INDEX, "there is no group %zu among %zu", index, self->group_count);
    if (!self || call.failure) return op_end_error(&call, NULL);
    group changed = self->groups[index];
    const setting *found = setting_named(changed.algorithm->settings, name);
    if (!found) refuse_setting(&call, changed.algorithm, name);
    else if (setting_set(&call, found, &changed.options, value) && group_check(&call, &changed))
        self->groups[index] = changed;
    return op_end_error(&call, NULL);
}

/* ---- Stepping. These run in a scope, and return NULL or a failure. ---- */

static void *make_states(const group *g, member *m) {
    wk_tensor *t = handle_share(m->tensor), *grad = wk_grad_of(t);
    if (!grad || is_failure(grad)) return grad;
    const setting *initial = setting_named(g->algorithm->settings, g->algorithm->initial_value);
    for (int i = 0; i < UPDATE_STATES; i++) {
        if (m->states[i] || !(g->algorithm->states(&g->options) >> i & 1)) continue;
        wk_tensor *state = wk_full(wk_shape_of(t), wk_float(initial ? setting_get(initial, &g->options) : 0),
                                   dtype_working_float(dtype_of(t)), device_handle(device_of(t)));
        if (is_failure(state)) return state;
        m->states[i] = object_retain(tensor_of(state));
    }
    return NULL;
}

static void *step_member(const group *g, member *m, double lr) {
    wk_tensor *t = handle_share(m->tensor), *grad = wk_grad_of(t), *states[UPDATE_STATES];
    if (!grad || is_failure(grad)) return grad;
    uint64_t version = view_of(grad)->storage->version;
    if (m->applied == tensor_of(grad) && m->applied_version == version) return NULL;
    const algorithm *kind = g->algorithm;
    for (int i = 0; i < UPDATE_STATES; i++)
        states[i] = kind->states(&g->options) >> i & 1 ? handle_share(m->states[i]) : NULL;

    step_facts facts = {lr, m->steps + 1, !m->stepped_m};
    wk_error *error;
    if (kind->rule) {
        update_rule rule = kind->rule(&g->options, &facts);
        error = update_parameter(t, grad, states, &rule);
    } else {
        error = kind->step(&g->options, &facts, t, grad, states);
    }
    if (error) return error;
    m->steps++;
    m->stepped_m |= states[STATE_M] != NULL;
    object_release(m->applied);
    m->applied = object_retain(tensor_of(grad));
    m->applied_version = version;
    return NULL;
}

static void forget_applied(optimizer *self) {
    for (size_t i = 0; i < self->member_count; i++) {
        object_release(self->members[i].applied);
        self->members[i].applied = NULL;
    }
}

wk_error *wk_optimizer_step(wk_optimizer *held) {
    op_call call;
    optimizer *self = optimizer_enter(&call, "optimizer_step", held);
    /* The states take the most memory, so all are made before any parameter moves. */
    for (int moving = 0; self && moving < 2; moving++) {
        for (size_t i = 0; !call.failure && i < self->member_count; i++) {
            member *m = &self->members[i];
            const group *g = &self->groups[m->group];
            wk_scope scope = wk_scope_begin();
            op_ok(&call, wk_scope_return(scope, moving ? step_member(g, m, wk_optimizer_lr(held, m->group))
                                                       : make_states(g, m)));
        }
    }
    if (self && !call.failure) {
        self->steps++;
        forget_applied(self);
    }
    return op_end_error(&call, NULL);
}

wk_error *wk_optimizer_zero_grad(wk_optimizer *held) {
    op_call call;
    optimizer *self = optimizer_enter(&call, "optimizer_zero_grad", held);
    if (self) forget_applied(self);
    for (size_t i = 0; self && !call.failure && i < self->member_count; i++)
        op_ok(&call, wk_set_grad(handle_share(self->members[i].tensor), NULL));
    return op_end_error(&call, NULL);
}
