/* Putting a kernel in a device's queue. */
#include "backend/devices.h"
#include "backend/gpu/gpu.h"
#include <string.h>

_Static_assert(MOST_LOOPS == WK_MAX_RANK, "a loop for each axis");
_Static_assert(sizeof(uint64_t) * NAME_WORDS == INCIDENT_NAME_BYTES, "a name fits an incident");

origin current_origin(void) {
    static _Atomic uint64_t outside_any = UINT64_MAX;
    origin made = {running_call_number()};
    if (!made.call) made.call = outside_any--;
    const char *name = running_operation();
    memcpy(made.name, name, strnlen(name, sizeof made.name - 1));
    return made;
}

uint64_t value_bits(parameter value, wk_dtype compute) {
    union {
        float single;
        double wide;
        uint32_t narrow_bits;
        uint64_t bits;
    } number = {.bits = (uint64_t)value.integer};
    if (compute == WK_F32) number.single = (float)value.real;
    if (compute == WK_F64) number.wide = value.real;
    return compute == WK_F32 ? number.narrow_bits : number.bits;
}

static status enqueue(gpu *self, const launch *what, const view *const *operands, kernel_call *call) {
    for (int i = 0; i < OPERANDS; i++) {
        const gpu_block *block = operands[i] ? operands[i]->storage->data : NULL;
        call->memories[i] = block ? block->memory : self->fault; /* some APIs take no null */
        if (!operands[i]) continue;
        call->head.offsets[i] = dtype_bytes(operands[i]->dtype, operands[i]->offset);
        call->head.dtypes |= (uint64_t)operands[i]->dtype << 8 * i;
    }
    call->memories[OPERANDS] = self->fault;
    for (int i = 0; i < CHOICES; i++) call->head.choices |= (uint64_t)what->choices[i] << 8 * i;

    kernel_key key = {what->kernel, what->compute, false, call->head.dtypes, call->head.choices};
    void *kernel;
    TRY(gpu_enter(self));
    status result = gpu_find_kernel(self, &key, what->work, &kernel);
    if (result == STATUS_OK) result = self->driver->launch(self->state, kernel, call);
    self->may_have_fault |= what->takes_index;
    self->counts.launches++;
    return gpu_leave(self, result);
}

/* A number, or a 0-d tensor of the CPU's, may be an operand on any device. Those from `first` on are moved there. */
static status enqueue_resident(gpu *self, const launch *what, const view **operands, int first, kernel_call *call) {
    while (first < OPERANDS && !(operands[first] && operands[first]->storage->device == &cpu_device)) first++;
    if (first == OPERANDS) return enqueue(self, what, operands, call);
    scratch moved = {0};
    status result = gpu_mirror(self, &moved, operands[first]);
    operands[first] = &moved.view;
    if (result == STATUS_OK) result = enqueue_resident(self, what, operands, first + 1, call);
    operands[first] = NULL;
    scratch_free(&moved);
    return result;
}

status gpu_launch(gpu *self, const launch *what, const void *arguments, size_t bytes) {
    if (what->groups > INT32_MAX)
        return incident_note(WK_ERROR_LIMIT, NULL, "the work is too large for one launch on %s", self->device.name);
    const view *operands[OPERANDS];
    memcpy(operands, what->operands, sizeof operands);
    kernel_call call = {.arguments = arguments, .argument_bytes = bytes, .groups = what->groups};
    return enqueue_resident(self, what, operands, 0, &call);
}
