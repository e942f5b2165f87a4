/* Storage and tensor objects, and their getters. */
#include "tensor/tensor.h"
#include "base/failure.h"
#include "base/profile.h"

const object_class device_class = {"device", sizeof(device), NULL};

static void storage_destroy(void *target) {
    storage *self = target;
    if (self->deleter) self->deleter(self->user);
    if (!self->borrowed) self->device->backend->free(self->device, self->data, self->bytes);
    if (self->bytes) atomic_fetch_sub_explicit(&self->device->in_use, self->bytes, memory_order_relaxed);
}

static const object_class storage_class = {"storage", sizeof(storage), storage_destroy};

storage *storage_borrow(device *where, void *data, bool read_only) {
    storage *self = object_allocate(&storage_class);
    if (!self) return NULL;
    self->device = where;
    self->data = data;
    self->bytes = 0;
    atomic_init(&self->version, 0);
    self->panel_width = 0;
    self->borrowed = true;
    self->read_only = read_only;
    self->deleter = NULL;
    self->user = NULL;
    return self;
}

static bool charge(storage *self, size_t bytes) {
    device *where = self->device;
    size_t in_use = atomic_fetch_add_explicit(&where->in_use, bytes, memory_order_relaxed) + bytes;
    size_t limit = atomic_load_explicit(&where->limit, memory_order_relaxed);
    self->bytes = bytes;
    return !limit || !bytes || in_use <= limit;
}

static inline void note_allocation(device *where, size_t bytes) {
    size_t in_use = atomic_load_explicit(&where->in_use, memory_order_relaxed);
    size_t peak = atomic_load_explicit(&where->peak, memory_order_relaxed);
    while (in_use > peak && !atomic_compare_exchange_weak(&where->peak, &peak, in_use)) {
    }
    if (profiling) profile_allocation(bytes, in_use);
}

bool storage_charge(storage *self, size_t bytes) {
    if (!charge(self, bytes)) return false;
    note_allocation(self->device, bytes);
    return true;
}

static storage *storage_allocate(device *where, size_t bytes) {
    storage *self = storage_borrow(where, NULL, false);
    if (!self || !charge(self, bytes) || where->backend->allocate(where, bytes, &self->data) != STATUS_OK) {
        object_release(self);
        return NULL;
    }
    note_allocation(where, bytes);
    self->borrowed = false;
    return self;
}

static void tensor_destroy(void *target) {
    tensor *self = target;
    object_release(self->autograd);
    object_release(self->view.storage);
    object_release(self->base);
}

const object_class tensor_class = {"tensor", sizeof(tensor), tensor_destroy};

/* All but the layout is set. */
static tensor *blank_tensor(void) {
    tensor *self = object_allocate(&tensor_class);
    if (!self) return NULL;
    self->autograd = NULL;
    self->base = NULL;
    self->revision = 0;
    self->output = 0;
    self->is_number = false;
    return self;
}

tensor *tensor_new(const view *layout) {
    tensor *self = blank_tensor();
    if (!self) return NULL;
    view *v = &self->view;
    v->storage = object_retain(layout->storage);
    v->offset = layout->offset;
    v->dtype = layout->dtype;
    v->rank = layout->rank;
    for (int i = 0; i < layout->rank; i++) {
        v->shape[i] = layout->shape[i];
        v->strides[i] = layout->strides[i];
    }
    return self;
}

tensor *tensor_allocate(device *where, wk_dtype dtype, const wk_dims *shape) {
    tensor *self = blank_tensor();
    if (!self) return NULL;
    view *v = &self->view;
    v->offset = 0;
    v->dtype = dtype;
    view_set_contiguous(v, shape);
    v->storage = storage_allocate(where, (size_t)dtype_bytes(dtype, view_count(v)));
    if (v->storage) return self;
    object_release(self);
    return NULL;
}

static bool is_tensor(const wk_tensor *t) { return handle_is(t, &tensor_class); }

wk_dtype wk_dtype_of(const wk_tensor *t) { return is_tensor(t) ? dtype_of(t) : WK_AUTO; }

wk_dims wk_shape_of(const wk_tensor *t) { return is_tensor(t) ? view_shape(view_of(t)) : WK_NO_DIMS; }

wk_dims wk_strides_of(const wk_tensor *t) {
    return is_tensor(t) ? wk_dims_of(view_of(t)->strides, (size_t)rank_of(t)) : WK_NO_DIMS;
}

wk_device *wk_device_of(const wk_tensor *t) {
    void *failure = handle_check(t, &tensor_class, "device_of", "the tensor");
    return failure ? failure : handle_share(device_of(t));
}

int wk_dim(const wk_tensor *t) { return is_tensor(t) ? rank_of(t) : 0; }

int64_t wk_size(const wk_tensor *t, int dim) { return dim >= -wk_dim(t) && dim < wk_dim(t) ? size_of(t, dim) : 0; }

int64_t wk_numel(const wk_tensor *t) { return is_tensor(t) ? count_of(t) : 0; }

bool wk_is_contiguous(const wk_tensor *t) { return is_tensor(t) && view_is_contiguous(view_of(t)); }

bool wk_is_read_only(const wk_tensor *t) {
    return is_tensor(t) && (view_of(t)->storage->read_only || dtype_is_block(dtype_of(t)));
}
