/* Adapters to and from PEFT's folders. */
#include "nn/peft.h"
#include "base/file.h"
#include "base/memory.h"
#include "io/weight_store.h"
#include <inttypes.h>
#include <string.h>
#include <wick/wick.h>

static wk_text *joined(const char *first, const char *second, const char *third) {
    buffer text = {0};
    buffer_format(&text, "%s%s%s", first, second, third);
    return buffer_to_text(&text);
}

/* The part of a PEFT file that belongs to the layer at `path`. */
static wk_weights *part_for(wk_weights *file, const wk_text *path) {
    if (is_failure(path)) return (wk_weights *)wk_ref(path);
    return wk_weights_sub(wk_weights_sub(file, "base_model.model"), wk_text_data(path));
}

/* ---- Saving ---- */

static void *save(wk_weights *weights, const char *folder, const char *base_model) {
    void *failure = handle_check(weights, &weights_class, "lora_save", "weights");
    if (failure) return failure;
    if (!folder || !*folder) return fail(WK_ERROR_ARGUMENT, "lora_save", "the folder is NULL or empty");
    wk_text *config = peft_config(weights, base_model);
    wk_text *config_path = joined(folder, "/", ADAPTER_CONFIG), *weights_path = joined(folder, "/", ADAPTER_WEIGHTS);
    if (is_failure(config)) return config;
    if (is_failure(config_path) || is_failure(weights_path)) return fail_out_of_memory();

    wk_weights *file = wk_weights_new(adapter_dtype(weights), wk_weights_device(weights));
    size_t cursor = 0;
    for (const adapter *each; !failure && (each = adapter_next(weights, &cursor));) {
        if (!each->down) continue;
        wk_weights *part = part_for(file, peft_path(each, weights));
        failure = wk_weights_set(part, "lora_A.weight", handle_share(each->down));
        if (!failure) failure = wk_weights_set(part, "lora_B.weight", handle_share(each->up));
    }
    if (!failure) failure = folders_make_for(wk_text_data(weights_path), "lora_save");
    if (!failure) failure = wk_weights_save(file, wk_text_data(weights_path));
    if (failure) return failure;
    return file_write_all(wk_text_data(config_path), wk_text_data(config), wk_text_length(config), "lora_save");
}

wk_error *wk_lora_save(wk_weights *weights, const char *folder, const char *base_model) {
    wk_scope scope = wk_scope_begin();
    return scope_return_error(scope, save(weights, folder, base_model));
}

/* ---- Loading ---- */

#define OP "lora_load"

typedef struct {
    wk_weights *weights, *file;
    const wk_config *config;
    const char *folder;
    bool trainable;
} loading;

/* For a head that is tied to the embedding, PEFT saves the layer's own weight too. */
static void *check_base_weight(const loading *self, const adapter *place, wk_weights *part) {
    if (!wk_weights_has(part, "base_layer.weight")) return NULL;
    wk_tensor *ours = wk_weights_get_raw(wk_weights_sub(self->weights, adapter_name(place, self->weights)), "weight");
    wk_tensor *theirs = wk_weights_get_raw(part, "base_layer.weight");
    wk_tensor *same = wk_all(wk_eq(ours, wk_expect(theirs, wk_shape_of(ours), WK_AUTO)), WK_ALL_DIMS, false);
    if (wk_error_kind_of(same) == WK_ERROR_MEMORY) return same;
    if (wk_item(same) == 1) return NULL;
    return fail(WK_ERROR_FORMAT, OP, "the adapter in %s replaces the weight of %s, which is not supported",
                self->folder, place->path);
}

static void *check_shapes(const loading *self, const adapter *place, const wk_tensor *down, const wk_tensor *up,
                          int64_t rank) {
    wk_dims ours[] = {WK_DIMS(rank, place->in), WK_DIMS(place->out, rank)};
    wk_dims theirs[] = {wk_shape_of(down), wk_shape_of(up)};
    for (int i = 0; i < 2; i++)
        if (!dims_equal(&ours[i], &theirs[i]))
            return fail(WK_ERROR_SHAPE, OP,
                        "the adapter in %s does not fit this model: lora_%c of %s is %s, but the layer needs %s at "
                        "rank %" PRId64,
                        self->folder, i ? 'B' : 'A', place->path, dims_text(theirs[i]).text, dims_text(ours[i]).text,
                        rank);
    return NULL;
}

