/* Digests of a model's weights and of a dataset's batches. */
#include "models/fingerprint.h"
#include "base/failure.h"
#include "base/integers.h"
#include "io/digest.h"
#include <string.h>

/* Any training changes the start of nearly every tensor, and reading all of a large model would take minutes. */
enum { SAMPLED_ELEMENTS = 256, BATCH_SIZE = 16, DIGITS = 16 };

static void *add_tensor(digest *sum, const wk_tensor *t) {
    void *data;
    wk_tensor *plain = wk_contiguous(wk_to_device(t, wk_device_open("cpu")));
    wk_error *error = wk_data(plain, &data);
    if (wk_failed(error)) return error;
    digest_add(sum, data, (size_t)wk_numel(plain) * wk_dtype_size(wk_dtype_of(plain)));
    return NULL;
}

static wk_text *finish(digest *sum) {
    char text[DIGEST_SHA256 + 1];
    digest_finish(sum, text);
    return text_new(text, DIGITS);
}

/* A quantized tensor counts by its name alone; the norms beside it tell models apart. */
static void *add_weight(digest *sum, wk_weights *weights, const char *name) {
    wk_weight_info info = {.size = sizeof info};
    wk_error *error = wk_weights_info(weights, name, &info);
    if (error || info.status != WK_WEIGHT_USED || *info.tied_to) return error;
    digest_add(sum, name, strlen(name) + 1);
    if (info.dtype < WK_F16 || info.dtype > WK_F64) return NULL;
    wk_tensor *all = wk_flatten(wk_weights_get_raw(weights, name), 0, -1);
    return add_tensor(sum, wk_cast(wk_narrow(all, 0, 0, smaller(wk_numel(all), SAMPLED_ELEMENTS)), WK_F32));
}

wk_text *model_fingerprint(const wk_model *model) {
    wk_weights *weights = wk_model_weights(model);
    digest sum = digest_begin(DIGEST_SHA256);
    void *failure = is_failure(weights) ? weights : NULL;
    const char *name;
    for (size_t i = 0; !failure && (name = wk_weights_name_at(weights, i)); i++) {
        wk_scope scope = wk_scope_begin();
        wk_set_grad_enabled(false);
        failure = scope_return_error(scope, add_weight(&sum, weights, name));
    }
    return failure ? failure : finish(&sum);
}

static void *add_batch(digest *sum, wk_list *batch) {
    void *failure = is_failure(batch) ? batch : NULL;
    for (size_t i = 0; !failure && i < wk_list_count(batch); i++) failure = add_tensor(sum, wk_list_get(batch, i));
    return failure;
}

wk_text *dataset_fingerprint(const wk_dataset *data) {
    wk_loader_options options = WK_LOADER_DEFAULTS;
    options.batch_size = BATCH_SIZE;
    options.prefetch = 0;
    wk_loader *loader = wk_loader_new(data, &options);
    digest sum = digest_begin(DIGEST_SHA256);
    void *failure = is_failure(loader) ? loader : NULL;
    for (int64_t i = 0; !failure && i < wk_loader_length(loader); i++) {
        wk_scope scope = wk_scope_begin();
        failure = scope_return_error(scope, add_batch(&sum, wk_loader_next(loader)));
    }
    return failure ? failure : finish(&sum);
}
