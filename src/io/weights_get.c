/* wk_weights: asking for tensors, which loads, converts or makes them. */
#include "backend/devices.h"
#include "io/weight_store.h"
#include "ops/block_dtypes.h"
#include <wick/autograd.h>
#include <wick/creation.h>
#include <wick/quantization.h>
#include <wick/random.h>

#define OP WEIGHTS_OP

/* ---- One weight ---- */

wk_dtype weight_dtype(const weight *self) {
    return weight_value(self) ? weight_value(self)->view.dtype : self->source->dtype;
}

wk_dims weight_shape(const weight *self) {
    return weight_value(self) ? view_shape(&weight_value(self)->view) : file_tensor_shape(self->source);
}

bool weight_is_trainable(const weight *self) {
    tensor *value = weight_value(self);
    handle on_loan = {.object = (object *)value, .permanent = true}; /* making a real one could fail */
    return value && value->autograd && wk_requires_grad((const wk_tensor *)&on_loan);
}

void *weight_hold(tensor **slot, wk_tensor *t) {
    if (is_failure(t)) return t;
    tensor *old = *slot;
    *slot = object_retain(tensor_of(t));
    object_release(old);
    return NULL;
}

void *weight_load(const weight_store *store, weight *self) {
    if (weight_value(self)) return NULL;
    wk_tensor *loaded = file_tensor_load(self->source, store->device, OP);
    wk_dtype dtype = self->source->dtype;
    return weight_hold(&self->stored, dtype_is_block(dtype) ? blocks_of_file_tensor(loaded, dtype) : loaded);
}

/* A stored form that nobody asked for is not kept: on a GPU it would take memory for nothing. */
void *weight_convert(const weight_store *store, weight *self, wk_dtype dtype) {
    if (weight_is_trainable(self))
        return fail(WK_ERROR_DTYPE, OP, "%s is trainable as %s, so a copy as %s would get no gradient", self->name,
                    dtype_name(weight_dtype(self)), dtype_name(dtype));
    wk_scope scope = wk_scope_begin();
    wk_tensor *stored = self->stored ? handle_share(self->stored) : file_tensor_load(self->source, store->device, OP);
    return wk_scope_return(scope, weight_hold(&self->converted, wk_cast(stored, dtype)));
}

/* ---- Requests ---- */

typedef struct {
    const char *name;
    wk_dims shape;
    bool takes_narrow;
    wk_initializer initializer;
    const wk_tensor *initial; /* of a buffer */
} request;

static bool shape_fits(const wk_dims *shape, const wk_dims *wanted) {
    if (wanted->count < 0) return true;
    if (shape->count != wanted->count) return false;
    for (int i = 0; i < wanted->count; i++)
        if (wanted->at[i] != -1 && wanted->at[i] != shape->at[i]) return false;
    return true;
}

static wk_tensor *filled(const weight_store *store, wk_dims shape, wk_initializer how) {
    const wk_device *where = device_handle(store->device);
    if (how.kind == WK_INIT_CONSTANT) return wk_full(shape, wk_float(how.first), store->dtype, where);
    if (how.kind != WK_INIT_UNIFORM && how.kind != WK_INIT_NORMAL)
        return fail(WK_ERROR_ARGUMENT, OP, "%d is not a kind of initializer", (int)how.kind);
    wk_tensor *t = wk_empty(shape, store->dtype, where);
    wk_error *error = how.kind == WK_INIT_UNIFORM ? wk_uniform_(t, how.first, how.second, NULL)
                                                  : wk_normal_(t, how.first, how.second, NULL);
    return error ? (void *)error : t;
}

static void *create(const weight_store *store, weight *self, const request *asked) {
    bool is_definite = asked->shape.count >= 0;
    for (int i = 0; i < asked->shape.count; i++) is_definite &= asked->shape.at[i] != -1;
    if (!is_definite) return fail(WK_ERROR_SHAPE, OP, "cannot make %s without its whole shape", self->name);
    wk_tensor *t = asked->initial ? wk_clone(wk_to_device(asked->initial, device_handle(store->device)))
                                  : filled(store, asked->shape, asked->initializer);
    void *failure = is_failure(t) ? t : asked->initial ? NULL : (void *)wk_requires_grad_(t, true);
    if (!failure) return weight_hold(&self->stored, t);
    return wk_error_kind_of(failure) == WK_ERROR_MEMORY ? failure
                                                        : fail_within(failure, OP, "cannot make %s", self->name);
}

