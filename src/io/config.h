/* Configs made inside the library. */
#pragma once
#include "base/buffer.h"
#include <wick/config.h>

/* The JSON in `text`, which it frees. Its failures call it `name`. */
wk_config *config_of_buffer(buffer *text, const char *name);
