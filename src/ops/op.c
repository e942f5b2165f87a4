/* Beginning and ending a call. */
#include "ops/op.h"
#include "base/profile.h"
#include "base/thread_state.h"
#include "ops/block_dtypes.h"
#include "ops/history.h"
#include "ops/op_errors.h"

size_t op_input_count(const op_call *call) {
    return (size_t)call->operand_count + (call->list ? call->list->count : 0);
}

tensor *op_input(const op_call *call, size_t index) {
    if (index >= (size_t)call->operand_count) return call->list->items[index - (size_t)call->operand_count];
    const wk_tensor *t = call->operands[index].tensor;
    return handle_is(t, &tensor_class) ? tensor_of(t) : NULL;
}

const op_call *op_users_call(const op_call *call) {
    const op_call *outermost = this_thread()->modes.call;
    return outermost ? outermost : call;
}

bool op_ok(op_call *call, const void *held) {
    /* wk_failed marks a wk_error as read, even one that only repeats the call's failure. */
    if (is_failure(held) && wk_failed(held) && !call->failure) call->failure = wk_ref(held);
    return !call->failure;
}

/* Takes in the inputs from `first` on, which are sound. */
static bool admit(op_call *call, const thread_modes *modes, size_t first) {
    bool placed = false, any_blocks = false;
    for (size_t i = 0, count = op_input_count(call); i < count; i++) {
        tensor *t = op_input(call, i);
        if (!t) continue;
        if (!goes_with_any_device(t)) {
            if (placed && t->view.storage->device != call->device)
                return op_fail(call, WK_ERROR_DEVICE,
                               "the operands are on different devices, %s and %s; move one: wk_to_device",
                               call->device->name, t->view.storage->device->name);
            call->device = t->view.storage->device;
            placed = true;
        }
        if (i < first) continue;
        any_blocks |= dtype_is_block(t->view.dtype);
        if (is_stale_view(t) && !history_refresh_view(call, t)) return false;
        if (requires_grad(t)) {
            call->tracked |= modes->grad_enabled;
            if (modes->region) ((region *)modes->region)->versions += t->view.storage->version;
        }
        if (call->watches_nan && history_has_nan(t)) call->watches_nan = false;
    }
    return !any_blocks || op_decode_inputs(call);
}

bool op_begin(op_call *call, const char *name, const operand *operands, int count) {
    thread_modes *modes = &this_thread()->modes;
    call->scope = wk_scope_begin();
    call->name = name;
    call->device = &cpu_device;
    call->failure = NULL;
    call->tracked = call->has_stand_ins = false;
    call->outermost = !modes->call;
    call->watches_nan = call->outermost && modes->nan_check;
    call->operand_count = count;
    call->list = NULL;
    /* Without its scope the call could not undo what it does to the modes. */
    if (!call->scope.id) call->failure = fail_out_of_memory();
    else if (call->outermost) modes->call = call;
    if (profiling) profile_begin(call, call->outermost ? SPAN_CALL : SPAN_STEP, name);

    bool sound = true;
    for (int i = 0; i < count; i++) {
        call->operands[i] = operands[i];
        const wk_tensor *t = operands[i].tensor;
        sound &= handle_is(t, &tensor_class) || (!t && operands[i].optional);
    }
    /* An earlier failure is the first cause, so it goes before any complaint of this call's. */
    for (int i = 0; !sound && i < count; i++) op_ok(call, operands[i].tensor);
    for (int i = 0; !sound && i < count; i++)
        if (!op_input(call, (size_t)i) && (operands[i].tensor || !operands[i].optional))
            op_fail(call, WK_ERROR_ARGUMENT, "%s is %s", operands[i].name,
                    operands[i].tensor ? "not a tensor" : "NULL");
    return !call->failure && admit(call, modes, 0);
}

bool op_begin_on(op_call *call, const char *name, const wk_device *where) {
    bool begun = op_begin(call, name, NULL, 0);
    call->watches_nan = false; /* with no operands, any NaN was asked for or is unset memory */
    return begun && op_device(call, where);
}

bool op_device(op_call *call, const wk_device *where) {
    if (!op_ok(call, where)) return false;
    if (where && !handle_is(where, &device_class))
        return op_fail(call, WK_ERROR_ARGUMENT, "the device is not a device");
    call->device = device_or_cpu(where);
    return true;
}

bool op_list(op_call *call, const wk_list *list, const char *what) {
    if (!op_ok(call, list)) return false;
    if (!handle_is(list, &list_class))
        return op_fail(call, WK_ERROR_ARGUMENT, "%s is %s", what, list ? "not a list" : "NULL");
    for (size_t i = 0; i < list_of(list)->count; i++)
        if (!list_of(list)->items[i]) return op_fail(call, WK_ERROR_ARGUMENT, "tensor %zu of %s is absent", i, what);
    return true;
}

bool op_add_list(op_call *call, const wk_list *list) {
    if (!op_list(call, list, "the list")) return false;
    call->list = list_of(list);
    return admit(call, &this_thread()->modes, (size_t)call->operand_count);
}

bool op_append(op_call *call, wk_list *list, const wk_tensor *t) {
    return op_ok(call, list) && op_ok(call, t) &&
           (list_push(list_of(list), tensor_of(t)) || op_status(call, STATUS_NO_MEMORY));
}

static void check_for_nan(op_call *call, const void *result) {
    bool found = handle_is(result, &tensor_class) && history_has_nan(tensor_of(result));
    for (size_t i = 0; handle_is(result, &list_class) && i < list_of(result)->count; i++)
        found = found || history_has_nan(list_of(result)->items[i]);
    if (found) op_fail(call, WK_ERROR_AUTOGRAD, "made a NaN out of operands with none");
}

/* Waits for the device, or the call's time would be only that of queueing its kernels. */
static __attribute__((noinline)) void end_profiled(op_call *call) {
    device *where = call->device;
    if (where->backend->synchronize) op_status(call, where->backend->synchronize(where));
    profile_end(call, &(span_facts){op_describe_operands, where->name, where->in_use});
}

void *op_end(op_call *call, const void *result) {
    /* An operation with nothing to do hands back its input, as it saw it. */
    if (call->has_stand_ins && handle_is(result, &tensor_class)) result = handle_share(tensor_of(result));
    if (call->watches_nan && !call->failure) check_for_nan(call, result);
    if (profiling) end_profiled(call);
    return (wk_scope_return)(call->scope, call->failure ? call->failure : result);
}

void op_end_pair(op_call *call, wk_tensor **first, wk_tensor **second) {
    if (call->has_stand_ins && handle_is(*second, &tensor_class)) *second = handle_share(tensor_of(*second));
    wk_tensor *kept = op_ok(call, *first) && op_ok(call, *second) ? wk_keep(wk_ref(*second)) : NULL;
    op_ok(call, kept);
    *first = op_end(call, *first);
    *second = wk_ref(is_failure(*first) ? *first : kept);
    wk_release(kept);
    if (is_failure(*second) && !is_failure(*first)) {
        wk_release(*first);
        *first = wk_ref(*second);
    }
}

wk_error *op_end_error(op_call *call, const void *last) {
    if (op_ok(call, last) && call->watches_nan && call->operand_count) check_for_nan(call, call->operands[0].tensor);
    if (profiling) end_profiled(call);
    return scope_return_error(call->scope, call->failure);
}
