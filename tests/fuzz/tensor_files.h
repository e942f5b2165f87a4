/* What the targets for files of tensors share. */
#pragma once
#include "fuzz/fuzz.h"

/* Opens the file, reads its metadata and every tensor, and opens it on meta too. Then it is saved and converted, in
 * formats that `choice` picks: what is written must open, with the same tensors. */
void try_tensor_file(const char *path, size_t choice);

/* Saves a few small tensors of several dtypes and shapes as fuzz_path(name), and returns that. */
const char *save_sample(const char *name);
