/* Writing the data of a file of tensors. */
#include "io/tensor_writing.h"
#include "backend/devices.h"
#include "base/integers.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/utf8.h"
#include <inttypes.h>
#include <string.h>
#include <wick/wick.h>

enum { PIECE_ELEMENTS = 1 << 19, PIECE_BYTES = 16 << 20 };

wk_dtype held_dtype(const tensor_to_write *self) { return self->value ? self->value->view.dtype : self->source->dtype; }

wk_dtype written_dtype(const tensor_to_write *self) { return self->dtype ? self->dtype : held_dtype(self); }

const int64_t *written_shape(const tensor_to_write *self, size_t *rank) {
    *rank = self->value ? (size_t)self->value->view.rank : self->source->rank;
    return self->value ? self->value->view.shape : self->source->shape;
}

uint64_t written_bytes(const tensor_to_write *self) {
    if (!self->value && written_dtype(self) == self->source->dtype) return self->source->bytes;
    wk_dims shape = self->value ? view_shape(&self->value->view) : file_tensor_shape(self->source);
    return (uint64_t)dtype_bytes(written_dtype(self), dims_count(&shape));
}

void *choose_dtypes(const write_request *request) {
    wk_dtype dtype = request->dtype;
    const char *uneven = NULL;
    for (tensor_to_write *each = request->tensors; dtype && each < request->tensors + request->count; each++) {
        void *failure = each->value ? NULL : file_tensor_check(each->source, request->op);
        if (failure) return failure;
        size_t rank;
        const int64_t *shape = written_shape(each, &rank);
        if (!dtype_is_float(dtype_decoded(held_dtype(each))) || (dtype_is_block(dtype) && rank < 2)) continue;
        if (!dtype_is_block(dtype) || shape[rank - 1] % dtype_block_length(dtype) == 0) each->dtype = dtype;
        else if (!uneven) uneven = each->name;
    }
    if (uneven)
        log_warning("matrices such as %s are not quantized: %s needs rows of a multiple of %d values", uneven,
                    dtype_name(dtype), dtype_block_length(dtype));
    return NULL;
}

/* ---- The data ---- */

static void *add_bytes(tensor_writer *self, const char *bytes, uint64_t count) {
    const write_request *request = self->request;
    for (uint64_t at = 0; at < count && !self->file.error; at += PIECE_BYTES) {
        size_t length = (size_t)smaller((int64_t)(count - at), PIECE_BYTES);
        file_writer_add(&self->file, bytes + at, length);
        if (self->watch) self->watch(self->watcher, bytes + at, length);
        self->done += length;
        if (request->progress && !request->progress(self->done, self->total, request->user))
            return fail(WK_ERROR_CANCELLED, request->op, "the writing of %s was cancelled", request->path);
    }
    return NULL;
}

/* A cast is silent about overflow, and a block has no room for NaN or infinity beside other values. */
static void *check_survival(const tensor_writer *self, const wk_tensor *piece, const wk_tensor *converted) {
    if (is_failure(piece)) return (void *)piece;
    if (wk_dtype_of(piece) == wk_dtype_of(converted) || wk_dtype_of(converted) == WK_F64) return NULL;
    wk_tensor *lost = wk_any(wk_ne(wk_isfinite(piece), wk_isfinite(converted)), WK_ALL_DIMS, false);
    if (is_failure(lost)) return lost;
    bool is_lost = false;
    wk_error *error = wk_read(lost, &is_lost, 1, WK_BOOL);
    if (error || !is_lost) return error;
    return fail(WK_ERROR_DTYPE, self->request->op, "cannot write %s: %s has values that %s cannot hold",
                self->request->path, self->item->name, dtype_name(wk_dtype_of(converted)));
}

static void *write_piece(tensor_writer *self, const wk_tensor *piece) {
    wk_dtype dtype = written_dtype(self->item);
    wk_tensor *on_cpu = wk_to_device(piece, device_handle(&cpu_device));
    if (dtype_is_block(wk_dtype_of(on_cpu)) && wk_dtype_of(on_cpu) != dtype) on_cpu = wk_cast(on_cpu, WK_F32);
    wk_tensor *ready = wk_cast(on_cpu, dtype);
    void *failure = is_failure(ready) ? ready : check_survival(self, on_cpu, ready);
    if (failure) return failure;
    uint64_t bytes = (uint64_t)dtype_bytes(dtype, wk_numel(ready));
    if (!dtype_is_block(dtype) && view_is_contiguous(view_of(ready)))
        return add_bytes(self, view_data(view_of(ready)), bytes);
    if (!self->gathered && !(self->gathered = memory_allocate(PIECE_ELEMENTS * sizeof(double))))
        return fail_out_of_memory();
    failure = wk_read(ready, self->gathered, (size_t)wk_numel(ready), WK_AUTO);
    return failure ? failure : add_bytes(self, self->gathered, bytes);
}

