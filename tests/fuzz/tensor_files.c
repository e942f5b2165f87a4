/* Going through all of a file of tensors, and holding what is written to what was read. */
#include "fuzz/tensor_files.h"
#include "base/memory.h"
#include "tensor/tensor.h"
#include <string.h>

enum { TENSOR_BYTES = 1 << 20 }; /* a few bytes can ask for a large tensor, which would only be slow */

static wk_weights *open_on(const char *path, const wk_device *device) { return wk_weights_open(path, WK_F32, device); }

static wk_weight_info info_of(const wk_weights *weights, const char *name) {
    wk_weight_info info = {.size = sizeof info};
    require(succeeded(wk_weights_info(weights, name, &info)));
    return info;
}

static void require_alike(const wk_weights *a, const char *name, const wk_weights *b, const char *other) {
    wk_weight_info x = info_of(a, name), y = info_of(b, other);
    require(x.bytes == y.bytes && strcmp(x.dtype_name, y.dtype_name) == 0 && x.shape.count == y.shape.count);
    require(x.shape.count < 0 || dims_equal(&x.shape, &y.shape));
}

/* Its bytes, to be freed; or NULL if it cannot be loaded. */
static char *bytes_of(wk_weights *weights, const char *name) {
    wk_weight_info info = info_of(weights, name);
    wk_tensor *t = wk_weights_get_raw(weights, name);
    if (!succeeded(t)) return NULL;
    wk_dims shape = wk_shape_of(t);
    require(wk_dtype_of(t) == info.dtype && dims_equal(&shape, &info.shape));
    char *bytes = memory_allocate(info.bytes);
    require(bytes && succeeded(wk_read(t, bytes, (size_t)wk_numel(t), WK_AUTO)));
    for (size_t i = 0; info.dtype == WK_BOOL && i < info.bytes; i++) require(bytes[i] == 0 || bytes[i] == 1);
    succeeded(wk_cast(t, WK_F32));
    return bytes;
}

static void read_all(wk_weights *weights, const char *path) {
    wk_weights *on_meta = open_on(path, wk_device_open("meta"));
    require(succeeded(on_meta) && succeeded(wk_weights_metadata(weights)));
    const char *name;
    for (size_t i = 0; (name = wk_weights_name_at(weights, i)); i++) {
        require_alike(weights, name, on_meta, name);
        char *bytes = bytes_of(weights, name);
        bool has_shape = succeeded(wk_weights_get_raw(on_meta, name));
        require(has_shape || !bytes);
        memory_free(bytes);
    }
}

/* The copy is made from the file itself, and not from tensors that were loaded. */
static void save_and_compare(wk_weights *weights, const char *path, const char *out, bool keeps_names) {
    if (!succeeded(wk_weights_save(open_on(path, NULL), out))) return;
    wk_weights *copy = open_on(out, NULL);
    require(succeeded(copy));
    size_t count = 0;
    for (const char *name; (name = wk_weights_name_at(weights, count)); count++) {
        const char *other = keeps_names ? name : "tensor";
        require_alike(weights, name, copy, other);
        char *ours = bytes_of(weights, name), *theirs = bytes_of(copy, other);
        require(!ours || !theirs || memcmp(ours, theirs, info_of(weights, name).bytes) == 0);
        memory_free(ours);
        memory_free(theirs);
    }
    require(!wk_weights_name_at(copy, count));
}

static void convert(const char *path, const char *out, wk_dtype dtype) {
    wk_convert_options options = WK_CONVERT_DEFAULTS;
    options.dtype = dtype;
    options.tensors_only = 1;
    if (succeeded(wk_convert(path, out, &options))) require(succeeded(open_on(out, NULL)));
}

void try_tensor_file(const char *path, size_t choice) {
    static const char *const outputs[] = {"out.npy", "out.safetensors", "out.gguf", "out.npz"};
    static const wk_dtype dtypes[] = {WK_F16, WK_F64, WK_Q8_0};
    wk_set_memory_limit(NULL, TENSOR_BYTES);
    wk_weights *weights = open_on(path, NULL);
    if (!succeeded(weights)) return;
    read_all(weights, path);
    const char *out = fuzz_path(outputs[choice % COUNT_OF(outputs)]);
    save_and_compare(weights, path, out, choice % COUNT_OF(outputs) != 0);
    convert(path, out, dtypes[choice % COUNT_OF(dtypes)]);
    const char *first = wk_weights_name_at(weights, 0), *second = wk_weights_name_at(weights, 1);
    if (second) succeeded(wk_weights_tie(open_on(path, NULL), first, second));
    succeeded(wk_weights_load(weights, path));
}

const char *save_sample(const char *name) {
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    wk_tensor *row = wk_arange(wk_int(0), wk_int(32), wk_int(1), WK_F16, NULL);
    require(succeeded(wk_weights_set(weights, "a.weight", wk_unsqueeze(row, 0))));
    require(succeeded(wk_weights_set(weights, "step", wk_ones(WK_NO_DIMS, WK_I64, NULL))));
    require(succeeded(wk_weights_set(weights, "none", wk_ones(WK_DIMS(2, 0), WK_F32, NULL))));
    require(succeeded(wk_weights_set(weights, "odd", wk_ones(WK_DIMS(3), WK_I8, NULL))));
    const char *path = fuzz_path(name);
    require(succeeded(wk_weights_save(weights, path)));
    return path;
}
