/* Merging LoRA adapters into the weights of their layers. */
#include "io/weight_store.h"
#include "nn/adapter.h"
#include <wick/wick.h>

#define OP "lora_merge"

/* The adapter on the weight of this name, if that lies under the prefix and the adapter is not empty. */
static adapter *adapter_on(const weights_view *weights, const weight *entry) {
    adapter *self = weights_relative_name(weights, entry) ? (adapter *)entry->attachment : NULL;
    return self && self->down ? self : NULL;
}

static void *check(const weight_store *store, weight *entry) {
    weight *server = weight_server(entry);
    for (size_t i = 0; i < store->count; i++)
        if (store->weights[i] != entry && weight_server(store->weights[i]) == server)
            return fail(WK_ERROR_ARGUMENT, OP, "%s is tied to %s, which merging its adapter would change too",
                        entry->name, store->weights[i]->name);
    if (weight_can_widen(store, server)) return NULL;
    return fail(WK_ERROR_ARGUMENT, OP, "a view or a second copy of %s is held, and would keep the old values",
                entry->name);
}

static void forget(weight_store *store, const object *value) {
    for (size_t i = 0; i < store->count; i++) {
        weight *entry = store->weights[i];
        if ((const object *)entry->stored != value) continue;
        object_release(entry->stored);
        object_release(entry->converted);
        entry->stored = entry->converted = NULL;
    }
    store->changes++;
}

/* The sum is taken in the adapter's dtype, and rounded once. */
static void *merge(weight_store *store, weight *target, adapter *self) {
    void *failure = NULL;
    if (!target->converted && weight_dtype(target) != store->dtype)
        failure = weight_convert(store, target, store->dtype);
    if (failure || (failure = weight_widen(store, target))) return failure;
    wk_tensor *change = wk_mm(wk_mul(adapter_up(self), wk_float(adapter_scale(self))), handle_share(self->down));
    wk_tensor *values = handle_share(weight_value(target));
    if ((failure = wk_copy_(values, wk_add(values, self->transposed ? wk_t(change) : change)))) return failure;
    forget(store, self->down);
    forget(store, self->up);
    object_release(self->down);
    object_release(self->up);
    self->down = self->up = NULL;
    return NULL;
}

static void *merge_all(const weights_view *weights) {
    weight_store *store = weights->store;
    void *failure = NULL;
    for (size_t i = 0; !failure && i < store->count; i++)
        if (adapter_on(weights, store->weights[i])) failure = check(store, store->weights[i]);
    for (size_t i = 0; !failure && i < store->count; i++) {
        adapter *self = adapter_on(weights, store->weights[i]);
        wk_scope scope = wk_scope_begin();
        failure = wk_scope_return(scope, self ? merge(store, store->weights[i], self) : NULL);
    }
    return failure;
}

wk_error *wk_lora_merge(wk_weights *weights) {
    if (handle_is(weights, &weights_class) && !adapters_present(weights))
        return as_error(fail(WK_ERROR_ARGUMENT, OP, "the weights have no LoRA adapters"));
    weights_call call;
    void *failure = weights_enter(&call, weights);
    return weights_leave_error(&call, call.store ? merge_all(call.view) : failure);
}
