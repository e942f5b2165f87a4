/* Configs made inside the library. */
#pragma once
#include "base/buffer.h"
#include <wick/config.h>

/* The JSON in `text`, which it frees. Its failures call it `name`. */
wk_config *config_of_buffer(buffer *text, const char *name);

/* Records a failure, which it takes over, in a config that did not fail: for one of another kind than a format's. */
void config_record(const wk_config *config, void *failure);
