/* wk_weights: the store, its names and their tying. */
#include "backend/devices.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "io/weight_store.h"
#include <stdio.h>
#include <string.h>
#include <wick/modes.h>

#define OP WEIGHTS_OP

enum { MOST_HINT_WORK = 1 << 24 };

static void destroy_store(void *self) {
    weight_store *store = self;
    for (size_t i = 0; i < store->count; i++) {
        object_release(store->weights[i]->stored);
        object_release(store->weights[i]->converted);
        object_release(store->weights[i]->attachment);
        memory_free(store->weights[i]->alias);
        memory_free(store->weights[i]);
    }
    memory_free(store->weights);
    name_table_free(&store->by_name);
    checkpoint_close(&store->files);
    pthread_mutex_destroy(&store->lock);
}

static void destroy_view(void *self) {
    weights_view *part = self;
    object_release(part->store);
    memory_free(part->prefix);
}

static const object_class store_class = {"store of weights", sizeof(weight_store), destroy_store};
const object_class weights_class = {"set of weights", sizeof(weights_view), destroy_view};

/* ---- Calls ---- */

void *weights_enter(weights_call *call, const wk_weights *weights) {
    *call = (weights_call){.scope = wk_scope_begin(), .view = weights_view_of(weights)};
    if (!call->view) return handle_check(weights, &weights_class, OP, "weights");
    wk_set_grad_enabled(false);
    wk_set_promotion(WK_ALLOW);
    wk_set_broadcasting(WK_ALLOW);
    call->store = call->view->store;
    pthread_mutex_lock(&call->store->lock);
    return NULL;
}

void *weights_leave(weights_call *call, const void *result) {
    if (call->store) pthread_mutex_unlock(&call->store->lock);
    return wk_scope_return(call->scope, result);
}

wk_error *weights_leave_error(weights_call *call, const void *failure) {
    if (call->store) pthread_mutex_unlock(&call->store->lock);
    return scope_return_error(call->scope, failure);
}

/* ---- Names ---- */

static const char *separator(const weights_view *self, const char *name) { return *self->prefix && *name ? "." : ""; }

static weight *add_weight(weight_store *store, const char *name, size_t length) {
    if (!memory_reserve(&store->weights, &store->capacity, store->count + 1, sizeof *store->weights)) return NULL;
    weight *entry = memory_zeroed(1, sizeof(weight) + length + 1);
    if (!entry) return NULL;
    memcpy(entry->name, name, length);
    if (!name_table_put(&store->by_name, entry->name, length, entry)) {
        memory_free(entry);
        return NULL;
    }
    return store->weights[store->count++] = entry;
}

/* It needs no memory unless the name is new or very long, so that wk_weights_has is not wrong for the lack of it. */
void *weights_look_up(const weights_view *self, const char *name, bool add, weight **found) {
    *found = NULL;
    if (!name) return fail(WK_ERROR_ARGUMENT, OP, "the name is NULL");
    char room[1024];
    size_t dot = strlen(separator(self, name)), tail = strlen(name), length = self->prefix_length + dot + tail;
    char *whole = length < sizeof room ? room : memory_allocate(length + 1);
    if (!whole) return fail_out_of_memory();
    memcpy(whole, self->prefix, self->prefix_length);
    whole[self->prefix_length] = '.';
    memcpy(whole + self->prefix_length + dot, name, tail + 1);
    *found = name_table_get(&self->store->by_name, whole, length);
    /* A new name comes last, and one that is there stays listed, so neither moves another. */
    if (*found && add && !weight_is_there(weight_server(*found))) self->store->changes++;
    if (!*found && add) *found = add_weight(self->store, whole, length);
    if (whole != room) memory_free(whole);
    return add && !*found ? fail_out_of_memory() : NULL;
}

