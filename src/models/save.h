/* What others need to know of wk_model_save. */
#pragma once
#include <stdbool.h>

/* Whether it writes over, or removes, a file of this name in its folder. */
bool model_save_replaces(const char *name);
