/* Compiled kernels on disk. A file is whole or absent, since it is renamed into place, and it is checked when it is
 * read. The cache is only a convenience, so nothing here reports a failure. */
#pragma once
#include "base/buffer.h"

/* Where the kernel that this text describes is kept, to be freed with memory_free; NULL if there is no cache. */
char *kernel_cache_path(const buffer *description);

/* False if the file is absent or damaged, or holds another kernel. */
bool kernel_cache_read(const char *path, const buffer *description, buffer *binary);

void kernel_cache_write(const char *path, const buffer *description, const buffer *binary);
