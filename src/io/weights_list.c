/* wk_weights: listing the names, and describing each. */
#include "io/gguf_llama.h"
#include "io/weight_store.h"
#include <string.h>

#define OP WEIGHTS_OP

bool wk_weights_has(const wk_weights *weights, const char *name) {
    weights_call call;
    weight *entry = NULL;
    weights_enter(&call, weights);
    if (call.store) weights_look_up(call.view, name, false, &entry);
    bool there = weight_is_there(weight_server(entry));
    weights_leave(&call, NULL);
    return there;
}

static bool is_listed(weight *entry) {
    return entry && (weight_is_there(weight_server(entry)) || (!entry->tied && entry->status == WK_WEIGHT_MISSING));
}

static const char *name_at_position(const weights_view *self, size_t position) {
    weight *entry = self->store->weights[position];
    return is_listed(entry) ? weights_relative_name(self, entry) : NULL;
}

static const char *listed_name(weights_view *self, size_t index) {
    const weight_store *store = self->store;
    if (self->cursor.changes != store->changes || index == 0) {
        self->cursor.index = self->cursor.position = 0;
        self->cursor.changes = store->changes;
    }
    while (self->cursor.index > index) self->cursor.index -= name_at_position(self, --self->cursor.position) != NULL;
    for (; self->cursor.position < store->count; self->cursor.position++) {
        const char *name = name_at_position(self, self->cursor.position);
        if (name && self->cursor.index == index) return name;
        self->cursor.index += name != NULL;
    }
    return NULL;
}

const char *wk_weights_name_at(const wk_weights *weights, size_t index) {
    weights_view *self = weights_view_of(weights);
    if (!self) return NULL;
    pthread_mutex_lock(&self->store->lock);
    const char *name = listed_name(self, index);
    pthread_mutex_unlock(&self->store->lock);
    return name;
}

/* GGUF and older versions of transformers store these, though they follow from a model's settings. */
static bool is_derived(const char *name) {
    return path_ends_with(name, ".attn.bias") || path_ends_with(name, ".attn.masked_bias") ||
           path_ends_with(name, ".rotary_emb.inv_freq") || path_ends_with(name, "embeddings.position_ids") ||
           strcmp(name, LLAMA_DIVISORS) == 0;
}

static wk_weight_info describe(weight *entry) {
    const weight *server = weight_server(entry);
    wk_weight_info info = {.dtype_name = "",
                           .file = server->source ? server->source->file->path : "",
                           .tied_to = entry->tied ? server->name : "",
                           .shape = WK_ALL_DIMS,
                           .wanted_shape = server->wanted_shape,
                           .status = server->status,
                           .is_buffer = server->is_buffer};
    if (!weight_is_there(server)) return info;
    if (info.status == WK_WEIGHT_UNUSED && is_derived(server->name)) info.status = WK_WEIGHT_DERIVED;
    info.shape = weight_shape(server);
    info.dtype = server->source ? server->source->dtype : server->stored->view.dtype;
    info.dtype_name = server->source && !info.dtype ? server->source->dtype_name : dtype_name(info.dtype);
    info.is_trainable = weight_is_trainable(server);
    if (entry->source) info.bytes = entry->source->bytes;
    else if (!entry->tied) info.bytes = (uint64_t)dtype_bytes(info.dtype, dims_count(&info.shape));
    return info;
}

wk_error *wk_weights_info(const wk_weights *weights, const char *name, wk_weight_info *info) {
    weights_call call;
    weight *entry = NULL;
    void *failure = weights_enter(&call, weights);
    if (!call.store) return weights_leave_error(&call, failure);
    if (!info || info->size < sizeof info->size || info->size > sizeof *info)
        return weights_leave_error(&call, fail(WK_ERROR_ARGUMENT, OP, "info->size must be sizeof(wk_weight_info)"));
    failure = weights_look_up(call.view, name, false, &entry);
    if (!failure && is_listed(entry)) {
        wk_weight_info whole = describe(entry);
        whole.size = info->size;
        memcpy(info, &whole, whole.size);
    } else if (!failure) failure = weights_fail_missing(call.view, name);
    return weights_leave_error(&call, failure);
}
