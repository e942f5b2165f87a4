/* Downloading one blob: under a lock, from where an earlier attempt stopped, and checked before it gets its name. */
#include "base/memory.h"
#include "io/digest.h"
#include "io/hub_repository.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OP HUB_OP

enum { READ_BYTES = 1 << 18 };

typedef struct {
    repository *repository;
    const char *file;
    const remote_file *remote;
    open_file partial;
    digest running;  /* the SHA-256 of the partial file, if the etag is one */
    bool has_begun;  /* this response's body */
    bool is_spliced; /* the partial file has bytes of more than one response */
    void *failure;   /* met while receiving */
} download;

/* ---- Checksums ---- */

static bool has_sha256(const download *self) { return is_hexadecimal(self->remote->etag, DIGEST_SHA256); }

static void *digest_partial(download *self, digest *sum) {
    char *piece = memory_allocate(READ_BYTES);
    void *failure = piece ? NULL : fail_out_of_memory();
    for (uint64_t at = 0; !failure && at < self->partial.size; at += READ_BYTES) {
        size_t length = self->partial.size - at < READ_BYTES ? (size_t)(self->partial.size - at) : READ_BYTES;
        if (!(failure = file_read_at(&self->partial, at, piece, length))) digest_add(sum, piece, length);
        if (!failure && !repository_report(self->repository, false))
            failure = repository_fail_cancelled(self->repository);
    }
    memory_free(piece);
    return failure;
}

/* A small file's etag is git's name for it: the SHA-1 of a header and the content. A mirror's may be neither kind. */
static void *check_sum(download *self, bool *matches) {
    char found[DIGEST_SHA256 + 1];
    digest sum = self->running;
    *matches = !self->remote->has_size || self->partial.size == self->remote->size;
    if (is_hexadecimal(self->remote->etag, DIGEST_SHA1)) {
        sum = digest_begin(DIGEST_SHA1);
        digest_add(&sum, found, (size_t)snprintf(found, sizeof found, "blob %" PRIu64, self->partial.size) + 1);
        void *failure = digest_partial(self, &sum);
        if (failure) return failure;
    } else if (!has_sha256(self)) return NULL;
    digest_finish(&sum, found);
    *matches = strcmp(found, self->remote->etag) == 0;
    return NULL;
}

/* ---- Receiving ---- */

static void *start_over(download *self) {
    self->running = digest_begin(DIGEST_SHA256);
    self->is_spliced = false;
    return file_clear(&self->partial);
}

/* Bytes that are known to be wrong must not be resumed. */
static void *discard(download *self, const char *problem) {
    void *failure = start_over(self);
    if (failure) return failure;
    return fail(WK_ERROR_IO, OP, "%s from %s %s, so it was discarded", self->file, self->repository->name, problem);
}

/* A server may ignore the range and send the whole. */
static void *begin_body(download *self, const http_response *response) {
    self->has_begun = true;
    const char *range = response->status == 206 ? http_header(response, "Content-Range") : "bytes 0-";
    uint64_t start = range && strncmp(range, "bytes ", 6) == 0 ? strtoull(range + 6, NULL, 10) : UINT64_MAX;
    const char *length = http_header(response, "Content-Length");
    if (!self->remote->has_size && length) self->repository->progress.total = start + strtoull(length, NULL, 10);
    if (start == 0) return self->partial.size ? start_over(self) : NULL;
    self->is_spliced = true;
    return start == self->partial.size ? NULL : discard(self, "came from another byte than was asked for");
}

static bool receive(void *context, const http_response *response, const char *bytes, size_t length) {
    download *self = context;
    if (!self->has_begun && (self->failure = begin_body(self, response))) return false;
    if (self->remote->has_size && length > self->remote->size - self->partial.size)
        self->failure = discard(self, "is longer than the hub said");
    else self->failure = file_append(&self->partial, bytes, length);
    if (self->failure) return false;
    if (has_sha256(self)) digest_add(&self->running, bytes, length);
    self->repository->progress.done = self->partial.size;
    return repository_report(self->repository, true);
}

static bool is_whole(const download *self) {
    return self->remote->has_size && self->partial.size == self->remote->size;
}

