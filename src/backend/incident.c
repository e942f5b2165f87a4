/* Carrying the facts of a device's fault to the call that reports it. */
#include "backend/incident.h"
#include "base/failure.h"
#include "base/thread_state.h"
#include <stdio.h>

static _Thread_local incident latest;

status incident_note(wk_error_kind kind, const char *operation, const char *reason, ...) {
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(latest.reason, sizeof latest.reason, reason, arguments);
    va_end(arguments);
    snprintf(latest.operation, sizeof latest.operation, "%s", operation ? operation : "");
    latest.kind = kind;
    return STATUS_DEVICE_FAULT;
}

incident incident_take(void) {
    incident taken = latest;
    latest.kind = WK_ERROR_NONE;
    return taken;
}

void *incident_failure(const char *operation) {
    incident taken = incident_take();
    return taken.kind ? fail(taken.kind, taken.operation[0] ? taken.operation : operation, "%s", taken.reason) : NULL;
}

/* A call starts with its name. */
const char *running_operation(void) {
    const char *const *call = this_thread()->modes.call;
    return call ? *call : "";
}

/* That of its scope, which is the innermost one that began outside any call. */
uint64_t running_call_number(void) {
    const thread_state *state = this_thread();
    size_t depth = state->modes.call ? state->depth : 0;
    while (depth && state->frames[depth - 1].modes.call) depth--;
    return depth ? state->frames[depth - 1].id : 0;
}
