/* The two libraries of CUDA's toolkit that the driver uses: NVRTC, which it needs, and cuBLAS, which it can do without.
 * `newest` is the newest major version of CUDA that the machine's driver runs. */
#pragma once
#include "backend/gpu/cuda/api.h"
#include "backend/gpu/driver.h"
#include "backend/gpu/library.h"

CUDA_TYPES(DECLARE_TYPE)

/* Loads "nvrtc" or "cublas" from $CUDA_HOME, from where the system looks, or from /usr/local/cuda; or gives NULL. */
void *toolkit_open(const char *name, int newest);

/* ---- compiler.c. It needs no GPU. ---- */

/* Call it once, before the rest. The version is 1000 * major + 10 * minor. */
status nvrtc_load(int newest, int *version);

/* Whether it can compile for a device of this compute capability, such as 90. */
bool nvrtc_serves(int capability);

/* Appends machine code or, for a device that is newer than NVRTC, PTX for the driver to finish. */
status nvrtc_compile(const char *source, int capability, buffer *binary);

/* ---- blas.c. The device's context is current. ---- */

/* NULL if cuBLAS is absent or does not start. */
void *blas_start(int newest, CUstream stream);

status blas_multiply(void *blas, const library_product *product);
