/* LoRA adapters: their places in the weights, what they compute, and adding new ones. */
#include "nn/adapter.h"
#include "base/memory.h"
#include "base/options.h"
#include "io/gguf_llama.h"
#include "io/weight_store.h"
#include <inttypes.h>
#include <string.h>
#include <wick/wick.h>

enum { LARGEST_RANK = 1 << 16 };

static void destroy_adapter(void *target) {
    adapter *self = target;
    memory_free(self->path);
    object_release(self->down);
    object_release(self->up);
}

static const object_class adapter_class = {"adapter", sizeof(adapter), destroy_adapter};

static void *attach(weight *entry, const char *path, int64_t in, int64_t out, bool transposed) {
    adapter *self = object_new(&adapter_class);
    if (!self || !(self->path = memory_copy_text(path, strlen(path)))) {
        object_release(self);
        return fail_out_of_memory();
    }
    self->in = in;
    self->out = out;
    self->transposed = transposed;
    self->interleaved = entry->interleaved;
    entry->attachment = &self->object;
    return NULL;
}

void *adapter_place(wk_weights *weights, int64_t in, int64_t out, bool transposed, const adapter **place) {
    weights_call call;
    weight *entry = NULL;
    void *failure = weights_enter(&call, weights);
    if (call.store) failure = weights_look_up(call.view, "weight", true, &entry);
    if (entry && !entry->attachment) failure = attach(entry, call.view->prefix, in, out, transposed);
    if (entry) *place = (const adapter *)entry->attachment;
    return weights_leave(&call, failure);
}

double adapter_scale(const adapter *self) {
    const adapter_settings *s = &self->settings;
    return s->alpha / (s->use_rslora ? sqrt((double)s->rank) : (double)s->rank);
}

wk_tensor *adapter_up(const adapter *self) { return rows_interleaved(handle_share(self->up), self->interleaved); }

wk_tensor *adapter_apply(const adapter *self, const wk_tensor *input, const wk_tensor *output, bool training) {
    const adapter_settings *s = &self->settings;
    wk_tensor *down = handle_share(self->down);
    if (is_failure(down)) return down;
    wk_tensor *x = wk_cast(input, wk_dtype_of(down));
    if (training && s->dropout > 0) x = wk_dropout(x, s->dropout, true);
    /* It is scaled where it is narrowest. */
    x = wk_linear(wk_mul(wk_linear(x, down, NULL), wk_float(adapter_scale(self))), adapter_up(self), NULL);
    x = wk_add(output, x);
    return is_failure(x) ? x : wk_cast(x, wk_dtype_of(output));
}

adapter *adapter_next(const wk_weights *weights, size_t *cursor) {
    if (!handle_is(weights, &weights_class)) return NULL;
    const weights_view *part = handle_object(weights);
    adapter *found = NULL;
    pthread_mutex_lock(&part->store->lock);
    while (!found && *cursor < part->store->count) {
        const weight *entry = part->store->weights[(*cursor)++];
        if (weights_relative_name(part, entry)) found = (adapter *)entry->attachment;
    }
    pthread_mutex_unlock(&part->store->lock);
    return found;
}

const char *adapter_name(const adapter *self, const wk_weights *weights) {
    const char *name = self->path + strlen(wk_weights_prefix(weights));
    return name + (*name == '.');
}

bool adapters_present(const wk_weights *weights) {
    size_t cursor = 0;
    for (const adapter *each; (each = adapter_next(weights, &cursor));)
        if (each->down) return true;
    return false;
}

void *adapters_check_absent(const wk_weights *weights, const char *op) {
    void *failure = handle_check(weights, &weights_class, op, "weights");
    if (failure || !adapters_present(weights)) return failure;
    return fail(WK_ERROR_ARGUMENT, op, "the weights have LoRA adapters already");
}

wk_dtype adapter_dtype(const wk_weights *weights) { return wk_weights_dtype(weights) == WK_F64 ? WK_F64 : WK_F32; }

/* Asking for a tensor is what counts as its use. */
static wk_error *store_used(wk_weights *weights, const char *name, const wk_tensor *t) {
    wk_error *error = wk_weights_set(weights, name, t);
    return error ? error : wk_error_of(wk_weights_get_raw(weights, name));
}

void *adapter_fill(adapter *self, wk_weights *weights, wk_tensor *down, wk_tensor *up, adapter_settings settings,
                   bool trainable) {
    wk_weights *own = wk_weights_sub(weights, adapter_name(self, weights));
    wk_error *error = wk_requires_grad_(down, trainable);
    if (!error) error = wk_requires_grad_(up, trainable);
    if (!error) error = store_used(own, "lora_A.weight", down);
    if (!error) error = store_used(own, "lora_B.weight", up);
    if (error) return error;
    self->down = object_retain(handle_object(down));
    self->up = object_retain(handle_object(up));
    self->settings = settings;
    return NULL;
}

