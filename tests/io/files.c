/* What the tests of src/io share. */
#include "files.h"
#include <stdio.h>

const char *put_bytes(const char *name, const void *bytes, size_t length) {
    const char *path = scratch_path(name);
    assert_ok(folders_make_for(path, "test"));
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, length, file) != length || fclose(file) != 0) fail_msg("cannot write %s", path);
    return path;
}

const char *put_text(const char *name, const char *text) { return put_bytes(name, text, strlen(text)); }

const char *put_safetensors(const char *name, const char *header, const void *data, size_t length) {
    buffer file = {0};
    buffer_append(&file, &(uint64_t){strlen(header)}, sizeof(uint64_t));
    for (; *header; header++) buffer_append_byte(&file, *header == '\'' ? '"' : *header);
    for (size_t i = 0; i < length; i++) buffer_append_byte(&file, data ? ((const char *)data)[i] : '\0');
    const char *path = put_bytes(name, file.data, file.length);
    buffer_free(&file);
    return path;
}

wk_text *content_of(const char *path) {
    buffer content = {0};
    assert_ok(file_read_all(path, SIZE_MAX, &content, "test"));
    return buffer_to_text(&content);
}

static bool count_one(const char *name, void *count) {
    (void)name;
    ++*(size_t *)count;
    return true;
}

size_t count_entries(const char *folder) {
    size_t count = 0;
    assert_ok(folder_list(folder, count_one, &count, "test"));
    return count;
}

static char warnings[4096];

static void keep_warning(const char *message, void *user) {
    (void)user;
    size_t used = strlen(warnings);
    snprintf(warnings + used, sizeof warnings - used, "%s\n", message);
}

const char *capture_warnings(void) {
    warnings[0] = '\0';
    wk_set_log_function(keep_warning, NULL);
    return warnings;
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (!strstr(text, part)) fail_at(file, line, "\"%s\" is not in: %s", part, text);
}