/* One request for the rest of the file. It sets `*done` if that came. */
static void *attempt(download *self, const char *url, http_response *response, bool *done) {
    http_request request = {.url = url, .from = self->partial.size, .receive = receive, .context = self};
    self->has_begun = false;
    void *failure = repository_request(self->repository, &request, response);
    if (self->failure) {
        wk_release(failure);
        return self->failure;
    }
    bool ended = response->outcome == HTTP_ANSWERED && response->status / 100 == 2;
    *done = is_whole(self) || (ended && !self->remote->has_size);
    if (ended && !*done) {
        response->outcome = HTTP_BROKEN;
        snprintf(response->problem, sizeof response->problem, "it ended after %" PRIu64 " of %" PRIu64 " bytes",
                 self->partial.size, self->remote->size);
    }
    return failure;
}

/* An attempt that gets further than any before it starts the count of failures again. */
static void *transfer(download *self) {
    char *url = repository_url(self->repository, self->file);
    http_response response = {0};
    void *failure = url ? NULL : fail_out_of_memory();
    uint64_t furthest = self->partial.size;
    bool done = is_whole(self), was_refused = false;
    for (int failures = 0; !failure && !done; failures++) {
        if ((failure = attempt(self, url, &response, &done)) || done) break;
        if (self->partial.size > furthest) {
            furthest = self->partial.size;
            failures = 0;
        }
        if (response.status == 416 && !was_refused) {
            was_refused = true;
            failure = start_over(self);
        } else failure = repository_retry(self->repository, self->file, &response, failures);
    }
    http_response_free(&response);
    memory_free(url);
    return failure;
}

static void *fill_partial(download *self) {
    void *failure = NULL;
    self->is_spliced = self->partial.size > 0;
    if (self->remote->has_size && self->partial.size > self->remote->size) failure = start_over(self);
    self->repository->progress.done = self->partial.size;
    if (!failure && !repository_report(self->repository, true)) return repository_fail_cancelled(self->repository);
    if (!failure && has_sha256(self)) failure = digest_partial(self, &self->running);
    /* The fault may lie in bytes that an earlier attempt left, so a spliced file gets one more try. */
    for (int round = 0; !failure; round++) {
        bool matches = false;
        if ((failure = transfer(self)) || (failure = check_sum(self, &matches)) || matches) break;
        failure = self->is_spliced && round == 0 ? start_over(self) : discard(self, "does not match its checksum");
    }
    return failure;
}

/* ---- The blob ---- */

static void *download_to(repository *self, const char *file, const remote_file *remote, const char *blob) {
    char *path = path_format("%s.incomplete", blob);
    if (!path) return fail_out_of_memory();
    download job = {self, file, remote, .partial.descriptor = -1, .running = digest_begin(DIGEST_SHA256)};
    void *failure = folders_make_for(path, OP);
    if (!failure) failure = file_open_growing(&job.partial, path, OP);
    if (!failure) failure = fill_partial(&job);
    if (!failure) failure = file_publish(&job.partial, blob);
    if (failure && job.partial.descriptor >= 0 && job.partial.size == 0) file_remove(path);
    file_close(&job.partial);
    memory_free(path);
    return failure;
}

static void *take_lock(repository *self, const char *path, open_file *lock) {
    void *failure = folders_make_for(path, OP);
    if (!failure) failure = file_open_lock(lock, path, OP);
    while (!failure && !file_try_lock(lock))
        if (!repository_sleep(self, 0.05)) failure = repository_fail_cancelled(self);
    return failure;
}

/* A blob of another size was damaged after it was stored. */
static bool is_stored(const char *blob, const remote_file *remote) {
    if (file_kind_of(blob) != FILE_REGULAR) return false;
    open_file stored;
    void *failure = file_open(&stored, blob, OP);
    file_close(&stored);
    wk_release(failure);
    return !failure && (!remote->has_size || stored.size == remote->size);
}

void *repository_download(repository *self, const char *file, const remote_file *remote) {
    self->progress = (wk_hub_progress){.file = file, .total = remote->size};
    char *blob = path_format("%s/blobs/%s", self->folder, remote->etag);
    char *lock_path = path_format("%s/%s.lock", self->lock_folder, remote->etag);
    open_file lock = {.descriptor = -1};
    void *failure = blob && lock_path ? take_lock(self, lock_path, &lock) : fail_out_of_memory();
    if (!failure && !is_stored(blob, remote)) failure = download_to(self, file, remote, blob);
    file_close(&lock);
    memory_free(lock_path);
    memory_free(blob);
    return failure;
}
