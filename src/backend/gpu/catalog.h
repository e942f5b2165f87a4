/* Finding the machine's GPUs. No driver is loaded until one of these needs it. */
#pragma once
#include "tensor/backend.h"

/* The name of GPU number `index`, or NULL past the last. An API with no device has one name, which does not open. */
const char *gpu_name_at(size_t index);

/* Starts the GPU with a name such as "cuda:0" or "cuda". STATUS_DECLINED if the name is of no such form. */
status gpu_open(const char *name, device **opened);

/* The first real GPU that starts, or NULL. */
device *gpu_best(void);
