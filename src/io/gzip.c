/* Reading a file that may be gzipped. */
#include "io/gzip.h"
#include "base/failure.h"
#include "base/file.h"
#include "base/integers.h"
#include "base/memory.h"
#include <inttypes.h>
#include <string.h>

/* A gzipped file may hold this, and so many times its length. Text shrinks by 3 to 30, and one byte repeated by 1,000.
 */
enum { FREE_BYTES = 256 << 20, MOST_RATIO = 256 };

#ifdef WICK_HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW = MAX_WBITS + 16, PIECE = 1 << 30 };

static void *zlib_allocate(void *unused, unsigned count, unsigned size) {
    (void)unused;
    return memory_zeroed(count, size);
}

static void zlib_free(void *unused, void *memory) {
    (void)unused;
    memory_free(memory);
}

static void *start_inflating(byte_source *self) {
    z_stream *stream = self->inflater = memory_zeroed(1, sizeof *stream);
    if (!stream) return fail_out_of_memory();
    stream->zalloc = zlib_allocate;
    stream->zfree = zlib_free;
    return inflateInit2(stream, self->bare ? -MAX_WBITS : GZIP_WINDOW) == Z_OK ? NULL : fail_out_of_memory();
}

static void *read_inflated(byte_source *self, unsigned char *out, size_t wanted, size_t *got) {
    z_stream *stream = self->inflater;
    const char *kind = self->bare ? "deflated" : "gzip";
    while (*got < wanted && ((self->left && !self->bare) || !self->ended)) {
        if (self->ended) inflateReset(stream); /* another member follows */
        stream->next_in = self->next;
        stream->avail_in = (unsigned)smaller((int64_t)self->left, PIECE);
        stream->next_out = out + *got;
        stream->avail_out = (unsigned)smaller((int64_t)(wanted - *got), PIECE);
        int outcome = inflate(stream, Z_NO_FLUSH);
        self->left -= (size_t)(stream->next_in - self->next);
        self->next = stream->next_in;
        *got = (size_t)(stream->next_out - out);
        self->ended = outcome == Z_STREAM_END;
        while (self->ended && self->left && !*self->next) self->next++, self->left--; /* padding, which gunzip allows */
        if (outcome == Z_MEM_ERROR) return fail_out_of_memory();
        if (outcome == Z_BUF_ERROR)
            return fail(WK_ERROR_FORMAT, self->op, "%s is cut: its %s data ends early", self->path, kind);
        if (outcome != Z_OK && !self->ended)
            return fail(WK_ERROR_FORMAT, self->op, "%s has damaged %s data: %s", self->path, kind,
                        stream->msg ? stream->msg : "unknown");
    }
    return NULL;
}

static void stop_inflating(byte_source *self) { inflateEnd(self->inflater); }
#else
static void *start_inflating(byte_source *self) {
    return fail(WK_ERROR_FORMAT, self->op, "%s is %s, but wick was built with WICK_ZLIB=OFF: %s", self->path,
                self->bare ? "deflated" : "gzipped",
                self->bare ? "save it without compression" : "unpack it with gunzip");
}

static void *read_inflated(byte_source *self, unsigned char *out, size_t wanted, size_t *got) {
    (void)out, (void)wanted, (void)got;
    return start_inflating(self);
}

static void stop_inflating(byte_source *self) { (void)self; }
#endif

static bool is_gzipped(const void *bytes, size_t length) { return length >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0; }

void *byte_source_open(byte_source *self, const void *bytes, size_t length, const char *path, const char *op) {
    *self = (byte_source){path, op, bytes, length};
    return is_gzipped(bytes, length) ? start_inflating(self) : NULL;
}

void *byte_source_open_deflated(byte_source *self, const void *bytes, size_t length, const char *path, const char *op) {
    *self = (byte_source){path, op, bytes, length, .bare = true};
    return start_inflating(self);
}

void *byte_source_read(byte_source *self, void *out, size_t wanted, size_t *got) {
    *got = 0;
    if (self->inflater) return read_inflated(self, out, wanted, got);
    *got = wanted < self->left ? wanted : self->left;
    if (!*got) return NULL;
    memcpy(out, self->next, *got);
    self->next += *got;
    self->left -= *got;
    return NULL;
}

uint64_t byte_source_most(const byte_source *self) {
    /* The inflater may hold back a few bytes that it has already taken. */
    return self->inflater ? ((uint64_t)self->left + 16) * DEFLATE_RATIO : self->left;
}

void byte_source_close(byte_source *self) {
    if (self->inflater) stop_inflating(self);
    memory_free(self->inflater);
    self->inflater = NULL;
}

/* ---- A whole file ---- */

uint64_t gzip_limit(size_t length) {
    return (uint64_t)smaller(FREE_BYTES + MOST_RATIO * (int64_t)length, MOST_DATA_BYTES);
}

void *gzip_fail_limit(const char *path, size_t length, const char *op) {
    return fail(WK_ERROR_LIMIT, op,
                "%s inflates to more than %" PRIu64 " bytes, the limit for a gzipped file of %zu bytes", path,
                gzip_limit(length), length);
}

/* Sets `*total` to the inflated length, and with `out` puts that much there. */
static void *inflate_once(const buffer *content, char *out, size_t *total, const char *path, const char *op) {
    byte_source source;
    void *failure = byte_source_open(&source, content->data, content->length, path, op);
    char passed[16384];
    size_t got = sizeof passed;
    if (!failure && out) failure = byte_source_read(&source, out, *total, &got);
    while (!failure && !out && got == sizeof passed) {
        failure = byte_source_read(&source, passed, sizeof passed, &got);
        if (!failure && (*total += got) > gzip_limit(content->length))
            failure = gzip_fail_limit(path, content->length, op);
    }
    byte_source_close(&source);
    return failure;
}

/* It is measured first, so that a file past the limit takes no memory. */
void *gzip_inflate(buffer *content, const char *path, const char *op) {
    if (!is_gzipped(content->data, content->length)) return NULL;
    size_t length = 0;
    void *failure = inflate_once(content, NULL, &length, path, op);
    if (failure) return failure;
    buffer plain = {memory_zeroed(length + 1, 1), length, length + 1};
    failure = plain.data ? inflate_once(content, plain.data, &length, path, op) : fail_out_of_memory();
    buffer_free(content);
    *content = plain;
    return failure;
}
