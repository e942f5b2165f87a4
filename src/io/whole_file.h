/* Reading the whole of a file that a user names, or that lies in a model's folder. */
#pragma once
#include "base/buffer.h"

#define MOST_DATA_BYTES ((size_t)(SIZE_MAX > UINT32_MAX ? UINT64_C(8) << 30 : INT32_MAX)) /* of a text or IDX file */

/* file_read_all, but what is not a regular file is refused, since it may never answer or never end. A descriptor that
 * the process was given, /dev/stdin or /dev/fd/N, is read whatever it leads to. Gives NULL or a failure. */
void *whole_file_read(const char *path, size_t limit, buffer *content, const char *op);
