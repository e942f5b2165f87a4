/* Linear maps of one input, with what follows them, as one kernel. */
#pragma once
#include "backend/formula.h"
#include "tensor/backend.h"
#include <wick/tensor.h>

typedef struct {
    const wk_tensor *weight, *bias; /* (out, in), or (in, out) if `transposed`; (out) or NULL */
    bool transposed;
} projection;

/* As projection_job says. */
typedef struct {
    const char *name; /* of the operation */
    int count;
    projection parts[MOST_PROJECTIONS];
    int activation;
    bool gated, as_list;
    const wk_tensor *residual;
} projections;

/* The result, or with `as_list` a list of them. It takes any handles, and gives NULL for whatever no kernel takes as it
 * is, such as a misfit or an operand that needs a gradient: the separate operations then compute or refuse it. */
void *try_projections(const projections *what, const wk_tensor *input);
