/* What a back end says of a STATUS_DEVICE_FAULT, which may stem from an operation that has long returned. */
#pragma once
#include "tensor/backend.h"

enum { INCIDENT_NAME_BYTES = 40 };

typedef struct {
    wk_error_kind kind;
    char operation[INCIDENT_NAME_BYTES]; /* empty for the one that is running */
    char reason[600];
} incident;

/* Keeps the facts for this thread, and returns STATUS_DEVICE_FAULT. `operation` may be NULL. */
status incident_note(wk_error_kind kind, const char *operation, const char *reason, ...) PRINTF_LIKE(3, 4);

/* The facts that this thread noted last, which are then forgotten; `kind` is WK_ERROR_NONE if there are none. */
incident incident_take(void);

/* The same as a failure, of `operation` unless it names its own; NULL if there are none. */
void *incident_failure(const char *operation);

/* The user's call that this thread is in: its name, and a number that no other call has. "" and 0 outside any. */
const char *running_operation(void);
uint64_t running_call_number(void);
