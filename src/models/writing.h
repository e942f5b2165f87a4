/* Writing a model. Each function runs in a scope, and gives NULL or a failure of the request's `op`. */
#pragma once
#include "io/weight_store.h"
#include "models/model.h"

typedef struct {
    write_request file; /* with no tensors yet; its path may be a folder */
    bool as_stored; /* nothing was trained, and each tensor keeps the dtype of its file unless the request has one */
} model_request;

/* The body of wk_model_save. */
void *model_write(const model_object *self, model_request request);

/* What is written of a weight that is there and is tied to none. */
tensor_to_write weight_to_write(const weight *self, const char *name, bool as_stored);

void *model_write_gguf(const model_object *self, model_request request);
