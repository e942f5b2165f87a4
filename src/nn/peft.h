/* What reading and writing PEFT's folders share. */
#pragma once
#include "base/buffer.h"
#include "nn/adapter.h"

/* The layer's path as transformers has it, in the current scope. */
wk_text *peft_path(const adapter *self, const wk_weights *weights);

/* Records in an adapter_config.json each option that wick lacks. */
void peft_refuse_unsupported(const wk_config *config);

/* The settings that an adapter_config.json has for the layer at `path`. What is wrong is recorded in it, and
 * without memory the rank is 0. */
adapter_settings peft_settings(const wk_config *config, const char *path);

/* The adapter_config.json of the weights' adapters. Refuses weights that have none. */
wk_text *peft_config(const wk_weights *weights, const char *base_model);
