/* Weights: named tensors, read from files or made on first request.
 *
 * Names are relative to the handle's prefix (wk_weights_sub), and a function that works on many tensors takes those
 * under the prefix. Any thread may ask for tensors. Calls that change tensors (load, set_trainable) must not run while
 * another thread computes with them. */
#pragma once
#include <wick/config.h>

WK_BEGIN_DECLARATIONS

/** Opens a file of tensors (safetensors, GGUF, NumPy's .npy or .npz, or torch.save's, whose pickle is never executed),
 * a sharded model's index, or a folder that holds one. The files are mapped, not read, and on "meta" only their headers
 * are looked at. `dtype` is the float type that the model computes in (WK_AUTO: the device's preferred one). Opened
 * weights are frozen. Writing to one of their tensors never changes the file. */
WK_API wk_weights *wk_weights_open(const char *path, wk_dtype dtype, const wk_device *device);

/** Sets, for the whole process, whether weights stay mapped, and returns the setting that it replaces. It starts true.
 * Then a program that cuts an open file short, as `cp` over it does, ends this one with SIGBUS; renaming over it is
 * safe. With false, weights on any device but "meta" are copied into memory as they are opened, within the CPU's cap,
 * and nothing that happens to the file after that call matters. */
WK_API bool wk_set_file_mapping(bool enabled);

/** An empty set of weights, which makes each tensor when it is first asked for. */
WK_API wk_weights *wk_weights_new(wk_dtype dtype, const wk_device *device);

/** The same weights seen from inside `prefix`: a name there is "prefix.name" in the whole. "" adds nothing. */
WK_API wk_weights *wk_weights_sub(wk_weights *weights, const char *prefix);

/** wk_weights_sub with a number as the prefix, as PyTorch names the layers of a Sequential or a ModuleList. */
WK_API wk_weights *wk_weights_at(wk_weights *weights, size_t index);

/** The whole prefix of these weights, such as "model.layers.3", valid as long as the handle. */
WK_API const char *wk_weights_prefix(const wk_weights *weights);

/** The dtype that the model computes in; WK_AUTO for failed weights. */
WK_API wk_dtype wk_weights_dtype(const wk_weights *weights);

/** The device that holds the tensors. */
WK_API wk_device *wk_weights_device(const wk_weights *weights);

/* ---- Asking for tensors ---- */

/** The tensor with this name; a float one comes in the weights' dtype. Asking again gives the same tensor. Refuses
 * another shape than `shape` (in which -1 and WK_ALL_DIMS match anything), and a name that opened weights lack. New
 * weights make such a name, as trainable zeros. */
WK_API wk_tensor *wk_weights_get(wk_weights *weights, const char *name, wk_dims shape);

/** wk_weights_get for operations that take narrow weights (wk_linear, wk_embedding, the norms): a frozen tensor comes
 * as stored, still mapped, if those operations accept its dtype beside the weights' own and wk_weights_get has not
 * already converted it. */
WK_API wk_tensor *wk_weights_get_stored(wk_weights *weights, const char *name, wk_dims shape);

/** The tensor as wk_weights_save would write it: in the file's dtype, unless it has already been converted. Refuses a
 * name that the weights lack. */
WK_API wk_tensor *wk_weights_get_raw(wk_weights *weights, const char *name);

/** The kinds of wk_initializer. */
typedef enum {
    WK_INIT_CONSTANT = 0, /* every element is `first` */
    WK_INIT_UNIFORM = 1,  /* from `first` up to `second` */
    WK_INIT_NORMAL = 2,   /* with mean `first` and standard deviation `second` */
} wk_init_kind;

/** How new weights fill a parameter. Random values come from the default generator. */
typedef struct {
    wk_init_kind kind;
    double first, second;
} wk_initializer;

/** wk_weights_get, but new weights fill a name that they lack as `initializer` says. */
WK_API wk_tensor *wk_weights_parameter(wk_weights *weights, const char *name, wk_dims shape,
                                       wk_initializer initializer);

/** wk_weights_get_stored, likewise. */
WK_API wk_tensor *wk_weights_parameter_stored(wk_weights *weights, const char *name, wk_dims shape,
                                              wk_initializer initializer);

/** A tensor that is saved and loaded but never trained, such as a running mean. It has the shape and dtype of
 * `initial`, and new weights that lack the name start from a copy of it. */
WK_API wk_tensor *wk_weights_buffer(wk_weights *weights, const char *name, const wk_tensor *initial);

/** Stores `t` itself under this name, in place of any tensor there; one on another device is copied. Layers that were
 * built on the old tensor keep it: to change their values, use wk_weights_load or wk_copy_. */
WK_API WK_MUST_USE wk_error *wk_weights_set(wk_weights *weights, const char *name, const wk_tensor *t);

