/* Listing the arrays of a file, and copying out those that cannot be used where they lie. */
#include "io/stored_array.h"
#include "base/memory.h"
#include "io/gzip.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>

/* A file's tensors may together take this, and DEFLATE_RATIO times its size. Only repeated elements, or views of
 * one deflated storage, can come to more. */
#define FREE_BYTES ((uint64_t)1 << 30)

enum { SPARSE = 8 }; /* a view that spans more than so many times its bytes is not copied with its gaps */

typedef struct stored_array {
    struct stored_array *next;
    array_layout layout;
    file_mapping *source; /* the file again, where no write to a mapped tensor shows; NULL unless the array is copied */
    uint64_t span;        /* the bytes from the first element through the last */
    size_t index;         /* among the file's tensors */
    int64_t axes[];       /* the shape and the strides; after them lie the names */
} stored_array;

void stored_arrays_free(stored_array *first) {
    for (stored_array *next; first; first = next) {
        next = first->next;
        object_release(first->source);
        memory_free(first);
    }
}

static bool lies_plainly(const array_layout *self) {
    return !self->strides && !self->big_endian && !self->negated && !self->holder.deflated;
}

/* ---- Listing ---- */

/* Sets the tensor's bytes and the array's span, and drops strides that are those of row-major order. False if either
 * cannot be counted. */
static bool measure(file_tensor *entry, stored_array *array, int64_t element_bytes) {
    const int64_t *strides = array->layout.strides;
    array->layout.strides = NULL;
    for (size_t i = 0; i < entry->rank; i++)
        if (entry->shape[i] == 0) return true;
    int64_t count = 1, span = 1, reach;
    for (size_t i = entry->rank; i-- > 0;) {
        int64_t size = entry->shape[i], stride = strides ? strides[i] : count;
        if (size > 1 && stride != count) array->layout.strides = strides;
        if (__builtin_mul_overflow(size - 1, stride, &reach) || __builtin_add_overflow(span, reach, &span) ||
            __builtin_mul_overflow(count, size, &count))
            return false;
    }
    if (__builtin_mul_overflow(count, element_bytes, &count) || __builtin_mul_overflow(span, element_bytes, &span))
        return false;
    entry->bytes = (uint64_t)count;
    array->span = (uint64_t)span;
    return true;
}

/* Gives the file a copy of the tensor and its layout. */
static stored_array *append(array_list *self, const file_tensor *given, const array_layout *layout) {
    tensor_file *file = self->file;
    size_t rank = given->rank, name_bytes = strlen(given->name) + 1, dtype_bytes = strlen(given->dtype_name) + 1;
    if (!memory_reserve(&file->tensors, &self->capacity, file->count + 1, sizeof *file->tensors)) return NULL;
    stored_array *array = memory_allocate(sizeof *array + 2 * rank * sizeof(int64_t) + name_bytes + dtype_bytes);
    if (!array) return NULL;
    *array = (stored_array){file->arrays, *layout, .index = file->count};
    file->arrays = array;
    for (size_t i = 0; i < rank; i++) {
        array->axes[i] = given->shape[i];
        array->axes[rank + i] = layout->strides && given->shape[i] > 1 ? layout->strides[i] : 0;
    }
    if (layout->strides) array->layout.strides = array->axes + rank;
    char *names = (char *)(array->axes + 2 * rank);
    file->tensors[file->count++] =
        (file_tensor){.file = file,
                      .name = memcpy(names, given->name, name_bytes),
                      .dtype_name = memcpy(names + name_bytes, given->dtype_name, dtype_bytes),
                      .shape = array->axes,
                      .rank = rank,
                      .dtype = given->dtype};
    return array;
}

void *array_list_add(array_list *self, const file_tensor *given, int element_bytes, const array_layout *layout) {
    const mapped_bytes *file = self->bytes;
    if (self->file->count == MOST_TENSORS) return tensor_file_fail_count(self->file, file->op);
    stored_array *array = append(self, given, layout);
    if (!array) return fail_out_of_memory();
    file_tensor *entry = &self->file->tensors[array->index];
    uint64_t size = layout->holder.size, start = layout->start;
    if (!element_bytes) entry->bytes = size - start;
    else if (!measure(entry, array, element_bytes))
        return fail(WK_ERROR_FORMAT, file->op, "%s is damaged: tensor %s has a shape too large to address", file->path,
                    entry->name);
    if (!entry->bytes) return NULL;
    if (start > size || array->span > size - start)
        return fail(WK_ERROR_FORMAT, file->op,
                    "%s is cut short or damaged: tensor %s needs %" PRIu64 " bytes, and has %" PRIu64, file->path,
                    entry->name, array->span, start > size ? 0 : size - start);
    self->total += layout->holder.deflated && size > entry->bytes ? size : entry->bytes;
    if (self->total > FREE_BYTES && (self->total - FREE_BYTES) / DEFLATE_RATIO > file->size)
        return fail(WK_ERROR_LIMIT, file->op,
                    "%s has only %" PRIu64 " bytes, but up to %s its tensors would take %" PRIu64
                    "; wick allows 1 GiB and %d times a file's size",
                    file->path, file->size, entry->name, self->total, DEFLATE_RATIO);

    array->layout.big_endian &= element_bytes > 1;
    entry->offset = layout->holder.offset + (layout->holder.deflated ? 0 : start);
    if (!lies_plainly(&array->layout) || layout->holder.has_crc) entry->stored = array;
    return NULL;
}

