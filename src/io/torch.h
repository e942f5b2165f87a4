/* The files of torch.save: a pickle, in which each tensor is a strided view of a storage that lies outside it. Since
 * PyTorch 1.6 they are members of a zip archive; before, the storages followed the pickle.
 * A function that returns `void *` gives NULL or a failure. */
#pragma once
#include "io/pickle.h"
#include "io/stored_array.h"

#define TORCH_OLD_MAGIC "\x80\x02\x8a\x0a"

/* Reads either form, and NumPy's .npz, which only its members tell from the first. */
void *archive_read(tensor_file *self, const open_file *file, const char *start, bool with_data);

/* ---- Between the files of the reader ---- */

typedef struct {
    /* Sets where a storage's bytes lie, or gives false if the file lacks it. */
    bool (*find)(const void *context, const pickle_value *key, zip_member *holder);
    const void *context;
    bool big_endian;
} torch_storages;

/* Lists the tensors in `root`, and makes the file's metadata of the numbers and strings in its dicts. */
void *torch_list_tensors(array_list *arrays, const pickle_value *root, const torch_storages *storages);
