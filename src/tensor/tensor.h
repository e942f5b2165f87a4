/* The objects behind wk_tensor and wk_list. */
#pragma once
#include "tensor/backend.h"
#include "tensor/stand_in.h"

typedef struct tensor {
    object object;
    object *autograd;    /* autograd's node, or NULL if the tensor takes no part in a graph */
    struct tensor *base; /* the tensor that this is a view of, itself no view; or NULL */
    uint64_t revision;   /* autograd's: how often a base's history was rewritten, and what a view last saw of that */
    int output;          /* autograd's: which of its node's results this is */
    bool is_number;      /* made by wk_float and its kin */
    view view;
} tensor;

typedef struct {
    object object;
    tensor **items; /* an absent gradient is NULL */
    size_t count, capacity;
} tensor_list;

extern const object_class tensor_class, list_class;

/* A tensor over `layout`, whose storage it retains; NULL without memory. */
tensor *tensor_new(const view *layout);

/* A contiguous tensor with new storage, for a valid shape; NULL without memory or over the device's cap. */
tensor *tensor_allocate(device *where, wk_dtype dtype, const wk_dims *shape);

/* Storage over memory that someone else owns; NULL without memory. */
storage *storage_borrow(device *where, void *data, bool read_only);

/* Counts `bytes` as in use on the device while such storage lasts, and says whether that is within the device's cap. */
bool storage_charge(storage *self, size_t bytes);

/* These take a handle that is neither NULL nor failed. Inside an operation that works on plain dtypes alone, an operand
 * of a block dtype is seen as its stand-in. */
static inline tensor *tensor_of(const wk_tensor *t) {
    tensor *self = handle_object(t);
    return __builtin_expect(self->view.dtype > WK_F64, false) ? stand_in_for(self) : self;
}
static inline const view *view_of(const wk_tensor *t) { return &tensor_of(t)->view; }
static inline wk_dtype dtype_of(const wk_tensor *t) { return view_of(t)->dtype; }
static inline int rank_of(const wk_tensor *t) { return view_of(t)->rank; }
static inline int64_t count_of(const wk_tensor *t) { return view_count(view_of(t)); }
static inline device *device_of(const wk_tensor *t) { return view_of(t)->storage->device; }
static inline bool is_number(const wk_tensor *t) { return tensor_of(t)->is_number; }
static inline tensor_list *list_of(const wk_list *list) { return handle_object(list); }

/* The size of an axis that exists; a negative one counts from the last. */
static inline int64_t size_of(const wk_tensor *t, int axis) {
    return view_of(t)->shape[axis < 0 ? axis + rank_of(t) : axis];
}

/* Adds a tensor, or NULL, to the list, which retains it. */
bool list_push(tensor_list *list, tensor *item);

/* ---- Shapes ---- */

bool dims_equal(const wk_dims *a, const wk_dims *b);

/* The number of elements, or -1 if a size is negative or the bytes could not be addressed. */
int64_t dims_count(const wk_dims *shape);

/* Broadcasts `*shape` with a view's. On a clash it returns false and sets `*axis`, counted from the end (-1). */
bool dims_broadcast(wk_dims *shape, const view *other, int *axis);