/* Notes a problem, which stays even if a later request is sound. In an audit, a stand-in takes the failure's place. */
static wk_tensor *note_problem(const weight_store *store, weight *self, const request *asked, wk_weight_status problem,
                               void *failure) {
    if (self->status <= WK_WEIGHT_USED) {
        self->status = problem;
        self->wanted_shape = asked->shape;
    }
    if (!store->auditing) return failure;
    wk_dims shape = asked->shape.count < 0 ? WK_NO_DIMS : asked->shape;
    for (int i = 0; i < shape.count; i++)
        if (shape.at[i] == -1) shape.at[i] = 1;
    return wk_empty(shape, asked->initial ? dtype_of(asked->initial) : store->dtype, device_handle(store->device));
}

static wk_dtype dtype_to_give(const weight_store *store, const weight *self, const request *asked) {
    wk_dtype held = weight_dtype(self);
    if (asked->initial) return dtype_of(asked->initial);
    if (self->is_buffer || !dtype_is_float(dtype_decoded(held))) return held;
    if (asked->takes_narrow && dtype_is_block(held) && store->dtype != WK_F64) return held;
    return asked->takes_narrow && store->dtype == WK_F32 && dtype_is_narrow_float(held) ? held : store->dtype;
}

static bool should_quantize(const weight_store *store, const weight *self, const request *asked) {
    if (!self->quantized_as || !asked->takes_narrow || weight_value(self) || store->dtype == WK_F64) return false;
    wk_dims shape = weight_shape(self);
    return dtype_is_float(weight_dtype(self)) && shape.count == 2 &&
           shape.at[1] % dtype_block_length(self->quantized_as) == 0;
}

/* Nobody has held the file's tensor, so its pages are unchanged and can be given up. */
static void *load_quantized(const weight_store *store, weight *self) {
    const device *first = device_has_data(store->device) ? &cpu_device : store->device;
    wk_tensor *blocks = blocks_of_file_tensor(file_tensor_load(self->source, (device *)first, OP), self->quantized_as);
    return weight_hold(&self->stored, wk_to_device(blocks, device_handle(store->device)));
}

static wk_tensor *give(const weight_store *store, weight *self, const request *asked) {
    void *failure = should_quantize(store, self, asked) ? load_quantized(store, self) : NULL;
    if (failure) return failure;
    wk_dtype dtype = dtype_to_give(store, self, asked);
    if (self->converted && weight_dtype(self) != dtype)
        return fail(WK_ERROR_DTYPE, OP, "%s is asked for as %s, but was already given as %s", self->name,
                    dtype_name(dtype), dtype_name(weight_dtype(self)));
    failure = weight_dtype(self) == dtype ? weight_load(store, self) : weight_convert(store, self, dtype);
    if (failure) return failure;
    wk_tensor *t = handle_share(weight_value(self));
    if (asked->initial) {
        /* Before a model is built, a pattern cannot tell a file's buffers from its parameters. */
        if (weight_is_trainable(self) && (failure = wk_requires_grad_(t, false))) return failure;
        self->is_buffer = true;
    }
    if (self->status == WK_WEIGHT_UNUSED || self->status == WK_WEIGHT_MISSING) self->status = WK_WEIGHT_USED;
    return t;
}

static wk_tensor *answer(const weights_view *weights, const request *asked) {
    const weight_store *store = weights->store;
    if (asked->shape.count < -1 || asked->shape.count > WK_MAX_RANK)
        return fail(WK_ERROR_SHAPE, OP, "a shape has at most %d axes", WK_MAX_RANK);
    bool is_new = !store->files.path;
    weight *entry;
    void *failure = weights_look_up(weights, asked->name, is_new || store->auditing, &entry);
    if (failure) return failure;
    weight *self = weight_server(entry);
    if (!weight_is_there(self)) {
        if (!self || (!is_new && !store->auditing)) return weights_fail_missing(weights, asked->name);
        if (!is_new) return note_problem(store, self, asked, WK_WEIGHT_MISSING, NULL);
        if ((failure = create(store, self, asked))) return failure;
    }
    if (!weight_value(self) && (failure = file_tensor_check(self->source, OP)))
        return note_problem(store, self, asked, WK_WEIGHT_UNSUPPORTED, failure);
    wk_dims shape = weight_shape(self);
    if (shape_fits(&shape, &asked->shape)) return give(store, self, asked);
    failure =
        fail(WK_ERROR_SHAPE, OP, "shape mismatch for %s: %s %s, the model asks for %s", self->name,
             self->source ? "the file has" : "the weights have", dims_text(shape).text, dims_text(asked->shape).text);
    return note_problem(store, self, asked, WK_WEIGHT_MISSHAPEN, failure);
}

