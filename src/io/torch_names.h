/* What a checkpoint's pickle may name, and its references to storages. */
#pragma once
#include "io/pickle.h"

typedef enum {
    ROLE_PLAIN,        /* makes a plain value, which is read as a tuple of the arguments */
    ROLE_TENSOR,       /* (storage, offset, shape, strides[, requires_grad, hooks[, flags]]) */
    ROLE_TYPED_TENSOR, /* the same, with a dtype before the flags */
    ROLE_PARAMETER,    /* (tensor, ...) */
    ROLE_WITH_STATE,   /* (function, class, arguments, attributes) */
    ROLE_CLASS,
    ROLE_STORAGE,
    ROLE_DTYPE,
} torch_role;

typedef struct {
    const char *name;
    torch_role role;
    wk_dtype dtype; /* WK_AUTO if wick lacks it */
    int bytes;
    const char *dtype_name;
} torch_name;

/* For a pickle_reader. */
const void *torch_find_name(const char *name);

/* The row of a name, or NULL if the value is none of the list's, such as the pickle reader's own for a dict. */
const torch_name *torch_name_of(const pickle_value *value);

/* The same, if it has this role. */
const torch_name *torch_name_as(const pickle_value *value, torch_role wanted);

/* False unless `count` is a size, and so many elements can be addressed. */
bool torch_bytes_of(const pickle_value *count, int element_bytes, uint64_t *bytes);

enum { TORCH_LONGEST_KEY = 64 }; /* PyTorch writes a number */

/* What the pickle says of a storage. */
typedef struct {
    const pickle_value *key; /* text of at most TORCH_LONGEST_KEY bytes */
    int element_bytes;
    uint64_t bytes, start; /* the whole, and where this view of it starts */
    const torch_name *type;
} torch_storage;

/* False if the value is not a sound reference to a storage. */
bool torch_storage_of(const pickle_value *reference, torch_storage *held);
