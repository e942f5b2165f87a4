/* Finding a checkpoint's files, and joining its shards. */
#include "io/checkpoint.h"
#include "base/log.h"
#include "base/memory.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The index ---- */

enum { MOST_SHARDS = 1 << 14 }; /* each is a mapping, of which Linux allows a process about 65,000 */

static int by_text(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

void *shard_index_read(shard_index *self, const char *path, const char *op) {
    *self = (shard_index){0};
    void *failure = json_read_file(&self->document, path, op);
    if (failure) return failure;
    self->weight_map = json_get(self->document.root, "weight_map");
    if (!json_is(self->weight_map, JSON_OBJECT) || json_count(self->weight_map) == 0)
        return fail(WK_ERROR_FORMAT, op, "%s is not an index of shards: it has no weight_map, or an empty one", path);
    if (!memory_reserve(&self->files, &self->capacity, json_count(self->weight_map), sizeof *self->files))
        return fail_out_of_memory();
    size_t listed = 0;
    for (const json *key = json_first(self->weight_map); key; key = json_next_key(key)) {
        const json *file = json_value_of(key);
        if (!json_string(file))
            return fail(WK_ERROR_FORMAT, op, "%s names no file for tensor %s", path, json_string(key));
        if (!path_stays_inside(json_string(file), json_length(file)))
            return fail(WK_ERROR_FORMAT, op, "%s names \"%s\", which is not a plain path inside its folder", path,
                        json_string(file));
        self->files[listed++] = json_string(file);
    }
    qsort(self->files, listed, sizeof *self->files, by_text);
    for (size_t i = 0; i < listed; i++)
        if (i == 0 || strcmp(self->files[i], self->files[self->count - 1]) != 0)
            self->files[self->count++] = self->files[i];
    if (self->count <= MOST_SHARDS) return NULL;
    return fail(WK_ERROR_LIMIT, op, "%s names %zu shards, more than the limit of %d", path, self->count, MOST_SHARDS);
}

void shard_index_free(shard_index *self) {
    json_free(&self->document);
    memory_free(self->files);
    *self = (shard_index){0};
}

/* ---- Choosing the file in a folder ---- */

enum { NAME_BYTES = 256 };

/* Files of one kind: how many, and the first by name. */
typedef struct {
    size_t count;
    char first[NAME_BYTES];
} tally;

typedef struct {
    tally indexes, wholes, shards, ggufs, others, other_shards, foreign;
} survey;

static tally *tally_for(survey *found, const char *name) {
    static const char *const others[] = {".pt", ".pth", ".ckpt", ".npz", ".npy"};
    static const char *const foreign[] = {".h5", ".onnx", ".msgpack"};
    if (name[0] == '.') return NULL; /* macOS leaves a ._NAME beside each file on some disks */
    if (path_ends_with(name, ".safetensors.index.json")) return &found->indexes;
    if (path_ends_with(name, ".safetensors")) return strstr(name, "-of-0") ? &found->shards : &found->wholes;
    if (path_ends_with(name, ".gguf")) return &found->ggufs;
    if (path_ends_with(name, ".bin") && strstr(name, "model"))
        return strstr(name, "-of-0") ? &found->other_shards : &found->others;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (path_ends_with(name, others[i])) return &found->others;
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        if (path_ends_with(name, foreign[i])) return &found->foreign;
    return NULL;
}

static bool note_file(const char *name, void *context) {
    tally *kind = tally_for(context, name);
    if (kind && (kind->count++ == 0 || strcmp(name, kind->first) < 0)) snprintf(kind->first, NAME_BYTES, "%s", name);
    return true;
}

/* With none of the usual names, a folder may still hold just one candidate, such as adapter_model.safetensors. */
static void *choose_other(const char *folder, char **path, const char *op) {
    survey found = {0};
    void *failure = folder_list(folder, note_file, &found, op);
    if (failure) return failure;
    const tally *best = found.indexes.count ? &found.indexes : found.wholes.count ? &found.wholes : &found.ggufs;
    if (!best->count && !found.shards.count && found.other_shards.count)
        return fail(WK_ERROR_IO, op, "%s has shards such as %s, but no " TORCH_INDEX, folder, found.other_shards.first);
    if (!best->count && !found.shards.count) best = &found.others;
    if (best->count > 1)
        return fail(WK_ERROR_ARGUMENT, op, "%s has no " CHECKPOINT_FILE ", but %zu others; name one, such as %s",
                    folder, best->count, best->first);
    if (!found.indexes.count && found.shards.count)
        return fail(WK_ERROR_IO, op, "%s has shards such as %s, but no " CHECKPOINT_INDEX, folder, found.shards.first);
    if (best->count == 1) return (*path = path_join(folder, best->first)) ? NULL : fail_out_of_memory();
    if (found.foreign.count)
        return fail(WK_ERROR_FORMAT, op, "%s has no " CHECKPOINT_FILE ", and wick does not read the format of %s",
                    folder, found.foreign.first);
    return fail(WK_ERROR_IO, op, "%s has neither " CHECKPOINT_FILE " nor " CHECKPOINT_INDEX, folder);
}

/* Leaves `*path` NULL if the folder has neither. The single file wins over the index, as in transformers. */
static void *choose_usual(const char *folder, const char *whole_name, const char *index_name, char **path) {
    char *whole = path_join(folder, whole_name), *index = path_join(folder, index_name);
    void *failure = whole && index ? NULL : fail_out_of_memory();
    *path = failure ? NULL : file_exists(whole) ? whole : file_exists(index) ? index : NULL;
    if (!failure && *path == whole && file_exists(index))
        log_warning_once("%s has both %s and an index of shards; the shards are not used", folder, whole_name);
    if (*path != whole) memory_free(whole);
    if (*path != index) memory_free(index);
    return failure;
}

void *checkpoint_in_folder(const char *folder, char **path, const char *op) {
    void *failure = choose_usual(folder, CHECKPOINT_FILE, CHECKPOINT_INDEX, path);
    if (!failure && !*path) failure = choose_usual(folder, TORCH_FILE, TORCH_INDEX, path);
    return failure || *path ? failure : choose_other(folder, path, op);
}

/* ---- Opening ---- */

const file_tensor *checkpoint_find(const checkpoint *self, const char *name) {
    return name_table_get(&self->by_name, name, strlen(name));
}

/* Adds a file's tensors, but for those that `homes` (tensor name to shard name) puts in another than `shard`. */
static void *add_file(checkpoint *self, const char *path, bool with_data, const name_table *homes, const char *shard,
                      const char *op) {
    void *failure = tensor_file_open(path, with_data, &self->files[self->file_count], op);
    if (failure) return failure;
    const tensor_file *file = self->files[self->file_count++];
    if (!memory_reserve(&self->tensors, &self->capacity, self->count + file->count, sizeof *self->tensors))
        return fail_out_of_memory();
    for (size_t i = 0; i < file->count; i++) {
        const file_tensor *entry = &file->tensors[i];
        size_t length = strlen(entry->name);
        const char *home = name_table_get(homes, entry->name, length);
        if (home && strcmp(home, shard) != 0) continue;
        if (checkpoint_find(self, entry->name))
            return fail(WK_ERROR_FORMAT, op, "%s is damaged: it has tensor %s twice", self->path, entry->name);
        if (!name_table_put(&self->by_name, entry->name, length, entry)) return fail_out_of_memory();
        self->tensors[self->count++] = entry;
    }
    return NULL;
}

static void *add_shards(checkpoint *self, const shard_index *index, const name_table *homes, bool with_data,
                        const char *op) {
    if (!(self->files = memory_zeroed(index->count, sizeof *self->files))) return fail_out_of_memory();
    int folder_length = (int)(path_name(self->path) - self->path);
    for (size_t i = 0; i < index->count; i++) {
        char *path = path_format("%.*s%s", folder_length, self->path, index->files[i]);
        void *failure = path ? add_file(self, path, with_data, homes, index->files[i], op) : fail_out_of_memory();
        memory_free(path);
        if (failure) return failure;
    }
    for (const json *key = json_first(index->weight_map); key; key = json_next_key(key))
        if (!checkpoint_find(self, json_string(key)))
            return fail(WK_ERROR_FORMAT, op, "%s puts tensor %s in %s, which does not have it", self->path,
                        json_string(key), json_string(json_value_of(key)));
    return NULL;
}

static void *open_sharded(checkpoint *self, bool with_data, const char *op) {
    shard_index index;
    name_table homes = {0};
    void *failure = shard_index_read(&index, self->path, op);
    for (const json *key = json_first(index.weight_map); key && !failure; key = json_next_key(key))
        if (!name_table_put(&homes, json_string(key), json_length(key), json_string(json_value_of(key))))
            failure = fail_out_of_memory();
    if (!failure) failure = add_shards(self, &index, &homes, with_data, op);
    name_table_free(&homes);
    shard_index_free(&index);
    return failure;
}

void *checkpoint_open(checkpoint *self, const char *path, bool with_data, const char *op) {
    *self = (checkpoint){0};
    if (file_is_folder(path)) {
        void *failure = checkpoint_in_folder(path, &self->path, op);
        if (failure) return failure;
    } else self->path = memory_copy_text(path, strlen(path));
    if (!self->path) return fail_out_of_memory();
    if (path_ends_with(self->path, ".json")) return open_sharded(self, with_data, op);
    if (!(self->files = memory_zeroed(1, sizeof *self->files))) return fail_out_of_memory();
    return add_file(self, self->path, with_data, &(name_table){0}, "", op);
}

void checkpoint_close(checkpoint *self) {
    for (size_t i = 0; i < self->file_count; i++) object_release(self->files[i]);
    memory_free(self->files);
    memory_free(self->tensors);
    memory_free(self->path);
    name_table_free(&self->by_name);
    *self = (checkpoint){0};
}
