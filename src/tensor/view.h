/* Storage, and the strided views of it that back ends work on. */
#pragma once
#include "base/object.h"
#include "tensor/dtype.h"

typedef struct device device;

typedef struct {
    object object;
    device *device;
    void *data;               /* an address on the CPU; the back end's own token elsewhere; NULL on meta */
    size_t bytes;             /* allocated from the device; 0 if the memory is borrowed */
    _Atomic uint64_t version; /* counts writes in place, so that autograd sees a saved tensor change */
    int64_t panel_width;      /* 0, or the length of the rows of blocks that the CPU has interleaved in panels */
    bool borrowed, read_only;
    void (*deleter)(void *user);
    void *user;
} storage;

/* Element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ..., counted in elements. No stride is negative.
 * Only the first `rank` entries of the arrays are set. */
typedef struct {
    storage *storage;
    int64_t offset;
    wk_dtype dtype;
    int rank;
    int64_t shape[WK_MAX_RANK], strides[WK_MAX_RANK];
} view;

/* The first element of a view in the CPU's memory, aligned to the element's size. */
static inline void *view_data(const view *v) { return (char *)v->storage->data + v->offset * dtype_size(v->dtype); }

/* The same for any dtype, a block dtype too. */
static inline void *view_bytes(const view *v) { return (char *)v->storage->data + dtype_bytes(v->dtype, v->offset); }

static inline int64_t view_count(const view *v) {
    int64_t count = 1;
    for (int i = 0; i < v->rank; i++) count *= v->shape[i];
    return count;
}

wk_dims view_shape(const view *v);
bool view_is_contiguous(const view *v);

/* Whether the last axis runs through whole blocks of the dtype, as it must in a tensor of a block dtype. */
bool view_has_whole_blocks(const view *v);

/* Whether the elements fill a block of memory exactly, in some order of the axes. */
bool view_is_dense(const view *v);

/* How many elements lie from the first to the last, both included; 0 for an empty view. */
int64_t view_extent(const view *v);

/* Whether two elements of the view may be one in memory, and whether two views may share an element. */
bool view_overlaps_itself(const view *v);
bool views_overlap(const view *a, const view *b);

/* Whether the two name the same elements in the same order. */
bool views_equal(const view *a, const view *b);

/* These change a view in place. Their arguments are valid, and axes are not negative. */
void view_set_contiguous(view *v, const wk_dims *shape);
void view_broadcast(view *v, const wk_dims *shape);
void view_transpose(view *v, int first, int second);
void view_narrow(view *v, int axis, int64_t start, int64_t length);
void view_insert_axis(view *v, int axis, int64_t size, int64_t stride); /* needs rank < WK_MAX_RANK */
void view_remove_axis(view *v, int axis);

/* Gives the view another shape with as many elements; false, with no change, if that would take a copy. */
bool view_reshape(view *v, const wk_dims *shape);
