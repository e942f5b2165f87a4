/* Files made by hand. */
#include "support/crafted.h"
#include <stdio.h>
#include <unistd.h>

void append_repeated(buffer *out, const void *bytes, size_t length, size_t times) {
    size_t start = out->length, total = length * times;
    assert_true(memory_reserve(&out->data, &out->capacity, start + total + 1, 1));
    if (times) buffer_append(out, bytes, length);
    for (size_t done; (done = out->length - start) < total;)
        buffer_append(out, out->data + start, done < total - done ? done : total - done);
}

const char *put_sparse(const char *name, buffer *content, uint64_t size) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(buffer_text(content), 1, content->length, file) != content->length || fclose(file) != 0 ||
        (size > content->length && truncate(path, (off_t)size) != 0))
        fail_msg("cannot write %s", path);
    buffer_free(content);
    return path;
}

archive archive_begin(const char *name) {
    archive self = {0};
    assert_ok(file_writer_begin(&self.file, scratch_path(name), "test"));
    return self;
}

void archive_add(archive *self, const char *name, const void *bytes, size_t length) {
    zip_begin_member(&self->zip, &self->file, name, "", length);
    zip_saw(&self->zip, bytes, length);
    file_writer_add(&self->file, bytes, length);
    zip_end_member(&self->zip, &self->file);
}

/* The writer only stores, so the directory's entry is changed afterwards. It ends with two sizes and a position. */
void archive_add_deflated(archive *self, const char *name, buffer *deflated, uint64_t size) {
    enum { METHOD_AT = 10, DEFLATED = 8 };
    buffer *directory = &self->zip.directory;
    size_t entry = directory->length;
    zip_begin_member(&self->zip, &self->file, name, "", deflated->length);
    file_writer_add(&self->file, deflated->data, deflated->length);
    assert_false(directory->failed);
    directory->data[entry + METHOD_AT] = DEFLATED;
    memcpy(directory->data + directory->length - 3 * sizeof size, &size, sizeof size);
    buffer_free(deflated);
}

const char *archive_end(archive *self) {
    zip_end(&self->zip, &self->file);
    buffer_free(&self->zip.directory);
    assert_ok(file_writer_finish(&self->file));
    return self->file.file.path;
}