void *weights_alias(const weights_view *self, const char *name, const char *alias, weight **found) {
    weight *taken;
    void *failure = weights_look_up(self, alias, false, &taken);
    if (failure || (failure = weights_look_up(self, name, true, found)) || !*found || taken == *found) return failure;
    if (taken || (*found)->alias)
        return fail(WK_ERROR_FORMAT, OP, "the weights have both %s and %s, which stand for one tensor", name, alias);
    char *whole = path_format("%s%s%s", self->prefix, separator(self, alias), alias);
    if (whole && name_table_put(&self->store->by_name, whole, strlen(whole), *found)) {
        (*found)->alias = whole;
        return NULL;
    }
    memory_free(whole);
    return fail_out_of_memory();
}

const char *weights_relative_name(const weights_view *self, const weight *entry) {
    if (self->prefix_length == 0) return entry->name;
    if (strncmp(entry->name, self->prefix, self->prefix_length) != 0) return NULL;
    const char *rest = entry->name + self->prefix_length;
    return *rest == '.' ? rest + 1 : *rest == '\0' ? rest : NULL;
}

static bool ends_with_parts(const char *name, const char *ending) {
    size_t length = strlen(name), tail = strlen(ending);
    return length > tail && path_ends_with(name, ending) && name[length - tail - 1] == '.';
}

/* The usual cause is a prefix that only one side has, so a name that differs just by that is shown. Each search goes
 * through all names, so after very many misses there is none. */
void *weights_fail_missing(const weights_view *self, const char *name) {
    weight_store *store = self->store;
    char *whole = path_format("%s%s%s", self->prefix, separator(self, name), name);
    if (!whole) return fail_out_of_memory();
    const char *near = NULL;
    for (size_t i = 0; i < store->count && !near && store->hint_work < MOST_HINT_WORK; i++, store->hint_work++) {
        const char *other = store->weights[i]->name;
        if (weight_is_there(store->weights[i]) && (ends_with_parts(other, whole) || ends_with_parts(whole, other)))
            near = other;
    }
    const char *path = store->files.path;
    const weight *aliased = name_table_get(&store->by_name, whole, strlen(whole));
    void *failure = fail(path ? WK_ERROR_FORMAT : WK_ERROR_ARGUMENT, OP, "%s is missing from %s%s%s",
                         aliased ? aliased->name : whole, path ? path : "these weights", near ? "; there is " : "",
                         near ? near : "");
    memory_free(whole);
    return failure;
}

/* ---- Opening ---- */

/* Takes over `prefix`. */
static wk_weights *view_new(weight_store *store, char *prefix) {
    weights_view *self = prefix ? object_new(&weights_class) : NULL;
    if (!self) {
        memory_free(prefix);
        return fail_out_of_memory();
    }
    self->store = object_retain(store);
    self->prefix = prefix;
    self->prefix_length = strlen(prefix);
    return handle_new(self);
}

static void *fill_store(weight_store *store, const char *path) {
    void *failure = checkpoint_open(&store->files, path, device_has_data(store->device), OP);
    for (size_t i = 0; !failure && i < store->files.count; i++) {
        const file_tensor *source = store->files.tensors[i];
        weight *entry = add_weight(store, source->name, strlen(source->name));
        if (entry) entry->source = source;
        else failure = fail_out_of_memory();
    }
    return failure;
}

/* `path` is NULL for new weights. */
static wk_weights *weights_from(const char *path, wk_dtype dtype, const wk_device *where) {
    void *failure = where ? handle_check(where, &device_class, OP, "device") : NULL;
    if (failure) return failure;
    if (dtype == WK_AUTO) dtype = wk_device_preferred_dtype(where);
    if (!wk_dtype_is_float(dtype))
        return fail(WK_ERROR_DTYPE, OP, "a model computes in a float dtype, not in %s", wk_dtype_name(dtype));
    weight_store *store = object_new(&store_class);
    if (!store) return fail_out_of_memory();
    pthread_mutex_init(&store->lock, NULL);
    store->dtype = dtype;
    store->device = device_or_cpu(where);
    store->training = !path;
    wk_weights *weights = path ? fill_store(store, path) : NULL;
    if (!weights) weights = view_new(store, memory_copy_text("", 0));
    object_release(store);
    return weights;
}