static int by_position(const void *first, const void *second) {
    const stored_array *a = *(stored_array *const *)first, *b = *(stored_array *const *)second;
    uint64_t x = a->layout.holder.offset + a->layout.start, y = b->layout.holder.offset + b->layout.start;
    return x != y ? (x > y) - (x < y) : (a->index > b->index) - (a->index < b->index);
}

/* Of tensors that share bytes only the first stays mapped, or a write to one would change another unseen. */
static void *part_overlapping(tensor_file *file) {
    stored_array **sorted = memory_zeroed(file->count, sizeof *sorted);
    if (!sorted) return fail_out_of_memory();
    size_t count = 0;
    for (stored_array *array = file->arrays; array; array = array->next)
        if (array->span && !file->tensors[array->index].stored) sorted[count++] = array;
    qsort(sorted, count, sizeof *sorted, by_position);
    uint64_t reached = 0;
    for (size_t i = 0; i < count; i++) {
        file_tensor *entry = &file->tensors[sorted[i]->index];
        if (entry->offset < reached) entry->stored = sorted[i];
        else reached = entry->offset + entry->bytes;
    }
    memory_free(sorted);
    return NULL;
}

static void *map_for_copies(tensor_file *self, const open_file *file) {
    file_mapping *source = NULL;
    for (stored_array *array = self->arrays; array; array = array->next) {
        if (!self->tensors[array->index].stored) continue;
        void *failure = source ? NULL : file_map(file, &source);
        if (failure) return failure;
        array->source = object_retain(source);
    }
    object_release(source);
    return NULL;
}

void *array_list_read(tensor_file *self, const open_file *file, bool with_data, void *(*read)(array_list *arrays)) {
    void *failure = file_map(file, &self->mapping);
    if (failure) return failure;
    failure = read(&(array_list){self, &(mapped_bytes){file->path, file->op, self->mapping->data, file->size}});
    if (failure || (failure = part_overlapping(self))) return failure;
    if (with_data) return map_for_copies(self, file);
    object_release(self->mapping);
    self->mapping = NULL;
    return NULL;
}

/* ---- Loading ---- */

bool stored_arrays_are_one(const file_tensor *a, const file_tensor *b) {
    return a->file == b->file && a->offset == b->offset && (!a->stored || lies_plainly(&a->stored->layout)) &&
           (!b->stored || lies_plainly(&b->stored->layout));
}

void swap_bytes(void *data, size_t bytes, size_t element_bytes) {
    for (char *element = data; element_bytes > 1 && element < (char *)data + bytes; element += element_bytes) {
        for (size_t i = 0; i < element_bytes / 2; i++) {
            char byte = element[i];
            element[i] = element[element_bytes - 1 - i];
            element[element_bytes - 1 - i] = byte;
        }
    }
}

/* The array's whole span, in this shape. */
static wk_tensor *unpack(const file_tensor *self, wk_dims shape, const char *op) {
    const stored_array *array = self->stored;
    const file_mapping *mapping = array->source;
    wk_tensor *t = wk_empty(shape, self->dtype, NULL);
    if (is_failure(t)) return t;
    char *data = view_data(view_of(t));
    void *failure = zip_extract(&(mapped_bytes){self->file->path, op, mapping->data, mapping->size},
                                &array->layout.holder, array->layout.start, data, array->span, true);
    if (failure) return failure;
    if (array->layout.big_endian) swap_bytes(data, (size_t)array->span, (size_t)dtype_size(self->dtype));
    return t;
}

/* Element by element, for a view such as a column: copying the span of each of many would take the square of the file.
 */
static wk_tensor *pick(const file_tensor *self, wk_dims shape) {
    const array_layout *layout = &self->stored->layout;
    wk_tensor *t = wk_empty(shape, self->dtype, NULL);
    if (is_failure(t)) return t;
    const char *first = self->stored->source->data + self->offset;
    char *data = view_data(view_of(t));
    size_t width = (size_t)dtype_size(self->dtype);
    int64_t index[WK_MAX_RANK] = {0}, at = 0;
    for (char *out = data; out < data + self->bytes; out += width) {
        memcpy(out, first + (size_t)at * width, width);
        int axis = shape.count - 1;
        for (; axis >= 0 && index[axis] + 1 == shape.at[axis]; index[axis--] = 0)
            at -= index[axis] * layout->strides[axis];
        if (axis >= 0) index[axis]++, at += layout->strides[axis];
    }
    if (layout->big_endian) swap_bytes(data, (size_t)self->bytes, width);
    return t;
}

static wk_tensor *load_strided(const file_tensor *self, wk_dims shape, const char *op) {
    const stored_array *array = self->stored;
    if (array->span / SPARSE > self->bytes && !array->layout.holder.deflated) return pick(self, shape);
    wk_tensor *whole = unpack(self, WK_DIMS((int64_t)array->span / dtype_size(self->dtype)), op);
    if (is_failure(whole)) return whole;
    view strided = *view_of(whole);
    view_set_contiguous(&strided, &shape);
    memcpy(strided.strides, array->layout.strides, self->rank * sizeof *strided.strides);
    return wk_contiguous(handle_new(tensor_new(&strided)));
}

wk_tensor *stored_array_load(const file_tensor *self, const char *op) {
    const array_layout *layout = &self->stored->layout;
    wk_dims shape = file_tensor_shape(self);
    wk_scope scope = wk_scope_begin();
    wk_tensor *t = layout->strides ? load_strided(self, shape, op) : unpack(self, shape, op);
    return wk_scope_return(scope, layout->negated ? wk_neg(t) : t);
}
