/* wk_convert: deciding whether a source is written as a model or as the tensors that it has. */
#include "base/memory.h"
#include "base/options.h"
#include "io/gguf.h"
#include "models/writing.h"
#include "nn/adapter.h"
#include <string.h>

#define OP "convert"

static const wk_convert_options default_options = WK_CONVERT_DEFAULTS;

void wk_convert_options_init(wk_convert_options *options, size_t size) {
    options_init(options, size, &default_options);
}

static void *check_request(const char *source, const char *out, const wk_convert_options *options) {
    if (!source || !out || !*out)
        return fail(WK_ERROR_ARGUMENT, OP, "the source or the path to write is NULL or empty");
    wk_dtype dtype = options->dtype;
    if (dtype && !wk_dtype_is_float(dtype) && dtype != WK_Q8_0 && dtype != WK_Q4_0)
        return fail(WK_ERROR_DTYPE, OP, "weights are written as a float, q8_0 or q4_0, not as %s",
                    wk_dtype_name(dtype));
    const tensor_format *format = format_by_ending(out);
    if (!format && strchr(path_name(out), '.') && !file_is_folder(out))
        return fail(WK_ERROR_ARGUMENT, OP,
                    "cannot tell the format of %s: end it with .gguf, .safetensors, .npz, .npy or, for a folder, /",
                    out);
    if (dtype_is_block(dtype) && format != &gguf_format)
        return fail(WK_ERROR_DTYPE, OP, "cannot write %s as %s: only a .gguf file holds that", out, dtype_name(dtype));
    if (options->tensors_only && (options->adapter || !format))
        return fail(WK_ERROR_ARGUMENT, OP, "%s needs the whole model, not its tensors only",
                    format ? "an adapter" : "a folder");
    return NULL;
}

static void *convert_model(const char *source, const char *lora, write_request request) {
    wk_model *model = wk_model_load(source, WK_F32, NULL);
    if (is_failure(model)) return model;
    const model_object *self = handle_object(model);
    void *failure = lora ? wk_lora_load(self->weights, lora, false) : NULL;
    if (lora && !failure) failure = wk_lora_merge(self->weights);
    return failure ? failure : model_write(self, (model_request){request, .as_stored = true});
}

static void *convert_tensors(const wk_weights *weights, write_request request) {
    weights_call call;
    void *failure = weights_enter(&call, weights);
    return weights_leave(&call, call.store ? weights_write(call.view, request) : failure);
}

/* A model's names and rows differ between GGUF and the other formats, so it is translated when it crosses that line. */
static void *crosses_layouts(const wk_weights *weights, const char *place, const char *out, bool *crosses) {
    const tensor_file *origin = weights_origin(((const weights_view *)handle_object(weights))->store);
    bool to_gguf = format_by_ending(out) == &gguf_format;
    *crosses = gguf_is_model(origin) && !to_gguf;
    if (gguf_is_model(origin) || !to_gguf) return NULL;
    wk_text *path = wk_hub_file(place, "config.json", NULL);
    wk_config *config = !path || is_failure(path) ? (wk_config *)path : wk_config_open(wk_text_data(path));
    *crosses = wk_config_has(config, "model_type");
    return is_failure(config) ? config : NULL;
}

/* The settings of a folder that holds an adapter and no model; NULL for any other source. */
static wk_config *lone_adapter(const char *source) {
    if (!file_is_folder(source)) return NULL;
    wk_text *own = wk_hub_file(source, "config.json", NULL),
            *path = own ? own : wk_hub_file(source, ADAPTER_CONFIG, NULL);
    return is_failure(path) ? (wk_config *)path : own || !path ? NULL : wk_config_open(wk_text_data(path));
}

static void *convert(const char *source, const char *out, const wk_convert_options *given) {
    wk_convert_options options = default_options;
    void *failure = options_read(&options, sizeof options, given, OP);
    if (failure || (failure = check_request(source, out, &options))) return failure;
    write_request request = {out, OP, options.progress, options.user, options.dtype};
    wk_config *settings = options.adapter || options.tensors_only ? NULL : lone_adapter(source);
    if (settings) {
        options.adapter = source;
        source = wk_config_string(settings, "base_model_name_or_path");
        if ((failure = wk_config_check(settings))) return failure;
    }
    if (options.adapter || !format_by_ending(out)) return convert_model(source, options.adapter, request);

    wk_text *place = wk_hub_resolve(source, NULL);
    if (is_failure(place)) return place;
    wk_weights *weights = wk_weights_open(file_exists(source) ? source : wk_text_data(place), WK_F32, NULL);
    if (is_failure(weights)) return weights;
    bool crosses = false;
    if (!options.tensors_only && (failure = crosses_layouts(weights, wk_text_data(place), out, &crosses)))
        return failure;
    if (!crosses) return convert_tensors(weights, request);
    failure = convert_model(source, NULL, request);
    if (wk_error_kind_of(failure) != WK_ERROR_FORMAT) return failure;
    return fail_within(failure, OP, "%s fails as a model (the option tensors-only takes it as a plain file)", source);
}

wk_error *wk_convert(const char *source, const char *out, const wk_convert_options *options) {
    wk_scope scope = wk_scope_begin();
    wk_set_grad_enabled(false);
    return scope_return_error(scope, convert(source, out, options));
}
