/* Another library's matrix product, in a build with WICK_CBLAS. */
#pragma once
#include "tensor/backend.h"

/* "Accelerate" or "CBLAS"; NULL in a build without one. */
const char *provider_name(void);

/* Computes the product, or returns false, having written nothing, if it is one for wick's own kernels. */
bool provider_matmul(const matmul_job *job);
