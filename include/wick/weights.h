/* Weights: named tensors, read from files or made on first request. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** Opens a safetensors file, a sharded model's index, or a folder that holds either. The files are mapped, not read.
 * `dtype` is what the model computes in (WK_AUTO: the device's preferred one). Opened weights are frozen. */
WK_API wk_weights *wk_weights_open(const char *path, wk_dtype dtype, const wk_device *device);

/** An empty set of weights, which makes each tensor when it is first asked for. */
WK_API wk_weights *wk_weights_new(wk_dtype dtype, const wk_device *device);

/** The same weights seen from inside `prefix`: a name there is "prefix.name" in the whole. */
WK_API wk_weights *wk_weights_sub(wk_weights *weights, const char *prefix);

/** The whole prefix of these weights, such as "model.layers.3", valid as long as the handle. */
WK_API const char *wk_weights_prefix(const wk_weights *weights);

/** The tensor with this name; a float one comes in the weights' dtype. One name is always one tensor. Refuses another
 * shape than `shape` (in which -1 and WK_ALL_DIMS match anything), and a name that opened weights lack. */
WK_API wk_tensor *wk_weights_get(wk_weights *weights, const char *name, wk_dims shape);

/** wk_weights_get for operations that take narrow weights (wk_linear, wk_embedding, the norms): a frozen tensor comes
 * as stored, still mapped, if those operations accept its dtype beside the weights' own. */
WK_API wk_tensor *wk_weights_get_stored(wk_weights *weights, const char *name, wk_dims shape);

/** Stores `t` under this name, in place of any tensor there. */
WK_API WK_MUST_USE wk_error *wk_weights_set(wk_weights *weights, const char *name, const wk_tensor *t);

/** Whether the weights hold this name. */
WK_API bool wk_weights_has(const wk_weights *weights, const char *name);

/** Makes two names one tensor: whichever of them is stored serves both. */
WK_API WK_MUST_USE wk_error *wk_weights_tie(wk_weights *weights, const char *name, const char *other);

/** The tensors that training changes, each once. */
WK_API wk_list *wk_weights_trainable(wk_weights *weights);

/** Writes the weights as safetensors. The file is replaced whole or not at all, so it may be the one that is open. */
WK_API WK_MUST_USE wk_error *wk_weights_save(const wk_weights *weights, const char *path);

WK_END_DECLARATIONS
