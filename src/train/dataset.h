/* What lies behind wk_dataset. */
#pragma once
#include "ops/op.h"

typedef struct {
    object object;
    int64_t count;
    wk_fetch_function fetch;
    void *user;
    void (*release)(void *user);
} dataset;

extern const object_class dataset_class;
