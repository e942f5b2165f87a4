/* Moving data to and from a device. Whatever waits for the device also reports the bad index that it has met. */
#include "backend/cpu/cpu.h"
#include "backend/devices.h"
#include "backend/formula.h"
#include "backend/gpu/gpu.h"
#include <inttypes.h>
#include <stddef.h>

static status read_record(gpu *self, fault_record *record) {
    self->counts.waits++;
    return self->driver->download(self->state, record, self->fault, 0, sizeof *record);
}

/* The caller holds the lock. */
static status report_bad_index(gpu *self) {
    static const fault_record clean;
    fault_record record;
    if (!self->may_have_fault) return STATUS_OK;
    TRY(read_record(self, &record));
    if (record.claimed)
        TRY(self->driver->upload(self->state, self->fault, 0, &clean, offsetof(fault_record, zero_divisor_call)));
    self->may_have_fault = false;
    if (!record.claimed) return STATUS_OK;
    bool negative = record.is_signed && record.index < 0;
    return incident_note(WK_ERROR_INDEX, (const char *)record.name,
                         "index %s%" PRIu64 " is out of range for an axis of size %" PRId64
                         ", as %s found after the call had returned",
                         negative ? "-" : "", negative ? 0 - (uint64_t)record.index : (uint64_t)record.index,
                         record.limit, self->device.name);
}

status gpu_synchronize(device *base) {
    gpu *self = gpu_of(base);
    TRY(gpu_enter(self));
    self->counts.waits++;
    status result = self->driver->wait(self->state);
    return gpu_leave(self, result == STATUS_OK ? report_bad_index(self) : result);
}

status gpu_check_division(gpu *self, uint64_t call) {
    fault_record record;
    TRY(gpu_enter(self));
    TRY(gpu_leave(self, read_record(self, &record)));
    return record.zero_divisor_call == call ? STATUS_DIVIDE_BY_ZERO : STATUS_OK;
}

static bool is_on_host(const view *v) { return v->storage->device == &cpu_device; }

/* All the bytes that `from` spans, to where `to` starts. */
static status copy_span(gpu *self, const view *to, const view *from) {
    const view *far = is_on_host(to) ? from : to;
    const gpu_block *block = far->storage->data;
    size_t size = (size_t)dtype_size(from->dtype), bytes = (size_t)view_extent(from) * size;
    size_t offset = (size_t)far->offset * size;
    if (bytes == 0) return STATUS_OK;
    TRY(gpu_enter(self));
    if (far == to)
        return gpu_leave(self, self->driver->upload(self->state, block->memory, offset, view_data(from), bytes));
    self->counts.waits++;
    status result = self->driver->download(self->state, view_data(to), block->memory, offset, bytes);
    return gpu_leave(self, result == STATUS_OK ? report_bad_index(self) : result);
}

static void take_layout(view *v, const view *model) {
    storage *own = v->storage;
    *v = *model;
    v->storage = own;
    v->offset = 0;
}

status gpu_mirror(gpu *self, scratch *made, const view *from) {
    TRY(scratch_make(made, is_on_host(from) ? &self->device : &cpu_device, from->dtype, WK_DIMS(view_extent(from))));
    take_layout(&made->view, from);
    return copy_span(self, &made->view, from);
}

static bool lie_alike(const view *a, const view *b) {
    for (int i = 0; i < a->rank; i++)
        if (a->shape[i] != 1 && a->strides[i] != b->strides[i]) return false;
    return true;
}

static status copy_in_place(gpu *self, const view *to, const view *from) {
    return is_on_host(to) ? cpu_map(&cpu_device, &(map_job){FORMULA_copy, to->dtype, to, {from}})
                          : gpu_copy(self, to, from);
}

/* `to` is dense. A source that lies otherwise is first put in its order, where it is. */
static status transfer_to_dense(gpu *self, const view *to, const view *from) {
    if (lie_alike(to, from)) return copy_span(self, to, from);
    scratch ordered = {0};
    status result = scratch_make(&ordered, from->storage->device, to->dtype, view_shape(to));
    take_layout(&ordered.view, to);
    if (result == STATUS_OK) result = copy_in_place(self, &ordered.view, from);
    if (result == STATUS_OK) result = copy_span(self, to, &ordered.view);
    scratch_free(&ordered);
    return result;
}

status gpu_transfer(device *base, const view *to, const view *from) {
    gpu *self = gpu_of(base);
    if (view_is_dense(to)) return transfer_to_dense(self, to, from);
    scratch arrived = {0};
    status result = scratch_make(&arrived, to->storage->device, to->dtype, view_shape(to));
    if (result == STATUS_OK) result = transfer_to_dense(self, &arrived.view, from);
    if (result == STATUS_OK) result = copy_in_place(self, to, &arrived.view);
    scratch_free(&arrived);
    return result;
}
