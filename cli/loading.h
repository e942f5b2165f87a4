/* Finding and loading the MODEL that a verb was given. */
#pragma once
#include "arguments.h"

#define MODEL_HELP                                                                                                     \
    "MODEL is a folder, a weights file in one, a GGUF file, or on the Hugging Face hub\nORG/NAME or "                  \
    "ORG/NAME/FILE.gguf."

/* The folder or GGUF file that holds the model. A download shows its progress on standard error, and Ctrl-C stops it.
 */
wk_text *find_model(const char *name);

/* Where and how a model runs; zeros are the defaults. */
typedef struct {
    const char *device;
    wk_dtype dtype, quantize;
    int64_t threads;
    double memory_limit; /* in gigabytes */
    const char *adapter; /* a PEFT folder, or NULL */
} placement;

/* clang-format off */
#define PLACEMENT_OPTIONS(where) \
    {"--threads", "N", "threads on the CPU (default: all that it may use)", .integer = &(where)->threads, \
     .least = 1, .most = 1024}, \
    {"--device", "NAME", "where to run; see `wick devices` (default: cpu)", .text = &(where)->device}, \
    {"--memory-limit", "GB", "fail if the device's tensors would take more", .number = &(where)->memory_limit, \
     .least = 1e-6, .most = 1e6}, \
    QUANTIZE_OPTION(where), \
    DTYPE_OPTION(&(where)->dtype)
#define QUANTIZE_OPTION(where) \
    {"--quantize", "TYPE", "quantize the weights as they load, to q8_0 or q4_0", .dtype = &(where)->quantize, \
     .dtypes = (const wk_dtype[]){WK_Q8_0, WK_Q4_0, WK_AUTO}}
#define ADAPTER_OPTION(where) \
    {"--adapter", "DIR", "apply the LoRA adapters in this PEFT folder", .text = &(where)->adapter}
/* clang-format on */

/* A `name` that is a PEFT folder stands for the model that it names, with its adapters. */
wk_model *load_any_model(const char *name, placement where);

/* The same on "meta", in the dtype that the device would use. What is wrong with the weights is noted in them. */
wk_model *audit_model(const char *name, placement where);

/* load_any_model, but it refuses what is not a language model. */
wk_model *load_model(const char *name, placement where);

/* Says that the model cannot do the `job` ("classify"), and which verb suits it. Returns the status. */
int report_wrong_verb(const wk_model *model, const char *job);