/* ---- Adding ---- */

static bool ending_matches(const char *pattern, const char *name) {
    while (!pattern_matches(pattern, name)) {
        if (!(name = strchr(name, '.'))) return false;
        name++;
    }
    return true;
}

/* Patterns with a NUL after each; none means the default choice. */
static buffer split_targets(const char *targets) {
    buffer patterns = {0};
    for (const char *at = targets; at && *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
        buffer_append(&patterns, at, strcspn(at, ", "));
        buffer_append_byte(&patterns, '\0');
    }
    return patterns;
}

static bool is_chosen(const adapter *self, const wk_weights *weights, const buffer *patterns) {
    for (size_t at = 0; at < patterns->length; at += strlen(patterns->data + at) + 1)
        if (ending_matches(patterns->data + at, adapter_name(self, weights))) return true;
    return patterns->length == 0 && !self->is_head;
}

static void *check_targets(const wk_weights *weights, const buffer *patterns) {
    if (patterns->failed) return fail_out_of_memory();
    size_t cursor = 0;
    const adapter *first = adapter_next(weights, &cursor);
    if (!first) return fail(WK_ERROR_ARGUMENT, "lora_add", "the weights have no linear layer; build the model first");
    for (size_t at = 0; at < patterns->length; at += strlen(patterns->data + at) + 1) {
        const adapter *each;
        cursor = 0;
        do each = adapter_next(weights, &cursor);
        while (each && !ending_matches(patterns->data + at, adapter_name(each, weights)));
        if (!each)
            return fail(WK_ERROR_ARGUMENT, "lora_add", "no linear layer matches \"%s\"; one of them is %s",
                        patterns->data + at, adapter_name(first, weights));
    }
    return NULL;
}

static void *check_options(const wk_lora_options *o) {
    if (o->rank < 1 || o->rank > LARGEST_RANK)
        return fail(WK_ERROR_ARGUMENT, "lora_add", "rank is %" PRId64 ", but must be from 1 to %d", o->rank,
                    LARGEST_RANK);
    if (!(o->alpha > 0 && isfinite(o->alpha)))
        return fail(WK_ERROR_ARGUMENT, "lora_add", "alpha is %g, but must be finite and above 0", o->alpha);
    if (!(o->dropout >= 0 && o->dropout < 1))
        return fail(WK_ERROR_ARGUMENT, "lora_add", "dropout is %g, but must be at least 0 and below 1", o->dropout);
    if (o->targets && !o->targets[strspn(o->targets, ", ")])
        return fail(WK_ERROR_ARGUMENT, "lora_add", "targets holds no pattern");
    return NULL;
}

static void *add_one(adapter *self, wk_weights *weights, const wk_lora_options *o) {
    wk_scope scope = wk_scope_begin();
    wk_device *where = wk_weights_device(weights);
    wk_tensor *down = wk_empty(WK_DIMS(o->rank, self->in), adapter_dtype(weights), where);
    wk_tensor *up = wk_zeros(WK_DIMS(self->out, o->rank), adapter_dtype(weights), where);
    double bound = self->in > 0 ? 1 / sqrt((double)self->in) : 0;
    void *failure = wk_uniform_(down, -bound, bound, NULL);
    adapter_settings settings = {o->rank, o->alpha, o->dropout, o->use_rslora != 0};
    return scope_return_error(scope, failure ? failure : adapter_fill(self, weights, down, up, settings, true));
}

void wk_lora_options_init(wk_lora_options *options, size_t size) {
    OPTIONS_INIT(options, size, wk_lora_options, WK_LORA_DEFAULTS);
}

wk_error *wk_lora_add(wk_weights *weights, const wk_lora_options *options) {
    wk_scope scope = wk_scope_begin();
    wk_lora_options chosen = WK_LORA_DEFAULTS;
    void *failure = adapters_check_absent(weights, "lora_add");
    if (!failure) failure = options_read(&chosen, sizeof chosen, options, "lora_add");
    if (!failure) failure = check_options(&chosen);
    buffer patterns = split_targets(chosen.targets);
    if (!failure) failure = check_targets(weights, &patterns);
    if (!failure) failure = wk_weights_set_trainable(weights, "*", false);
    size_t cursor = 0;
    for (adapter *each; !failure && (each = adapter_next(weights, &cursor));)
        if (is_chosen(each, weights, &patterns)) failure = add_one(each, weights, &chosen);
    buffer_free(&patterns);
    return scope_return_error(scope, failure);
}
