/* A checkpoint: the tensors of one file, or of the shards that an index names.
 * A function that returns `void *` gives NULL or a failure of `op`. */
#pragma once
#include "io/name_table.h"
#include "io/tensor_file.h"

#define CHECKPOINT_FILE "model.safetensors"
#define CHECKPOINT_INDEX "model.safetensors.index.json"
#define TORCH_FILE "pytorch_model.bin"
#define TORCH_INDEX "pytorch_model.bin.index.json"

/* A list of shards. The names lie in `document`, and none leads out of the index's folder. */
typedef struct {
    json_document document;
    const json *weight_map;
    const char **files; /* each once, sorted */
    size_t count, capacity;
} shard_index;

void *shard_index_read(shard_index *self, const char *path, const char *op);
void shard_index_free(shard_index *self); /* also after a failure */

typedef struct {
    char *path; /* of the file or the index */
    tensor_file **files;
    size_t file_count;
    const file_tensor **tensors; /* each name once, in the order of the files */
    size_t count, capacity;
    name_table by_name;
} checkpoint;

/* Sets `*path`, which is freed with memory_free, to the file or index that the folder stands for. */
void *checkpoint_in_folder(const char *folder, char **path, const char *op);

/* Opens a file, an index, or a folder that holds either. Without `with_data` only headers are read. */
void *checkpoint_open(checkpoint *self, const char *path, bool with_data, const char *op);
void checkpoint_close(checkpoint *self); /* also after a failure */

const file_tensor *checkpoint_find(const checkpoint *self, const char *name);
