/* The optimizers' kernel. */
#pragma once
#include "backend/cpu/isa.h"
#include "tensor/backend.h"

/* Runs of `count` elements that do not overlap; an absent state is NULL. */
typedef struct {
    float *p, *m, *v, *w;
    const float *grad;
    int64_t count;
} update_run;

typedef struct {
    void (*apply)(const update_rule *rule, const update_run *run);
} update_kernel_table;

ISA_DECLARE(update_kernel_table, update_kernels);
