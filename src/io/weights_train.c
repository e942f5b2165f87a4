/* wk_weights: which tensors are trained, and widening those that were narrow. */
#include "base/pages.h"
#include "io/weight_store.h"
#include <wick/autograd.h>

#define OP WEIGHTS_OP

/* ---- Widening ---- */

static bool is_held(const tensor *t) { return t && t->object.references > 1; }

/* Whether a view of the tensor exists. Of one that is a view itself this cannot be known. */
static bool is_viewed(const tensor *t) { return is_held(t) && !t->base && t->view.storage->object.references > 1; }

static bool needs_widening(const weight_store *store, const weight *self) {
    return !self->is_buffer && dtype_is_float(dtype_decoded(weight_dtype(self))) &&
           weight_dtype(self) != store->dtype && !weight_is_trainable(self);
}

bool weight_can_widen(const weight_store *store, const weight *self) {
    if (self->converted && !is_held(self->stored)) return true;
    if (self->converted) return !is_held(self->converted) && !weight_is_trainable(self) && !is_viewed(self->stored);
    return !needs_widening(store, self) || !is_viewed(self->stored);
}

/* Gives up the file's pages of a weight that has been copied, if they are unchanged and nothing else can see them. */
static void forget_source(const weight *self) {
    const tensor *narrow = self->stored;
    char *data = self->source ? file_tensor_data(self->source) : NULL;
    const storage *memory = narrow ? narrow->view.storage : NULL;
    if (data && (!narrow || (memory->data == data && memory->object.references == 1 && !memory->version)))
        pages_forget(data, self->source->bytes);
}

void *weight_widen(const weight_store *store, weight *self) {
    if (!self->converted) {
        void *failure =
            needs_widening(store, self) ? weight_convert(store, self, store->dtype) : weight_load(store, self);
        if (failure || !self->converted) return failure;
    }
    forget_source(self);
    tensor *narrow = self->stored, *wide = self->converted;
    if (is_held(narrow)) {
        /* Layers hold the narrow tensor, so it must become the wide one. */
        view old = narrow->view;
        narrow->view = wide->view;
        wide->view = old;
        wide->base = narrow->base;
        narrow->base = NULL;
        object_release(wide);
    } else {
        self->stored = wide;
        object_release(narrow);
    }
    self->converted = NULL;
    return NULL;
}

/* ---- Choosing ---- */

/* After a mismatch only the latest star need take more characters, so there is no recursion. */
bool pattern_matches(const char *pattern, const char *name) {
    const char *after_star = NULL, *taken_until = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            taken_until = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++taken_until;
        } else return false;
    }
    while (*pattern == '*') pattern++;
    return *pattern == '\0';
}

/* The float parameter that serves name number `index`, if that name matches; or NULL. */
static weight *matching_parameter(const weights_view *weights, size_t index, const char *pattern) {
    weight *entry = weights->store->weights[index], *self = weight_server(entry);
    const char *name = weights_relative_name(weights, entry);
    if (!name || !weight_is_there(self) || self->is_buffer || !wk_dtype_is_float(dtype_decoded(weight_dtype(self))))
        return NULL;
    return pattern_matches(pattern, name) ? self : NULL;
}

static void *check_matches(const weights_view *weights, const char *pattern, bool trainable) {
    if (!pattern) return fail(WK_ERROR_ARGUMENT, OP, "the pattern is NULL");
    bool any = false;
    for (size_t i = 0; i < weights->store->count; i++) {
        const weight *self = matching_parameter(weights, i, pattern);
        any |= self != NULL;
        if (!self || !trainable || weight_is_trainable(self)) continue;
        if (!weight_can_widen(weights->store, self) || is_viewed(weight_value(self)))
            return fail(WK_ERROR_AUTOGRAD, OP,
                        "cannot make %s trainable: a view or a second copy of it is held, and would get no gradient; "
                        "make it trainable before building the model",
                        self->name);
    }
    if (any) return NULL;
    return fail(WK_ERROR_ARGUMENT, OP,
                "no parameter%s%s matches \"%s\"; a pattern matches whole names, as \"*.bias\" does",
                *weights->prefix ? " under " : "", weights->prefix, pattern);
}

/* All are widened, which may run out of memory, before any is switched. */
static void *set_trainable(const weights_view *weights, const char *pattern, bool trainable) {
    void *failure = check_matches(weights, pattern, trainable);
    for (size_t i = 0; !failure && trainable && i < weights->store->count; i++) {
        weight *self = matching_parameter(weights, i, pattern);
        if (!self || weight_is_trainable(self)) continue;
        wk_scope scope = wk_scope_begin();
        failure = wk_scope_return(scope, weight_widen(weights->store, self));
    }
    for (size_t i = 0; !failure && i < weights->store->count; i++) {
        const weight *self = matching_parameter(weights, i, pattern);
        if (self && weight_is_trainable(self) != trainable)
            failure = wk_requires_grad_(handle_share(weight_value(self)), trainable);
    }
    return failure;
}

wk_error *wk_weights_set_trainable(wk_weights *weights, const char *pattern, bool trainable) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    return weights_leave_error(&call, call.store ? set_trainable(call.view, pattern, trainable) : failure);
}

/* `seen` is keyed by the bytes of a tensor's address, since one tensor may have been set under two names. */
static bool collect_trainable(const weights_view *weights, tensor_list *list, name_table *seen) {
    for (size_t i = 0; i < weights->store->count; i++) {
        weight *self = matching_parameter(weights, i, "*");
        if (!self || !weight_is_trainable(self)) continue;
        const char *address = (const char *)(self->converted ? &self->converted : &self->stored);
        if (name_table_get(seen, address, sizeof(tensor *))) continue;
        if (!name_table_put(seen, address, sizeof(tensor *), self) || !list_push(list, weight_value(self)))
            return false;
    }
    return true;
}

wk_list *wk_weights_trainable(wk_weights *weights) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    if (!call.store) return weights_leave(&call, failure);
    wk_list *list = handle_new(object_new(&list_class));
    name_table seen = {0};
    if (!is_failure(list) && !collect_trainable(call.view, list_of(list), &seen)) list = fail_out_of_memory();
    name_table_free(&seen);
    return weights_leave(&call, list);
}
