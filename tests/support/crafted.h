/* Files made by hand in the scratch folder, in forms that no writer would give. */
#pragma once
#include "io/zip.h"
#include "support/support.h"

/* For a string literal, which may hold NULs. */
#define BYTES(literal) literal, sizeof(literal) - 1

void append_repeated(buffer *out, const void *bytes, size_t length, size_t times);

/* Writes `content`, which it frees, and returns the path. Zeros that take no room fill it up to `size`. */
const char *put_sparse(const char *name, buffer *content, uint64_t size);

/* A zip archive that is being written. */
typedef struct {
    zip_writer zip;
    file_writer file;
} archive;

archive archive_begin(const char *name);
void archive_add(archive *self, const char *name, const void *bytes, size_t length);

/* Adds deflated bytes, which it frees, as a member that claims this size and has the checksum 0. */
void archive_add_deflated(archive *self, const char *name, buffer *deflated, uint64_t size);

/* Returns the path. */
const char *archive_end(archive *self);
