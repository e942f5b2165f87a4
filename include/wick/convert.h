/* Converting a model, or any file of tensors, to another format or dtype without loading it. */
#pragma once
#include <wick/error.h>

WK_BEGIN_DECLARATIONS

/** The options of wk_convert. */
typedef struct {
    size_t size;
    const char *adapter; /* NULL, or a PEFT folder whose LoRA is merged first */
    /* NULL, or called as the tensors' bytes are written. Returning false stops with WK_ERROR_CANCELLED. */
    bool (*progress)(uint64_t done, uint64_t total, void *user);
    void *user;
    wk_dtype dtype;       /* for the floats: a float, WK_Q8_0 or WK_Q4_0; WK_AUTO keeps each tensor's own */
    int32_t tensors_only; /* if not 0, even a model's tensors keep their names and layout */
} wk_convert_options;
/* clang-format off */
#define WK_CONVERT_DEFAULTS {sizeof(wk_convert_options), NULL, NULL, NULL, WK_AUTO, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_CONVERT_DEFAULTS. */
WK_API void wk_convert_options_init(wk_convert_options *options, size_t size);

/** Writes `source`, a model as for wk_model_load, an adapter's folder that names its model, or any file of tensors, to
 * `out`, as for wk_model_save. Tensors keep their names, unless a model goes into or out of GGUF. Only a small piece of
 * one is in memory at a time, but for those that an adapter changes. A file is replaced whole or not at all, so `out`
 * may be the source. Refuses an ending of no known format, a dtype that the format lacks, and a value that the dtype
 * cannot hold. */
WK_API WK_MUST_USE wk_error *wk_convert(const char *source, const char *out, const wk_convert_options *options);

WK_END_DECLARATIONS
