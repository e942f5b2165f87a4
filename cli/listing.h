/* The tensors of a set of weights, as a table. */
#pragma once
#include <wick/wick.h>

typedef struct {
    const char *name;
    wk_weight_info info;
} listed_weight;

typedef struct {
    listed_weight *items; /* to be freed; their strings are valid as long as the weights */
    size_t count;
    uint64_t bytes;     /* of all that are stored */
    int64_t parameters; /* likewise */
} listing;

/* Fills `self`, which needs no freeing after a failure. */
WK_MUST_USE wk_error *list_weights(const wk_weights *weights, listing *self);
