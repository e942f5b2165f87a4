/* What lies behind wk_weights: one store of named tensors, and any number of prefixes into it.
 * A function that returns `void *` gives NULL or a failure. */
#pragma once
#include "io/checkpoint.h"
#include "io/tensor_writing.h"
#include <pthread.h>
#include <wick/weights.h>

#define WEIGHTS_OP "weights"

/* One name. It may hold nothing yet, if it was only tied or asked for. */
typedef struct weight {
    struct weight *tied;       /* the weight that serves this name, which is itself tied to none; or NULL */
    const file_tensor *source; /* or NULL */
    tensor *stored;            /* as the file has it, loaded on first use; or as it was made or set */
    tensor *converted;         /* in another dtype, once that was asked for; it then stands for the weight */
    object *attachment;        /* what the layers on this name share (nn/adapter.h); or NULL */
    char *alias;               /* a second whole name, by which a model finds it; or NULL */
    int64_t interleaved;       /* 0, or a head's width: its rows are in the order that io/gguf_llama.h describes */
    wk_dims wanted_shape;      /* of the first request that failed */
    wk_weight_status status;
    wk_dtype quantized_as; /* what wk_weights_quantize asked for, or WK_AUTO */
    bool is_buffer;
    bool serves_others; /* some name may be tied to it */
    char name[];        /* the whole one */
} weight;

typedef struct {
    object object;
    wk_dtype dtype;
    device *device;
    checkpoint files; /* its path is NULL for new weights */
    _Atomic bool training;

    pthread_mutex_t lock; /* for the fields below, and every weight */
    weight **weights;
    size_t count, capacity;
    name_table by_name;
    uint64_t changes; /* counts calls that may have changed which names are listed */
    size_t hint_work; /* the names that errors have looked through for a similar one */
    bool auditing;
} weight_store;

typedef struct {
    object object;
    weight_store *store;
    char *prefix;
    size_t prefix_length;
    struct {
        size_t index, position;
        uint64_t changes;
    } cursor; /* where wk_weights_name_at last was, so that a listing takes linear time */
} weights_view;

extern const object_class weights_class;

/* NULL if the handle is not sound. */
static inline weights_view *weights_view_of(const wk_weights *weights) {
    return handle_is(weights, &weights_class) ? handle_object(weights) : NULL;
}

/* A public call that works on the store: it has a scope, records no gradients, and holds the lock. */
typedef struct {
    wk_scope scope;
    weights_view *view;
    weight_store *store; /* NULL if the handle is not sound */
} weights_call;

/* The failure, if any, is that of the handle. The call must be left either way. */
void *weights_enter(weights_call *call, const wk_weights *weights);
void *weights_leave(weights_call *call, const void *result);
wk_error *weights_leave_error(weights_call *call, const void *failure);

/* Sets `*found` to the weight of a name under the prefix. If there is none it is NULL or, with `add`, a new empty one.
 */
void *weights_look_up(const weights_view *self, const char *name, bool add, weight **found);

/* Lets a name under the prefix also be found as `alias`, unless that is taken. Lists and errors keep to the name. */
void *weights_alias(const weights_view *self, const char *name, const char *alias, weight **found);

/* The weight's name under the prefix, or NULL if it lies outside. */
const char *weights_relative_name(const weights_view *self, const weight *entry);

/* The failure for a name under the prefix that the weights lack. */
void *weights_fail_missing(const weights_view *self, const char *name);

/* wk_weights_save with more choices. It fills in the request's tensors and origin. */
void *weights_write(const weights_view *weights, write_request request);

/* The first file that the store was opened from, or NULL. */
static inline const tensor_file *weights_origin(const weight_store *store) {
    return store->files.file_count ? store->files.files[0] : NULL;
}

/* Whether the whole name fits a pattern, in which * stands for any run of characters. */
bool pattern_matches(const char *pattern, const char *name);

static inline weight *weight_server(weight *self) { return self && self->tied ? self->tied : self; }
static inline bool weight_is_there(const weight *self) { return self && (self->source || self->stored); }

/* The tensor that stands for the weight, or NULL if it is still only in the file. */
static inline tensor *weight_value(const weight *self) { return self->converted ? self->converted : self->stored; }

/* These take a weight that is there and is tied to none. */
wk_dtype weight_dtype(const weight *self); /* of its value, or in the file */
wk_dims weight_shape(const weight *self);
bool weight_is_trainable(const weight *self);

/* Takes a reference to the handle's tensor into `*slot`, in place of the one there; or returns the handle if it failed.
 */
void *weight_hold(tensor **slot, wk_tensor *t);

/* Makes sure that weight_value is not NULL. */
void *weight_load(const weight_store *store, weight *self);

/* Gives the weight a value in this dtype. It has no `converted` yet. */
void *weight_convert(const weight_store *store, weight *self, wk_dtype dtype);

/* Leaves the weight as one loaded tensor, in the store's dtype if it is a float parameter, for all who hold it. That
 * cannot be done if a view of a narrow tensor is held, or two tensors are. The dtype must be one that wick has. */
bool weight_can_widen(const weight_store *store, const weight *self);
void *weight_widen(const weight_store *store, weight *self);
