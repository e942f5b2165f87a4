/* Finding and loading the MODEL that a verb was given. */
#pragma once
#include "arguments.h"

#define MODEL_HELP "MODEL is a folder, a safetensors file in one, or a name on the Hugging Face hub."

/* The folder that holds the model. A download shows its progress on standard error, and Ctrl-C stops it. */
wk_text *find_model(const char *name);

/* Where and how a model runs; zeros are the defaults. */
typedef struct {
    const char *device;
    wk_dtype dtype;
    int64_t threads;
} placement;

/* clang-format off */
#define PLACEMENT_OPTIONS(where) \
    {"--threads", "N", "threads on the CPU (default: all that it may use)", .integer = &(where)->threads, \
     .least = 1, .most = 1024}, \
    {"--device", "NAME", "where to run; see `wick devices` (default: cpu)", .text = &(where)->device}, \
    DTYPE_OPTION(&(where)->dtype)
/* clang-format on */

wk_model *load_model(const char *name, placement where);