/* Cuts the tensor along `axis` and, if one slice is still too large, the axes after it. */
static void *write_in_pieces(tensor_writer *self, const wk_tensor *t, int axis) {
    if (is_failure(t)) return (void *)t;
    if (wk_numel(t) <= PIECE_ELEMENTS) return write_piece(self, t);
    int64_t length = wk_size(t, axis), step = larger(1, PIECE_ELEMENTS / (wk_numel(t) / length));
    void *failure = NULL;
    for (int64_t start = 0; start < length && !failure && !self->file.error; start += step) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *part = wk_narrow(t, axis, start, smaller(step, length - start));
        failure = wk_scope_return(scope, write_in_pieces(self, part, axis + 1));
    }
    return failure;
}

void *tensor_writer_add(tensor_writer *self, const tensor_to_write *item) {
    self->item = item;
    if (written_bytes(item) == 0) return NULL;
    if (!item->value && !item->source->stored && !item->reorder && written_dtype(item) == held_dtype(item))
        return add_bytes(self, file_tensor_data(item->source), item->source->bytes);
    wk_scope scope = wk_scope_begin();
    wk_set_grad_enabled(false);
    wk_set_promotion(WK_ALLOW);
    wk_set_broadcasting(WK_ALLOW);
    wk_tensor *t =
        item->value ? handle_share(item->value) : file_tensor_load(item->source, &cpu_device, self->request->op);
    if (item->reorder) t = item->reorder(t, item->head_width);
    return wk_scope_return(scope, write_in_pieces(self, t, 0));
}

/* An empty tensor may have any other sizes, and whether a reader takes them depends on the order of its axes. */
static bool can_be_counted(const file_tensor *source) {
    int64_t bytes = sizeof(double);
    for (size_t axis = 0; axis < source->rank; axis++)
        if (__builtin_mul_overflow(bytes, larger(source->shape[axis], 1), &bytes)) return false;
    return true;
}

static void *check_writable(const tensor_to_write *item, const char *path, const char *op) {
    if (!utf8_is_valid(span_of(item->name)))
        return fail(WK_ERROR_ARGUMENT, op, "cannot write %s: the name %s is not UTF-8", path, item->name);
    if (item->value ? !device_has_data(item->value->view.storage->device) : !item->source->file->mapping)
        return fail(WK_ERROR_DEVICE, op, "cannot write %s: %s is on meta, which has no data", path, item->name);
    if (!item->value && !can_be_counted(item->source))
        return fail(WK_ERROR_LIMIT, op, "cannot write %s: %s has a shape too large to address", path, item->name);
    /* No other format has a name for a dtype of NumPy's or PyTorch's that wick lacks. */
    return !written_dtype(item) && item->source->file->arrays ? file_tensor_check(item->source, op) : NULL;
}

static void pad(file_writer *file, uint64_t length, size_t alignment) {
    static const char zeros[64] = {0};
    for (int64_t left = (int64_t)(-length % alignment); left > 0; left -= (int64_t)sizeof zeros)
        file_writer_add(file, zeros, (size_t)smaller(left, sizeof zeros));
}

void *tensor_writer_begin(tensor_writer *self, const write_request *request) {
    *self = (tensor_writer){.request = request};
    if (request->count > MOST_TENSORS)
        return fail(WK_ERROR_LIMIT, request->op, "cannot write %s: there are %zu tensors; wick allows %d in a file",
                    request->path, request->count, MOST_TENSORS);
    for (size_t i = 0; i < request->count; i++) {
        void *failure = check_writable(&request->tensors[i], request->path, request->op);
        if (failure) return failure;
        self->total += written_bytes(&request->tensors[i]);
    }
    return file_writer_begin(&self->file, request->path, request->op);
}

void *tensor_writer_end(tensor_writer *self, void *failure) {
    memory_free(self->gathered);
    if (!failure) return file_writer_finish(&self->file);
    file_writer_abandon(&self->file);
    return failure;
}

void *tensors_write(const write_request *request, const buffer *header, size_t alignment) {
    if (header->failed) return fail_out_of_memory();
    if (header->length > MOST_HEADER_BYTES)
        return fail(WK_ERROR_LIMIT, request->op, "cannot write %s: its header would have %zu bytes; wick allows %d",
                    request->path, header->length, MOST_HEADER_BYTES);
    tensor_writer self;
    void *failure = tensor_writer_begin(&self, request);
    if (failure) return failure;
    file_writer_add(&self.file, header->data, header->length);
    pad(&self.file, header->length, alignment);
    for (size_t i = 0; i < request->count && !failure && !self.file.error; i++) {
        failure = tensor_writer_add(&self, &request->tensors[i]);
        pad(&self.file, written_bytes(&request->tensors[i]), alignment);
    }
    return tensor_writer_end(&self, failure);
}
