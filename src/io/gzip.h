/* Gzipped files, and the deflated members of zip archives. */
#pragma once
#include "base/buffer.h"

enum { DEFLATE_RATIO = 1032 }; /* the most that deflate can shrink anything */

/* Gives a file's bytes in order, inflated if it is gzipped. A function that returns `void *` gives NULL or a failure.
 */
typedef struct {
    const char *path, *op;
    const unsigned char *next;
    size_t left;
    void *inflater; /* NULL for a plain file */
    bool ended;     /* at the end of a gzip member */
    bool bare;      /* one deflate stream, with nothing of gzip around it */
} byte_source;

/* `bytes` are the whole file, and must outlive the source. It must be closed even if this fails. */
void *byte_source_open(byte_source *self, const void *bytes, size_t length, const char *path, const char *op);

/* The same for bytes that are one bare deflate stream. */
void *byte_source_open_deflated(byte_source *self, const void *bytes, size_t length, const char *path, const char *op);

/* Sets `*got` to how many bytes it read: `wanted`, or fewer at the end. */
void *byte_source_read(byte_source *self, void *out, size_t wanted, size_t *got);

/* An upper bound on the bytes that are left, so that a header's claim can be refused before memory is taken for it. */
uint64_t byte_source_most(const byte_source *self);

void byte_source_close(byte_source *self);

/* The most that a gzipped file of this length may hold, and the failure for one that holds more. */
uint64_t gzip_limit(size_t length);
void *gzip_fail_limit(const char *path, size_t length, const char *op);

/* Replaces `content` with what it inflates to, if it is gzipped. */
void *gzip_inflate(buffer *content, const char *path, const char *op);