/** Whether the weights hold this name. */
WK_API bool wk_weights_has(const wk_weights *weights, const char *name);

/** Makes two names one tensor: whichever of them is stored serves both. It is saved once, as `name` unless only `other`
 * was stored. If a file has different values for the two they stay apart, with a warning, as in transformers. Refuses
 * two names that have both been asked for already. */
WK_API WK_MUST_USE wk_error *wk_weights_tie(wk_weights *weights, const char *name, const char *other);

/* ---- Training ---- */

/** Makes the float parameters whose names match `pattern` trainable, or freezes them. In a pattern * matches any run of
 * characters, dots included. A narrow tensor is first widened to the weights' dtype, also for the layers that hold it.
 * Refuses, with no change, a pattern that matches no parameter, and a frozen tensor of which a view or a second copy is
 * held, since that would get no gradient: call this before building such a model. */
WK_API WK_MUST_USE wk_error *wk_weights_set_trainable(wk_weights *weights, const char *pattern, bool trainable);

/** The tensors that training changes, each once. */
WK_API wk_list *wk_weights_trainable(wk_weights *weights);

/** Sets training or evaluation mode for all layers built on any part of these weights, and returns the mode that it
 * replaces. New weights start in training mode, opened ones in evaluation mode. */
WK_API bool wk_weights_set_training(wk_weights *weights, bool training);

/** Whether the weights are in training mode. */
WK_API bool wk_weights_is_training(const wk_weights *weights);

/* ---- Files ---- */

/** Writes the weights in the format of the path's ending: ".gguf", ".npz", ".npy" (for one tensor), or else
 * safetensors. Refuses PyTorch's endings, and a dtype that the format lacks. The file is replaced whole or not at all,
 * so it may be the one that is open. */
WK_API WK_MUST_USE wk_error *wk_weights_save(const wk_weights *weights, const char *path);

/** Copies the values in `path` (as for wk_weights_open) into the tensors that the weights already hold, so that layers
 * built on them see the new values. Refuses, with no change and naming them, tensors that only one side has and shapes
 * that differ. */
WK_API WK_MUST_USE wk_error *wk_weights_load(wk_weights *weights, const char *path);

/** The strings in the file's __metadata__ (the first shard's, of several), a GGUF file's keys, or a PyTorch
 * checkpoint's numbers and strings as text. wk_weights_save keeps them, except in NumPy's formats. */
WK_API wk_config *wk_weights_metadata(const wk_weights *weights);

/* ---- Listing and checking ---- */

/** Name number `index`, in the order of the files and then of creation, valid as long as the handle; NULL past the
 * last. */
WK_API const char *wk_weights_name_at(const wk_weights *weights, size_t index);

/** How a name has been used. */
typedef enum {
    WK_WEIGHT_UNUSED = 0,      /* nobody has asked for it */
    WK_WEIGHT_USED = 1,        /* asked for, and given */
    WK_WEIGHT_MISSING = 2,     /* asked for in an audit, but not there */
    WK_WEIGHT_MISSHAPEN = 3,   /* asked for with another shape */
    WK_WEIGHT_UNSUPPORTED = 4, /* asked for, but its dtype or rank is one that wick lacks */
    WK_WEIGHT_DERIVED = 5,     /* unused, as it should be: a causal mask or the like, which follows from the settings */
} wk_weight_status;

/** What wk_weights_info tells. Its strings are valid as long as the weights' handle. */
typedef struct {
    size_t size;
    const char *dtype_name; /* "bf16"; the file's name for a dtype that wick lacks, such as "F4"; "" if missing */
    const char *file;       /* the path that it comes from, or "" */
    const char *tied_to;    /* the whole name of the tensor that serves this name, or "" if it has its own */
    uint64_t bytes;         /* as stored; 0 for a name that is tied to another and is not in the file */
    wk_dims shape;          /* as stored; WK_ALL_DIMS if it is missing or has too many axes */
    wk_dims wanted_shape;   /* as asked for, if the status is missing or misshapen */
    wk_dtype dtype;         /* as stored; WK_AUTO if wick lacks it */
    wk_weight_status status;
    int32_t is_trainable, is_buffer;
} wk_weight_info;

/** Describes a name without reading its data or counting as a use. Set `info->size` to sizeof(wk_weight_info) first.
 * Refuses a name that wk_weights_name_at does not list. */
WK_API WK_MUST_USE wk_error *wk_weights_info(const wk_weights *weights, const char *name, wk_weight_info *info);

/** From now on a missing, misshapen or unsupported tensor is no error: it is noted for wk_weights_info, and a stand-in
 * is given. So building a model once finds all its problems. Refuses weights that are not on "meta", where a stand-in
 * could reach a result. */
WK_API WK_MUST_USE wk_error *wk_weights_audit(wk_weights *weights);

WK_END_DECLARATIONS