static wk_tensor *ask(wk_weights *weights, const request *asked) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    return weights_leave(&call, call.store ? answer(call.view, asked) : failure);
}

wk_tensor *wk_weights_get(wk_weights *weights, const char *name, wk_dims shape) {
    return ask(weights, &(request){name, shape, false});
}

wk_tensor *wk_weights_get_stored(wk_weights *weights, const char *name, wk_dims shape) {
    return ask(weights, &(request){name, shape, true});
}

wk_tensor *wk_weights_parameter(wk_weights *weights, const char *name, wk_dims shape, wk_initializer initializer) {
    return ask(weights, &(request){name, shape, false, initializer});
}

wk_tensor *wk_weights_parameter_stored(wk_weights *weights, const char *name, wk_dims shape,
                                       wk_initializer initializer) {
    return ask(weights, &(request){name, shape, true, initializer});
}

wk_tensor *wk_weights_buffer(wk_weights *weights, const char *name, const wk_tensor *initial) {
    void *failure = handle_check(weights, &weights_class, OP, "weights");
    if (failure || (failure = handle_check(initial, &tensor_class, OP, "initial"))) return failure;
    return ask(weights, &(request){name, wk_shape_of(initial), .initial = initial});
}

wk_tensor *wk_weights_get_raw(wk_weights *weights, const char *name) {
    weights_call call;
    weight *entry = NULL;
    void *failure = weights_enter(&call, weights);
    if (!call.store || (failure = weights_look_up(call.view, name, false, &entry)))
        return weights_leave(&call, failure);
    weight *self = weight_server(entry);
    if (!weight_is_there(self)) return weights_leave(&call, weights_fail_missing(call.view, name));
    if ((failure = weight_load(call.store, self))) return weights_leave(&call, failure);
    if (self->status == WK_WEIGHT_UNUSED) self->status = WK_WEIGHT_USED;
    return weights_leave(&call, handle_share(weight_value(self)));
}

/* ---- Quantizing ---- */

static void *quantize(const weights_view *weights, const char *pattern, wk_dtype dtype) {
    if (!pattern) return fail(WK_ERROR_ARGUMENT, OP, "the pattern is NULL");
    if (dtype != WK_Q8_0 && dtype != WK_Q4_0 && dtype != WK_AUTO)
        return fail(WK_ERROR_DTYPE, OP, "cannot quantize to %s: wick writes q8_0 and q4_0", wk_dtype_name(dtype));
    if (dtype && weights->store->dtype == WK_F64)
        return fail(WK_ERROR_DTYPE, OP, "a model that computes in f64 cannot use %s weights; open them as f32",
                    dtype_name(dtype));
    bool any = false;
    for (size_t i = 0; i < weights->store->count; i++) {
        weight *entry = weights->store->weights[i], *self = weight_server(entry);
        const char *name = weights_relative_name(weights, entry);
        if (!name || !self->source || weight_value(self) || !pattern_matches(pattern, name)) continue;
        self->quantized_as = dtype;
        any = true;
    }
    if (any) return NULL;
    return fail(WK_ERROR_ARGUMENT, OP,
                "\"%s\" matches no tensor that is still to be loaded from a file; quantize before building the model",
                pattern);
}

wk_error *wk_weights_quantize(wk_weights *weights, const char *pattern, wk_dtype dtype) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    return weights_leave_error(&call, call.store ? quantize(call.view, pattern, dtype) : failure);
}

/* ---- Setting ---- */

static void *set(const weights_view *weights, const char *name, const wk_tensor *t) {
    void *failure = handle_check(t, &tensor_class, OP, "t");
    if (failure) return failure;
    const device *where = weights->store->device;
    if (device_of(t) != where && wk_requires_grad(t))
        return fail(WK_ERROR_DEVICE, OP, "the tensor is trainable on %s, so a copy on %s would get no gradient",
                    device_of(t)->name, where->name);
    wk_tensor *placed = wk_to_device(is_number(t) ? wk_clone(t) : t, device_handle(where));
    weight *entry;
    if (is_failure(placed)) return placed;
    if ((failure = weights_look_up(weights, name, true, &entry))) return failure;
    weight *self = weight_server(entry);
    weight_hold(&self->stored, placed);
    object_release(self->converted);
    self->converted = NULL;
    self->source = NULL;
    if (self->status > WK_WEIGHT_USED) self->status = WK_WEIGHT_UNUSED;
    return NULL;
}

wk_error *wk_weights_set(wk_weights *weights, const char *name, const wk_tensor *t) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    return weights_leave_error(&call, call.store ? set(call.view, name, t) : failure);
}
