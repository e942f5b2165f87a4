/* Block dtypes on the CPU. Encoding is the CPU's alone, and is no job of a back end. */
#pragma once
#include "tensor/backend.h"

status cpu_decode(device *self, const decode_job *job);
status cpu_block_linear(device *self, const block_linear_job *job);
status cpu_project_blocks(device *self, const projection_job *job);

bool cpu_can_encode(wk_dtype dtype);

/* Fills the rows of the new matrix `blocks` from those of `in`, which has its shape, and either a plain dtype or the
 * same one in GGUF's order. If `blocks` is in panels (block_panels.h), it starts at the start of one. */
status cpu_encode(const view *blocks, const view *in);

/* Writes the bytes of any view of blocks that is not empty, in GGUF's order. */
void cpu_copy_blocks(uint8_t *out, const view *blocks);
