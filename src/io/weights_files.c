/* wk_weights: saving, and loading into tensors that exist. */
#include "base/memory.h"
#include "io/config.h"
#include "io/gguf.h"
#include "io/weight_store.h"
#include <string.h>
#include <wick/creation.h>

#define OP WEIGHTS_OP

/* ---- Saving ---- */

wk_config *wk_weights_metadata(const wk_weights *weights) {
    void *failure = handle_check(weights, &weights_class, OP, "weights");
    if (failure) return failure;
    const tensor_file *file = weights_origin(weights_view_of(weights)->store);
    buffer text = {0};
    if (file && file->gguf) gguf_write_json(&text, file->gguf, SIZE_MAX);
    else if (file && file->metadata) json_write(&text, file->metadata);
    else buffer_append_text(&text, "{}");
    return config_of_buffer(&text, file ? file->path : "the metadata");
}

/* The name under which weight number `index` belongs in a file, or NULL: it is outside the prefix, holds nothing, or is
 * tied to a name that goes there. */
static const char *name_in_file(const weights_view *weights, size_t index) {
    weight *entry = weights->store->weights[index];
    if (!weight_is_there(weight_server(entry)) || (entry->tied && weights_relative_name(weights, entry->tied)))
        return NULL;
    return weights_relative_name(weights, entry);
}

void *weights_write(const weights_view *weights, write_request request) {
    const weight_store *store = weights->store;
    if (!(request.tensors = memory_zeroed(store->count, sizeof *request.tensors))) return fail_out_of_memory();
    for (size_t i = 0; i < store->count; i++) {
        const char *name = name_in_file(weights, i);
        const weight *self = weight_server(store->weights[i]);
        if (name) request.tensors[request.count++] = (tensor_to_write){name, weight_value(self), self->source};
    }
    request.origin = weights_origin(store);
    void *failure = format_write(&request);
    memory_free(request.tensors);
    return failure;
}

wk_error *wk_weights_save(const wk_weights *weights, const char *path) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    if (call.store && !path) failure = fail(WK_ERROR_ARGUMENT, OP, "the path is NULL");
    else if (call.store) failure = weights_write(call.view, (write_request){.path = path, .op = OP});
    return weights_leave_error(&call, failure);
}

/* ---- Loading ---- */

enum { PROBLEMS_SHOWN = 20 };

typedef struct {
    const weights_view *weights;
    checkpoint file;
    name_table sources; /* a weight's whole name to the file's tensor for it */
    buffer problems;
    size_t problem_count;
    bool only_shapes;
} loading;

static void note(loading *self, const char *name, const char *problem) {
    self->only_shapes = false;
    if (self->problem_count++ < PROBLEMS_SHOWN)
        buffer_format(&self->problems, "%s%s %s", self->problems.length ? "; " : "", name, problem);
}

static const file_tensor *source_for(const loading *self, const weight *target) {
    return name_table_get(&self->sources, target->name, strlen(target->name));
}

/* Whether the weight's own dtype would round the new values, or a second tensor would keep the old ones. */
static bool must_widen(const weight *target, const file_tensor *source) {
    return target->converted || weight_dtype(target) != source->dtype;
}

static void check_pair(loading *self, const weight *target, const file_tensor *source) {
    wk_dims shape = weight_shape(target), given = file_tensor_shape(source);
    const tensor *value = weight_value(target);
    if (!source->dtype || given.count < 0 || !weight_dtype(target) || shape.count < 0)
        note(self, source->name, "has a dtype or a rank that wick lacks");
    else if (!dims_equal(&shape, &given)) {
        bool only_shapes = self->only_shapes;
        note(self, source->name, "is ");
        if (self->problem_count <= PROBLEMS_SHOWN)
            buffer_format(&self->problems, "%s in the file but %s here", dims_text(given).text, dims_text(shape).text);
        self->only_shapes = only_shapes;
    } else if (value && (value->view.storage->read_only || view_overlaps_itself(&value->view)))
        note(self, source->name, "cannot be written to");
    else if (must_widen(target, source) && !weight_can_widen(self->weights->store, target))
        note(self, source->name, "has a view or a second copy that would keep the old values");
}

/* Finds a weight for each of the file's tensors, and notes all that does not fit. */
static void *pair_up(loading *self) {
    for (size_t i = 0; i < self->file.count; i++) {
        const file_tensor *source = self->file.tensors[i];
        weight *entry;
        void *failure = weights_look_up(self->weights, source->name, false, &entry);
        if (failure) return failure;
        const weight *target = weight_server(entry);
        const file_tensor *twin = weight_is_there(target) ? source_for(self, target) : NULL;
        if (!weight_is_there(target)) note(self, source->name, "is only in the file");
        else if (target->interleaved && !path_ends_with(target->name, source->name))
            note(self, source->name, "has its rows in another order than GGUF's");
        else if (twin && !file_tensors_equal(twin, source)) note(self, source->name, "differs from what it is tied to");
        else if (!name_table_put(&self->sources, target->name, strlen(target->name), source))
            return fail_out_of_memory();
        else check_pair(self, target, source);
    }
    for (size_t i = 0; i < self->weights->store->count; i++) {
        const char *name = name_in_file(self->weights, i);
        if (name && !source_for(self, weight_server(self->weights->store->weights[i])))
            note(self, name, "is missing from the file");
    }
    if (self->problem_count == 0) return NULL;
    if (self->problem_count > PROBLEMS_SHOWN)
        buffer_format(&self->problems, "; and %zu more", self->problem_count - PROBLEMS_SHOWN);
    if (self->problems.failed) return fail_out_of_memory();
    return fail(self->only_shapes ? WK_ERROR_SHAPE : WK_ERROR_FORMAT, OP, "cannot load %s: %s", self->file.path,
                buffer_text(&self->problems));
}

static void *prepare(const weight_store *store, weight *target, const file_tensor *source) {
    return must_widen(target, source) ? weight_widen(store, target) : weight_load(store, target);
}

static void *overwrite(const weight_store *store, weight *target, const file_tensor *source) {
    return wk_copy_(handle_share(weight_value(target)), file_tensor_load(source, store->device, OP));
}

static void *for_each_pair(const loading *self, void *(*step)(const weight_store *, weight *, const file_tensor *)) {
    const weight_store *store = self->weights->store;
    void *failure = NULL;
    for (size_t i = 0; i < store->count && !failure; i++) {
        weight *target = store->weights[i];
        const file_tensor *source = weight_is_there(target) ? source_for(self, target) : NULL;
        wk_scope scope = wk_scope_begin();
        failure = wk_scope_return(scope, source ? step(store, target, source) : NULL);
    }
    return failure;
}

/* What takes much memory is done for all tensors before the first is overwritten. */
static void *load(const weights_view *weights, const char *path) {
    if (!path) return fail(WK_ERROR_ARGUMENT, OP, "the path is NULL");
    loading self = {.weights = weights, .only_shapes = true};
    void *failure = checkpoint_open(&self.file, path, device_has_data(weights->store->device), OP);
    if (!failure) failure = pair_up(&self);
    if (!failure) failure = for_each_pair(&self, prepare);
    if (!failure) failure = for_each_pair(&self, overwrite);
    buffer_free(&self.problems);
    name_table_free(&self.sources);
    checkpoint_close(&self.file);
    return failure;
}

wk_error *wk_weights_load(wk_weights *weights, const char *path) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    return weights_leave_error(&call, call.store ? load(call.view, path) : failure);
}
