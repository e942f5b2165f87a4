/* What the public functions of encoders share. */
#pragma once
#include "models/encoder.h"
#include "models/model.h"

/* NULL, or the failure of `op` for what is no encoder, or with `of_text` no encoder of text. */
void *encoder_check(const wk_model *model, bool of_text, const char *op);

/* The facts of a model that passed encoder_check. */
static inline const encoder_facts *facts_of(const wk_model *model) {
    return ((const model_object *)handle_object(model))->network;
}