/* Checks the file's tensors for one layer, if it has any, and with `fill` gives the layer a copy of them. */
static void *load_one(const loading *self, adapter *place, bool fill) {
    wk_text *path = peft_path(place, self->weights);
    wk_weights *part = part_for(self->file, path);
    if (is_failure(part)) return part;
    if (!wk_weights_has(part, "lora_A.weight") && !wk_weights_has(part, "lora_B.weight")) return NULL;
    adapter_settings settings = peft_settings(self->config, wk_text_data(path));
    void *failure = wk_config_check(self->config);
    if (failure || !settings.rank) return failure ? failure : fail_out_of_memory();
    wk_tensor *down = wk_weights_get_raw(part, "lora_A.weight"), *up = wk_weights_get_raw(part, "lora_B.weight");
    if (is_failure(down) || is_failure(up)) return is_failure(down) ? down : up;
    if (!fill) {
        failure = check_shapes(self, place, down, up, settings.rank);
        return failure ? failure : check_base_weight(self, place, part);
    }
    wk_dtype dtype = adapter_dtype(self->weights);
    return adapter_fill(place, self->weights, wk_clone(wk_cast(down, dtype)), wk_clone(wk_cast(up, dtype)), settings,
                        self->trainable);
}

static void *load_all(const loading *self, bool fill) {
    void *failure = NULL;
    size_t cursor = 0;
    for (adapter *each; !failure && (each = adapter_next(self->weights, &cursor));) {
        wk_scope scope = wk_scope_begin();
        wk_set_promotion(WK_ALLOW);
        failure = scope_return_error(scope, load_one(self, each, fill));
    }
    return failure;
}

static void *check_all_used(const loading *self) {
    size_t index = 0;
    for (const char *name; (name = wk_weights_name_at(self->file, index)); index++) {
        wk_weight_info info = {.size = sizeof info};
        wk_error *error = wk_weights_info(self->file, name, &info);
        if (error) return error;
        if (info.status == WK_WEIGHT_USED) continue;
        if (path_ends_with(name, ".lora_A.weight") || path_ends_with(name, ".lora_B.weight"))
            return fail(WK_ERROR_FORMAT, OP,
                        "the adapter in %s does not fit this model, which has no linear layer for %s", self->folder,
                        name);
        return fail(WK_ERROR_FORMAT, OP, "the adapter in %s holds %s, but only LoRA on linear layers is supported",
                    self->folder, name);
    }
    return index ? NULL : fail(WK_ERROR_FORMAT, OP, "the adapter in %s holds no tensors", self->folder);
}

static void *load(wk_weights *weights, const char *folder, bool trainable) {
    void *failure = adapters_check_absent(weights, OP);
    if (failure) return failure;
    if (!folder) return fail(WK_ERROR_ARGUMENT, OP, "the folder is NULL");
    if (!file_is_folder(folder)) return fail(WK_ERROR_IO, OP, "%s is not a folder", folder);
    wk_text *config_path = joined(folder, "/", ADAPTER_CONFIG), *weights_path = joined(folder, "/", ADAPTER_WEIGHTS);
    if (is_failure(config_path) || is_failure(weights_path)) return fail_out_of_memory();
    if (!file_exists(wk_text_data(config_path)))
        return fail(WK_ERROR_IO, OP, "%s holds no finished adapter: it has no " ADAPTER_CONFIG, folder);

    loading self = {weights, NULL, wk_config_open(wk_text_data(config_path)), folder, trainable};
    peft_refuse_unsupported(self.config);
    if ((failure = wk_config_check(self.config))) return failure;
    self.file = wk_weights_open(wk_text_data(weights_path), adapter_dtype(weights), wk_weights_device(weights));
    if (is_failure(self.file)) return self.file;
    if ((failure = load_all(&self, false)) || (failure = check_all_used(&self))) return failure;
    if (trainable && (failure = wk_weights_set_trainable(weights, "*", false))) return failure;
    return load_all(&self, true);
}

wk_error *wk_lora_load(wk_weights *weights, const char *folder, bool trainable) {
    wk_scope scope = wk_scope_begin();
    return scope_return_error(scope, load(weights, folder, trainable));
}
