/* What operations need for tensors of block dtypes. Few do: the frame gives the others f32 values. */
#pragma once
#include "ops/op.h"

/* For the frame: gives a stand-in (tensor/stand_in.h) to each input of a block dtype that the call does not take. */
bool op_decode_inputs(op_call *call);

/* The values of any view of blocks, even one that cuts through them, as a read-only f32 tensor. */
wk_tensor *op_decoded(op_call *call, const view *layout);

/* The rows of a matrix of blocks that a vector of integers names, as f32. */
wk_tensor *op_decoded_rows(op_call *call, const wk_tensor *matrix, const wk_tensor *index);

/* wk_cast, where either dtype is a block dtype. */
wk_tensor *op_cast_blocks(op_call *call, const wk_tensor *input, wk_dtype dtype);

/* Its half for a result of a block dtype. */
wk_tensor *op_encoded(op_call *call, const wk_tensor *input, wk_dtype dtype);

/* A new contiguous tensor of blocks in GGUF's order, in the layout that its device multiplies by fastest. */
wk_tensor *op_in_panels(op_call *call, wk_tensor *blocks);

/* The same for a tensor just loaded from a file, of this dtype or of floats to encode in it. What is copied of a mapped
 * file leaves memory meanwhile, so nothing may have been written to it. */
wk_tensor *blocks_of_file_tensor(const wk_tensor *loaded, wk_dtype dtype);

/* Refuses a shape whose last axis is not whole blocks. */
bool op_fits_blocks(op_call *call, const wk_dims *shape, wk_dtype dtype);

/* A new contiguous u8 tensor, which nothing else holds, as the blocks that its last axis is made of. */
wk_tensor *op_as_blocks(op_call *call, const wk_tensor *bytes, wk_dtype dtype);

/* Whether these arguments of wk_linear, which may be anything, are sound and fit for block_linear. With any others it
 * works on the weight's f32 values, or refuses. */
bool suits_block_linear(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias);
wk_tensor *block_linear(const wk_tensor *input, const wk_tensor *weight, const wk_tensor *bias);

/* grad (..., out) @ weight (out, in). A weight of blocks is decoded a part at a time, and never whole. */
wk_tensor *times_weight(const wk_tensor *grad, const wk_tensor *weight);
