/* What the operations' frame shares with the wording of its errors. Operations themselves need only op.h. */
#pragma once
#include "ops/op.h"

static inline bool goes_with_any_device(const tensor *t) {
    return t->view.rank == 0 && t->view.storage->device == &cpu_device;
}

/* Sets `text` to the operands of `call`, an op_call, as an error would list them. */
void op_describe_operands(const void *call, buffer *text);
