/* Reading the whole of a file, without waiting for what is none. */
#include "io/whole_file.h"
#include "base/file.h"
#include <string.h>

static bool starts_with(const char *path, const char *start) { return strncmp(path, start, strlen(start)) == 0; }

/* The forms that shells give to a redirection and to <(command). */
static bool is_descriptor(const char *path) {
    return strcmp(path, "/dev/stdin") == 0 || starts_with(path, "/dev/fd/") || starts_with(path, "/proc/self/fd/");
}

void *whole_file_read(const char *path, size_t limit, buffer *content, const char *op) {
    if (file_kind_of(path) == FILE_OTHER && !is_descriptor(path)) {
        open_file file;
        void *failure = file_open(&file, path, op); /* which does not wait, and says what is wrong */
        file_close(&file);
        if (failure) return failure;
    }
    return file_read_all(path, limit, content, op);
}
