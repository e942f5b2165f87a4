/* Block dtypes: weights in 4 to 8 bits, bit-compatible with GGUF's types of the same names.
 *
 * The last axis of such a tensor is a whole number of blocks (wk_dtype_block_length), and the tensor is read-only.
 * wk_linear takes one as its weight, for an input of f32 or a narrower float, and gives the input's dtype; it may round
 * the input to 8 bits. wk_embedding decodes only the rows that it looks up. A view that keeps the blocks whole has the
 * same dtype, as have wk_contiguous, wk_detach and wk_to_device. Any other operation sees the f32 values.
 *
 * wk_cast decodes any block dtype, and encodes WK_Q8_0 and WK_Q4_0, with no gradient. wk_from_data, wk_from_memory and
 * wk_read take GGUF's bytes; their shapes, strides and counts are still in elements. */
#pragma once
#include <wick/weights.h>

WK_BEGIN_DECLARATIONS

/** A new u8 tensor of the blocks as GGUF has them, whose last axis is a row's bytes. Refuses a plain dtype. */
WK_API wk_tensor *wk_block_bytes(const wk_tensor *input);

/** The reverse: a new tensor of the block dtype. Refuses an input that is not u8 with whole blocks on its last axis. */
WK_API wk_tensor *wk_from_block_bytes(const wk_tensor *input, wk_dtype dtype);

/** Has the file's float matrices whose names match `pattern` (as for wk_weights_set_trainable) quantized to WK_Q8_0 or
 * WK_Q4_0 when a layer first asks for them, as wk_weights_get_stored does. The file's copy does not stay in memory.
 * Matrices whose rows are not whole blocks, and all other tensors, stay as they are. A later call overrides an earlier
 * one, and WK_AUTO exempts. Refuses a pattern that matches nothing that is still to be loaded. */
WK_API WK_MUST_USE wk_error *wk_weights_quantize(wk_weights *weights, const char *pattern, wk_dtype dtype);

WK_END_DECLARATIONS
