/* Paths as strings. */
#include "base/file.h"
#include "base/memory.h"
#include <string.h>

char *path_format(const char *format, ...) {
    buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    char *path = text.failed ? NULL : memory_copy_text(buffer_text(&text), text.length);
    buffer_free(&text);
    return path;
}

char *path_join(const char *folder, const char *name) {
    if (!folder || !name) return NULL;
    return path_format("%s%s%s", folder, !*folder || path_ends_with(folder, "/") ? "" : "/", name);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(const char *path) {
    if (!path) return NULL;
    size_t length = (size_t)(path_name(path) - path);
    if (length == 0) return memory_copy_text(".", 1);
    return memory_copy_text(path, length == 1 ? 1 : length - 1);
}

bool path_ends_with(const char *path, const char *ending) {
    size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && memcmp(path + length - tail, ending, tail) == 0;
}

bool path_stays_inside(const char *path, size_t length) {
    size_t start = 0;
    for (size_t i = 0; i <= length; i++) {
        if (i < length && path[i] != '/') {
            if (path[i] == '\\' || (unsigned char)path[i] < ' ') return false;
            continue;
        }
        if (i - start <= 2 && memcmp(path + start, "..", i - start) == 0) return false;
        start = i + 1;
    }
    return true;
}
