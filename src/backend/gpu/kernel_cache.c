/* A cached kernel's file holds its description, its binary, and a hash of the two. */
#include "backend/gpu/kernel_cache.h"
#include "base/file.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <wick/handle.h>

enum { LARGEST_FILE = 1 << 28 };

static const char op[] = "kernel_cache";

/* FNV-1a */
static uint64_t hash_of(const buffer *bytes) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (size_t i = 0; i < bytes->length; i++) hash = (hash ^ (unsigned char)bytes->data[i]) * 0x100000001b3u;
    return hash;
}

char *kernel_cache_path(const buffer *description) {
    const char *folder = getenv("WICK_KERNEL_CACHE"), *below = "";
    if (!folder) {
        folder = getenv("XDG_CACHE_HOME"), below = "/wick/kernels";
        if (!folder || !*folder) folder = getenv("HOME"), below = "/.cache/wick/kernels";
    }
    if (!folder || !*folder || description->failed) return NULL;
    return path_format("%s%s/%016" PRIx64, folder, below, hash_of(description));
}

static bool succeeded(void *failure) {
    bool failed = wk_failed(failure);
    wk_release(failure);
    return !failed;
}

bool kernel_cache_read(const char *path, const buffer *description, buffer *binary) {
    buffer file = {0};
    uint64_t hash;
    bool sound = file_kind_of(path) == FILE_REGULAR && succeeded(file_read_all(path, LARGEST_FILE, &file, op)) &&
                 file.length > description->length + sizeof hash &&
                 memcmp(file.data, description->data, description->length) == 0;
    if (sound) {
        memcpy(&hash, file.data + file.length - sizeof hash, sizeof hash);
        buffer_truncate(&file, file.length - sizeof hash);
        sound = hash == hash_of(&file);
    }
    if (sound) buffer_append(binary, file.data + description->length, file.length - description->length);
    buffer_free(&file);
    return sound && !binary->failed;
}

void kernel_cache_write(const char *path, const buffer *description, const buffer *binary) {
    buffer file = {0};
    buffer_append(&file, description->data, description->length);
    buffer_append(&file, binary->data, binary->length);
    uint64_t hash = hash_of(&file);
    buffer_append(&file, &hash, sizeof hash);
    if (!file.failed && succeeded(folders_make_for(path, op)))
        succeeded(file_write_all(path, file.data, file.length, op));
    buffer_free(&file);
}