wk_weights *wk_weights_open(const char *path, wk_dtype dtype, const wk_device *where) {
    return path ? weights_from(path, dtype, where) : fail(WK_ERROR_ARGUMENT, OP, "the path is NULL");
}

wk_weights *wk_weights_new(wk_dtype dtype, const wk_device *where) { return weights_from(NULL, dtype, where); }

wk_weights *wk_weights_sub(wk_weights *weights, const char *prefix) {
    const weights_view *self = weights_view_of(weights);
    if (!self) return handle_check(weights, &weights_class, OP, "weights");
    if (!prefix) return fail(WK_ERROR_ARGUMENT, OP, "the prefix is NULL");
    return view_new(self->store, path_format("%s%s%s", self->prefix, separator(self, prefix), prefix));
}

wk_weights *wk_weights_at(wk_weights *weights, size_t index) {
    char number[24];
    (void)snprintf(number, sizeof number, "%zu", index);
    return wk_weights_sub(weights, number);
}

/* ---- Facts about the whole ---- */

const char *wk_weights_prefix(const wk_weights *weights) {
    const weights_view *self = weights_view_of(weights);
    return self ? self->prefix : "";
}

wk_dtype wk_weights_dtype(const wk_weights *weights) {
    const weights_view *self = weights_view_of(weights);
    return self ? self->store->dtype : WK_AUTO;
}

wk_device *wk_weights_device(const wk_weights *weights) {
    const weights_view *self = weights_view_of(weights);
    return self ? handle_share(self->store->device) : handle_check(weights, &weights_class, OP, "weights");
}

bool wk_weights_set_training(wk_weights *weights, bool training) {
    const weights_view *self = weights_view_of(weights);
    return self && atomic_exchange(&self->store->training, training);
}

bool wk_weights_is_training(const wk_weights *weights) {
    const weights_view *self = weights_view_of(weights);
    return self && self->store->training;
}

wk_error *wk_weights_audit(wk_weights *weights) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    if (call.store && device_has_data(call.store->device))
        failure =
            fail(WK_ERROR_DEVICE, OP, "an audit needs weights on meta, but these are on %s", call.store->device->name);
    else if (call.store) call.store->auditing = true;
    return weights_leave_error(&call, failure);
}

/* ---- Tying ---- */

static void *tie(weight_store *store, weight *first, weight *second) {
    if (first == second) return NULL;
    if (weight_is_there(first) && weight_is_there(second)) {
        bool both_in_use = weight_value(first) && weight_value(second);
        if (both_in_use && weight_value(first) != weight_value(second))
            return fail(WK_ERROR_ARGUMENT, OP, "cannot tie %s and %s, which are two tensors already; tie them first",
                        first->name, second->name);
        if (!both_in_use && first->source && second->source && !file_tensors_equal(first->source, second->source)) {
            log_warning("%s and %s are not tied, because %s has different values for them", first->name, second->name,
                        store->files.path);
            return NULL;
        }
    }
    bool second_serves =
        !weight_is_there(first) ? weight_is_there(second) : !weight_value(first) && weight_value(second);
    weight *server = second_serves ? second : first, *served = second_serves ? first : second;
    served->tied = server;
    server->serves_others = true;
    for (size_t i = 0; served->serves_others && i < store->count; i++)
        if (store->weights[i]->tied == served) store->weights[i]->tied = server;
    return NULL;
}

wk_error *wk_weights_tie(wk_weights *weights, const char *name, const char *other) {
    weights_call call;
    weight *first = NULL, *second = NULL;
    void *failure = weights_enter(&call, weights);
    if (call.store) failure = weights_look_up(call.view, name, true, &first);
    if (first) failure = weights_look_up(call.view, other, true, &second);
    if (second) failure = tie(call.store, weight_server(first), weight_server(second));
    return weights_leave_error(&call, failure);
}
